/* The fields of a dot product's words usually lie side by side in memory, and were taken apart only to be shifted
 * together again. Where every field is the same function of its own lanes of one vector, that function is applied to
 * the whole vector, whose bits are then the words:
 *
 *     word(f(shuffle(v, 0, 2, 4, 6)), f(shuffle(v, 1, 3, 5, 7)))    becomes    words(i16(f(v))) */
#include "ir/group/walk.h"
#include "ir/value/dot.h"
#include "ir/value/op.h"
#include "passes/passes.h"

enum { DEEPEST_FIELD = 8 };

typedef struct packing {
    ir_graph *g;
    ir_map done;
} packing;

/* The fields of `words` words from `first` on, in the order of memory; NULL if that would take more than one shuffle.
 */
static ir_node *in_memory_order(ir_graph *g, ir_node *const *fields, int count, int first, int words, int depth)
{
    const ir_node *model = fields[0];
    bool is_shared = model->lanes == 1, is_alike = depth < DEEPEST_FIELD && model->type != IR_INDEX;
    for (int k = 1; k < count; k++) {
        is_shared &= fields[k] == model;
        is_alike &= fields[k]->op == model->op && fields[k]->type == model->type;
    }
    if (is_shared || !is_alike)
        return is_shared ? fields[0] : NULL;
    ir_node *parts[IR_MAX_LANES];
    if (!ir_op_is_lanewise(model->op)) {
        for (int lane = 0; lane < count * words; lane++)
            parts[lane] = ir_lane(g, fields[lane % count], first + lane / count);
        ir_node *whole = ir_pack(g, parts, count * words);
        return whole->op == IR_PACK ? NULL : whole;
    }
    for (int arg = 0; arg < model->arg_count; arg++) {
        ir_node *operands[IR_MOST_FIELDS] = {model->args[arg]};
        for (int k = 0; k < count; k++)
            operands[k] = fields[k]->args[arg];
        parts[arg] = in_memory_order(g, operands, count, first, words, depth + 1);
        if (!parts[arg])
            return NULL;
    }
    return ir_rebuild(g, model, parts);
}

static ir_node *as_words(ir_graph *g, ir_node *const *fields, ir_type type, int first, int words)
{
    int count = 4 / ir_type_bytes(type);
    if (count * words <= IR_MAX_LANES) {
        ir_node *narrow = in_memory_order(g, fields, count, first, words, 0);
        return narrow && narrow->lanes > 1 ? ir_as_words(g, ir_cast(g, type, narrow)) : NULL;
    }
    ir_node *low = as_words(g, fields, type, first, words / 2);
    ir_node *high = low ? as_words(g, fields, type, first + words / 2, words / 2) : NULL;
    int64_t picks[IR_MAX_LANES];
    for (int lane = 0; lane < words; lane++)
        picks[lane] = lane;
    return high ? ir_shuffle(g, low, high, picks, words) : NULL;
}

static ir_node *packed(void *data, ir_node *node)
{
    packing *p = data;
    ir_node *result = node->arg_count ? ir_map_get(&p->done, node) : node;
    if (result)
        return result;
    result = ir_map_args(p->g, node, packed, p);
    ir_node *fields[IR_MOST_FIELDS] = {NULL}, *words = NULL;
    if (ir_word_fields(result, fields, 4))
        words = as_words(p->g, fields, IR_I8, 0, result->lanes);
    else if (ir_word_fields(result, fields, 2))
        words = as_words(p->g, fields, IR_I16, 0, result->lanes);
    ir_map_put(&p->done, node, words ? words : result);
    return words ? words : result;
}

static void pack_node(ir_node **node, void *data)
{
    *node = packed(data, *node);
}

static void pack_statement(group_statement *statement, void *data)
{
    group_visit_operands(statement, pack_node, data);
}

void pass_pack_words(group_kernel *kernel)
{
    if (!kernel->hand_written)
        group_visit(&kernel->body, pack_statement, &(packing){kernel->graph, {.pool = kernel->graph->pool}});
}
