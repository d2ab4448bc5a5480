/* The warnings of `oclk check`. Those here are about how a kernel is written, so they read its syntax, which has been
 * checked: every name resolves, and none hides another. The rest, and proofs that a read is inside, come from review.c.
 */
#include "front/review.h"

#include <string.h>

enum { MAX_WARNINGS_SHOWN = 100 };

/* A condition that decides whether what is inside it counts. */
typedef struct guard {
    const syntax *condition; /* NULL once its names have been collected */
    name_table names;
    struct guard *outer;
} guard;

typedef struct context {
    guard *guards;
    const char *extremum; /* the min, max or prod that the value goes straight into, or NULL */
} context;

typedef enum meaning_kind { MEANS_OTHER, MEANS_SIZE, MEANS_INDEX, MEANS_ARRAY } meaning_kind;

/* An array's axes and an index's range are known only where they are bare size names. */
typedef struct meaning {
    meaning_kind kind;
    const char *sizes[OCLK_MAX_RANK];
    LIST(const name_table *) requirements; /* that mention a size */
} meaning;

typedef struct open_assignment {
    const syntax *node, *read; /* the read that suggests that a loop was meant, or NULL */
    const char *index;
    bool uses_index;
} open_assignment;

typedef struct checker {
    text *out;
    arena *pool;
    const oclk_builder *module;
    const review *review;
    name_table names;
    open_assignment assignment;
    int count;
} checker;

static void warn(checker *c, const syntax *at, const char *message)
{
    if (c->count++ < MAX_WARNINGS_SHOWN) {
        source_report(c->out, &c->module->file, at->at.main, "warning", message);
        text_add(c->out, "\n");
    }
}

static meaning *define(checker *c, const char *name, meaning_kind kind)
{
    meaning *made = arena_new(c->pool, meaning);
    made->kind = kind;
    names_put(&c->names, name, made);
    return made;
}

static meaning *meaning_of(const checker *c, const syntax *node, meaning_kind kind)
{
    meaning *found =
        node->kind == SYNTAX_NAME || node->kind == SYNTAX_ELEMENT ? names_get(&c->names, node->name) : NULL;
    return found && found->kind == kind ? found : NULL;
}

static bool is_new_name(const checker *c, const syntax *node)
{
    return node->kind == SYNTAX_NAME && !names_get(&c->names, node->name) &&
           !names_get(&c->module->functions, node->name);
}

static void define_sizes(checker *c, const syntax *dimension)
{
    if (is_new_name(c, dimension))
        define(c, dimension->name, MEANS_SIZE);
    list_each (item, dimension->items)
        define_sizes(c, *item);
}

static const char *size_name(const checker *c, const syntax *node)
{
    return meaning_of(c, node, MEANS_SIZE) ? node->name : NULL;
}

/* Adds the bare names in `node`; those inside subscripts only if asked. */
static void collect_names(const syntax *node, bool in_subscripts, name_table *names)
{
    if (!node || (node->kind == SYNTAX_ELEMENT && !in_subscripts))
        return;
    if (node->kind == SYNTAX_NAME)
        names_put(names, node->name, (void *)node);
    collect_names(node->target, in_subscripts, names);
    collect_names(node->value, in_subscripts, names);
    collect_names(node->step, in_subscripts, names);
    collect_names(node->condition, in_subscripts, names);
    list_each (item, node->items)
        collect_names(*item, in_subscripts, names);
}

static context guarded_by(checker *c, context outer, const syntax *condition)
{
    if (!condition)
        return outer;
    guard *inner = arena_new(c->pool, guard);
    *inner = (guard){condition, {.pool = c->pool}, outer.guards};
    return (context){inner, outer.extremum};
}

/* A test of a loaded value, such as `x[i] > 0`, keeps no index in range. */
static bool is_guarded(context where, const char *index)
{
    for (guard *g = where.guards; g; g = g->outer) {
        collect_names(g->condition, false, &g->names);
        g->condition = NULL;
        if (names_get(&g->names, index))
            return true;
    }
    return false;
}

static bool are_related(const checker *c, const char *size, const char *other)
{
    const meaning *first = names_get(&c->names, size);
    list_each (requirement, first->requirements)
        if (names_get(*requirement, other))
            return true;
    return false;
}

static void check_bare_index(checker *c, const syntax *element, int axis, context where)
{
    const syntax *subscript = element->items.items[axis];
    const meaning *index = meaning_of(c, subscript, MEANS_INDEX), *array = meaning_of(c, element, MEANS_ARRAY);
    const char *over = index ? index->sizes[0] : NULL, *extent = array ? array->sizes[axis] : NULL;
    if (!over || !extent || strcmp(over, extent) == 0 || is_guarded(where, subscript->name) ||
        are_related(c, over, extent) || review_is_inside(c->review, subscript))
        return;
    warn(c, subscript,
         arena_format(c->pool,
                      "`%s` runs over %s, but this axis of `%s` is %s; past its end a read gives 0 and a write is "
                      "dropped. If that is meant, test `%s` or `require` how the sizes relate",
                      subscript->name, over, element->name, extent, subscript->name));
}

typedef struct offset_search {
    bool has_offset, has_index, is_guarded;
} offset_search;

/* Looks through the arithmetic of a subscript, but not into calls, since `clamp` and the like are guards. */
static void search_offset(const checker *c, const syntax *node, context where, offset_search *found)
{
    if (meaning_of(c, node, MEANS_INDEX)) {
        found->has_index = true;
        found->is_guarded |= is_guarded(where, node->name);
    }
    bool is_offset = syntax_is_operator(node, "+") || syntax_is_operator(node, "-");
    found->has_offset |= is_offset;
    if (is_offset || syntax_is_operator(node, "*"))
        list_each (operand, node->items)
            search_offset(c, *operand, where, found);
}

static void check_offset_read(checker *c, const syntax *element, context where)
{
    list_each (subscript, element->items) {
        offset_search found = {0};
        search_offset(c, *subscript, where, &found);
        if (found.has_offset && found.has_index && !found.is_guarded && !review_is_inside(c->review, *subscript)) {
            warn(c, element,
                 arena_format(c->pool,
                              "where this read falls outside `%s` it gives 0, which then takes part in the `%s`; test "
                              "the subscript with `if` or `?:`",
                              element->name, where.extremum));
            return;
        }
    }
}

/* Notes a read of the target under a `for` index that the target's subscripts lack, best of all one that uses it. */
static void check_own_target(checker *c, const syntax *read)
{
    open_assignment *a = &c->assignment;
    for (int k = 0; a->node && !a->uses_index && k < syntax_part_count(a->node->target); k++) {
        const syntax *target = syntax_part(a->node->target, k);
        if (!a->node->items.count || strcmp(target->name, read->name) != 0)
            continue;
        name_table written = {.pool = c->pool}, used = {.pool = c->pool};
        list_each (subscript, target->items)
            collect_names(*subscript, false, &written);
        collect_names(read, true, &used);
        list_each (range, a->node->items) {
            const char *index = (*range)->name;
            bool uses_index = names_get(&used, index);
            /* An update gathers over its `for` by design, so only a read that moves with the index is in doubt. */
            if (!names_get(&written, index) && (uses_index || (!a->node->name[0] && !a->read)))
                *a = (open_assignment){a->node, read, index, uses_index};
        }
    }
}

static void visit(checker *c, const syntax *node, context where);

static void visit_subscripts(checker *c, const syntax *element, context where)
{
    for (int axis = 0; axis < element->items.count; axis++) {
        check_bare_index(c, element, axis, where);
        visit(c, element->items.items[axis], (context){where.guards, NULL});
    }
}

static void visit_ranges(checker *c, const syntax_list *ranges, context where)
{
    list_each (range, *ranges) {
        visit(c, (*range)->target, (context){where.guards, NULL});
        visit(c, (*range)->value, (context){where.guards, NULL});
        visit(c, (*range)->step, (context){where.guards, NULL});
        define(c, (*range)->name, MEANS_INDEX)->sizes[0] = (*range)->step ? NULL : size_name(c, (*range)->value);
    }
}

static void forget_ranges(checker *c, const syntax_list *ranges)
{
    list_each (range, *ranges)
        names_put(&c->names, (*range)->name, NULL);
}

/* The name itself, if a stray 0 would change what it gives. */
static const char *extremum_named(const checker *c, const char *name)
{
    static const char *const names[] = {"min", "max", "prod", "fmin", "fmax", "argmin", "argmax", "*"};
    for (int k = 0; k < COUNT_OF(names) && !names_get(&c->module->functions, name); k++)
        if (strcmp(name, names[k]) == 0)
            return name[0] == '*' ? "prod" : name;
    return NULL;
}

/* Of a fold or an assignment, whose indices are defined. Returns the context that its value had. */
static context visit_gathered(checker *c, const syntax *node, context where)
{
    visit(c, node->condition, (context){where.guards, NULL});
    where = guarded_by(c, (context){where.guards, extremum_named(c, node->name)}, node->condition);
    visit(c, node->value, where);
    return where;
}

static void visit_operands(checker *c, const syntax *node, context where)
{
    bool first_decides = node->kind == SYNTAX_OPERATOR && node->op->precedence <= PRECEDENCE_AND;
    const char *extremum = node->kind == SYNTAX_CALL ? extremum_named(c, node->name) : NULL;
    for (int k = 0; k < node->items.count; k++) {
        const syntax *operand = node->items.items[k];
        if (k == 1 && first_decides)
            where = guarded_by(c, where, node->items.items[0]);
        visit(c, operand, extremum && operand->kind == SYNTAX_ELEMENT ? (context){where.guards, extremum} : where);
    }
}

static void visit(checker *c, const syntax *node, context where)
{
    if (!node)
        return;
    if (node->kind == SYNTAX_ELEMENT) {
        check_own_target(c, node);
        if (where.extremum)
            check_offset_read(c, node, where);
        visit_subscripts(c, node, where);
    } else if (node->kind == SYNTAX_FOLD) {
        visit_ranges(c, &node->items, where);
        visit_gathered(c, node, where);
        forget_ranges(c, &node->items);
    } else {
        visit(c, node->value, where);
        visit_operands(c, node, where);
    }
}

static void visit_assignment(checker *c, const syntax *node)
{
    syntax_list new_indices = {0};
    for (int k = 0; k < syntax_part_count(node->target); k++) {
        const syntax *target = syntax_part(node->target, k);
        const meaning *array = meaning_of(c, target, MEANS_ARRAY);
        for (int axis = 0; array && axis < target->items.count; axis++) {
            const syntax *subscript = target->items.items[axis];
            if (is_new_name(c, subscript)) {
                define(c, subscript->name, MEANS_INDEX)->sizes[0] = array->sizes[axis];
                list_push(c->pool, &new_indices, subscript);
            }
        }
    }
    c->assignment.node = node;
    visit_ranges(c, &node->items, (context){0});
    context where = visit_gathered(c, node, (context){0});
    for (int k = 0; k < syntax_part_count(node->target); k++)
        visit_subscripts(c, syntax_part(node->target, k), where);
    if (c->assignment.read)
        warn(c, c->assignment.read,
             arena_format(c->pool,
                          "`for` is parallel, so every `%s` sees `%s` as it was before this statement; for a loop use "
                          "`repeat`, and to gather use a fold or an `OP=`",
                          c->assignment.index, c->assignment.read->name));
    c->assignment = (open_assignment){0};
    forget_ranges(c, &node->items);
    forget_ranges(c, &new_indices);
}

static void define_array(checker *c, const char *name, const syntax_list *axes)
{
    meaning *array = define(c, name, axes->count ? MEANS_ARRAY : MEANS_OTHER);
    for (int axis = 0; axis < axes->count; axis++) {
        const syntax *item = axes->items[axis];
        array->sizes[axis] = size_name(c, item->kind == SYNTAX_RANGE ? item->value : item);
    }
}

static void visit_statements(checker *c, const syntax_list *statements)
{
    syntax_list declared = {0};
    list_each (item, *statements) {
        const syntax *node = *item;
        if (node->kind == SYNTAX_ASSIGN) {
            visit_assignment(c, node);
        } else if (node->kind == SYNTAX_LET || node->kind == SYNTAX_REPEAT || node->kind == SYNTAX_FOR ||
                   node->kind == SYNTAX_KERNEL_CALL) {
            visit_ranges(c, &node->items, (context){0});
            visit(c, node->condition, (context){0});
            visit(c, node->value, (context){0});
            visit_statements(c, &node->body);
            forget_ranges(c, &node->items);
        }
        const syntax *names = node->kind == SYNTAX_LET                                   ? node->target
                              : node->kind == SYNTAX_ARRAY || node->kind == SYNTAX_CONST ? node
                                                                                         : NULL;
        for (int k = 0; names && k < syntax_part_count(names); k++) {
            define_array(c, syntax_part(names, k)->name, &node->items);
            list_push(c->pool, &declared, syntax_part(names, k));
        }
    }
    forget_ranges(c, &declared);
}

/* Wherever a requirement stands, it is checked before anything runs. */
static void note_requirements(checker *c, const syntax_list *statements)
{
    list_each (item, *statements) {
        note_requirements(c, &(*item)->body);
        if ((*item)->kind != SYNTAX_REQUIRE)
            continue;
        name_table *names = arena_copy(c->pool, &(name_table){.pool = c->pool}, 1, sizeof *names);
        collect_names((*item)->value, false, names);
        for (size_t k = 0; k < names->capacity; k++) {
            meaning *size = names->entries[k].value ? meaning_of(c, names->entries[k].value, MEANS_SIZE) : NULL;
            if (size)
                list_push(c->pool, &size->requirements, names);
        }
    }
}

int front_warn(text *out, const oclk_builder *module, const front_kernel *kernel, const ir_type *types)
{
    const syntax_definition *definition = kernel->definition;
    checker c = {.out = out, .pool = out->pool, .module = module, .names = {.pool = out->pool}};
    list_each (parameter, definition->parameters)
        define(&c, (*parameter)->name, MEANS_OTHER);
    list_each (parameter, definition->parameters)
        define_sizes(&c, *parameter);
    list_each (parameter, definition->parameters)
        define_array(&c, (*parameter)->name, &(*parameter)->items);
    c.review = review_kernel(c.pool, module, definition, types);
    list_each (warning, c.review->warnings)
        warn(&c, warning->at, warning->message);
    note_requirements(&c, &definition->body);
    visit_statements(&c, &definition->body);
    if (c.count > MAX_WARNINGS_SHOWN)
        text_format(out, "%s: %d more warnings are not shown\n", module->file.name, c.count - MAX_WARNINGS_SHOWN);
    return c.count;
}
