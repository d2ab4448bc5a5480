/* Tile IR: one work-group's work, on whole tiles. A family chooses sizes and writes it, and lower/ turns each operation
 * into group IR, once for each style.
 *
 * A span is a piece of some of a step's indices. The grid gives each group its spans, and a loop cuts more. A tile
 * holds a value at every point of up to three spans, and stands for a node of the step: once the tile is written,
 * an operation whose expressions have that node reads the tile instead.
 *
 *     grid j[128], i[128]
 *     for k[8] in 0..K carrying sum {
 *         fill a_stage[k, i] = a[K * i + k];
 *         fill b_stage[k, j] = b[N * k + j];
 *         contract sum[i, j] = sum(a_stage[k, i] * b_stage[k, j] for k in K);
 *     }
 *     store c[N * i + j] = sum[i, j];
 */
#ifndef OCLK_IR_TILE_TILE_H
#define OCLK_IR_TILE_TILE_H

#include "ir/group/layout.h"
#include "ir/step/step.h"

/* Vectors run along the columns. Only 3-D register tiling has planes. */
typedef enum tile_side { SIDE_COLUMNS, SIDE_ROWS, SIDE_PLANES, SIDE_COUNT } tile_side;

typedef enum span_source {
    SPAN_WHOLE, /* all the points of its ranges */
    SPAN_GRID,  /* one piece for each group */
    SPAN_LOOP   /* one piece for each trip */
} span_source;

/* Consecutive points of some ranges, flattened in row-major order. With no ranges it has one point. */
typedef struct tile_span {
    int number;
    span_source source;
    ir_ranges ranges;
    int64_t size;                  /* the most points that it has; 0 for a whole span that no tile holds */
    const struct tile_span *whole; /* the span that a loop cuts it from, if any */

    /* Of the grid. */
    ir_node *pieces;  /* how many there are, which the host computes */
    int64_t unit;     /* each starts at a multiple of this */
    bool is_even;     /* they share the units as evenly as they can, rather than leave the last one short */
    bool is_reversed; /* the last is dealt first, since it has the most work */
    int team;         /* if set, a piece goes to a team of so many items, and a group has several teams */
    bool interleaves; /* neighbouring items are in different teams */
} tile_span;

/* How the points of an operation, or of a tile in registers, are spread over vectors and work-items. */
typedef struct tile_spread {
    int lanes;
    /* Copies of the work in each trip of the innermost loop. A store from registers cuts each vector in so many, and a
     * fill that transposes may take so many at once. */
    int vectors;
    int64_t registers[SIDE_COUNT]; /* the register tile: an item's points along each side */

    /* GPU style. */
    int across;                            /* items side by side along the columns */
    int slices;                            /* items that share each point, and take turns at a contraction's depth */
    int runs[SIDE_COUNT];                  /* consecutive points that an item has before its neighbour's begin */
    const matrix_instruction *instruction; /* if set, its lanes decide, in place of the runs */
} tile_spread;

typedef enum tile_place {
    TILE_GLOBAL,   /* nowhere: it is computed where it is used */
    TILE_STAGE,    /* in local memory, in one of the five layouts */
    TILE_LOCAL,    /* in a plain local array; CPU style only */
    TILE_REGISTERS /* spread over the items */
} tile_place;

typedef struct tile {
    int number;
    const char *name;
    tile_place place;
    const tile_span *spans[SIDE_COUNT]; /* NULL where it has no such side */
    ir_nodes parts;                     /* the nodes that it stands for: one, or each part of a fold */
    tile_spread spread;                 /* in registers */

    /* Of a stage. */
    ir_node *held; /* what it holds: its part, or what that is a widening of, or a condition's bit mask */
    stage_layout layout;
    int operand;    /* its position for the keys of a setting */
    bool is_banded; /* rows that are a vector apart lie side by side, for an item that transposes squares */
} tile;

typedef LIST(tile *) tiles;

/* What says that some points of a span need not be visited. A margin is an index that is negative where a comparison
 * holds. */
typedef struct tile_limits {
    ir_node *index;   /* the span's only one; NULL if it has several */
    ir_nodes margins; /* negative at every point that counts */
    ir_nodes needed;  /* over the other spans: negative wherever the result is used */
    ir_node *mask;    /* if set, a condition on indices that also holds at every point that counts */
} tile_limits;

typedef enum tile_kind {
    TILE_FILL,     /* computes a stage from global memory */
    TILE_MAP,      /* computes a tile from other tiles */
    TILE_REDUCE,   /* folds other tiles along `depth`; with none, runs the whole fold from global memory */
    TILE_CONTRACT, /* folds along `depth` operands that each have one of the sides, in a register tile */
    TILE_STORE,    /* runs a step's stores */
    TILE_LOOP      /* runs its body on each piece `depth` in turn */
} tile_kind;

/* What runs a contraction: plain arithmetic, or the matrix instruction with one of its two readers. */
typedef enum tile_matrix { MATRIX_OFF, MATRIX_BY_ROWS, MATRIX_BY_POINTER } tile_matrix;

typedef struct tile_op tile_op;
typedef LIST(tile_op *) tile_block;

struct tile_op {
    tile_kind kind;
    const tile_span *sides[SIDE_COUNT], *depth;
    tile_spread spread;
    tile *result;
    tiles inputs;                /* filled in as it is appended */
    const tile_span *only_first; /* if set, it runs only on the first piece of this span of the grid */
    const tile_span *only_last;  /* or on the last of this loop's */
    tile_limits limits;          /* on `depth`; of a map, on its rows */
    bool prefetches;

    /* FILL. In GPU style its ranges are the spans', with the innermost merged where `held` allows. */
    ir_ranges walked[SIDE_PLANES];
    tile_side along;      /* the side along which neighbouring items load */
    tile_side depth_side; /* the side that a contraction folds, whose spare points get 0 */
    int64_t padded_to;    /* CPU style: spare columns get 0 up to a multiple of this */

    ir_nodes values; /* MAP: one for each part of the result */

    /* REDUCE and CONTRACT. The result is that of all the trips of the loop over `depth`, unless it `joins`. */
    ir_fold fold;
    /* CONTRACT, CPU style: if set, a sum inside the fold's value, over the last range of `depth`. The register tile
     * adds up each run of that range in its own type, and the fold then takes one term for it. */
    ir_node *run;
    bool joins;     /* the result is what the tile held, times `scale` if that is set, joined with this piece's */
    ir_node *scale; /* over tiles that lack `depth` */
    tiles kept;     /* REDUCE: parts of its terms, which it writes on the way */
    int64_t block;  /* CONTRACT: if set, the sum is long, and joins a total after so many trips: see lower/long_sum.h */
    int depth_lanes;    /* CONTRACT, CPU style: if set, vectors of so many lanes run along the depth */
    tiles prefetched;   /* with those: tiles that have its rows, whose next piece it asks for on the way */
    tile_matrix matrix; /* also of a fill that it reads */

    /* STORE. */
    step *work;
    bool transposes; /* vectors run along the rows */
    bool streams;    /* past the cache */
    bool is_ragged;  /* GPU style: the last vector of a row may be part full */

    /* LOOP. */
    ir_node *lo, *hi; /* of the flattened ranges, unless `depth` is cut from a span */
    tile_block body;
    tiles carried;     /* from one trip to the next; filled in as it is closed */
    int buffers;       /* GPU style: the fills that open the body run one trip fewer than this ahead */
    bool is_async;     /* and those that only copy do not pass through registers */
    bool is_all_whole; /* no piece is short */
};

/* An index that the launch list's guards show to be a multiple of a number. */
typedef struct multiple {
    ir_node *node;
    int of;
} multiple;

typedef LIST(multiple) multiples;

typedef struct tile_program {
    call *c;
    const char *name; /* the family's */
    step *work;
    int items;                     /* of a group */
    LIST(tile_span *) spans, grid; /* the grid's fastest first */
    ir_ranges batch;               /* slower still: each group has one point of these */
    int64_t pieces_each;           /* CPU style: if set, a group takes so many pieces of the grid in turn */
    int64_t raster;                /* GPU style: if set, the grid is walked in bands of so many of its rows */
    multiples aligned;
    tiles all;
    tile_block body;

    /* While it is written. */
    tile_block open; /* the loops that are not yet closed */
    ir_map standing; /* from a node to the tile that stands for it */
} tile_program;

tile_program *tile_begin(call *c, const char *name, step *work, int items);
tile_span *tile_add_span(tile_program *p, span_source source, ir_ranges ranges, int64_t size);
/* A span of the grid, in as many pieces as its size makes. */
tile_span *tile_add_grid(tile_program *p, ir_ranges ranges, int64_t size);
/* Copies `model`. With no parts yet it stands for `node`, which may be a fold. */
tile *tile_add(tile_program *p, tile model, ir_node *node);
/* A node that means nothing but an element of the tile that is made to stand for it. */
ir_node *tile_element(call *c, const char *name, ir_type type, const ir_ranges *ranges);

/* Copies `model` into the open loop. Sides that are left out are those of its result. */
tile_op *tile_append(tile_program *p, tile_op model);
/* Has a reduction write a tile on the way. */
void tile_keep(tile_program *p, tile_op *reduction, tile *kept);
/* As tile_append(), for a loop, which is then open until it is closed. */
tile_op *tile_open_loop(tile_program *p, tile_op model);
void tile_close_loop(tile_program *p);

/* Every expression that an operation computes. */
ir_nodes tile_op_roots(call *c, const tile_op *op);
/* Whether `span` is `whole`, or is cut from it. */
bool tile_span_is_within(const tile_span *span, const tile_span *whole);
/* Whether an operation runs over every span of a tile. */
bool tile_op_covers(const tile_op *op, const tile *own);
/* The side of a contraction that one of its inputs has; SIDE_COUNT for one that only its scale reads. */
tile_side tile_operand_side(const tile_op *contraction, const tile *operand);
/* The contraction whose result is that of all the trips of a loop; NULL if there is none. */
const tile_op *tile_loop_contraction(const tile_op *loop);

void tile_print(text *out, const tile_program *p);
/* A broken rule is a fault of the compiler. */
void tile_validate(const tile_program *p);

#endif
