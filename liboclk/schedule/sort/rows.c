/* How a launch of the sort family reaches its rows, and the integer keys that order their values. */
#include "ir/group/collective.h"
#include "schedule/sort/sort.h"

sort_chunk sort_begin(const sorter *s, const char *name, ir_node *length, ir_node *chunks)
{
    ir_graph *g = s->c->graph;
    ir_node *groups = ir_mul(g, s->rows, chunks);
    bool is_cpu = s->c->style == STYLE_CPU;
    launch *l = is_cpu ? launch_begin_tasks(s->c, name, groups) : launch_begin(s->c, name, s->group_size, groups);
    sort_chunk k = {.s = s, .l = l, .item = l->b->kernel->local_id};
    ir_node *row = is_cpu ? l->task : l->b->kernel->group_id;
    k.number = launch_take_digit(l, &row, chunks);
    sort_choose_row(&k, row);
    ir_node *each = launch_uniform(l, "each", ir_floordiv(g, length, chunks));
    ir_node *is_last = ir_eq(g, k.number, launch_uniform(l, "last", ir_plus(g, chunks, -1)));
    length = launch_uniform(l, "length", length);
    k.lo = ir_min(g, ir_mul(g, k.number, each), length);
    k.hi = ir_select(g, is_last, length, ir_min(g, ir_add(g, k.lo, each), length));
    return k;
}

void sort_choose_row(sort_chunk *k, ir_node *row)
{
    const step_array *x = k->s->x;
    k->row = row;
    for (int axis = x->rank - 2; axis > 0; axis--)
        k->subscripts[axis] = launch_take_digit(k->l, &row, x->extents[axis]);
    k->subscripts[0] = row;
}

ir_node *sort_offset(const sort_chunk *k, const step_array *array, ir_node *at)
{
    ir_graph *g = k->l->g;
    ir_node *offset = array->offset;
    for (int axis = 0; axis < array->rank; axis++) {
        ir_node *stride = launch_uniform(k->l, "stride", array->strides[axis]);
        offset = ir_add(g, offset, ir_mul(g, axis == array->rank - 1 ? at : k->subscripts[axis], stride));
    }
    return offset;
}

bool sort_has_room(const sorter *s, const step_array *array)
{
    return call_assume(s->c, ir_le(s->c->graph, sort_length(s->x), sort_length(array)));
}

ir_node *sort_load(const sort_chunk *k, const step_array *array, ir_node *at, ir_node *gate)
{
    return group_load(k->l->b, launch_buffer_of(k->l, array), (ir_node *[]){sort_offset(k, array, at)}, gate);
}

ir_node *sort_load_position(const sort_chunk *k, sort_rows from, ir_node *at, ir_node *gate)
{
    return ir_cast(k->l->g, IR_U32, from.positions ? sort_load(k, from.positions, at, gate) : at);
}

/* A CPU's prefetcher cannot follow a stream for each bucket, so each store asks for the line after its own. */
static void store(const sort_chunk *k, const step_array *array, ir_node *at, ir_node *gate, ir_node *value)
{
    enum { LINE_BYTES = 64 };
    ir_graph *g = k->l->g;
    if (!array)
        return;
    const group_buffer *buffer = launch_buffer_of(k->l, array);
    if (!sort_has_room(k->s, array))
        gate = ir_and(g, gate, ir_lt(g, at, launch_uniform(k->l, "room", sort_length(array))));
    group_store(k->l->b, buffer, (ir_node *[]){sort_offset(k, array, at)}, gate, ir_cast(g, array->type, value));
    if (k->s->c->style == STYLE_CPU && ir_is_true(gate))
        group_prefetch(k->l->b, buffer,
                       (ir_node *[]){sort_offset(k, array, ir_plus(g, at, LINE_BYTES / ir_type_bytes(array->type)))});
}

void sort_store(const sort_chunk *k, sort_rows to, ir_node *at, ir_node *gate, ir_node *value, ir_node *position)
{
    store(k, to.values, at, gate, value);
    store(k, to.positions, at, gate, position);
}

ir_type sort_key_type(const sorter *s)
{
    return ir_type_bytes(s->x->type) == sizeof(uint64_t) ? IR_U64 : IR_U32;
}

/* Above this, the bits of a float's magnitude are a NaN. */
static uint64_t greatest_magnitude(ir_graph *g, ir_type type)
{
    return ir_value_bits(type, ir_type_extreme(g, type, true)->value);
}

/* A float's magnitude counts up or down from the middle, so both zeros have one key. */
ir_node *sort_key(const sorter *s, ir_node *value)
{
    ir_graph *g = s->c->graph;
    ir_type type = value->type, word = sort_key_type(s);
    uint64_t top = UINT64_C(1) << (8 * ir_type_bytes(type) - 1);
    ir_node *sign = ir_const(g, word, (ir_value){.u = top}), *ones = ir_const(g, word, (ir_value){.u = 2 * top - 1});
    ir_node *flip = ir_select(g, s->descending, ones, ir_int(g, word, 0));
    ir_node *bits = ir_and(g, ir_cast(g, word, group_bits(g, value)), ones);
    if (!ir_type_is_float(type))
        return ir_binary(g, IR_XOR, bits,
                         type != IR_BOOL && ir_type_is_signed(type) ? ir_binary(g, IR_XOR, flip, sign) : flip);
    ir_node *magnitude = ir_and(g, bits, ir_plus(g, sign, -1));
    ir_node *key = ir_select(g, ir_eq(g, bits, magnitude), ir_add(g, sign, magnitude), ir_sub(g, sign, magnitude));
    ir_node *is_nan = ir_lt(g, ir_const(g, word, (ir_value){.u = greatest_magnitude(g, type)}), magnitude);
    return ir_select(g, is_nan, ones, ir_binary(g, IR_XOR, key, flip));
}

const group_buffer *sort_local(const sort_chunk *k, const char *name, ir_type type, int64_t count)
{
    return group_add_buffer(k->l->b, name, k->s->c->style == STYLE_CPU ? GROUP_PRIVATE : GROUP_LOCAL, type, 1, &count);
}
