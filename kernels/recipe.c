/* Makes a variant of a standard kernel by copying its syntax tree with changes. With two of `i in M` and the fold
 * `max`,
 *
 *     kernel reduce<T, U>(x: T[M, N], out y: U[M]) { y[i] = sum(x[i, j] for j in N); }
 * becomes
 *     kernel reduce<T, U>(x: T[M0, M1, N], out y: U[M0, M1]) { y[i0, i1] = max(x[i0, i1, j] for j in N); } */
#include "kernels/recipe.h"

#include "front/syntax.h"
#include "kernels/standard.h"
#include "runtime/kernel.h"

#include <oclk/builder.h>
#include <stdlib.h>
#include <string.h>

digest recipe_key(const kernel_recipe *recipe)
{
    const struct recipe_axes *axes = recipe->axes;
    intptr_t words[] = {(intptr_t)recipe->name,  (intptr_t)axes[0].index, axes[0].count,
                        (intptr_t)axes[1].index, axes[1].count,           (intptr_t)recipe->fold,
                        recipe->has_bound,       recipe->bound,           recipe->has_f32_scalars};
    return XXH3_128bits(words, sizeof words);
}

static bool changes_rank(const struct recipe_axes *axes)
{
    return axes->index && axes->count != 1;
}

static bool changes_nothing(const kernel_recipe *recipe)
{
    return !changes_rank(&recipe->axes[0]) && !changes_rank(&recipe->axes[1]) && !recipe->fold &&
           !recipe->has_f32_scalars;
}

typedef struct copier {
    arena *pool;
    const kernel_recipe *recipe;
    const oclk_builder *from;
    oclk_builder *to;
} copier;

static syntax *new_node(const copier *c, syntax node)
{
    return arena_copy(c->pool, &node, 1, sizeof node);
}

/* The axes that `item` stands for, if it is their range, or their index as a subscript, or their size as a dimension.
 */
static const struct recipe_axes *axes_of(const copier *c, const syntax *parent, const syntax *item)
{
    for (const struct recipe_axes *axes = c->recipe->axes; axes < c->recipe->axes + COUNT_OF(c->recipe->axes); axes++) {
        if (!changes_rank(axes))
            continue;
        if ((item->kind == SYNTAX_RANGE && strcmp(item->name, axes->index) == 0) ||
            (parent->kind == SYNTAX_ELEMENT && syntax_is_name(item, axes->index)) ||
            (parent->kind == SYNTAX_ARRAY && syntax_is_name(item, axes->size)))
            return axes;
    }
    return NULL;
}

static const syntax *numbered(const copier *c, const syntax *node, int number)
{
    syntax *copy = new_node(c, *node);
    copy->name = arena_format(c->pool, "%s%d", node->name, number);
    if (node->kind == SYNTAX_RANGE)
        copy->value = numbered(c, node->value, number);
    return copy;
}

static const syntax *bounded(const copier *c, const syntax *fold)
{
    const char *digits = arena_format(c->pool, "%d", abs(c->recipe->bound));
    syntax *bound = new_node(c, (syntax){.kind = SYNTAX_NUMBER, .name = digits});
    if (c->recipe->bound < 0) {
        syntax *negated = new_node(c, (syntax){.kind = SYNTAX_OPERATOR, .op = syntax_find_operator("-", 1)});
        list_push(c->pool, &negated->items, bound);
        bound = negated;
    }
    syntax *call = new_node(c, (syntax){.kind = SYNTAX_CALL, .name = fold->name});
    list_push(c->pool, &call->items, bound);
    list_push(c->pool, &call->items, fold);
    return call;
}

static syntax_list copy_list(const copier *c, const syntax *parent, const syntax_list *list);

static const syntax *copy_node(const copier *c, const syntax *node)
{
    if (!node)
        return NULL;
    syntax *copy = new_node(c, *node);
    copy->target = copy_node(c, node->target);
    copy->value = copy_node(c, node->value);
    copy->condition = copy_node(c, node->condition);
    copy->items = copy_list(c, node, &node->items);
    copy->body = copy_list(c, NULL, &node->body);
    if (node->kind == SYNTAX_SCALAR && c->recipe->has_f32_scalars)
        copy->type = "f32";
    if (node->kind != SYNTAX_FOLD || !c->recipe->fold || strcmp(node->name, "sum") != 0)
        return copy;
    copy->name = c->recipe->fold;
    return c->recipe->has_bound ? bounded(c, copy) : copy;
}

/* `parent` is the node whose items these are, or NULL for a list of statements or parameters. */
static syntax_list copy_list(const copier *c, const syntax *parent, const syntax_list *list)
{
    syntax_list copy = {0};
    list_each (item, *list) {
        const struct recipe_axes *axes = parent ? axes_of(c, parent, *item) : NULL;
        for (int k = 0; k < (axes ? axes->count : 1); k++) {
            const syntax *added = axes ? numbered(c, *item, k) : copy_node(c, *item);
            list_push(c->pool, &copy, added);
        }
    }
    return copy;
}

/* Takes only this kernel of the file, and the text that it is hashed as. */
static void copy_kernel(void *data)
{
    const copier *c = data;
    list_each (definition, c->from->definitions) {
        const char *name = (*definition)->name;
        if (strcmp(name, c->recipe->name) != 0 && !standard_is_released_form(name, c->recipe->name))
            continue;
        syntax_definition *copy = arena_copy(c->pool, *definition, 1, sizeof *copy);
        copy->parameters = copy_list(c, NULL, &(*definition)->parameters);
        copy->body = copy_list(c, NULL, &(*definition)->body);
        list_push(c->pool, &c->to->definitions, copy);
    }
}

oclk_status recipe_module(const kernel_recipe *recipe, oclk_builder **module, oclk_error *error)
{
    oclk_builder *standard;
    oclk_status status = standard_kernel_parse(recipe->name, &standard, error);
    *module = NULL;
    if (status)
        return status;
    oclk_builder *variant = oclk_builder_create();
    status = variant
                 ? arena_run(&variant->pool, copy_kernel, &(copier){&variant->pool, recipe, standard, variant}, error)
                 : error_memory(error);
    /* Until it is finished, the variant shares names with the standard kernel. */
    if (!status)
        status = front_finish(variant, error);
    front_release(standard);
    if (status) {
        front_release(variant);
        return status;
    }
    standard_adopt(variant);
    *module = variant;
    return OCLK_OK;
}

oclk_status recipe_make(oclk_context *context, const void *data, oclk_kernel **result, oclk_error *error)
{
    const kernel_recipe *recipe = data;
    if (changes_nothing(recipe))
        return oclk_kernel_standard(context, recipe->name, result, error);
    oclk_builder *module;
    oclk_status status = recipe_module(recipe, &module, error);
    if (!status)
        status = kernel_adopt_module(context, module, recipe->name, result, error);
    if (!status)
        (*result)->origin = KERNEL_FROM_RECIPE;
    return status;
}
