/* Tile IR for people. An operation is a word, the statement of array IR that it would be, and a comment on how its
 * points are spread. A span is its indices, with its size in brackets. */
#include "ir/tile/tile.h"

#include <string.h>

typedef struct printer {
    call *c;
    text *out;
    int indent;
    const ir_map *standing;
} printer;

static const ir_array *array_named(call *c, const char *name, int rank)
{
    return arena_copy(c->pool, &(ir_array){.name = name, .rank = rank}, 1, sizeof(ir_array));
}

static ir_store element_of(call *c, const tile *own, int part)
{
    ir_store element = {0};
    int rank = 0;
    for (int side = SIDE_COUNT - 1; side >= 0; side--)
        for (int k = 0; own->spans[side] && k < own->spans[side]->ranges.count && rank < IR_MAX_RANK; k++)
            element.subscripts[rank++] = own->spans[side]->ranges.items[k].index;
    const char *name = own->place == TILE_STAGE ? arena_format(c->pool, "%s_stage", own->name) : own->name;
    element.array = array_named(c, own->parts.count > 1 ? arena_format(c->pool, "%s.%d", name, part) : name, rank);
    return element;
}

static ir_node *read_of(call *c, ir_store element, ir_type type)
{
    return ir_opaque(c->graph, IR_READ, type, element.array, 0, element.subscripts, element.array->rank);
}

/* `node`, with reads of the operation's inputs, and with array IR's reads for its fetches. */
static ir_node *readable(call *c, const tile_op *op, ir_node *node)
{
    ir_map shown = {.pool = c->pool};
    list_each (input, op->inputs)
        for (int k = 0; k < (*input)->parts.count && (*input)->place != TILE_GLOBAL; k++)
            ir_map_put(&shown, (*input)->parts.items[k],
                       read_of(c, element_of(c, *input, k), (*input)->parts.items[k]->type));
    ir_nodes fetches = nodes_of(c, node, IR_FETCH);
    list_each (fetch, fetches) {
        if (ir_map_get(&shown, *fetch))
            continue;
        ir_store flat = {array_named(c, ((const step_array *)(*fetch)->ref)->name, 1),
                         {ir_substitute(c->graph, (*fetch)->args[0], &shown)},
                         NULL};
        ir_map_put(&shown, *fetch,
                   ir_select(c->graph, ir_substitute(c->graph, (*fetch)->args[1], &shown),
                             read_of(c, flat, (*fetch)->type), ir_const(c->graph, (*fetch)->type, (ir_value){0})));
    }
    return ir_substitute(c->graph, node, &shown);
}

static void add_span(const printer *p, const char *before, const tile_span *span)
{
    text_add(p->out, before);
    list_each (range, span->ranges)
        text_format(p->out, "%s%s", range == span->ranges.items ? "" : " ", range->index->name);
    text_format(p->out, "[%lld]", (long long)span->size);
}

static void add_names(const printer *p, const char *before, const tiles *list)
{
    list_each (each, *list)
        text_format(p->out, "%s%s", each == list->items ? before : ", ", (*each)->name);
}

static ir_statement statement_of(call *c, const tile_op *op)
{
    ir_statement shown = {.kind = IR_ASSIGN, .condition = ir_bool(c->graph, true)};
    if (op->kind == TILE_STORE) {
        shown.condition = readable(c, op, op->work->condition);
        list_each (store, op->work->stores)
            list_push(c->pool, &shown.stores,
                      (ir_store){array_named(c, store->array->name, 1),
                                 {readable(c, op, store->offset)},
                                 readable(c, op, store->value)});
        return shown;
    }
    ir_node *fold = op->fold.op ? ir_fold_node(c->graph, &op->fold) : NULL;
    for (int k = 0; k < op->result->parts.count; k++) {
        ir_store store = element_of(c, op->result, k);
        store.value = fold ? ir_part(c->graph, fold, k) : op->values.count ? op->values.items[k] : op->result->held;
        store.value = readable(c, op, store.value);
        list_push(c->pool, &shown.stores, store);
    }
    return shown;
}

static void add_comment(const printer *p, const tile_op *op)
{
    const int64_t *own = op->spread.registers;
    text_format(p->out, " // %d lanes", op->spread.lanes);
    if (op->kind == TILE_CONTRACT)
        text_format(p->out, ", registers %lldx%lldx%lld%s%s", (long long)own[SIDE_PLANES], (long long)own[SIDE_ROWS],
                    (long long)own[SIDE_COLUMNS], op->matrix ? ", matrix" : "", op->block ? ", in blocks" : "");
    if (op->depth_lanes)
        text_format(p->out, ", %d lanes along the depth", op->depth_lanes);
    text_add(p->out, op->transposes ? ", transposed" : "");
    text_add(p->out, op->joins ? ", joined" : "");
    if (op->scale)
        text_format(p->out, " after scaling by %s", ((tile *)ir_map_get(p->standing, op->scale))->name);
    add_names(p, ", keeping ", &op->kept);
    if (op->only_first)
        add_span(p, ", on the first ", op->only_first);
    if (op->only_last)
        add_span(p, ", on the last ", op->only_last);
}

static void print_operation(const printer *p, const tile_op *op)
{
    static const char *const words[] = {"fill", "map", "reduce", "contract", "store"};
    ir_statement shown = statement_of(p->c, op);
    text lines = {.pool = p->c->pool};
    ir_statements_print(&lines, &(ir_statements){.items = (ir_statement *[]){&shown}, .count = 1});
    const char *line = text_string(&lines);
    for (bool is_first = true; *line; is_first = false) {
        line += strspn(line, " ");
        size_t length = strcspn(line, "\n");
        text_format(p->out, "%*s%s %.*s", p->indent, "", is_first ? words[op->kind] : "   ", (int)length, line);
        if (is_first)
            add_comment(p, op);
        text_add(p->out, "\n");
        line += length + (line[length] != '\0');
    }
}

static void print_block(printer p, const tile_block *block)
{
    list_each (each, *block) {
        const tile_op *op = *each;
        if (op->kind != TILE_LOOP) {
            print_operation(&p, op);
            continue;
        }
        add_span(&p, arena_format(p.c->pool, "%*sfor ", p.indent, ""), op->depth);
        if (op->depth->whole) {
            add_span(&p, " in ", op->depth->whole);
        } else {
            text_add(p.out, " in ");
            ir_describe(p.out, op->lo);
            text_add(p.out, "..");
            ir_describe(p.out, op->hi);
        }
        list_each (margin, op->limits.margins) {
            text_add(p.out, margin == op->limits.margins.items ? " where " : " && ");
            ir_describe(p.out, ir_lt(p.c->graph, *margin, ir_index(p.c->graph, 0)));
        }
        if (op->limits.mask) {
            text_add(p.out, " skipping unless ");
            ir_describe(p.out, op->limits.mask);
        }
        add_names(&p, " carrying ", &op->carried);
        text_add(p.out, op->buffers > 1 ? " { // fills run ahead" : " {");
        if (op->buffers > 2)
            text_format(p.out, " by %d trips", op->buffers - 1);
        text_add(p.out, op->is_async ? ", asynchronously\n" : "\n");
        printer inner = p;
        inner.indent += 4;
        print_block(inner, &op->body);
        text_format(p.out, "%*s}\n", p.indent, "");
    }
}

void tile_print(text *out, const tile_program *program)
{
    printer p = {program->c, out, 4, &program->standing};
    text_format(out, "tiles %s, %d item%s {\n    grid", program->name, program->items, program->items > 1 ? "s" : "");
    const char *before = " ";
    list_each (span, program->grid) {
        if (!(*span)->ranges.count)
            continue;
        add_span(&p, before, *span);
        if ((*span)->team > 1)
            text_format(out, " in teams of %d", (*span)->team);
        before = ", ";
    }
    for (int k = program->batch.count - 1; k >= 0; k--, before = ", ")
        text_format(out, "%s%s", before, program->batch.items[k].index->name);
    text_add(out, "\n");
    print_block(p, &program->body);
    text_add(out, "}\n");
}
