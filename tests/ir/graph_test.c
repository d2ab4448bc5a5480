/* See graph_test.h. */
#include "graph_test.h"

#include "ir/value/eval.h"

#include <stdlib.h>
#include <string.h>

typedef struct job {
    arena pool;
    void (*run)(ir_graph *g);
    void (*run_seeded)(ir_graph *g, uint64_t *seed);
    uint64_t seed;
} job;

static void do_job(void *data)
{
    job *j = data;
    if (j->run)
        j->run(ir_graph_create(&j->pool));
    else
        j->run_seeded(ir_graph_create(&j->pool), &j->seed);
}

static oclk_status run_job(job j, oclk_error *error)
{
    oclk_status status = arena_run(&j.pool, do_job, &j, error);
    arena_release(&j.pool);
    return status;
}

void graph_test_run(void **state)
{
    oclk_error error;
    if (run_job((job){.run = ((graph_test *)*state)->run}, &error) != OCLK_OK)
        fail_msg("%s", error.message);
}

void graph_test_seeds(void (*run)(ir_graph *g, uint64_t *seed), int count)
{
    const char *rounds = getenv("OCLK_TEST_ROUNDS");
    oclk_error error;
    for (long seed = 1; seed <= count * (rounds ? strtol(rounds, NULL, 10) : 1); seed++)
        if (run_job((job){.run_seeded = run, .seed = (uint64_t)seed}, &error) != OCLK_OK)
            fail_msg("seed %ld: %s", seed, error.message);
}

void graph_test_fails(void (*run)(ir_graph *g), oclk_status status, const char *words)
{
    oclk_error error = {0};
    assert_int_equal(run_job((job){.run = run}, &error), status);
    if (!strstr(error.message, words))
        fail_msg("'%s' is not in '%s'", words, error.message);
}

const char *described(ir_graph *g, const ir_node *node)
{
    text out = {.pool = g->pool};
    ir_describe(&out, node);
    return text_string(&out);
}

struct node_value {
    int epoch;
    ir_value lanes[IR_MAX_LANES];
};

node_values values_create(const ir_graph *g)
{
    return (node_values){g->pool, arena_array(g->pool, struct node_value, g->node_count), 1, g->node_count};
}

void values_set(node_values *values, const ir_node *variable, const ir_value *lanes)
{
    assert_true(variable->id < values->capacity);
    values->of[variable->id].epoch = ++values->epoch;
    memcpy(values->of[variable->id].lanes, lanes, (size_t)variable->lanes * sizeof *lanes);
}

static ir_value compute(node_values *values, const ir_node *node, int lane)
{
    if (node->op == IR_PACK)
        return values_get(values, node->args[lane], 0);
    if (node->op == IR_SHUFFLE) {
        int pick = (int)node->factors[lane], first = node->args[0]->lanes;
        return values_get(values, node->args[pick >= first], pick >= first ? pick - first : pick);
    }
    ir_value args[64] = {{0}};
    for (int k = 0; k < node->arg_count; k++)
        args[k] = values_get(values, node->args[k], lane);
    return node->op == IR_SPLAT ? args[0] : ir_eval_op(node, args);
}

ir_value values_get(node_values *values, const ir_node *node, int lane)
{
    if (node->op == IR_CONST)
        return node->value;
    if (node->op == IR_STEP)
        return ir_value_cast(IR_I64, node->type, (ir_value){.i = lane});
    struct node_value *value = &values->of[node->id];
    if (node->id >= values->capacity || (node->op == IR_VAR && value->epoch == 0))
        arena_fail(values->pool, OCLK_ERROR_INTERNAL, "node %d is used before it has a value", node->id);
    if (node->op != IR_VAR && value->epoch != values->epoch) {
        for (int l = 0; l < node->lanes; l++)
            value->lanes[l] = compute(values, node, l);
        value->epoch = values->epoch;
    }
    return value->lanes[node->lanes == 1 ? 0 : lane];
}
