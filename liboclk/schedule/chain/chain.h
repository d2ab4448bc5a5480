/* Scheduling chains, which the contraction family takes. cpu.c and gpu.c choose the sizes and the stages, and tiles.c
 * writes one tile program for both styles. */
#ifndef OCLK_SCHEDULE_CHAIN_CHAIN_H
#define OCLK_SCHEDULE_CHAIN_CHAIN_H

#include "schedule/chain/form.h"

/* fuse.c: makes one step of a product's `let` and the steps that use it, where they are a chain. */
void steps_fuse_chains(call *c, steps *block);
/* Whether a flat step is a chain that is worth tiling. */
bool chain_pays(call *c, step *work);
/* Returns false, having done nothing, if the step is no chain. */
bool chain_lower(call *c, step *work, knobs *k);

/* One of the chain's contractions: a product, or a wide fold. */
typedef struct chain_contraction {
    const contraction *form;
    tile_op op;     /* with its spread and instruction set */
    int64_t depth;  /* of a product: the points of a K tile */
    bool is_whole;  /* one K tile holds all of them, so the queries are staged once */
    void *operands; /* the style's plan for them */
    tiles written;  /* their tiles so far */
} chain_contraction;

typedef struct chain_plan {
    chain form;
    int items;
    int64_t queries, keys, width; /* the sizes of their spans */
    int64_t longest_sum;          /* keys whose blocks may join with no compensation */
    tile_spread spread;           /* of maps and reductions over the queries and the keys */
    bool may_turn;                /* CPU style: the products' vectors need not run along the queries */
    bool is_along_width; /* CPU style: the wide folds' vectors run along the width, and their rows are queries */
    bool prefetches;     /* the next block of keys */
    int buffers;         /* GPU style: of the stages that each block of keys fills */
    bool is_async;
    multiples aligned;
    LIST(chain_contraction) contractions; /* the products, and then the wide folds */
    /* Adds an operand's tile, and unless the chain's own operations write it, fills it if it is a stage. */
    tile *(*add_operand)(tile_program *p, const chain_contraction *own, int position, bool fills);
} chain_plan;

/* The widest span of the width that a group of the current style keeps. */
int64_t chain_most_width(call *c, const chain *form);
/* The least of a few capacities, up to `most`, that a guard shows to hold these plain ranges; 0 if none does. */
int64_t chain_capacity(call *c, const ir_ranges *ranges, int64_t least, int64_t most);
void chain_cpu_plan(call *c, chain_plan *plan, knobs *k);
void chain_gpu_plan(call *c, chain_plan *plan, knobs *k);
void chain_write_tiles(call *c, const chain_plan *plan, knobs *k);

#endif
