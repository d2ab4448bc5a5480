/* Runs a test on a graph of its own, and computes nodes one lane at a time. */
#ifndef OCLK_TESTS_GRAPH_TEST_H
#define OCLK_TESTS_GRAPH_TEST_H

#include "ir/value/walk.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct graph_test {
    void (*run)(ir_graph *g);
} graph_test;

void graph_test_run(void **state);
#define GRAPH_TEST(function)                                                                                           \
    {                                                                                                                  \
        .name = #function, .test_func = graph_test_run, .initial_state = &(graph_test)                                 \
        {                                                                                                              \
            function                                                                                                   \
        }                                                                                                              \
    }
/* Calls `run` on a new graph for each seed from 1, up to `count` times the environment's OCLK_TEST_ROUNDS. */
void graph_test_seeds(void (*run)(ir_graph *g, uint64_t *seed), int count);
/* Checks that `run` fails with this status, and a message that holds `words`. */
void graph_test_fails(void (*run)(ir_graph *g), oclk_status status, const char *words);

const char *described(ir_graph *g, const ir_node *node);
#define assert_described(node, expected) assert_string_equal(described(g, (node)), (expected))

/* The lanes of each node, by id. Variables are set by the test; the rest last until one is set again. */
typedef struct node_values {
    arena *pool;
    struct node_value *of;
    int epoch, capacity;
} node_values;

node_values values_create(const ir_graph *g); /* for the nodes that the graph has now */
void values_set(node_values *values, const ir_node *variable, const ir_value *lanes);
ir_value values_get(node_values *values, const ir_node *node, int lane);

#endif
