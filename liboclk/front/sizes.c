/* Finds the sizes in a kernel's signature. A name that is a whole dimension is a size. So is the only undeclared name
 * in a dimension that is linear in it, and each size that is found may leave another dimension with only one:
 *
 *     x: f32[N + K - 1, 2 * K], w: f32[C]     declares C, then K, and then N */
#include "front/elaborate.h"

#include <string.h>

enum { NOT_LINEAR = 2 };

static bool is_undeclared(const elaborator *e, const syntax *node)
{
    return elab_is_new_name(e, node) && !elab_function(e, node->name) && !syntax_is_name(node, "pi") &&
           !syntax_is_name(node, "inf") && !syntax_is_name(node, "nan");
}

/* The degree of `node` in its undeclared name, which goes in `found`. Counts the nodes in `visited`. */
static int degree(const elaborator *e, const syntax *node, const syntax **found, int *visited)
{
    ++*visited;
    if (is_undeclared(e, node)) {
        if (*found && strcmp((*found)->name, node->name) != 0)
            return NOT_LINEAR;
        *found = *found ? *found : node;
        return 1;
    }
    int greatest = 0, total = 0;
    list_each (item, node->items) {
        int own = degree(e, *item, found, visited);
        greatest = own > greatest ? own : greatest;
        total += own;
    }
    if (syntax_is_operator(node, "+") || syntax_is_operator(node, "-"))
        return greatest;
    return total == 0 || (total == 1 && syntax_is_operator(node, "*")) ? total : NOT_LINEAR;
}

/* From the first dimension that gives one. Returns whether any does. */
static bool declare_linear_size(elaborator *e, elab_size_binder bind)
{
    int visited = 0;
    list_each (parameter, e->frame->definition->parameters) {
        for (int axis = 0; axis < (*parameter)->items.count; axis++) {
            const syntax *name = NULL;
            if (degree(e, (*parameter)->items.items[axis], &name, &visited) != 1)
                continue;
            bind(e, name, *parameter, axis);
            elab_spend(e, visited);
            return true;
        }
    }
    return false;
}

void elab_declare_sizes(elaborator *e, elab_size_binder bind)
{
    list_each (parameter, e->frame->definition->parameters)
        for (int axis = 0; axis < (*parameter)->items.count; axis++)
            if (elab_is_new_name(e, (*parameter)->items.items[axis]))
                bind(e, (*parameter)->items.items[axis], *parameter, axis);
    while (declare_linear_size(e, bind))
        continue;
}
