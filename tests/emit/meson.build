emit_device = files('device.c') + graph_test
unit_tests += {
  'emit_operations': files('operations.c') + emit_device,
  'emit_accuracy': files('accuracy.c') + emit_device,
  'emit_accesses': files('accesses.c') + emit_device,
  'collectives': files('collectives.c') + emit_device,
}
