/* Counter-based random numbers: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), spelt out in integer operations,
 * so that it needs nothing of later passes and gives the same bits everywhere. docs/language.md has the formulas, which
 * can never change. */
#include "front/elaborate.h"

#include <math.h>
#include <string.h>

enum { ROUNDS = 10, OPERATIONS_IN_A_ROUND = 10 };

typedef struct block {
    ir_node *words[4];
} block;

static void split(elaborator *e, const elab_value *value, const syntax *at, ir_node **words)
{
    ir_graph *g = e->g;
    bool is_negative = value->literal && (value->literal->negative || value->literal->lookup);
    ir_node *whole = ir_cast(g, IR_U64, elab_convert(e, value, is_negative ? IR_I64 : IR_U64, at)->node);
    words[0] = ir_cast(g, IR_U32, whole);
    words[1] = ir_cast(g, IR_U32, ir_binary(g, IR_SHR, whole, ir_int(g, IR_U64, 32)));
}

static block philox(ir_graph *g, block counter, ir_node **key)
{
    static const int64_t multipliers[] = {0xD2511F53, 0xCD9E8D57}, key_increments[] = {0x9E3779B9, 0xBB67AE85};
    for (int round = 0; round < ROUNDS; round++) {
        block next;
        for (int half = 0; half < 2; half++) {
            int own = 2 * half, other = 2 - own;
            ir_node *multiplier = ir_int(g, IR_U32, multipliers[1 - half]);
            ir_node *high = ir_binary(g, IR_MULHI, counter.words[other], multiplier);
            next.words[own] = ir_binary(g, IR_XOR, ir_binary(g, IR_XOR, high, counter.words[own + 1]), key[half]);
            next.words[own + 1] = ir_mul(g, counter.words[other], multiplier);
            key[half] = ir_plus(g, key[half], key_increments[half]);
        }
        counter = next;
    }
    return counter;
}

/* In [0, 1), from the leading bits of two words. Nothing here rounds. */
static ir_node *fraction(ir_graph *g, ir_node *const *words, ir_type type)
{
    ir_node *bits;
    if (type == IR_F32) {
        bits = ir_cast(g, IR_I32, ir_binary(g, IR_SHR, words[0], ir_int(g, IR_U32, 8)));
    } else {
        ir_node *high = ir_cast(g, IR_I64, words[0]);
        high = ir_binary(g, IR_SHL, high, ir_int(g, IR_I64, 21));
        bits = ir_or(g, high, ir_cast(g, IR_I64, ir_binary(g, IR_SHR, words[1], ir_int(g, IR_U32, 11))));
    }
    bits = ir_cast(g, type, bits);
    return ir_mul(g, bits, ir_float(g, type, type == IR_F32 ? 0x1p-24 : 0x1p-53));
}

/* The Box-Muller transform. 1 - u is never 0, so the result is finite. */
static ir_node *standard_normal(ir_graph *g, const block *bits, ir_type type)
{
    ir_node *u = fraction(g, bits->words, type), *v = fraction(g, bits->words + 2, type);
    ir_node *logarithm = ir_unary(g, IR_LOG, ir_sub(g, ir_int(g, type, 1), u));
    ir_node *radius = ir_unary(g, IR_SQRT, ir_times(g, logarithm, -2));
    return ir_mul(g, radius, ir_unary(g, IR_COS, ir_mul(g, v, ir_float(g, type, 2 * M_PI))));
}

const elab_value *elab_random(elaborator *e, const syntax *call, const elab_value *seed, const elab_value *n)
{
    elab_spend(e, ROUNDS * OPERATIONS_IN_A_ROUND);
    bool is_normal = strcmp(call->name, "normal") == 0;
    ir_node *key[2];
    block counter = {.words[2] = ir_int(e->g, IR_U32, is_normal)};
    counter.words[3] = ir_int(e->g, IR_U32, 0);
    split(e, seed, call, key);
    split(e, n, call, counter.words);
    block bits = philox(e->g, counter, key);
    if (is_normal)
        return elab_real(e, standard_normal(e->g, &bits, e->frame->default_float));
    return elab_real(e, strcmp(call->name, "uniform") == 0 ? fraction(e->g, bits.words, e->frame->default_float)
                                                           : bits.words[0]);
}
