/* exp, log and sqrt of a complex number, as real operations on its parts. Each is arranged so that it overflows only if
 * its result does. The branch cuts lie along the negative real axis, and the sign of a zero chooses the side. */
#include "front/elaborate.h"

#include <math.h>

static ir_node *times(ir_graph *g, ir_node *a, double b)
{
    return ir_mul(g, a, ir_float(g, a->type, b));
}

static ir_node *is_above(ir_graph *g, ir_node *a, double b)
{
    return ir_lt(g, ir_float(g, a->type, b), a);
}

/* e^x is applied in two halves, since it may overflow where its product with a sine or a cosine does not. */
static const elab_value *complex_exp(elaborator *e, ir_node *x, ir_node *y)
{
    ir_graph *g = e->g;
    ir_node *half = ir_unary(g, IR_EXP, times(g, x, 0.5));
    ir_node *real = ir_mul(g, ir_mul(g, half, ir_unary(g, IR_COS, y)), half);
    ir_node *imaginary = ir_mul(g, ir_mul(g, half, ir_unary(g, IR_SIN, y)), half);
    return elab_complex(e, real, ir_select(g, ir_eq(g, y, ir_int(g, y->type, 0)), y, imaginary));
}

/* A number's parts by size, and a power of two whose square brings them well inside the normal range. */
typedef struct polar {
    ir_node *larger, *smaller;
    ir_node *is_huge, *is_tiny;
    ir_node *scale, *modulus; /* the latter times `scale` */
} polar;

#define HUGE_ROOT_SCALE 0x1p-1
#define TINY_ROOT_SCALE 0x1p30

static ir_node *by_size(ir_graph *g, const polar *z, double if_huge, double if_tiny, double otherwise)
{
    ir_type type = z->larger->type;
    ir_node *unless_huge = ir_select(g, z->is_tiny, ir_float(g, type, if_tiny), ir_float(g, type, otherwise));
    return ir_select(g, z->is_huge, ir_float(g, type, if_huge), unless_huge);
}

static polar polar_of(ir_graph *g, ir_node *x, ir_node *y)
{
    x = ir_unary(g, IR_ABS, x);
    y = ir_unary(g, IR_ABS, y);
    polar z = {.larger = ir_max(g, x, y)};
    z.smaller = ir_min(g, x, y);
    z.is_huge = is_above(g, z.larger, 0x1p100);
    z.is_tiny = ir_lt(g, z.larger, ir_float(g, x->type, 0x1p-100));
    z.scale = by_size(g, &z, HUGE_ROOT_SCALE * HUGE_ROOT_SCALE, TINY_ROOT_SCALE * TINY_ROOT_SCALE, 1);
    x = ir_mul(g, x, z.scale);
    z.modulus = ir_binary(g, IR_HYPOT, x, ir_mul(g, y, z.scale));
    return z;
}

/* Near the unit circle, the real part comes from |z|^2 - 1, which is formed without the 1. */
static const elab_value *complex_log(elaborator *e, ir_node *x, ir_node *y)
{
    ir_graph *g = e->g;
    polar z = polar_of(g, x, y);
    ir_node *far = ir_unary(g, IR_LOG, z.modulus);
    far = ir_sub(g, far, by_size(g, &z, 2 * log(HUGE_ROOT_SCALE), 2 * log(TINY_ROOT_SCALE), 0));
    ir_node *below = ir_plus(g, z.larger, -1);
    ir_node *excess = ir_mul(g, below, ir_plus(g, z.larger, 1));
    ir_node *near = times(g, ir_unary(g, IR_LOG1P, ir_add(g, excess, ir_mul(g, z.smaller, z.smaller))), 0.5);
    ir_node *is_near = ir_lt(g, ir_unary(g, IR_ABS, below), ir_float(g, x->type, 0.25));
    ir_node *real = ir_select(g, is_near, near, far);
    return elab_complex(e, real, ir_binary(g, IR_ATAN2, y, x));
}

/* The larger part of the root is sqrt((|x| + |z|) / 2), which cancels nothing, and the other is |y| over twice that. */
static const elab_value *complex_sqrt(elaborator *e, ir_node *x, ir_node *y)
{
    ir_graph *g = e->g;
    polar z = polar_of(g, x, y);
    ir_node *zero = ir_int(g, x->type, 0), *height = ir_unary(g, IR_ABS, y), *is_infinite = ir_unary(g, IR_ISINF, y);
    ir_node *mean = times(g, ir_add(g, ir_mul(g, ir_unary(g, IR_ABS, x), z.scale), z.modulus), 0.5);
    ir_node *root = ir_unary(g, IR_SQRT, mean);
    root = ir_mul(g, root, by_size(g, &z, 1 / HUGE_ROOT_SCALE, 1 / TINY_ROOT_SCALE, 1));
    ir_node *other = ir_binary(g, IR_DIV, height, times(g, root, 2));
    other = ir_select(g, ir_eq(g, root, zero), zero, other);
    root = ir_select(g, is_infinite, height, root);
    other = ir_select(g, is_infinite, height, other);
    ir_node *is_left = ir_lt(g, x, zero);
    ir_node *real = ir_select(g, is_left, other, root);
    return elab_complex(e, real, ir_binary(g, IR_COPYSIGN, ir_select(g, is_left, root, other), y));
}

const elab_value *elab_complex_function(elaborator *e, ir_op op, const elab_value *z)
{
    enum { OPERATIONS = 30 };
    elab_spend(e, OPERATIONS);
    return (op == IR_EXP ? complex_exp : op == IR_LOG ? complex_log : complex_sqrt)(e, z->node, z->imaginary);
}
