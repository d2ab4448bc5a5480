/* The public builder. Each call describes one node in a request; building it checks its shape, and then either gives
 * it a handle or adds it to the open definition. What the names mean is checked when the module is finished. */
#include "base/number.h"
#include "front/lexer.h"
#include "front/syntax.h"

#include <inttypes.h>
#include <math.h>
#include <oclk/builder.h>
#include <stdio.h>
#include <string.h>

#define FAIL(r, ...) source_fail(&(r)->builder->pool, &(r)->builder->file, (r)->builder->at.main, __VA_ARGS__)

typedef struct request {
    syntax_kind kind;
    const char *name, *type, *keyword;
    oclk_value target, value, condition;
    const oclk_value *items;
    size_t count;

    oclk_builder *builder;
    oclk_value result;
} request;

typedef enum item_kind { NO_ITEMS, EXPRESSIONS, RANGES } item_kind;

/* What each kind of node is made of. */
static const struct shape {
    const char *what;
    bool has_name, has_type, has_target, has_value;
    item_kind items;
    const char *items_name;
    size_t fewest, most;
} shapes[] = {
    [SYNTAX_NUMBER] = {.what = "a number"},
    [SYNTAX_NAME] = {.what = "a name", .has_name = true},
    [SYNTAX_ELEMENT] = {"an element", true, false, false, false, EXPRESSIONS, "subscripts", 0, OCLK_MAX_RANK},
    [SYNTAX_OPERATOR] = {"an operator", false, false, false, false, EXPRESSIONS, "operands", 1, 3},
    [SYNTAX_CALL] = {"a call", true, false, false, false, EXPRESSIONS, "arguments", 0, MAX_PARAMETERS},
    [SYNTAX_BITCAST] = {.what = "a bitcast", .has_type = true, .has_value = true},
    [SYNTAX_TUPLE] = {"a tuple", false, false, false, false, EXPRESSIONS, "parts", 2, MAX_TUPLE_PARTS},
    [SYNTAX_FOLD] = {"a fold", true, false, false, true, RANGES, "ranges", 1, MAX_RANGES},
    [SYNTAX_TABLE] = {"a table", false, false, false, false, EXPRESSIONS, "elements", 1, MAX_TABLE_ELEMENTS},
    [SYNTAX_RANGE] = {.what = "a range", .has_name = true, .has_value = true},
    [SYNTAX_TYPE_PARAMETER] = {.what = "a type parameter", .has_name = true},
    [SYNTAX_SCALAR] = {.what = "a parameter", .has_name = true, .has_type = true},
    [SYNTAX_ARRAY] = {"an array", true, true, false, false, EXPRESSIONS, "dimensions", 0, OCLK_MAX_RANK},
    [SYNTAX_RESULT] = {.what = "a result type", .has_type = true},
    [SYNTAX_NEUTRAL] = {.what = "a neutral element", .has_value = true},
    [SYNTAX_ASSIGN] = {"an assignment", false, false, true, true, RANGES, "ranges", 0, MAX_RANGES},
    [SYNTAX_LET] = {"a `let`", false, false, true, true, RANGES, "ranges", 0, OCLK_MAX_RANK},
    [SYNTAX_VAR] = {.what = "a scalar `var`", .has_target = true, .has_value = true},
    [SYNTAX_REPEAT] = {"a `repeat`", false, false, false, false, RANGES, "ranges", 1, 1},
    [SYNTAX_FOR] = {"a `for` block", false, false, false, false, RANGES, "ranges", 1, IR_MAX_BLOCK_RANGES},
    [SYNTAX_CONST] = {.what = "a `const`", .has_name = true, .has_value = true},
    [SYNTAX_KERNEL_CALL] = {.what = "a call of a kernel", .has_value = true},
    [SYNTAX_REQUIRE] = {.what = "a `require`", .has_value = true},
    [SYNTAX_RETURN] = {.what = "a `return`", .has_value = true},
};

static const char *checked_copy(const request *r, const char *chars, const char *(*check)(const char *))
{
    if (!chars)
        FAIL(r, "%s was given NULL for a string", shapes[r->kind].what);
    const char *fault = check(chars);
    if (fault)
        FAIL(r, "`%.40s` %s", chars, fault);
    return arena_copy(&r->builder->pool, chars, strlen(chars) + 1, 1);
}

static const char *check_update(const char *op)
{
    bool is_symbol = !op[0] || (!op[1] && strchr("+-*/", op[0]));
    return is_symbol || !lex_check_name(op) ? NULL : "is not an update: expected \"\", +, -, *, /, min, max or an op";
}

static const syntax *child(const request *r, syntax *parent, oclk_value handle, item_kind wanted)
{
    const char *what = shapes[r->kind].what, *wanted_name = wanted == RANGES ? "a range" : "an expression";
    if (handle == OCLK_NO_VALUE)
        FAIL(r, "%s was given OCLK_NO_VALUE where it needs %s", what, wanted_name);
    if (handle > (oclk_value)r->builder->values.count)
        FAIL(r, "%s was given %" PRIu32 ", which is not a value of this builder", what, handle);
    const syntax *node = r->builder->values.items[handle - 1];
    if ((node->kind == SYNTAX_RANGE) != (wanted == RANGES))
        FAIL(r, "%s was given %s where it needs %s", what, shapes[node->kind].what, wanted_name);
    if (node->depth >= parent->depth)
        parent->depth = node->depth + 1;
    return node;
}

static void copy_items(const request *r, syntax *node)
{
    const struct shape *shape = &shapes[r->kind];
    if (r->count < shape->fewest)
        FAIL(r, "%s has %zu %s, and needs at least %zu", shape->what, r->count, shape->items_name, shape->fewest);
    if (r->count > shape->most)
        FAIL(r, "%s has %zu %s, and the limit is %zu", shape->what, r->count, shape->items_name, shape->most);
    if (r->count && !r->items)
        FAIL(r, "%s was given NULL for its %s", shape->what, shape->items_name);
    for (size_t k = 0; k < r->count; k++)
        list_push(&r->builder->pool, &node->items, child(r, node, r->items[k], shape->items));
}

static ir_role role_marked(const request *r)
{
    static const char *const marks[] = {
        [IR_ROLE_IN] = "in", [IR_ROLE_OUT] = "out", [IR_ROLE_INOUT] = "inout", [IR_ROLE_VAR] = "var"};
    for (int role = 0; r->keyword && role < COUNT_OF(marks); role++)
        if (marks[role] && strcmp(r->keyword, marks[role]) == 0)
            return (ir_role)role;
    FAIL(r, "the array `%s` must be marked \"in\", \"out\", \"inout\" or \"var\"", r->name);
}

static syntax *make_node(const request *r)
{
    const struct shape *shape = &shapes[r->kind];
    syntax *node = arena_new(&r->builder->pool, syntax);
    *node = (syntax){.kind = r->kind, .at = r->builder->at};
    if (shape->has_name)
        node->name = checked_copy(r, r->name, lex_check_name);
    else if (r->kind == SYNTAX_NUMBER || r->kind == SYNTAX_ASSIGN)
        node->name = checked_copy(r, r->name, r->kind == SYNTAX_NUMBER ? lex_check_number : check_update);
    if (shape->has_type)
        node->type = checked_copy(r, r->type, lex_check_name);
    if (shape->has_target || r->target)
        node->target = child(r, node, r->target, EXPRESSIONS);
    if (shape->has_value)
        node->value = child(r, node, r->value, EXPRESSIONS);
    if (r->condition)
        node->condition = child(r, node, r->condition, EXPRESSIONS);
    copy_items(r, node);
    if (r->kind == SYNTAX_ARRAY)
        node->role = role_marked(r);
    if (r->kind == SYNTAX_OPERATOR) {
        node->op = syntax_find_operator(r->name, node->items.count);
        if (!node->op)
            FAIL(r, "`%.40s` is neither a name nor an operator of %d operands", r->name, node->items.count);
    }
    return node;
}

static void give_handle(request *r, const syntax *node)
{
    if (node->depth > MAX_SYNTAX_DEPTH)
        FAIL(r, "this expression is a chain of more than %d operations, which is the limit", MAX_SYNTAX_DEPTH);
    list_push(&r->builder->pool, &r->builder->values, node);
    r->result = (oclk_value)r->builder->values.count;
}

static void add_value(void *data)
{
    give_handle(data, make_node(data));
}

static void add_step(void *data)
{
    request *r = data;
    syntax *node = arena_copy(&r->builder->pool, child(r, &(syntax){0}, r->target, RANGES), 1, sizeof *node);
    if (node->step)
        FAIL(r, "the range of `%s` already has a step", node->name);
    node->step = child(r, node, r->value, EXPRESSIONS);
    give_handle(r, node);
}

static syntax_definition *open_definition(const request *r)
{
    if (!r->builder->open)
        FAIL(r, "%s is outside any definition: expected oclk_build_begin() first", shapes[r->kind].what);
    return r->builder->open;
}

static void only_if(const request *r, bool allowed, const char *what)
{
    if (!allowed)
        FAIL(r, "%s is not allowed in %s `%s`", what, syntax_definition_keyword(r->builder->open),
             r->builder->open->name);
}

static void push_limited(const request *r, syntax_list *list, const syntax *node, int limit, const char *items)
{
    if (list->count == limit)
        FAIL(r, "`%s` has more than %d %s, which is the limit", r->builder->open->name, limit, items);
    list_push(&r->builder->pool, list, node);
}

static void add_to_signature(const request *r, syntax_definition *open, const syntax *node)
{
    const char *what = shapes[node->kind].what;
    if (open->body.count)
        FAIL(r, "%s of `%s` comes after its first statement", what, open->name);
    if (node->kind == SYNTAX_TYPE_PARAMETER && r->keyword) {
        only_if(r, open->kind == DEFINITION_KERNEL, "a pack of axes");
        push_limited(r, &open->packs, node, OCLK_MAX_RANK, "packs");
    } else if (node->kind == SYNTAX_TYPE_PARAMETER) {
        push_limited(r, &open->type_parameters, node, MAX_TYPE_PARAMETERS, "type parameters");
    } else if (node->kind == SYNTAX_RESULT) {
        only_if(r, open->kind == DEFINITION_FN, what);
        push_limited(r, &open->results, node, MAX_TUPLE_PARTS, "results");
    } else if (node->kind == SYNTAX_NEUTRAL) {
        only_if(r, open->kind == DEFINITION_OP, what);
        only_if(r, !open->neutral, "a second neutral element");
        open->neutral = node->value;
    } else {
        only_if(r, node->kind == SYNTAX_SCALAR || open->kind == DEFINITION_KERNEL, what);
        push_limited(r, &open->parameters, node, open->kind == DEFINITION_OP ? 2 * MAX_TUPLE_PARTS : MAX_PARAMETERS,
                     "parameters");
    }
}

static void check_target(const request *r, const syntax *target, bool of_elements)
{
    for (int k = 0; k < syntax_part_count(target); k++) {
        const syntax *part = syntax_part(target, k);
        if (of_elements ? part->kind != SYNTAX_ELEMENT && !syntax_is_name(part, "_") : part->kind != SYNTAX_NAME)
            source_fail(&r->builder->pool, &r->builder->file, part->at.main, "expected %s, `_`, or a tuple of them",
                        of_elements ? "an array's element such as `y[i]` or `y[]`" : "a name");
    }
}

static bool ends_in_return(const syntax_definition *definition)
{
    return definition->body.count && definition->body.items[definition->body.count - 1]->kind == SYNTAX_RETURN;
}

static void check_statement(const request *r, const syntax_definition *open, const syntax *node)
{
    bool in_kernel = open->kind == DEFINITION_KERNEL;
    if (ends_in_return(open))
        FAIL(r, "this comes after the `return` of `%s`, which must be last", open->name);
    if (node->kind == SYNTAX_ASSIGN || node->kind == SYNTAX_LET || node->kind == SYNTAX_VAR)
        check_target(r, node->target, in_kernel && node->kind == SYNTAX_ASSIGN);
    switch (node->kind) {
    case SYNTAX_ASSIGN:
        only_if(r, in_kernel || (!node->items.count && !node->condition), "an assignment with `for` or `if`");
        break;
    case SYNTAX_LET:
        only_if(r, in_kernel || !node->items.count, "a `let` with ranges");
        list_each (range, node->items)
            if ((*range)->step)
                source_fail(&r->builder->pool, &r->builder->file, (*range)->step->at.main,
                            "an axis of a `let` has no `step`: multiply `%s` where it is used", (*range)->name);
        break;
    case SYNTAX_REPEAT:
    case SYNTAX_CONST: break;
    case SYNTAX_KERNEL_CALL:
        only_if(r, in_kernel, "a call that is a statement");
        if (!node->value || node->value->kind != SYNTAX_CALL)
            FAIL(r, "oclk_build_call() was given another expression where it needs a call");
        break;
    case SYNTAX_RETURN:
        only_if(r, !in_kernel, "`return`");
        if (r->builder->open_blocks.count)
            FAIL(r, "`return` is not allowed in a `repeat`: use `while` to leave it early");
        break;
    case SYNTAX_VAR:
        if (in_kernel)
            FAIL(r, "a scalar `var` is not allowed in kernel `%s`: use `let`, or an array such as `var s: f32[];`",
                 open->name);
        break;
    default: only_if(r, in_kernel, shapes[node->kind].what);
    }
}

static void add_to_definition(void *data)
{
    request *r = data;
    oclk_builder *b = r->builder;
    syntax_definition *open = open_definition(r);
    syntax *node = make_node(r);
    if (node->kind < SYNTAX_ASSIGN && node->role != IR_ROLE_VAR) {
        add_to_signature(r, open, node);
        return;
    }
    check_statement(r, open, node);
    syntax_list *body = b->open_blocks.count ? &b->open_blocks.items[b->open_blocks.count - 1]->body : &open->body;
    list_push(&b->pool, body, node);
    if (node->kind != SYNTAX_REPEAT && node->kind != SYNTAX_FOR)
        return;
    if (b->open_blocks.count == MAX_REPEAT_NESTING)
        FAIL(r, "`repeat` or `for` is nested more than %d deep, which is the limit", MAX_REPEAT_NESTING);
    list_push(&b->pool, &b->open_blocks, node);
}

static void register_definition(const request *r, syntax_definition *definition, const char *name)
{
    oclk_builder *b = r->builder;
    name_table *table = definition->kind == DEFINITION_KERNEL ? &b->kernel_names : &b->functions;
    if (strcmp(name, "_") == 0)
        FAIL(r, "`_` discards a value, and cannot name a definition");
    if (names_get(table, name))
        FAIL(r, "`%s` is defined twice", name);
    definition->name = name;
    definition->place = b->at.main;
    names_put(table, name, definition);
    list_push(&b->pool, &b->definitions, definition);
}

static void begin_definition(void *data)
{
    static const syntax_definition kinds[] = {{.kind = DEFINITION_KERNEL},
                                              {.kind = DEFINITION_FN},
                                              {.kind = DEFINITION_OP},
                                              {.kind = DEFINITION_OP, .commutative = true}};
    request *r = data;
    oclk_builder *b = r->builder;
    const char *name = checked_copy(r, r->name, lex_check_name);
    if (b->open)
        FAIL(r, "`%s` begins inside `%s`: expected oclk_build_end() first", name, b->open->name);
    for (int k = 0; r->keyword && k < COUNT_OF(kinds); k++)
        if (strcmp(r->keyword, syntax_definition_keyword(&kinds[k])) == 0)
            b->open = arena_copy(&b->pool, &kinds[k], 1, sizeof kinds[k]);
    if (!b->open)
        FAIL(r, "`%s` must be a \"kernel\", \"fn\", \"op\" or \"commutative op\"", name);
    register_definition(r, b->open, name);
}

static void add_constant(void *data)
{
    request *r = data;
    if (r->builder->open) {
        add_to_definition(r);
        return;
    }
    syntax_definition *definition = arena_new(&r->builder->pool, syntax_definition);
    *definition = (syntax_definition){.kind = DEFINITION_CONST, .constant = make_node(r)};
    register_definition(r, definition, checked_copy(r, r->name, lex_check_name));
}

static void end_block(void *data)
{
    request *r = data;
    const syntax_definition *open = r->builder->open;
    if (!open)
        FAIL(r, "oclk_build_end() has nothing to end");
    if (r->builder->open_blocks.count) {
        r->builder->open_blocks.count--;
        return;
    }
    if (open->kind == DEFINITION_FN && !open->results.count)
        FAIL(r, "fn `%s` has no result type", open->name);
    if (open->kind == DEFINITION_OP && !open->neutral)
        FAIL(r, "op `%s` has no neutral element", open->name);
    if (open->kind == DEFINITION_OP && (!open->parameters.count || open->parameters.count % 2))
        FAIL(r, "op `%s` needs two operands with as many parts each", open->name);
    if (open->kind != DEFINITION_KERNEL && !ends_in_return(open))
        FAIL(r, "expected a `return` at the end of `%s`", open->name);
    r->builder->open = NULL;
}

/* A finished module may be shared between threads, so nothing is written to it, not even an error. */
static oclk_value submit(oclk_builder *builder, void (*build)(void *data), request r)
{
    if (!builder || builder->finished || builder->error.status != OCLK_OK)
        return OCLK_NO_VALUE;
    r.builder = builder;
    arena_run(&builder->pool, build, &r, &builder->error);
    return r.result;
}

static oclk_value with_sign(oclk_builder *builder, bool negative, oclk_value magnitude)
{
    return negative ? oclk_build_apply(builder, "-", &magnitude, 1) : magnitude;
}

oclk_value oclk_build_int(oclk_builder *builder, int64_t value)
{
    char digits[NUMBER_TEXT_SIZE];
    snprintf(digits, sizeof digits, "%" PRIu64, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
    return with_sign(builder, value < 0, oclk_build_number(builder, digits));
}

oclk_value oclk_build_float(oclk_builder *builder, double value)
{
    char digits[NUMBER_TEXT_SIZE];
    number_format(digits, fabs(value), false);
    oclk_value magnitude = isfinite(value) ? oclk_build_number(builder, digits) : oclk_build_name(builder, digits);
    return with_sign(builder, signbit(value) && !isnan(value), magnitude);
}

oclk_value oclk_build_number(oclk_builder *builder, const char *text)
{
    return submit(builder, add_value, (request){SYNTAX_NUMBER, .name = text});
}

oclk_value oclk_build_name(oclk_builder *builder, const char *name)
{
    return submit(builder, add_value, (request){SYNTAX_NAME, .name = name});
}

oclk_value oclk_build_element(oclk_builder *builder, const char *array, const oclk_value *subscripts, size_t count)
{
    return submit(builder, add_value, (request){SYNTAX_ELEMENT, .name = array, .items = subscripts, .count = count});
}

oclk_value oclk_build_apply(oclk_builder *builder, const char *operation, const oclk_value *operands, size_t count)
{
    syntax_kind kind = operation && strchr("?|&^=!<>+-*/%~", operation[0]) ? SYNTAX_OPERATOR : SYNTAX_CALL;
    if (operation && strcmp(operation, "[]") == 0)
        kind = SYNTAX_TABLE;
    return submit(builder, add_value, (request){kind, .name = operation, .items = operands, .count = count});
}

oclk_value oclk_build_bitcast(oclk_builder *builder, const char *type, oclk_value value)
{
    return submit(builder, add_value, (request){SYNTAX_BITCAST, .type = type, .value = value});
}

oclk_value oclk_build_tuple(oclk_builder *builder, const oclk_value *parts, size_t count)
{
    return submit(builder, add_value, (request){SYNTAX_TUPLE, .items = parts, .count = count});
}

oclk_value oclk_build_range(oclk_builder *builder, const char *index, oclk_value lo, oclk_value hi)
{
    return submit(builder, add_value, (request){SYNTAX_RANGE, .name = index, .target = lo, .value = hi});
}

oclk_value oclk_build_step(oclk_builder *builder, oclk_value range, oclk_value step)
{
    return submit(builder, add_step, (request){SYNTAX_RANGE, .target = range, .value = step});
}

oclk_value oclk_build_fold(oclk_builder *builder, const char *op, oclk_value value, const oclk_value *ranges,
                           size_t count, oclk_value condition)
{
    request fold = {SYNTAX_FOLD, .name = op, .value = value, .items = ranges, .count = count, .condition = condition};
    return submit(builder, add_value, fold);
}

void oclk_build_begin(oclk_builder *builder, const char *kind, const char *name)
{
    submit(builder, begin_definition, (request){SYNTAX_NAME, .name = name, .keyword = kind});
}

void oclk_build_type_parameter(oclk_builder *builder, const char *name)
{
    bool is_pack = name && name[0] == '*';
    submit(builder, add_to_definition,
           (request){SYNTAX_TYPE_PARAMETER, .name = is_pack ? name + 1 : name, .keyword = is_pack ? "*" : NULL});
}

void oclk_build_scalar(oclk_builder *builder, const char *name, const char *type)
{
    submit(builder, add_to_definition, (request){SYNTAX_SCALAR, .name = name, .type = type});
}

void oclk_build_array(oclk_builder *builder, const char *mark, const char *name, const char *type,
                      const oclk_value *dimensions, size_t rank)
{
    request array = {SYNTAX_ARRAY, .keyword = mark, .name = name, .type = type, .items = dimensions, .count = rank};
    submit(builder, add_to_definition, array);
}

void oclk_build_result(oclk_builder *builder, const char *type)
{
    submit(builder, add_to_definition, (request){SYNTAX_RESULT, .type = type});
}

void oclk_build_neutral(oclk_builder *builder, oclk_value value)
{
    submit(builder, add_to_definition, (request){SYNTAX_NEUTRAL, .value = value});
}

void oclk_build_end(oclk_builder *builder)
{
    submit(builder, end_block, (request){.kind = SYNTAX_NAME});
}

void oclk_build_assign(oclk_builder *builder, oclk_value target, const char *op, oclk_value value,
                       const oclk_value *ranges, size_t count, oclk_value condition)
{
    request assign = {SYNTAX_ASSIGN, .name = op, .target = target, .value = value, .condition = condition};
    assign.items = ranges;
    assign.count = count;
    submit(builder, add_to_definition, assign);
}

void oclk_build_let(oclk_builder *builder, oclk_value names, const oclk_value *ranges, size_t count, oclk_value value)
{
    request let = {SYNTAX_LET, .target = names, .items = ranges, .count = count, .value = value};
    submit(builder, add_to_definition, let);
}

void oclk_build_var(oclk_builder *builder, oclk_value names, oclk_value value)
{
    submit(builder, add_to_definition, (request){SYNTAX_VAR, .target = names, .value = value});
}

void oclk_build_repeat(oclk_builder *builder, oclk_value range, oclk_value condition)
{
    submit(builder, add_to_definition, (request){SYNTAX_REPEAT, .items = &range, .count = 1, .condition = condition});
}

void oclk_build_for(oclk_builder *builder, const oclk_value *ranges, size_t count)
{
    submit(builder, add_to_definition, (request){SYNTAX_FOR, .items = ranges, .count = count});
}

void oclk_build_const(oclk_builder *builder, const char *name, oclk_value value)
{
    submit(builder, add_constant, (request){SYNTAX_CONST, .name = name, .value = value});
}

void oclk_build_call(oclk_builder *builder, oclk_value call)
{
    submit(builder, add_to_definition, (request){SYNTAX_KERNEL_CALL, .value = call});
}

void oclk_build_require(oclk_builder *builder, oclk_value condition)
{
    submit(builder, add_to_definition, (request){SYNTAX_REQUIRE, .value = condition});
}

void oclk_build_return(oclk_builder *builder, oclk_value value)
{
    submit(builder, add_to_definition, (request){SYNTAX_RETURN, .value = value});
}
