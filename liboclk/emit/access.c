/* Loads, stores, prefetches and atomics as statements. */
#include "emit/writer.h"
#include "ir/group/collective.h"

ir_type c_element_type(const c_writer *w, const group_buffer *buffer)
{
    if (buffer->type == IR_INDEX)
        return w->kernel->narrow_indices && buffer->space != GROUP_GLOBAL ? IR_I32 : IR_I64;
    return buffer->type == IR_BOOL ? IR_U8 : buffer->type;
}

/* The parts of one access, as text. */
typedef struct parts {
    c_access form;
    const char *pointer;
    const char *element;   /* an lvalue, where the access is one */
    const char *arguments; /* otherwise, a helper's arguments but for the value */
    const char *condition; /* NULL for none */
    c_type moved;          /* the type of the lvalue, which has the same bits as the value */
} parts;

/* NVIDIA's compiler takes a vector of narrow elements apart, and loads it in pieces. Vectors may alias anything. */
static c_type in_words(const c_writer *w, c_type type)
{
    int words = c_type_bytes(type) / 4;
    return w->program->target->is_gpu && words > 1 && words < type.lanes ? (c_type){IR_U32, words} : type;
}

static const char *same_bits(c_writer *w, const char *value, c_type from, c_type to)
{
    return from.element == to.element ? value : arena_format(w->pool, "as_%s(%s)", c_type_name(w->program, to), value);
}

static parts parts_of(c_writer *w, const group_statement *statement)
{
    const group_access *access = &statement->access;
    const group_buffer *buffer = access->buffer;
    c_address address = c_address_of(w, access);
    parts p = {.form = {.type = {c_element_type(w, buffer), access->value ? access->value->lanes : 1},
                        .space = buffer->space,
                        .pattern = address.pattern,
                        .stores = statement->kind != GROUP_LOAD,
                        .masked = address.gate && address.gate->lanes > 1,
                        .is_volatile = buffer->is_volatile,
                        .streamed = buffer->streamed}};
    const char *name = c_buffer_of(w, buffer)->name;
    c_value base = c_value_of(w, address.base);
    p.pointer = ir_is_int(address.base, 0) ? name : arena_format(w->pool, "%s + %s", name, c_bound(w, base, C_PRODUCT));
    p.arguments = p.pointer;
    if (address.spread) {
        p.form.offset_type = c_node_of(w, address.spread)->type.element;
        c_type type = {p.form.offset_type, address.pattern == C_STRIDED ? 1 : p.form.type.lanes};
        p.arguments = arena_format(w->pool, "%s, %s", p.pointer, c_value_as(w, address.spread, type).text);
    }
    if (p.form.masked)
        p.arguments = arena_format(w->pool, "%s, %s", p.arguments, c_value_of(w, address.gate).text);
    else if (address.gate)
        p.condition =
            c_bound(w, c_value_of(w, address.gate), p.form.stores && !statement->collective ? C_LOOSE : C_SUM);

    bool streams = p.form.stores && buffer->streamed && !w->program->target->is_gpu;
    w->streamed |= streams;
    p.moved = p.form.type;
    if (p.form.type.lanes == 1) {
        p.element = arena_format(w->pool, "%s[%s]", name, base.text);
    } else if (access->aligned && !address.spread && !p.form.masked && !buffer->is_volatile && !streams &&
               !access->ldmatrix) {
        p.moved = in_words(w, p.form.type);
        p.element = arena_format(w->pool, "*(%s%s %s *)(%s)", p.form.stores ? "" : "const ",
                                 c_space_name(buffer->space), c_type_name(w->program, p.moved), p.pointer);
    }
    return p;
}

static c_value from_memory(c_writer *w, c_value value, c_type type)
{
    if (type.element == IR_BOOL)
        value = (c_value){arena_format(w->pool, "%s != (uchar)0", c_bound(w, value, C_SUM)),
                          C_LOOSE,
                          {type.lanes == 1 ? IR_BOOL : IR_I8, type.lanes}};
    return c_convert(w, value, type);
}

static const char *to_memory(c_writer *w, ir_node *node, c_type type)
{
    c_value value = c_value_of(w, node);
    if (node->type == IR_BOOL && node->lanes > 1)
        value = (c_value){arena_format(w->pool, "-%s", c_bound(w, value, C_PRIMARY)), C_UNARY, value.type};
    return c_convert(w, value, type).text;
}

/* PoCL 7 may do a load again after a barrier, in place of keeping its value, though the memory has changed since. It
 * cannot look back through a volatile. */
static const char *kept(c_writer *w, c_type type, const char *read)
{
    const char *helper =
        c_use(w->program, &(c_helper){.name = "keep_$T",
                                      .returns = "$T",
                                      .parameters = "$T x",
                                      .variants = {{C_NEW_POCL, "volatile $T kept = x;\nreturn kept;"}},
                                      .body = "return x;",
                                      .type = type});
    return arena_format(w->pool, "%s(%s)", helper, read);
}

static void define_result(c_writer *w, ir_node *variable, const parts *p, const char *read)
{
    c_value value = {read, C_UNARY, p->moved};
    if (p->condition)
        value = (c_value){
            arena_format(w->pool, "%s ? %s : %s", p->condition, read, c_literal(w, value.type, (ir_value){0}).text),
            C_LOOSE, value.type};
    if (p->moved.element != p->form.type.element)
        value = (c_value){same_bits(w, value.text, p->moved, p->form.type), C_PRIMARY, p->form.type};
    c_node *info = c_node_of(w, variable);
    info->name = c_declare(w, w->scope, variable->name, from_memory(w, value, info->type)).text;
    c_write_followers(w, info);
}

static void write_effect(c_writer *w, const parts *p, const char *effect)
{
    if (p->condition)
        c_line(w->scope, "if (%s)", p->condition);
    c_line(w->scope, "%s%s;", p->condition ? "    " : "", effect);
}

static const char *helper_call(c_writer *w, const parts *p, const char *value)
{
    return arena_format(w->pool, "%s(%s%s%s)", c_vector_access(w->program, p->form), p->arguments, value ? ", " : "",
                        value ? value : "");
}

static const char *atomic_call(c_writer *w, const group_statement *statement, const parts *p)
{
    const group_collective *atomic = statement->collective;
    c_type type = p->form.type;
    const char *value = to_memory(w, statement->access.value, type);
    if (atomic->atomic == GROUP_COMPARE_SWAP) {
        const char *expected = to_memory(w, atomic->values.items[0], type);
        return arena_format(w->pool, "%s(%s, %s, %s)", c_compare_swap(w->program, type.element, p->form.space),
                            p->pointer, expected, value);
    }
    bool wide = c_type_bytes(type) == 8;
    w->program->uses_int64_atomics |= wide;
    return arena_format(w->pool, "%s_%s(%s, %s)", wide ? "atom" : "atomic", ir_op_name(atomic->atomic), p->pointer,
                        value);
}

/* OpenCL's own prefetch() wants an address inside the buffer. */
static void write_prefetch(c_writer *w, const parts *p)
{
    const char *helper =
        c_use(w->program, &(c_helper){.name = "prefetch_$0",
                                      .returns = "void",
                                      .parameters = "const volatile $P void *p",
                                      .variants = {{C_NATIVE, "__builtin_prefetch((const $P void *)p, 0, 2);"}},
                                      .body = "(void)p;",
                                      .type = {IR_U8, 1},
                                      .space = c_space_name(p->form.space),
                                      .words = {c_space_name(p->form.space) + 2}});
    write_effect(w, p, arena_format(w->pool, "%s(%s)", helper, p->pointer));
}

void c_write_access(c_writer *w, const group_statement *statement)
{
    parts p = parts_of(w, statement);
    if (statement->access.ldmatrix) {
        define_result(w, statement->access.value, &p, c_ldmatrix(w, &statement->access, p.pointer));
    } else if (statement->kind == GROUP_LOAD) {
        const char *read = p.element ? p.element : helper_call(w, &p, NULL);
        bool at_risk = c_node_of(w, statement->access.value)->outlives_barrier &&
                       c_buffer_of(w, statement->access.buffer)->stored && !w->program->target->is_gpu;
        define_result(w, statement->access.value, &p, at_risk ? kept(w, p.form.type, read) : read);
    } else if (statement->kind == GROUP_STORE) {
        const char *value = same_bits(w, to_memory(w, statement->access.value, p.form.type), p.form.type, p.moved);
        write_effect(w, &p, p.element ? arena_format(w->pool, "%s = %s", p.element, value) : helper_call(w, &p, value));
    } else if (statement->kind == GROUP_PREFETCH) {
        write_prefetch(w, &p);
    } else if (statement->results.count > 0 && c_node_of(w, statement->results.items[0])->uses > 0) {
        define_result(w, statement->results.items[0], &p, atomic_call(w, statement, &p));
    } else {
        write_effect(w, &p, atomic_call(w, statement, &p));
    }
}

static bool is_one_piece(c_writer *w, const group_access *access)
{
    c_address address = c_address_of(w, access);
    return (access->aligned || access->value->lanes == 1) && !address.spread &&
           (!address.gate || address.gate->lanes == 1);
}

bool c_write_copy(c_writer *w, const group_statement *load, const group_statement *store)
{
    if (!w->program->target->has_ampere_ptx || !store->access.is_async || load->kind != GROUP_LOAD)
        return false;
    ir_node *value = load->access.value;
    int size = value->lanes * ir_type_bytes(value->type);
    if (store->access.value != value || c_node_of(w, value)->uses != 1 || value->type == IR_INDEX ||
        value->type == IR_BOOL || load->access.buffer->space != GROUP_GLOBAL || size < 4 || size > 16 ||
        !is_one_piece(w, &load->access) || !is_one_piece(w, &store->access))
        return false;
    parts from = parts_of(w, load), to = parts_of(w, store);
    const char *bytes =
        from.condition ? arena_format(w->pool, "%s ? %d : 0", from.condition, size) : arena_format(w->pool, "%d", size);
    write_effect(
        w, &to,
        arena_format(w->pool, "%s(%s, %s, %s)", c_async_copy(w->program, size), to.pointer, from.pointer, bytes));
    return true;
}
