/* The normal form of a chain: a product, maps and row folds over its results, and perhaps a second product. Attention,
 * two dense layers, a log-sum-exp and a search for the nearest neighbour are all chains, and their names for the parts
 * serve for all:
 *
 *     product    s[query, key]    = sum(q[query, e] * k[key, e] for e)
 *     row fold   top[query]       = max(s for key)
 *     wide fold  o[query, width]  = sum(exp(s - top) * v[key, width] for key)
 *
 * In a step these are nested, and each row fold has a copy of the product. Here they share one key and one product, and
 * a fold's result is an element of a tile. A group walks the keys a block at a time, so `s` is never stored. A fold
 * that needs another's result takes a later pass over the keys, unless it can be rescaled: see rescale.c. */
#ifndef OCLK_SCHEDULE_CHAIN_FORM_H
#define OCLK_SCHEDULE_CHAIN_FORM_H

#include "schedule/contract/form.h"

/* A value for each query, which is computed anew for each block of keys. */
typedef struct chain_value {
    ir_node *element, *value;
} chain_value;

typedef LIST(chain_value) chain_values;

typedef struct chain_fold {
    ir_fold written;   /* over the key, with its own bounds */
    ir_fold fold;      /* over all the keys, with those bounds in its condition; rescaled if it can be */
    ir_node *mask;     /* on indices: terms for which it fails may be left out */
    ir_nodes elements; /* of its tile */
    ir_node **results; /* over those and earlier folds' */
    int pass;
    bool is_wide;
    contraction second; /* the form of a wide one */

    /* Rescaling. */
    const struct chain_fold *top, *total; /* the running maximum that its terms are taken against, and their divisor */
    ir_node *scale;                       /* by which it is multiplied before each block joins it */
    ir_node *weight;                      /* of a maximum: exp(score - shift). Of a divisor: its inverse */
    ir_node *clauses;                     /* of a sum of weights alone: the condition under which it takes them */
    ir_node *rescale;                     /* the `scale` of the folds that have it as their top, or their total */
    chain_values before, after;
} chain_fold;

typedef struct chain {
    step *work;
    ir_range key, query;
    ir_ranges width, batch;
    tile_side query_side, other_side; /* vectors run along the queries in CPU style, and across them in GPU style */
    LIST(contraction) products;
    LIST(chain_fold *) folds; /* each after those that it uses */
    int passes;
    step *narrow, *wide; /* the stores that do not vary with the width, and those that do; over the folds' elements */
    ir_range split;      /* set where the keys are split */
} chain;

/* Analyses a flat step for the current style. Returns why it is no chain, or NULL. With `launches`, a fold that varies
 * with only the key or only the query is computed by a launch of its own, which this schedules. */
const char *chain_analyse(call *c, step *work, bool launches, chain *form);
/* The typical number of points of the products' folds together, and of the width. */
double chain_depth(call *c, const chain *form);
double chain_width(call *c, const chain *form);

/* A fold that is not yet in the chain, or one that is the same as it. */
chain_fold *chain_add_fold(call *c, chain *form, ir_fold written);
/* rescale.c: puts a new fold in the pass of a maximum that it uses, if its terms allow. */
bool chain_rescale(call *c, chain *form, chain_fold *sum);
/* Moves a mask that makes a maximum's terms -inf into its condition. */
void chain_take_mask(call *c, const chain *form, chain_fold *top);
/* What a maximum's terms are taken against: itself, or 0 while it is -inf. */
ir_node *chain_shift(ir_graph *g, ir_node *top);

/* split.c: cuts the keys of a chain of one pass into parts, whose results go to scratch. Returns the steps that join
 * them. */
steps chain_split(call *c, chain *form, int64_t splits);
void chain_key_bounds(call *c, const chain *form, ir_node **lo, ir_node **hi);

#endif
