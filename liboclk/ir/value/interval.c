/* The interval and the congruence of each node. */
#include "ir/value/interval.h"

static const ir_congruence ANY = {1, 0};

int64_t int_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t int_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

int64_t int_gcd(int64_t a, int64_t b)
{
    uint64_t x = a < 0 ? 0 - (uint64_t)a : (uint64_t)a, y = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    if (x == 1 || y == 1)
        return 1;
    while (y) {
        uint64_t rest = x % y;
        x = y;
        y = rest;
    }
    return (int64_t)(x > INT64_MAX ? x / 2 : x);
}

int64_t int_floordiv(int64_t a, int64_t b)
{
    return a / b - (a % b < 0);
}

int64_t int_ceildiv(int64_t a, int64_t b)
{
    return a / b + (a % b > 0);
}

int64_t int_mod(int64_t a, int64_t b)
{
    return a % b < 0 ? a % b + b : a % b;
}

ir_interval interval_of_type(ir_type type)
{
    if (type == IR_BOOL)
        return (ir_interval){0, 1};
    if (!ir_type_is_integer(type))
        return IR_UNBOUNDED;
    int bits = 8 * ir_type_bytes(type) - ir_type_is_signed(type);
    int64_t max = bits >= 63 ? INT64_MAX : (INT64_C(1) << bits) - 1;
    return (ir_interval){ir_type_is_signed(type) ? -max - 1 : 0, max};
}

bool interval_is_bounded(ir_interval a)
{
    return a.min != INT64_MIN && a.max != INT64_MAX;
}

bool interval_is_point(ir_interval a)
{
    return a.min == a.max && interval_is_bounded(a);
}

bool interval_below(ir_interval a, ir_interval b)
{
    return a.max < b.min;
}

bool interval_at_most(ir_interval a, ir_interval b)
{
    return a.max <= b.min && a.max != INT64_MAX;
}

bool interval_fits(ir_interval a, ir_type type)
{
    ir_interval limits = interval_of_type(type);
    return interval_is_bounded(a) && a.min >= limits.min && a.max <= limits.max;
}

static int64_t saturating_add(int64_t a, int64_t b)
{
    int64_t sum;
    return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

ir_interval interval_add(ir_interval a, ir_interval b)
{
    return (ir_interval){a.min == INT64_MIN || b.min == INT64_MIN ? INT64_MIN : saturating_add(a.min, b.min),
                         a.max == INT64_MAX || b.max == INT64_MAX ? INT64_MAX : saturating_add(a.max, b.max)};
}

static bool is_extreme(int64_t a)
{
    return a == INT64_MIN || a == INT64_MAX;
}

/* A product that saturates comes back as an interval, since it is a bound on one side only. */
static ir_interval corner(int64_t a, int64_t b)
{
    int64_t product;
    if (!__builtin_mul_overflow(a, b, &product) && (product == 0 || !(is_extreme(a) || is_extreme(b))))
        return (ir_interval){product, product};
    return (a < 0) != (b < 0) ? (ir_interval){INT64_MIN, -INT64_MAX} : (ir_interval){INT64_MAX - 1, INT64_MAX};
}

static ir_interval hull(ir_interval a, ir_interval b)
{
    return (ir_interval){int_min(a.min, b.min), int_max(a.max, b.max)};
}

ir_interval interval_scale(ir_interval a, int64_t factor)
{
    return factor == 1 ? a : hull(corner(a.min, factor), corner(a.max, factor));
}

static ir_interval interval_multiply(ir_interval a, ir_interval b)
{
    return hull(interval_scale(a, b.min), interval_scale(a, b.max));
}

static ir_interval interval_abs(ir_interval a)
{
    ir_interval negated = interval_scale(a, -1);
    return (ir_interval){int_max(0, int_max(a.min, negated.min)), int_max(a.max, negated.max)};
}

static ir_interval quotient_range(ir_interval a, ir_interval b, bool rounds_down)
{
    if (b.min < 0) {
        ir_interval size = interval_abs(a);
        return hull(size, interval_scale(size, -1));
    }
    int64_t least = int_max(b.min, 1), most = int_max(b.max, 1);
    ir_interval q = {a.min == INT64_MIN ? INT64_MIN : int_floordiv(a.min, a.min < 0 ? least : most),
                     a.max == INT64_MAX ? INT64_MAX : int_floordiv(a.max, a.max < 0 ? most : least)};
    if (b.max == INT64_MAX)
        q.min = int_min(q.min, 0);
    if (!rounds_down && a.max < 0)
        q.max++;
    return b.min == 0 ? hull(q, (ir_interval){0, 0}) : q;
}

/* The values nearer to 0 than some value of `b`, on the side or sides that `b` reaches. */
static ir_interval nearer_to_zero(ir_interval b)
{
    return (ir_interval){b.min >= 0 ? 0 : b.min + (b.min != INT64_MIN), b.max <= 0 ? 0 : b.max - (b.max != INT64_MAX)};
}

static ir_interval remainder_range(ir_interval a, ir_interval b, bool rounds_down)
{
    if (rounds_down && (a.min < 0 || b.min < 0))
        return nearer_to_zero(b);
    ir_interval size = nearer_to_zero(interval_abs(b));
    return (ir_interval){int_max(int_min(a.min, 0), interval_scale(size, -1).min),
                         int_min(int_max(a.max, 0), size.max)};
}

static ir_interval bitwise_range(ir_op op, ir_interval a, ir_interval b)
{
    if (op == IR_AND && (a.min >= 0 || b.min >= 0))
        return (ir_interval){0, int_min(a.min >= 0 ? a.max : INT64_MAX, b.min >= 0 ? b.max : INT64_MAX)};
    if (a.min < 0 || b.min < 0)
        return IR_UNBOUNDED;
    uint64_t most = (uint64_t)int_max(a.max, b.max);
    return (ir_interval){op == IR_OR ? int_max(a.min, b.min) : 0,
                         (int64_t)(most ? UINT64_MAX >> __builtin_clzll(most) : 0)};
}

static ir_interval shift_range(const ir_node *node, ir_interval a, ir_interval count)
{
    int64_t most = int_min(8 * ir_type_bytes(node->type) - 1, 62);
    if (count.min < 0 || count.max > most)
        return node->op == IR_SHR ? hull(a, (ir_interval){0, 0}) : IR_UNBOUNDED;
    ir_interval power = {INT64_C(1) << count.min, INT64_C(1) << count.max};
    return node->op == IR_SHR ? quotient_range(a, power, true) : interval_multiply(a, power);
}

static ir_interval linear_range(const ir_node *node)
{
    ir_interval range = {node->value.i, node->value.i};
    for (int k = 0; k < node->arg_count; k++)
        range = interval_add(range, interval_scale(node->args[k]->range, node->factors[k]));
    return range;
}

static ir_interval hull_of_args(const ir_node *node, int first)
{
    ir_interval range = node->args[first]->range;
    for (int k = first + 1; k < node->arg_count; k++)
        range = hull(range, node->args[k]->range);
    return range;
}

static ir_interval cast_range(const ir_node *node)
{
    const ir_node *from = node->args[0];
    bool keeps_all = ir_type_bytes(node->type) == 8 && ir_type_is_signed(node->type) && ir_type_is_signed(from->type);
    return keeps_all || interval_fits(from->range, node->type) ? from->range : IR_UNBOUNDED;
}

/* As if nothing wrapped. */
static ir_interval true_range(const ir_node *node)
{
    ir_interval a = node->args[0]->range, b = node->args[node->arg_count - 1]->range;
    switch (node->op) {
    case IR_NEG: return interval_scale(a, -1);
    case IR_ABS: return interval_abs(a);
    case IR_POPCOUNT:
    case IR_CLZ: return (ir_interval){0, 8 * ir_type_bytes(node->type)};
    case IR_ADD: return interval_add(a, b);
    case IR_SUB: return interval_add(a, interval_scale(b, -1));
    case IR_MUL:
        return node->args[0] == node->args[1] ? interval_multiply(interval_abs(a), interval_abs(a))
                                              : interval_multiply(a, b);
    case IR_DIV:
    case IR_FLOORDIV: return quotient_range(a, b, node->op == IR_FLOORDIV);
    case IR_REM:
    case IR_MOD: return remainder_range(a, b, node->op == IR_MOD);
    case IR_MIN: return (ir_interval){int_min(a.min, b.min), int_min(a.max, b.max)};
    case IR_MAX: return (ir_interval){int_max(a.min, b.min), int_max(a.max, b.max)};
    case IR_AND:
    case IR_OR:
    case IR_XOR: return bitwise_range(node->op, a, b);
    case IR_SHL:
    case IR_SHR: return shift_range(node, a, b);
    case IR_SELECT: return hull_of_args(node, 1);
    case IR_CAST: return cast_range(node);
    case IR_LINEAR: return linear_range(node);
    case IR_SPLAT:
    case IR_PACK:
    case IR_SHUFFLE: return hull_of_args(node, 0);
    default: return IR_UNBOUNDED;
    }
}

static bool may_wrap(const ir_node *node)
{
    ir_op op = node->op;
    if (op == IR_DIV || op == IR_FLOORDIV)
        return node->type != IR_INDEX && node->args[1]->range.min < 0;
    return node->type != IR_INDEX &&
           (op == IR_NEG || op == IR_ABS || op == IR_ADD || op == IR_SUB || op == IR_MUL || op == IR_SHL);
}

static ir_interval range_of(const ir_node *node)
{
    ir_interval limits = interval_of_type(node->type);
    if (!ir_type_is_integer(node->type) && node->type != IR_BOOL)
        return limits;
    if (node->op == IR_CONST) {
        int64_t value = node->type == IR_U64 && node->value.i < 0 ? INT64_MAX : node->value.i;
        return (ir_interval){value, value};
    }
    if (node->op == IR_STEP)
        return (ir_interval){0, int_min((node->lanes ? node->lanes : IR_MAX_LANES) - 1, limits.max)};
    if (node->arg_count == 0 || node->type == IR_BOOL)
        return limits;
    ir_interval range = true_range(node);
    if (may_wrap(node) && !interval_fits(range, node->type))
        return limits;
    return (ir_interval){int_max(range.min, limits.min), int_min(range.max, limits.max)};
}

ir_congruence congruence_of(const ir_node *node)
{
    return (ir_congruence){node->modulus, node->residue};
}

static ir_congruence reduced(int64_t modulus, int64_t residue)
{
    return (ir_congruence){modulus, modulus ? int_mod(residue, modulus) : residue};
}

ir_congruence congruence_add(ir_congruence a, ir_congruence b)
{
    int64_t residue;
    if (a.modulus == 1 || b.modulus == 1 || __builtin_add_overflow(a.residue, b.residue, &residue))
        return ANY;
    return reduced(int_gcd(a.modulus, b.modulus), residue);
}

ir_congruence congruence_multiply(ir_congruence a, ir_congruence b)
{
    int64_t both, first, second, residue;
    if (__builtin_mul_overflow(a.modulus, b.modulus, &both) || __builtin_mul_overflow(a.modulus, b.residue, &first) ||
        __builtin_mul_overflow(a.residue, b.modulus, &second) || __builtin_mul_overflow(a.residue, b.residue, &residue))
        return ANY;
    return reduced(int_gcd(both, int_gcd(first, second)), residue);
}

static ir_congruence either(ir_congruence a, ir_congruence b)
{
    int64_t difference;
    if (__builtin_sub_overflow(a.residue, b.residue, &difference))
        return ANY;
    return reduced(int_gcd(int_gcd(a.modulus, b.modulus), difference), a.residue);
}

static ir_congruence either_arg(const ir_node *node, int first)
{
    ir_congruence known = congruence_of(node->args[first]);
    for (int k = first + 1; k < node->arg_count; k++)
        known = either(known, congruence_of(node->args[k]));
    return known;
}

static uint64_t known_bits(ir_congruence a)
{
    return a.modulus ? (uint64_t)(a.modulus & -a.modulus) - 1 : UINT64_MAX;
}

static ir_congruence bitwise_congruence(ir_op op, ir_congruence a, ir_congruence b)
{
    uint64_t x = (uint64_t)a.residue, y = (uint64_t)b.residue, known = known_bits(a) & known_bits(b);
    if (op == IR_AND)
        known |= (known_bits(a) & ~x) | (known_bits(b) & ~y);
    if (op == IR_OR)
        known |= (known_bits(a) & x) | (known_bits(b) & y);
    int64_t modulus = INT64_C(1) << __builtin_ctzll(~known | UINT64_C(1) << 62);
    return reduced(modulus, (int64_t)(op == IR_AND ? x & y : op == IR_OR ? x | y : x ^ y));
}

static ir_congruence linear_congruence(const ir_node *node)
{
    ir_congruence known = {0, node->value.i};
    for (int k = 0; k < node->arg_count && known.modulus != 1; k++)
        known = congruence_add(known,
                               congruence_multiply(congruence_of(node->args[k]), (ir_congruence){0, node->factors[k]}));
    return known;
}

static ir_congruence remainder_congruence(const ir_node *node, ir_congruence a, ir_congruence b)
{
    ir_interval divisor = node->args[1]->range;
    ir_congruence known = congruence_add(a, congruence_multiply(b, ANY));
    return divisor.min > 0 || divisor.max < 0 ? known : either(known, (ir_congruence){0, 0});
}

static ir_congruence index_congruence(const ir_node *node)
{
    if (node->op == IR_CONST)
        return (ir_congruence){0, node->value.i};
    if (node->arg_count == 0)
        return ANY;
    ir_congruence a = congruence_of(node->args[0]), b = congruence_of(node->args[node->arg_count - 1]);
    switch (node->op) {
    case IR_LINEAR: return linear_congruence(node);
    case IR_ADD: return congruence_add(a, b);
    case IR_MUL: return congruence_multiply(a, b);
    case IR_SHL: return congruence_multiply(a, ANY);
    case IR_FLOORDIV:
        if (b.modulus != 0 || b.residue <= 0 || a.modulus % b.residue != 0)
            return ANY;
        return reduced(a.modulus / b.residue, int_floordiv(a.residue, b.residue));
    case IR_REM:
    case IR_MOD: return remainder_congruence(node, a, b);
    case IR_AND:
    case IR_OR:
    case IR_XOR: return bitwise_congruence(node->op, a, b);
    case IR_SELECT: return either_arg(node, 1);
    case IR_MIN:
    case IR_MAX:
    case IR_SPLAT:
    case IR_PACK:
    case IR_SHUFFLE: return either_arg(node, 0);
    default: return ANY;
    }
}

void ir_infer_bounds(ir_node *node)
{
    ir_congruence known = node->type == IR_INDEX ? index_congruence(node) : ANY;
    node->range = range_of(node);
    node->modulus = known.modulus;
    node->residue = known.residue;
}
