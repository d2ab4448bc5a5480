graph_test = files('graph_test.c')
unit_tests += {
  'nodes': files('nodes.c') + graph_test,
  'index': files('index.c') + graph_test,
  'layout': files('layout.c') + graph_test,
  'group_text': files('group_text.c') + graph_test,
  'random_nodes': files('random_nodes.c') + graph_test,
}
