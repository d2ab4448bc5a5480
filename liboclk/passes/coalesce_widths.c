/* Which vectors a target should make of neighbouring scalars, and where they may start. */
#include "ir/value/interval.h"
#include "passes/coalesce.h"

enum { COMMON_WIDTH = 4, COPY_WIDTH = 8, DEFAULT_REGISTER_BYTES = 16 };

typedef struct survey {
    coalescer *coalescer;
    ir_map seen, broadcast;
    ir_nodes nodes;
    const group_statement *statement;
} survey;

static void note_load(group_statement *statement, void *data)
{
    coalescer *c = data;
    if (statement->kind == GROUP_LOAD && statement->access.value->lanes == 1) {
        load_uses *uses = arena_new(c->graph->pool, load_uses);
        uses->buffer = statement->access.buffer;
        ir_map_put(&c->uses, statement->access.value, uses);
    }
}

static void note_operand(ir_node **node, void *data)
{
    survey *s = data;
    const group_access *access = &s->statement->access;
    load_uses *uses = ir_map_get(&s->coalescer->uses, *node);
    if (uses)
        uses->not_copied |=
            node != &access->value || s->statement->kind != GROUP_STORE || access->buffer->space != GROUP_LOCAL;
    ir_collect(*node, &s->seen, &s->nodes);
}

static void note_operands(group_statement *statement, void *data)
{
    ((survey *)data)->statement = statement;
    group_visit_operands(statement, note_operand, data);
}

/* Called for users before what they use. */
static void note_args(survey *s, ir_node *node)
{
    bool spreads = node->lanes == 1 ? ir_map_get(&s->broadcast, node) != NULL : node->op != IR_PACK;
    for (int k = 0; k < node->arg_count; k++) {
        ir_node *arg = node->args[k];
        load_uses *uses = ir_map_get(&s->coalescer->uses, arg);
        if (spreads && arg->lanes == 1 && arg->arg_count > 0)
            ir_map_put(&s->broadcast, arg, arg);
        if (uses) {
            uses->not_copied = true;
            uses->computed |= node->op != IR_PACK;
            uses->broadcast |= spreads;
        }
    }
}

void coalesce_find_uses(coalescer *c)
{
    survey s = {.coalescer = c, .seen = {.pool = c->graph->pool}, .broadcast = {.pool = c->graph->pool}};
    group_visit(&c->kernel->body, note_load, c);
    if (c->uses.count > 0)
        group_visit(&c->kernel->body, note_operands, &s);
    for (int k = s.nodes.count - 1; k >= 0; k--)
        note_args(&s, s.nodes.items[k]);
}

static bool is_float8(ir_type type)
{
    return type == IR_F8E4M3 || type == IR_F8E5M2;
}

static bool always_merges(ir_type type)
{
    return type == IR_F32 || type == IR_F16 || type == IR_I32 || type == IR_U32 || is_float8(type);
}

/* Packing doubles or bytes that were computed one by one, or unpacking bytes, costs more than it saves. */
static bool fills_register(const coalescer *c, const access_group *group, const member *m)
{
    ir_type type = group->buffer->type;
    bool is_byte = type == IR_I8 || type == IR_U8 || is_float8(type);
    if (!is_byte && type != IR_F64)
        return always_merges(type);
    const load_uses *uses = ir_map_get(&c->uses, m->statement->access.value);
    return uses && (group->kind == GROUP_STORE || !is_byte || !uses->computed);
}

static bool copies_to_local(const coalescer *c, const member *m)
{
    const load_uses *uses = ir_map_get(&c->uses, m->statement->access.value);
    return uses && uses->buffer->space == GROUP_GLOBAL && !uses->not_copied;
}

int coalesce_widest(const coalescer *c, const access_group *group, member *const *members, int count)
{
    const ir_target *target = c->options->target;
    ir_type type = group->buffer->type;
    bool fills = target->vector_bytes > 0, copies = target->has_half8 && (type == IR_F16 || type == IR_BF16);
    for (int k = 0; k < count; k++) {
        fills &= fills_register(c, group, members[k]);
        copies &= copies_to_local(c, members[k]);
    }
    int in_register = target->vector_bytes / ir_type_bytes(type);
    if (fills)
        return in_register < IR_MAX_LANES ? in_register : IR_MAX_LANES;
    if (!always_merges(type) && !(type == IR_BF16 && target->is_gpu))
        return 1;
    return copies ? COPY_WIDTH : COMMON_WIDTH;
}

bool coalesce_may_start(const coalescer *c, const access_group *group, int64_t offset, int width)
{
    const ir_target *target = c->options->target;
    int size = ir_type_bytes(group->buffer->type), align = group->buffer->align, phase = group->buffer->phase;
    if (!target->is_gpu) { /* its vectors need only their element's alignment */
        align = target->vector_bytes ? target->vector_bytes : DEFAULT_REGISTER_BYTES;
        phase = 0;
    }
    if (phase % size != 0)
        return false;
    if (width * size > align || group->base->modulus % width != 0)
        return c->options->unaligned_vectors;
    return (int_mod(group->base->residue, width) + offset + phase / size) % width == 0;
}
