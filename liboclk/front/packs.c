/* Packs, which make a kernel generic over rank. A pack is a size that stands for any number of axes, and an index that
 * runs over it stands for as many indices. A kernel is instantiated for its arguments' ranks before it is elaborated,
 * so elaboration sees no pack. For an `x` of rank 3,
 *
 *     kernel total<*M>(x: f32[M, N], out y: f32[M]) { y[i] = sum(x[i, j] for j in N); }
 * is
 *     kernel total(x: f32[M0, M1, N], out y: f32[M0, M1]) { y[i0, i1] = sum(x[i0, i1, j] for j in N); }
 *
 * With one axis in each pack, the definition is already its own instance. */
#include "front/packs.h"

#include <ctype.h>
#include <string.h>

typedef struct pack {
    const char *name;
    int axes; /* -1 until it is bound */
} pack;

typedef struct instantiator {
    arena *pool;
    const source_file *file;
    name_table sizes, indices; /* from a name to its pack */
    name_table arrays;         /* from a name to its declaration */
    bool is_checking;
} instantiator;

static instantiator begin(arena *pool, const source_file *file, const syntax_definition *kernel, int axes)
{
    instantiator in = {pool, file, {.pool = pool}, {.pool = pool}, {.pool = pool}, false};
    list_each (declared, kernel->packs) {
        if (names_get(&in.sizes, (*declared)->name))
            source_fail(pool, file, (*declared)->at.main, "the pack `%s` is declared twice", (*declared)->name);
        names_put(&in.sizes, (*declared)->name, arena_copy(pool, &(pack){(*declared)->name, axes}, 1, sizeof(pack)));
    }
    return in;
}

static pack *named_in(const name_table *table, const syntax *node)
{
    return node && node->kind == SYNTAX_NAME ? names_get(table, node->name) : NULL;
}

/* The pack of a dimension or of a range, or NULL. */
static pack *pack_of(const instantiator *in, const syntax *node)
{
    if (node->kind == SYNTAX_RANGE)
        return node->target || node->step ? NULL : named_in(&in->sizes, node->value);
    return named_in(&in->sizes, node);
}

/* Each round takes the parameters that have one unbound pack, which may leave another with only one. */
static void bind_packs(const instantiator *in, const syntax_definition *kernel, const int *ranks)
{
    for (int round = 0; round < kernel->packs.count; round++) {
        for (int k = 0; k < kernel->parameters.count; k++) {
            pack *unbound = NULL;
            int unknowns = 0, left = ranks[k];
            list_each (dimension, kernel->parameters.items[k]->items) {
                pack *own = pack_of(in, *dimension);
                if (own && own->axes < 0) {
                    unbound = own;
                    unknowns++;
                } else {
                    left -= own ? own->axes : 1;
                }
            }
            if (unknowns == 1)
                unbound->axes = left < 0 ? 0 : left > OCLK_MAX_RANK ? OCLK_MAX_RANK : left;
        }
    }
}

/* A name that subscripts an axis of a pack is an index over that pack, in the whole kernel. */
static void find_indices(instantiator *in, const syntax *node)
{
    if (!node)
        return;
    if (node->kind == SYNTAX_ARRAY)
        names_put(&in->arrays, node->name, (void *)node);
    if (node->kind == SYNTAX_RANGE && pack_of(in, node))
        names_put(&in->indices, node->name, pack_of(in, node));
    for (int k = 0; node->kind == SYNTAX_ASSIGN && k < syntax_part_count(node->target); k++) {
        const syntax *target = syntax_part(node->target, k), *array = names_get(&in->arrays, target->name);
        for (int axis = 0; array && axis < target->items.count && axis < array->items.count; axis++)
            if (pack_of(in, array->items.items[axis]) && target->items.items[axis]->kind == SYNTAX_NAME)
                names_put(&in->indices, target->items.items[axis]->name, pack_of(in, array->items.items[axis]));
    }
    list_each (item, node->items)
        find_indices(in, *item);
    list_each (statement, node->body)
        find_indices(in, *statement);
    find_indices(in, node->target);
    find_indices(in, node->value);
    find_indices(in, node->condition);
    find_indices(in, node->step);
}

static void check_name(const instantiator *in, const syntax *node)
{
    if (names_get(&in->sizes, node->name))
        source_fail(in->pool, in->file, node->at.main,
                    "`%s` is a pack of axes: expected it to be a whole dimension, or a whole range as in `i in %s`",
                    node->name, node->name);
    const pack *own = names_get(&in->indices, node->name);
    if (own)
        source_fail(in->pool, in->file, node->at.main,
                    "in this kernel `%s` runs over the pack `%s`: expected it only as a whole subscript", node->name,
                    own->name);
    int last = (int)strlen(node->name) - 1;
    const char *stem = arena_format(in->pool, "%.*s", last, node->name);
    if (isdigit((unsigned char)node->name[last]) && (names_get(&in->sizes, stem) || names_get(&in->indices, stem)))
        source_fail(in->pool, in->file, node->at.main, "`%s` names one axis of `%s`: expected another name", node->name,
                    stem);
}

static const syntax *one_axis(const instantiator *in, const syntax *node, const pack *own, int axis)
{
    syntax *copy = arena_copy(in->pool, node, 1, sizeof *node);
    if (own->axes > 1)
        copy->name = arena_format(in->pool, "%s%d", node->name, axis);
    if (node->kind == SYNTAX_RANGE)
        copy->value = one_axis(in, node->value, own, axis);
    return copy;
}

static const syntax *instantiate(const instantiator *in, const syntax *node);

static syntax_list instantiate_items(const instantiator *in, const syntax *parent)
{
    syntax_list items = {0};
    list_each (item, parent->items) {
        const pack *own =
            parent->kind == SYNTAX_ELEMENT ? named_in(&in->indices, *item)
            : parent->kind == SYNTAX_ARRAY || ((*item)->kind == SYNTAX_RANGE && parent->kind != SYNTAX_REPEAT)
                ? pack_of(in, *item)
                : NULL;
        for (int axis = 0; axis < (own ? own->axes : 1); axis++) {
            const syntax *added = own ? one_axis(in, *item, own, axis) : instantiate(in, *item);
            list_push(in->pool, &items, added);
        }
    }
    bool has_axes = parent->kind == SYNTAX_ARRAY || parent->kind == SYNTAX_LET || parent->kind == SYNTAX_ELEMENT;
    if (has_axes && items.count > OCLK_MAX_RANK)
        source_fail(in->pool, in->file, parent->at.main, "with its packs, this has %d axes, and the limit is %d",
                    items.count, OCLK_MAX_RANK);
    if (parent->kind == SYNTAX_FOLD && !items.count)
        source_fail(in->pool, in->file, parent->at.main, "this fold needs a range, and its pack has no axes");
    return items;
}

static syntax_list instantiate_list(const instantiator *in, const syntax_list *list)
{
    syntax_list copy = {0};
    list_each (item, *list) {
        const syntax *added = instantiate(in, *item);
        list_push(in->pool, &copy, added);
    }
    return copy;
}

static const syntax *instantiate(const instantiator *in, const syntax *node)
{
    if (!node)
        return NULL;
    if (in->is_checking && (node->kind == SYNTAX_NAME || node->kind == SYNTAX_RANGE))
        check_name(in, node);
    syntax *copy = arena_copy(in->pool, node, 1, sizeof *node);
    copy->items = instantiate_items(in, node);
    /* A `let` that is left with no axes is a scalar. */
    if (node->kind == SYNTAX_ELEMENT && node->items.count && !copy->items.count && !names_get(&in->arrays, node->name))
        copy->kind = SYNTAX_NAME;
    copy->target = instantiate(in, node->target);
    copy->value = instantiate(in, node->value);
    copy->condition = instantiate(in, node->condition);
    copy->step = instantiate(in, node->step);
    copy->body = instantiate_list(in, &node->body);
    return copy;
}

static const syntax_definition *instantiate_kernel(instantiator *in, const syntax_definition *kernel)
{
    list_each (parameter, kernel->parameters)
        find_indices(in, *parameter);
    list_each (statement, kernel->body)
        find_indices(in, *statement);
    syntax_definition *copy = arena_copy(in->pool, kernel, 1, sizeof *kernel);
    copy->packs = (syntax_list){0};
    copy->parameters = instantiate_list(in, &kernel->parameters);
    copy->body = instantiate_list(in, &kernel->body);
    return copy;
}

void packs_check(arena *pool, const source_file *file, const syntax_definition *kernel)
{
    if (!kernel->packs.count)
        return;
    instantiator in = begin(pool, file, kernel, -1);
    bind_packs(&in, kernel, arena_array(pool, int, kernel->parameters.count));
    list_each (declared, kernel->packs) {
        pack *own = names_get(&in.sizes, (*declared)->name);
        if (own->axes < 0)
            source_fail(pool, file, (*declared)->at.main,
                        "no argument can bind `%s`: expected a parameter that has no other unbound pack", own->name);
        own->axes = 1;
    }
    in.is_checking = true;
    instantiate_kernel(&in, kernel);
}

const syntax_definition *packs_instantiate(arena *pool, const source_file *file, const syntax_definition *kernel,
                                           const int *ranks)
{
    instantiator in = begin(pool, file, kernel, -1);
    bind_packs(&in, kernel, ranks);
    list_each (declared, kernel->packs)
        if (((const pack *)names_get(&in.sizes, (*declared)->name))->axes != 1)
            return instantiate_kernel(&in, kernel);
    return kernel;
}
