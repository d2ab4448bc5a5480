/* Group IR as text. A line is made whole before it is written, since its values may first write lines of their own. */
#include "ir/group/matrix.h"
#include "ir/group/printer.h"

#include <inttypes.h>
#include <stdio.h>

enum { MESSAGE_BYTES = 600 };

static const char *known_name(const group_printer *p, const void *thing)
{
    list_each (known, p->things)
        if (known->thing == thing)
            return known->name;
    return NULL;
}

static const char *name_of(group_printer *p, const void *thing, const char *hint)
{
    const char *name = known_name(p, thing);
    if (!name) {
        name = printer_new_name(p, hint);
        list_push(p->pool, &p->things, (printed_thing){thing, name});
    }
    return name;
}

static void open_block(group_printer *p)
{
    printed_block block = {p->block, p->block ? p->block->depth + 1 : 1, false};
    p->block = arena_copy(p->pool, &block, 1, sizeof block);
}

static void close_block(group_printer *p)
{
    p->block->closed = true;
    p->block = p->block->outer;
}

static const char *tuple(group_printer *p, const char *list, int count)
{
    return count == 1 ? list : arena_format(p->pool, "(%s)", list);
}

static void add_results(text *line, group_printer *p, const ir_nodes *results)
{
    if (results->count > 0)
        text_format(line, "let %s = ", tuple(p, printer_values(p, results->items, results->count), results->count));
}

static void add_gate(text *line, group_printer *p, ir_node *gate)
{
    if (gate && !ir_is_true(gate))
        text_format(line, " if %s", printer_value(p, gate));
}

static void add_element(text *line, group_printer *p, const group_access *access)
{
    const char *name = name_of(p, access->buffer, access->buffer->name);
    text_format(line, " %s[%s]", name, printer_values(p, access->subscripts, access->buffer->rank));
}

static void add_load(text *line, group_printer *p, const group_access *access)
{
    bool consecutive = access->value->lanes != 1;
    for (int axis = 0; axis < access->buffer->rank; axis++)
        consecutive &= access->subscripts[axis]->lanes == 1;
    text_format(line, "let %s = load", printer_value(p, access->value));
    if (consecutive)
        text_format(line, "<%d>", access->value->lanes);
}

static void add_access(text *line, group_printer *p, const group_statement *statement)
{
    const group_access *access = &statement->access;
    const group_collective *atomic = statement->collective;
    add_results(line, p, &statement->results);
    if (statement->kind == GROUP_LOAD)
        add_load(line, p, access);
    else if (!atomic)
        text_add(line, statement->kind == GROUP_STORE ? "store" : "prefetch");
    else if (atomic->atomic == GROUP_COMPARE_SWAP)
        text_add(line, "compare_swap");
    else
        text_format(line, "atomic %s", ir_op_name(atomic->atomic));
    add_element(line, p, access);
    if (access->shift)
        text_format(line, " shift %s", printer_value(p, access->shift));
    if (atomic && atomic->values.count > 0)
        text_format(line, ", %s", printer_expected(p, atomic->values.items[0]));
    if (statement->kind == GROUP_STORE || atomic)
        text_format(line, "%s %s", atomic ? "," : " =", printer_expected(p, access->value));
    text_add(line, access->aligned ? " aligned" : "");
    text_add(line, access->is_async ? " async" : "");
    text_add(line, access->ldmatrix == GROUP_LDMATRIX_TRANSPOSED ? " dealt turned" : access->ldmatrix ? " dealt" : "");
    add_gate(line, p, access->gate);
}

static void add_loop(text *line, group_printer *p, const group_statement *loop)
{
    text rest = {.pool = p->pool};
    text_format(&rest, "for %s", printer_value(p, loop->range.index));
    text_format(&rest, " in %s", printer_value(p, loop->range.lo));
    text_format(&rest, "..%s", printer_value(p, loop->range.hi));
    if (loop->step != 1)
        text_format(&rest, " by %" PRId64, loop->step);
    if (loop->unroll > 0)
        text_format(&rest, " unroll %d", loop->unroll);
    for (int k = 0; k < loop->states.count && k < loop->initial.count; k++) {
        text_format(&rest, "%s%s", k == 0 ? " with " : ", ", printer_value(p, loop->states.items[k]));
        text_format(&rest, " = %s", printer_value(p, loop->initial.items[k]));
    }
    add_results(line, p, &loop->results);
    text_add(line, text_string(&rest));
}

static void add_space(text *line, group_printer *p, const group_collective *collective, const ir_nodes *positions)
{
    text names = {.pool = p->pool};
    list_each (array, collective->arrays)
        text_format(&names, "%s%s", names.length > 0 ? ", " : "", name_of(p, *array, (*array)->name));
    text_format(line, "%s[", tuple(p, text_string(&names), collective->arrays.count));
    for (int axis = 0; axis < positions->count; axis++) {
        text_format(line, "%s%s", axis > 0 ? ", " : "", printer_value(p, positions->items[axis]));
        text_format(line, " in %s", printer_value(p, collective->extents.items[axis]));
    }
    text_add(line, "]");
}

static void add_fold(text *line, group_printer *p, const group_statement *statement)
{
    const group_collective *fold = statement->collective;
    const char *verb = statement->kind == GROUP_REDUCE ? "reduce"
                       : statement->kind == GROUP_SCAN ? "scan"
                                                       : "gen_reduce";
    add_results(line, p, &statement->results);
    text_format(line, "group_%s(%s, ", verb, name_of(p, fold->op, fold->op->name));
    text_format(line, "%s)", printer_values(p, fold->values.items, fold->values.count));
    if (statement->kind != GROUP_GEN_REDUCE) {
        if (fold->segment != p->kernel->group_size)
            text_format(line, " segment %d", fold->segment);
        if (!ir_is_int(fold->width, fold->segment))
            text_format(line, " width %s", printer_value(p, fold->width));
        return;
    }
    text_add(line, " into ");
    add_space(line, p, fold, &fold->bucket);
    if (fold->placement.count > 0)
        text_format(line, " at (%s)", printer_values(p, fold->placement.items, fold->placement.count));
    if (fold->copies > 0)
        text_format(line, " copies %d", fold->copies);
    add_gate(line, p, statement->condition);
}

static void add_matrix(text *line, group_printer *p, const group_statement *statement)
{
    const group_collective *matrix = statement->collective;
    bool staged = statement->kind == GROUP_MATRIX;
    add_results(line, p, &statement->results);
    text_add(line, staged ? "matrix_multiply(" : "mma(");
    for (int which = 0; staged && which < 2; which++) {
        matrix_operand operand = matrix_operand_of(statement, which);
        text_format(line, "%s[", name_of(p, operand.stage, operand.stage->name));
        text_format(line, "%s] tiles %d%s, ", printer_values(p, operand.corner, operand.stage->rank), operand.tiles,
                    operand.transposed ? " turned" : "");
    }
    text_format(line, "%s)%s", printer_values(p, matrix->values.items, matrix->values.count),
                matrix->by_pointer ? " by_pointer" : "");
    if (matrix_unit_of(matrix->instruction) != UNIT_AMPERE)
        text_format(line, " on %s", matrix_unit_names[matrix_unit_of(matrix->instruction)]);
}

static bool has_body(const group_statement *statement)
{
    return statement->kind == GROUP_LOOP || statement->kind == GROUP_IF || statement->kind == GROUP_COMBINE;
}

static void print_head(group_printer *p, const group_statement *statement)
{
    text line = {.pool = p->pool};
    if (statement->access.buffer) {
        add_access(&line, p, statement);
    } else if (statement->kind == GROUP_LOOP) {
        add_loop(&line, p, statement);
    } else if (statement->kind == GROUP_IF) {
        add_results(&line, p, &statement->results);
        text_format(&line, "if %s", printer_value(p, statement->condition));
    } else if (statement->kind == GROUP_BARRIER) {
        text_add(&line, "barrier");
    } else if (statement->kind == GROUP_AWAIT) {
        text_format(&line, "await %d", statement->pending);
    } else if (statement->kind == GROUP_COMBINE) {
        text_add(&line, "combine ");
        add_space(&line, p, statement->collective, &statement->collective->indices);
    } else if (statement->kind == GROUP_MATRIX || statement->kind == GROUP_MMA) {
        add_matrix(&line, p, statement);
    } else if (statement->kind == GROUP_SUB_GROUP) {
        const ir_nodes *values = &statement->collective->values;
        add_results(&line, p, &statement->results);
        text_format(&line, "%s(%s)", group_sub_group_function(p->pool, statement->collective),
                    printer_values(p, values->items, values->count));
    } else {
        add_fold(&line, p, statement);
    }
    text_add(&line, has_body(statement) ? " {" : ";");
    printer_line(p, text_string(&line));
}

static void print_statement(group_printer *p, const group_statement *statement);

static void print_block(group_printer *p, const group_block *block, const char *test, ir_node *condition)
{
    open_block(p);
    if (test && condition && !ir_is_true(condition))
        printer_line(p, arena_format(p->pool, "%s %s;", test, printer_value(p, condition)));
    list_each (statement, block->statements)
        print_statement(p, *statement);
    if (block->yields.count > 0)
        printer_line(p,
                     arena_format(p->pool, "yield %s;", printer_values(p, block->yields.items, block->yields.count)));
    close_block(p);
}

static void print_statement(group_printer *p, const group_statement *statement)
{
    print_head(p, statement);
    if (!has_body(statement))
        return;
    const char *test = statement->kind == GROUP_LOOP ? "while" : statement->kind == GROUP_COMBINE ? "where" : NULL;
    print_block(p, &statement->body, test, statement->condition);
    if (statement->otherwise.statements.count > 0 || statement->otherwise.yields.count > 0) {
        printer_line(p, "} else {");
        print_block(p, &statement->otherwise, NULL, NULL);
    }
    printer_line(p, "}");
}

static void print_operator(group_statement *statement, void *data)
{
    group_printer *p = data;
    const ir_operator *op = statement->collective ? statement->collective->op : NULL;
    if (!op || known_name(p, op))
        return;
    text line = {.pool = p->pool};
    text_format(&line, "%sop %s(", op->commutative ? "commutative " : "", name_of(p, op, op->name));
    for (int k = 0; k < 2 * op->count; k++) {
        ir_node *operand = k < op->count ? op->left[k] : op->right[k - op->count];
        const char *before = k == 0 ? "" : k == op->count ? "; " : ", ";
        text_format(&line, "%s%s: %s", before, printer_value(p, operand), ir_type_name(operand->type));
    }
    text_format(&line, ") neutral (%s) {", printer_values(p, op->neutral, op->count));
    printer_line(p, text_string(&line));
    for (int k = 0; k < op->count; k++)
        printer_count_use(&op->results[k], p);
    print_block(p, &(group_block){.yields = {op->results, op->count, op->count}}, NULL, NULL);
    printer_line(p, "}");
}

static void print_buffer(group_printer *p, const group_buffer *buffer)
{
    static const char *const spaces[] = {"global", "local", "private"};
    const stage_layout *layout = buffer->layout;
    printer_indent(p);
    text_format(p->out, "%s %s: %s", layout ? "stage" : spaces[buffer->space], name_of(p, buffer, buffer->name),
                ir_type_name(buffer->type));
    if (buffer->space != GROUP_GLOBAL) {
        text_add(p->out, "[");
        for (int axis = 0; axis < buffer->rank; axis++)
            text_format(p->out, "%s%" PRId64, axis > 0 ? ", " : "", buffer->extents[axis]);
        text_add(p->out, "]");
    }
    if (layout)
        text_format(p->out, " tile (%" PRId64 ", %" PRId64 ") chunk %d layout %s", layout->tile_rows,
                    layout->tile_columns, layout->chunk_bytes, layout_names[layout->kind]);
    if (buffer->align != group_default_align(buffer))
        text_format(p->out, " align %d", buffer->align);
    if (buffer->phase != 0)
        text_format(p->out, " phase %d", buffer->phase);
    text_format(p->out, "%s%s%s;\n", buffer->is_volatile ? " volatile" : "", buffer->streamed ? " streamed" : "",
                buffer->hand_synchronised ? " hand_synchronised" : "");
}

static void print_parameter(group_printer *p, ir_node *parameter)
{
    ir_interval range = parameter->range;
    printer_indent(p);
    text_format(p->out, "param %s: %s", printer_value(p, parameter), ir_type_name(parameter->type));
    if (parameter->type == IR_INDEX && (range.min != INT64_MIN || range.max != INT64_MAX)) {
        text_add(p->out, " in ");
        if (range.min != INT64_MIN)
            text_format(p->out, "%" PRId64, range.min);
        text_add(p->out, "..");
        if (range.max != INT64_MAX)
            text_format(p->out, "%" PRId64, range.max + 1);
    }
    if (parameter->type == IR_INDEX && parameter->modulus > 1 && parameter->residue == 0)
        text_format(p->out, " multiple %" PRId64, parameter->modulus);
    text_add(p->out, ";\n");
}

static void count_uses(group_statement *statement, void *data)
{
    group_visit_operands(statement, printer_count_use, data);
}

static group_printer start(text *out, const group_kernel *kernel)
{
    arena *pool = kernel->graph->pool;
    group_printer p = {.pool = pool,
                       .out = out,
                       .kernel = kernel,
                       .taken = {.pool = pool},
                       .printed = {.pool = pool},
                       .met = {.pool = pool},
                       .shared = {.pool = pool}};
    ir_node *ids[] = {kernel->group_id, kernel->local_id};
    for (int k = 0; k < COUNT_OF(ids); k++) {
        const char *name = printer_new_name(&p, k == 0 ? "group_id" : "local_id");
        if (ids[k]->op == IR_VAR)
            printer_name_as(&p, ids[k], name);
    }
    list_each (buffer, kernel->buffers)
        name_of(&p, *buffer, (*buffer)->name);
    open_block(&p);
    return p;
}

void group_print(text *out, const group_kernel *kernel)
{
    group_printer p = start(out, kernel), title = {.pool = p.pool, .taken = {.pool = p.pool}};
    text_format(out, "group %s {\n", printer_new_name(&title, kernel->name));
    if (kernel->group_size != 1)
        text_format(out, "    size %d;\n", kernel->group_size);
    if (kernel->width != 1)
        text_format(out, "    width %d;\n", kernel->width);
    if (kernel->narrow_indices)
        text_add(out, "    narrow_indices;\n");
    list_each (buffer, kernel->buffers)
        print_buffer(&p, *buffer);
    list_each (parameter, kernel->parameters)
        print_parameter(&p, *parameter);
    group_visit(&kernel->body, print_operator, &p);
    group_visit(&kernel->body, count_uses, &p);
    list_each (statement, kernel->body.statements)
        print_statement(&p, *statement);
    text_add(out, "}\n");
}

void group_fail(const group_kernel *kernel, const group_statement *statement, oclk_status status, const char *format,
                ...)
{
    char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    text report = {.pool = kernel->graph->pool};
    text_format(&report, "in %s", kernel->name);
    if (statement && statement->line > 0)
        text_format(&report, ", line %d", statement->line);
    text_format(&report, ": %s\n", message);
    if (statement) {
        group_printer p = start(&report, kernel);
        print_head(&p, statement);
    }
    oclk_error error;
    error_set(&error, status, "%.*s", (int)report.length - 1, text_string(&report));
    error.line = statement ? statement->line : 0;
    arena_fail_with(kernel->graph->pool, &error);
}
