front_test = files('front_test.c')
unit_tests += {
  'array_ir': files('array_ir.c') + front_test,
  'builder': files('builder.c') + front_test,
  'einsum': files('einsum.c') + front_test,
  'front_errors': files('errors.c') + front_test,
  'front_sources': files('sources.c') + front_test,
  'front_statements': files('statements.c') + front_test,
  'front_typing': files('typing.c') + front_test,
  'numbers': files('numbers.c'),
}
