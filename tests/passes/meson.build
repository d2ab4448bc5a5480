unit_tests += {
  'coalesce': files('coalesce.c') + graph_test,
  'random_programs': files('random_programs.c') + graph_test,
  'traffic': files('traffic.c') + graph_test,
}

test(
  'rewrites',
  executable('test_rewrites', 'rewrites.c', dependencies: [internal, cmocka]),
  suite: 'host',
  args: files(
    'rewrites/bind_width.txt',
    'rewrites/bind_width_to_one.txt',
    'rewrites/coalesce_depths.txt',
    'rewrites/coalesce_edge.txt',
    'rewrites/lower_gates.txt',
    'rewrites/lower_strides.txt',
    'rewrites/simplify_control.txt',
    'rewrites/simplify_gates.txt',
    'rewrites/unroll_fully.txt',
    'rewrites/unroll_loaded_bounds.txt',
    'rewrites/unroll_with_remainder.txt',
  ),
)
