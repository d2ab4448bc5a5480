#include "kernels/recipe.h"

#include "kernels/standard.h"

#include <string.h>

typedef LIST(struct recipe_change) change_list;

digest recipe_key(const kernel_recipe *recipe)
{
    const struct recipe_axes *axes = recipe->axes;
    intptr_t words[] = {(intptr_t)recipe->name,         (intptr_t)axes[0].index, axes[0].count,
                        (intptr_t)axes[1].index,        axes[1].count,           (intptr_t)recipe->changes[0].to,
                        (intptr_t)recipe->changes[1].to};
    return XXH3_128bits(words, sizeof words);
}

static void add_axes(arena *pool, change_list *changes, const struct recipe_axes *axes)
{
    text ranges = {.pool = pool}, indices = {.pool = pool}, sizes = {.pool = pool};
    for (int k = 0; k < axes->count; k++) {
        const char *comma = k ? ", " : "";
        text_format(&ranges, "%s%s%d in %s%d", comma, axes->index, k, axes->size, k);
        text_format(&indices, "%s%s%d", comma, axes->index, k);
        text_format(&sizes, "%s%s%d", comma, axes->size, k);
    }
    struct recipe_change added[] = {{arena_format(pool, "%s in %s", axes->index, axes->size), text_string(&ranges)},
                                    {arena_format(pool, "%s, ", axes->index), ""},
                                    {arena_format(pool, "%s, ", axes->size), ""},
                                    {axes->index, text_string(&indices)},
                                    {axes->size, text_string(&sizes)}};
    for (int k = 0; k < COUNT_OF(added); k++)
        if (*added[k].to || !axes->count)
            list_push(pool, changes, added[k]);
}

static bool is_in_word(char c)
{
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Only whole words match. `at` is not the start of the text. */
static const struct recipe_change *change_at(const change_list *changes, const char *at)
{
    list_each (change, *changes) {
        size_t length = strlen(change->from);
        if (strncmp(at, change->from, length) == 0 && !(is_in_word(at[-1]) && is_in_word(at[0])) &&
            !(is_in_word(at[length - 1]) && is_in_word(at[length])))
            return change;
    }
    return NULL;
}

typedef struct rewriting {
    const kernel_recipe *recipe;
    text out; /* stays empty if nothing is to change */
} rewriting;

/* Of the file's text only this kernel is taken, since the others use the same words. */
static void rewrite(void *data)
{
    const kernel_recipe *recipe = ((rewriting *)data)->recipe;
    text *out = &((rewriting *)data)->out;
    change_list changes = {0};
    for (int k = 0; k < COUNT_OF(recipe->changes); k++)
        if (recipe->changes[k].to)
            list_push(out->pool, &changes, recipe->changes[k]);
    for (int k = 0; k < COUNT_OF(recipe->axes); k++)
        if (recipe->axes[k].index && recipe->axes[k].count != 1)
            add_axes(out->pool, &changes, &recipe->axes[k]);
    if (!changes.count)
        return;
    const char *head = arena_format(out->pool, "kernel %s<", recipe->name);
    const char *at = strstr(standard_kernel_named(recipe->name)->source, head) + strlen(head);
    text_add(out, head);
    while (at[-1] != '}') {
        const struct recipe_change *change = change_at(&changes, at);
        text_add(out, change ? change->to : (char[]){*at, '\0'});
        at += change ? strlen(change->from) : 1;
    }
}

oclk_status recipe_make(oclk_context *context, const void *data, oclk_kernel **result, oclk_error *error)
{
    arena pool = {0};
    rewriting work = {data, {.pool = &pool}};
    oclk_status status = arena_run(&pool, rewrite, &work, error);
    if (!status)
        status = work.out.length ? oclk_kernel_parse(context, text_string(&work.out), NULL, result, error)
                                 : oclk_kernel_standard(context, work.recipe->name, result, error);
    arena_release(&pool);
    return status;
}
