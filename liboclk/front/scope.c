/* The elaborator's bookkeeping: names in scope, limits and errors. */
#include "front/elaborate.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

void elab_fail(const elaborator *e, source_place place, const char *format, ...)
{
    char message[600];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    source_fail(e->pool, &e->module->file, place, "%s%s", message, e->binding);
}

void elab_spend(elaborator *e, int operations)
{
    e->operations += operations;
    if (e->operations <= e->operation_limit)
        return;
    const elab_frame *outermost = e->frame;
    while (outermost->caller)
        outermost = outermost->caller;
    if (e->operation_limit < MAX_DEFINITION_OPERATIONS)
        elab_fail(e, outermost->definition->place,
                  "with fns and ops inlined, this source has more than %d operations in all, which is the limit",
                  MAX_MODULE_OPERATIONS);
    elab_fail(e, outermost->definition->place,
              "with all that it calls inlined, `%s` has more than %d operations, which is the limit",
              outermost->definition->name, MAX_DEFINITION_OPERATIONS);
}

void elab_use(elaborator *e, elab_stage stage, const syntax *culprit)
{
    if (stage > e->stage) {
        e->stage = stage;
        e->culprit = culprit;
    }
}

int elab_line(const elaborator *e, const syntax *at)
{
    return e->call_line ? e->call_line : at->at.main.line;
}

void elab_enter(elaborator *e, elab_frame *frame, const syntax_definition *definition)
{
    int nesting = 0;
    for (const elab_frame *caller = e->frame; caller; caller = caller->caller, nesting++)
        if (caller->definition == definition)
            elab_fail(e, e->at->at.main, "`%s` is used inside itself, and recursion is not allowed%s", definition->name,
                      definition->constant ? "" : ": use `repeat`");
    if (nesting > MAX_CALL_NESTING)
        elab_fail(e, e->at->at.main, "calls are nested more than %d deep, which is the limit", MAX_CALL_NESTING);
    *frame = (elab_frame){
        .caller = e->frame,
        .definition = definition,
        .names = {.pool = e->pool},
        .default_float = IR_F32,
        .default_integer = IR_I32,
        .outer_binding = e->binding,
        .outer_types_unknown = e->types_unknown,
    };
    e->frame = frame;
}

void elab_leave(elaborator *e)
{
    e->binding = e->frame->outer_binding;
    e->types_unknown = e->frame->outer_types_unknown;
    e->frame = (elab_frame *)e->frame->caller;
}

elab_symbol *elab_local(const elaborator *e, const char *name)
{
    return names_get(&e->frame->names, name);
}

const syntax_definition *elab_function(const elaborator *e, const char *name)
{
    return elab_local(e, name) ? NULL : names_get(&e->module->functions, name);
}

const char *elab_describe_name(const elaborator *e, const char *name)
{
    static const char *const kinds[] = {
        [SYMBOL_TYPE] = "a type parameter", [SYMBOL_SIZE] = "a size",         [SYMBOL_PARAMETER] = "a scalar parameter",
        [SYMBOL_LET] = "a scalar `let`",    [SYMBOL_INDEX] = "an index",      [SYMBOL_VAR] = "a `var`",
        [SYMBOL_ARRAY] = "an array",        [SYMBOL_CONSTANT] = "a constant",
    };
    static const char *const definitions[] = {
        [DEFINITION_FN] = "a fn", [DEFINITION_OP] = "an op", [DEFINITION_CONST] = "a constant"};
    const elab_symbol *symbol = elab_local(e, name);
    const syntax_definition *function = elab_function(e, name);
    return symbol ? kinds[symbol->kind] : function ? definitions[function->kind] : NULL;
}

elab_symbol *elab_declare(elaborator *e, symbol_kind kind, const syntax *declaration, const elab_value *value)
{
    const char *name = declaration->name;
    elab_symbol *symbol = arena_new(e->pool, elab_symbol);
    *symbol = (elab_symbol){.kind = kind, .declaration = declaration, .value = value};
    if (strcmp(name, "_") == 0)
        return symbol;
    const elab_symbol *earlier = elab_local(e, name);
    if (earlier)
        elab_fail(e, declaration->at.main, "`%s` is already %s, declared on line %d: expected a new name", name,
                  elab_describe_name(e, name), earlier->declaration->at.main.line);
    if (kind == SYMBOL_INDEX && elab_function(e, name))
        elab_fail(e, declaration->at.main, "`%s` is already %s, and an index shadows nothing: expected a new name",
                  name, elab_describe_name(e, name));
    names_put(&e->frame->names, name, symbol);
    list_push(e->pool, &e->frame->declared, name);
    return symbol;
}

int elab_mark(const elaborator *e)
{
    return e->frame->declared.count;
}

void elab_forget(elaborator *e, int mark)
{
    elab_frame *frame = e->frame;
    while (frame->declared.count > mark)
        names_put(&frame->names, frame->declared.items[--frame->declared.count], NULL);
}

bool elab_is_new_name(const elaborator *e, const syntax *node)
{
    if (node->kind != SYNTAX_NAME || elab_local(e, node->name))
        return false;
    const syntax_definition *definition = elab_function(e, node->name);
    return !(definition && definition->constant) && !syntax_is_name(node, "_") && !syntax_is_name(node, "true") &&
           !syntax_is_name(node, "false");
}

/* In lower case, and with no letter twice in a row. */
static char *plainly_spelt(const elaborator *e, const char *name)
{
    char *plain = arena_alloc(e->pool, strlen(name) + 1, 1);
    for (size_t length = 0; *name; name++) {
        char c = (char)tolower((unsigned char)*name);
        if (!length || c != plain[length - 1] || isdigit((unsigned char)c))
            plain[length++] = c;
    }
    return plain;
}

const char *elab_hint_at_function(const elaborator *e, const name_guess *guess)
{
    if (!guess->best)
        return "";
    const char *a = plainly_spelt(e, guess->wanted), *b = plainly_spelt(e, guess->best);
    while (*a && *a == *b)
        a++, b++;
    bool is_swap = *a && *b && a[0] == b[1] && a[1] == b[0] && strcmp(a + 2, b + 2) == 0;
    return *a == *b || is_swap ? names_hint(e->pool, guess) : "";
}

void elab_offer_types(name_guess *guess)
{
    for (int type = IR_F64; type <= IR_C128; type++)
        names_offer(guess, ir_type_name((ir_type)type));
}

/* Other languages' names for a type are the commonest mistake, and no misspelling of ours. */
static const char *foreign_type(const char *name)
{
    static const char *const types[][2] = {
        {"float", "f32"},     {"float32", "f32"},     {"double", "f64"}, {"float64", "f64"}, {"half", "f16"},
        {"float16", "f16"},   {"bfloat16", "bf16"},   {"int", "i32"},    {"int32", "i32"},   {"long", "i64"},
        {"int64", "i64"},     {"uint", "u32"},        {"uint32", "u32"}, {"int8", "i8"},     {"uint8", "u8"},
        {"complex64", "c64"}, {"complex128", "c128"},
    };
    for (int k = 0; k < COUNT_OF(types); k++)
        if (strcmp(name, types[k][0]) == 0)
            return types[k][1];
    return NULL;
}

ir_type elab_type(const elaborator *e, const syntax *node)
{
    const elab_symbol *symbol = elab_local(e, node->type);
    if (symbol && symbol->kind == SYMBOL_TYPE)
        return symbol->type;
    ir_type type = ir_type_named(node->type, strlen(node->type));
    if (type != IR_NO_TYPE && type <= IR_C128)
        return type;
    name_guess guess = {.wanted = node->type, .best = foreign_type(node->type)};
    if (!guess.best)
        elab_offer_types(&guess);
    list_each (parameter, e->frame->definition->type_parameters)
        names_offer(&guess, (*parameter)->name);
    elab_fail(e, node->at.second, "unknown type `%s`: expected one such as f32 or i32, or a type parameter%s",
              node->type, names_hint(e->pool, &guess));
}
