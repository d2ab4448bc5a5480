/* Kernels and their control flow as OpenCL C. */
#include "emit/emit.h"

#include "emit/writer.h"
#include "ir/group/walk.h"
#include "ir/launch/list.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_HINT = 24, INDENT = 4 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Lower case, and a number after an underscore: no keyword, built-in, macro or helper is spelt so. */
#define IDENTIFIER_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

const char *c_new_name(c_writer *w, const char *hint)
{
    char stem[LONGEST_HINT + 1];
    int length = 0;
    for (const char *at = hint ? hint : ""; *at && length < LONGEST_HINT; at++) {
        if (*at >= 'A' && *at <= 'Z')
            stem[length++] = (char)(*at - 'A' + 'a');
        else if ((*at >= 'a' && *at <= 'z') || (length > 0 && is_digit(*at)))
            stem[length++] = *at;
        else if (length > 0 && stem[length - 1] != '_')
            stem[length++] = '_';
    }
    if (length > 0 && stem[length - 1] == '_')
        length--;
    stem[length] = '\0';
    bool like_extension = strncmp(stem, "cl_", 3) == 0;
    char *name = arena_format(w->pool, "%s%s_%d", length == 0 || like_extension ? "v" : "", stem, ++w->names_given);
    names_put(&w->names, name, strrchr(name, '_'));
    return name;
}

void c_line(c_scope *scope, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *line = arena_format_list(scope->lines.pool, format, args);
    va_end(args);
    text_format(&scope->lines, "%*s%s\n", INDENT * scope->depth, "", line);
}

c_value c_declare(c_writer *w, c_scope *scope, const char *hint, c_value value)
{
    const char *name = c_new_name(w, hint);
    c_line(scope, "const %s %s = %s;", c_type_name(w->program, value.type), name, value.text);
    return (c_value){name, C_PRIMARY, value.type};
}

static c_node *name_variable(c_writer *w, ir_node *variable)
{
    c_node *info = c_node_of(w, variable);
    info->name = c_new_name(w, variable->name);
    return info;
}

static void open_scope(c_writer *w)
{
    w->scope = w->scopes.items[w->scopes_opened++];
}

static const char *close_scope(c_writer *w)
{
    const char *lines = text_string(&w->scope->lines);
    w->scope = w->scope->parent;
    return lines;
}

/* All at once: a value that reads a target which is assigned before its own is first set aside. */
static void assign(c_writer *w, const ir_nodes *targets, const ir_nodes *values)
{
    const char **texts = arena_array(w->pool, const char *, targets->count);
    for (int k = 0; k < targets->count; k++) {
        c_node *target = c_node_of(w, targets->items[k]);
        if (values->items[k] == target->node)
            continue;
        w->read_overwritten = false;
        c_value value = c_value_as(w, values->items[k], target->type);
        texts[k] = (w->read_overwritten ? c_declare(w, w->scope, "next", value) : value).text;
        target->overwritten = true;
    }
    for (int k = 0; k < targets->count; k++) {
        c_node *target = c_node_of(w, targets->items[k]);
        target->overwritten = false;
        if (texts[k])
            c_line(w->scope, "%s = %s;", target->name, texts[k]);
    }
}

static void write_statements(c_writer *w, const group_block *block);

static const char *loop_header(c_writer *w, const group_statement *loop)
{
    const c_node *index = name_variable(w, loop->range.index);
    c_type type = index->type;
    const char *lo = c_value_as(w, loop->range.lo, type).text;
    const char *hi = c_bound(w, c_value_as(w, loop->range.hi, type), C_SUM);
    const char *step = loop->step == 1 ? "++" : arena_format(w->pool, " += %" PRId64, loop->step);
    return arena_format(w->pool, "for (%s %s = %s; %s < %s; %s%s) {", c_type_name(w->program, type), index->name, lo,
                        index->name, hi, index->name, step);
}

static void write_loop(c_writer *w, const group_statement *loop)
{
    for (int k = 0; k < loop->states.count; k++) {
        const c_node *state = name_variable(w, loop->states.items[k]);
        const char *initial = c_value_as(w, loop->initial.items[k], state->type).text;
        c_line(w->scope, "%s %s = %s;", c_type_name(w->program, state->type), state->name, initial);
        c_node_of(w, loop->results.items[k])->name = state->name;
    }
    const char *header = loop_header(w, loop);
    open_scope(w);
    if (loop->condition && !ir_is_true(loop->condition)) {
        c_line(w->scope, "if (!%s)", c_bound(w, c_value_of(w, loop->condition), C_PRIMARY));
        c_line(w->scope, "    break;");
    }
    write_statements(w, &loop->body);
    assign(w, &loop->states, &loop->body.yields);
    const char *body = close_scope(w);
    if (loop->unroll && w->program->target->is_gpu) /* more copies would only cost registers */
        c_line(w->scope, "#pragma unroll 1");
    c_line(w->scope, "%s\n%s%*s}", header, body, INDENT * w->scope->depth, "");
}

static const char *write_arm(c_writer *w, const group_statement *branch, const group_block *arm)
{
    open_scope(w);
    write_statements(w, arm);
    assign(w, &branch->results, &arm->yields);
    return close_scope(w);
}

static void look_for_loop(group_statement *statement, void *found)
{
    *(bool *)found |= statement->kind == GROUP_LOOP;
}

/* A kernel with no barrier is wholly under C_IN_GROUP. In others it goes on each `if` that has loops and no barrier. */
static const char *branch_condition(c_writer *w, const group_statement *branch)
{
    c_value condition = c_value_of(w, branch->condition);
    if (w->program->target->is_gpu || !w->has_barrier)
        return condition.text;
    bool has_loop = false;
    group_visit(&branch->body, look_for_loop, &has_loop);
    group_visit(&branch->otherwise, look_for_loop, &has_loop);
    if (!has_loop || group_has_barrier(&branch->body) || group_has_barrier(&branch->otherwise))
        return condition.text;
    return arena_format(w->pool, C_IN_GROUP "(%d) && %s", w->kernel->group_size, c_bound(w, condition, C_PRIMARY));
}

static void write_if(c_writer *w, const group_statement *branch)
{
    const char *condition = branch_condition(w, branch);
    list_each (result, branch->results) {
        const c_node *info = name_variable(w, *result);
        c_line(w->scope, "%s %s;", c_type_name(w->program, info->type), info->name);
    }
    const char *first = write_arm(w, branch, &branch->body);
    const char *second = write_arm(w, branch, &branch->otherwise);
    int indent = INDENT * w->scope->depth;
    if (*second)
        c_line(w->scope, "if (%s) {\n%s%*s} else {\n%s%*s}", condition, first, indent, "", second, indent, "");
    else
        c_line(w->scope, "if (%s) {\n%s%*s}", condition, first, indent, "");
}

typedef struct fence_search {
    c_writer *w;
    bool shares, waits;
} fence_search;

static void look_for_sharing(group_statement *statement, void *data)
{
    fence_search *search = data;
    const c_buffer *used = statement->access.buffer ? c_buffer_of(search->w, statement->access.buffer) : NULL;
    search->shares |= used && used->buffer->space == GROUP_GLOBAL && used->loaded && used->stored;
    search->waits |= statement->kind == GROUP_BARRIER;
}

/* A global fence is slow on a GPU, and orders nothing if every access that could race comes after the last barrier. */
static bool needs_global_fence(c_writer *w)
{
    fence_search search = {.w = w};
    list_each (statement, w->kernel->body.statements) {
        search.waits = false;
        group_visit(&(group_block){.statements = {statement, 1, 1}}, look_for_sharing, &search);
        if (search.shares && search.waits)
            return true;
    }
    return false;
}

static void write_statements(c_writer *w, const group_block *block)
{
    list_each (at, block->statements) {
        const group_statement *statement = *at;
        bool is_last = at + 1 == block->statements.items + block->statements.count;
        if (!is_last && c_write_copy(w, statement, at[1]))
            at++;
        else if (statement->kind == GROUP_LOOP)
            write_loop(w, statement);
        else if (statement->kind == GROUP_IF)
            write_if(w, statement);
        else if (statement->kind == GROUP_BARRIER)
            c_line(w->scope, "barrier(CLK_LOCAL_MEM_FENCE%s);", w->fences_global ? " | CLK_GLOBAL_MEM_FENCE" : "");
        else if (statement->kind == GROUP_AWAIT)
            c_write_await(w, statement);
        else if (statement->kind == GROUP_MMA)
            c_write_mma(w, statement);
        else if (statement->kind == GROUP_SUB_GROUP)
            c_write_sub_group(w, statement);
        else
            c_write_access(w, statement);
    }
}

/* A kernel's parameters and local arrays. On a CPU, a group of one item runs in a function of its own, its task, to
 * which the entry point passes them all: see C_TASK. */
typedef struct signature {
    bool has_task;
    text parameters, locals;
    text task_parameters, task_arguments;
} signature;

static void pass_to_task(signature *passed, const char *declaration, const char *argument)
{
    bool is_first = passed->task_parameters.length == 0;
    text_format(&passed->task_parameters, "%s\n    %s", is_first ? "" : ",", declaration);
    text_format(&passed->task_arguments, "%s%s", is_first ? "" : ", ", argument);
}

static void add_parameter(signature *passed, const char *declaration, const char *name)
{
    text_format(&passed->parameters, "%s\n    %s", passed->parameters.length > 0 ? "," : "", declaration);
    pass_to_task(passed, declaration, name);
}

static void declare_buffer(c_writer *w, c_buffer *used, signature *passed)
{
    const group_buffer *buffer = used->buffer;
    if (buffer->rank != 1)
        arena_fail(w->pool, OCLK_ERROR_INTERNAL, "%s of %s was not laid out", buffer->name, w->kernel->name);
    if (buffer->space != GROUP_GLOBAL && !used->loaded && !used->stored)
        return;
    used->name = c_new_name(w, buffer->name);
    c_type element = {c_element_type(w, buffer), 1};
    const char *type =
        arena_format(w->pool, "%s%s", buffer->is_volatile ? "volatile " : "", c_type_name(w->program, element));
    if (buffer->space == GROUP_GLOBAL) {
        const char *constness = used->stored ? "" : "const ";
        add_parameter(passed, arena_format(w->pool, "__global %s%s *%s", constness, type, used->name), used->name);
        return;
    }
    /* Whole words, which is what atomics work on, and at least one. */
    int64_t in_word = c_type_bytes(element) < 4 ? 4 / c_type_bytes(element) : 1;
    int64_t words = buffer->extents[0] > 0 ? (buffer->extents[0] + in_word - 1) / in_word : 1;
    const char *array = arena_format(w->pool, "%s %s[%" PRId64 "] __attribute__((aligned(%d)));", type, used->name,
                                     words * in_word, buffer->align);
    if (buffer->space != GROUP_LOCAL) {
        c_line(w->scope, "%s", array);
        return;
    }
    text_format(&passed->locals, "    __local %s\n", array);
    pass_to_task(passed, arena_format(w->pool, "__local %s *" C_RESTRICT " %s", type, used->name), used->name);
}

static void define_from(c_writer *w, c_node *variable, c_value source)
{
    if (variable->uses > 0 && variable->node->op == IR_VAR)
        variable->name = c_declare(w, w->scope, variable->node->name, c_convert(w, source, variable->type)).text;
}

static void declare_scalar(c_writer *w, ir_node *parameter, signature *passed)
{
    c_node *info = name_variable(w, parameter);
    c_type type = {parameter->type == IR_INDEX ? IR_I64 : parameter->type, 1};
    add_parameter(passed, arena_format(w->pool, "%s %s", c_type_name(w->program, type), info->name), info->name);
    if (type.element != info->type.element)
        define_from(w, info, (c_value){info->name, C_PRIMARY, type});
}

static void check_entry_name(arena *pool, const char *name)
{
    size_t length = strspn(name, IDENTIFIER_CHARACTERS);
    if (length == 0 || name[length] != '\0' || is_digit(name[0]))
        arena_fail(pool, OCLK_ERROR_INTERNAL, "the entry point \"%s\" is not an identifier", name);
}

static void find_widest_access(group_statement *statement, void *data)
{
    int *lanes = data;
    if (statement->access.value && statement->access.value->lanes > *lanes)
        *lanes = statement->access.value->lanes;
}

/* Without it Intel's CPU driver takes the vectors apart, and makes its own across work-items, out of gathers.
 * In a group of one item that gains nothing, and it has crashed there. */
static const char *vector_hint(const c_writer *w)
{
    int lanes = w->kernel->group_size == 1 ? 2 : 1;
    group_visit(&w->kernel->body, find_widest_access, &lanes);
    if (w->program->target->is_gpu || lanes == 1)
        return "";
    return arena_format(w->pool, ", vec_type_hint(float%d)", lanes);
}

/* See LAUNCH_MOST_ITEMS. A launch whose group id has 32 bits has only one slice. */
static const char *group_number(const c_writer *w)
{
    bool is_narrow = w->kernel->narrow_indices;
    list_each (variable, w->kernel->wide_indices)
        is_narrow &= *variable != w->kernel->group_id;
    if (is_narrow)
        return "get_group_id(0)";
    return arena_format(w->pool, "(get_global_offset(0) * %dUL + get_group_id(0))",
                        LAUNCH_MOST_ITEMS / w->kernel->group_size);
}

/* A kernel's code with the hints taken out of its names. */
static const char *without_hints(const c_writer *w, const char *code)
{
    char *bare = arena_copy(w->pool, code, strlen(code) + 1, 1), *end = bare, *word = bare;
    for (const char *at = code;; at++) {
        if (*at && strchr(IDENTIFIER_CHARACTERS, *at)) {
            *end++ = *at;
            continue;
        }
        *end = '\0';
        const char *number = names_get(&w->names, word);
        if (number)
            end = word + strlen(memcpy(word, number, strlen(number) + 1));
        if (!*at)
            return bare;
        *end++ = *at;
        word = end;
    }
}

/* Fills the signature, and returns the statements. */
static const char *write_body(c_writer *w, signature *passed)
{
    const group_kernel *kernel = w->kernel;
    open_scope(w);
    list_each (buffer, w->buffers)
        declare_buffer(w, buffer, passed);
    list_each (parameter, kernel->parameters)
        declare_scalar(w, *parameter, passed);
    const char *group = group_number(w), *item = "get_local_id(0)";
    if (passed->has_task) {
        pass_to_task(passed, "ulong group", group);
        group = "group";
        item = "0UL";
    }
    define_from(w, c_node_of(w, kernel->group_id), (c_value){group, C_PRIMARY, {IR_U64, 1}});
    define_from(w, c_node_of(w, kernel->local_id), (c_value){item, C_PRIMARY, {IR_U64, 1}});
    list_each (used, w->buffers)
        if (used->buffer->start)
            c_line(w->scope, "%s += %s;", used->name, c_value_of(w, used->buffer->start).text);
    write_statements(w, &kernel->body);
    if (w->streamed) /* such stores are not ordered with the driver's signal that the group is done */
        text_add(&w->scope->lines, "#ifdef " C_AVX2 "\n    __builtin_ia32_sfence();\n#endif\n");
    return close_scope(w);
}

static const char *attributes_of(const c_writer *w)
{
    const char *attributes =
        arena_format(w->pool, "reqd_work_group_size(%d, 1, 1)%s", w->kernel->group_size, vector_hint(w));
    return w->sub_group_size ? arena_format(w->pool, "%s, intel_reqd_sub_group_size(%d)", attributes, w->sub_group_size)
                             : attributes;
}

/* The body goes in by text_add(), since printf() is slow to measure a long string. */
static void write_functions(text *out, const c_writer *w, const signature *passed, const char *body)
{
    const char *name = w->kernel->name;
    if (passed->has_task) {
        text_format(out, C_TASK " void oclk_task_%s(%s)\n{\n", name, text_string(&passed->task_parameters));
        text_add(out, body);
        text_add(out, "}\n\n");
    }
    text_format(out, "OCLK_KERNEL __attribute__((%s))\nvoid %s(%s)\n{\n%s", attributes_of(w), name,
                passed->parameters.length > 0 ? text_string(&passed->parameters) : "void",
                text_string(&passed->locals));
    if (!w->program->target->is_gpu && w->kernel->group_size == 1) /* an idle launch: see runtime/ahead.h */
        text_add(out, "    if (get_work_dim() > 1)\n        return;\n");
    if (!w->program->target->is_gpu && !w->has_barrier)
        text_format(out, "    if (!" C_IN_GROUP "(%d))\n        return;\n", w->kernel->group_size);
    if (passed->has_task)
        text_format(out, "    oclk_task_%s(%s);\n", name, text_string(&passed->task_arguments));
    else
        text_add(out, body);
    text_add(out, "}\n");
}

/* Returns a text that is the same for all kernels with this code. */
static const char *write_kernel(text *out, c_program *program, const group_kernel *kernel)
{
    arena *pool = program->pool;
    check_entry_name(pool, kernel->name);
    c_writer w = {.pool = pool,
                  .program = program,
                  .kernel = kernel,
                  .graph = kernel->graph,
                  .nodes = {.pool = pool},
                  .simpler = {.pool = pool},
                  .names = {.pool = pool}};
    list_each (buffer, kernel->buffers)
        list_push(pool, &w.buffers, (c_buffer){.buffer = *buffer});
    c_place_nodes(&w);
    w.fences_global = needs_global_fence(&w);
    w.has_barrier = group_has_barrier(&kernel->body);

    text empty = {.pool = pool};
    signature passed = {!program->target->is_gpu && kernel->group_size == 1 && !w.has_barrier, empty, empty, empty,
                        empty};
    const char *body = write_body(&w, &passed);
    write_functions(out, &w, &passed, body);

    text code = empty;
    text_format(&code, "%s(%s)%s%s", attributes_of(&w), text_string(&passed.parameters), text_string(&passed.locals),
                group_number(&w));
    text_add(&code, body);
    return without_hints(&w, text_string(&code));
}

void emit_program(text *out, const group_kernel *const *kernels, int count, const ir_target *target)
{
    emit_distinct_kernels(out, kernels, count, target, NULL);
}

void emit_distinct_kernels(text *out, const group_kernel *const *kernels, int count, const ir_target *target,
                           int *firsts)
{
    /* Failures leave through the graphs' arena, which need not be the text's. */
    arena *pool = count > 0 ? kernels[0]->graph->pool : out->pool;
    c_program program = {.pool = pool, .target = target, .helpers = {.pool = pool}};
    text bodies = {.pool = pool};
    name_table written = {.pool = pool};
    for (int k = 0; k < count; k++) {
        text body = {.pool = pool};
        const char *code = write_kernel(&body, &program, kernels[k]);
        const int *first = firsts ? names_get(&written, code) : NULL;
        if (firsts)
            firsts[k] = first ? *first : k;
        if (first)
            continue;
        names_put(&written, code, firsts ? &firsts[k] : NULL);
        text_add(&bodies, k ? "\n" : "");
        text_add(&bodies, text_string(&body));
    }
    if (program.uses_f64 && !target->has_f64)
        arena_fail(pool, OCLK_ERROR_UNSUPPORTED, "the kernel uses f64, which the device does not have");
    c_write_prelude(out, &program);
    text_add(out, text_string(&bodies));
}
