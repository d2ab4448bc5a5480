emit_device = files('device.c') + graph_test
unit_tests += {
  'emit_accesses': files('accesses.c') + emit_device,
}
