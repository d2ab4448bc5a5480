/* The constants behind the default settings that were fitted to hardware, with how. Those that differ between devices
 * are in the table of targets instead. The CPU's come from PoCL 3.1 on two Zen 3 cores and on two Xeon cores with
 * AVX-512, and the GPU's from one NVIDIA H200. A limit that only bounds the compiler's work stays beside its code. */
#ifndef OCLK_TARGET_FITTED_H
#define OCLK_TARGET_FITTED_H

/* CPU cores, in cycles. Fitted to the order in which register tiles and fills ran in the suites `gemm`, `deepbench` and
 * `einsum`. */
enum {
    CPU_FMA_LATENCY = 4,
    CPU_COPY_CYCLES = 3, /* for a vector of a fill */
    CPU_TRANSPOSE_CYCLES = 6,
    CPU_GATHER_CYCLES = 2, /* for each lane */
    CPU_READ_COST = 8      /* in multiply-adds */
};

/* CPU tiles of products. The tuner's choices on the same suites. */
enum {
    CPU_TILE_ROWS = 512,
    CPU_DEPTH_BYTES = 1024,   /* of a K tile, in one column */
    CPU_MOST_DIRECT_ROWS = 8, /* each needs an address register, and a way of the cache when rows are 4 KiB apart */
    CPU_SHORTEST_K_SPLIT = 2048,
    CPU_UNCACHED_OPERAND = 16 << 20, /* bytes */
    CPU_UNCACHED_RESULTS = 4 << 20,  /* bytes of a contraction's target, from which on it is prefetched */
    CPU_PACKING_REUSE = 256          /* of an operand, from which on a packed copy pays */
};

/* CPU chains. Fitted to the suite `chains`, on Zen 3 alone. */
enum {
    CPU_CHAIN_KEYS = 96, /* of a block */
    CPU_CHAIN_QUERIES = 64,
    CPU_CHAIN_UNROLL = 4, /* at 2, LLVM 15 spills an accumulator of attention's second product */
    CPU_NEAR_BYTES = 1024 /* between the points of a fold, past which their lines crowd a few sets of the cache */
};

/* CPU tasks and streams. Fitted to the suites `memory` and `overhead`. */
enum {
    CPU_TASK_OPERATIONS = 1 << 20, /* that make a task long enough */
    CPU_TASKS_FOR_EACH_UNIT = 4,
    CPU_SMALLEST_SHARED_WORK = 1 << 17,    /* operations below which a second core costs more to wake than it saves */
    CPU_SMALLEST_SHARED_PRODUCT = 1 << 21, /* the same in multiply-adds */
    CPU_UNCACHED_TARGET = 32 << 20,        /* bytes, from which on stores go past the cache */
    CPU_TRANSPOSE_SIDE = 64,
    CPU_LONG_ROW = 1024, /* points of a fold, from which on several rows are folded together */
    CPU_SHORTEST_FOLD_SPLIT = 1 << 15,
    CPU_SPLITS_FOR_EACH_UNIT = 8
};

/* GPU products. Fitted to the suite `cublas`. */
enum {
    GPU_LONG_FOLD = 256,   /* points that are worth sharing among items */
    GPU_FEWEST_ITEMS = 64, /* of a group */
    GPU_SMALL_REGISTER_TILE = 16,
    GPU_SMALLEST_TILE = 32 * 32, /* results, below which a tile is not cut to make more groups */
    GPU_SHORTEST_K_SPLIT = 128,
    GPU_LONGEST_WHOLE_FOLD = 512, /* points that take a group less time than a second launch does */
    GPU_USUAL_UNROLL = 8,
    GPU_FEW_ROWS = 4, /* which `reduce` does better while the call fits the cache */
    GPU_CACHED_POINTS = 1 << 24,
    GPU_PACKING_REUSE = 64
};

/* GPU streams. Fitted to the suite `memory`. */
enum {
    GPU_ITEMS_FOR_EACH_UNIT = 1024, /* that hide the latency of memory */
    GPU_SCALARS_FOR_EACH_ITEM = 4,
    GPU_VECTOR_TRANSPOSE = 64 * 64, /* elements of a tile */
    GPU_SCALAR_TRANSPOSE = 32 * 32,
    GPU_SMALL_TEAM = 4,   /* whose join costs less than the part of a sector that it leaves for its next trip */
    GPU_MEMBER_TRIPS = 4, /* that a member of a team should have at least */
    GPU_TRIPS_IN_A_SPLIT = 8,
    GPU_TRIPS_IN_ONE_LAUNCH = 16 /* fewer take less time than a second launch does */
};

/* Few points on a GPU. These are estimates. */
enum {
    GPU_COSTLY_POINT = 2048,     /* operations that take one item about as long as a launch does */
    GPU_GROUPS_FOR_EACH_UNIT = 4 /* so that the last few leave little of the device idle */
};

/* Chains. These are estimates: the first is FlashAttention-2's, and none was timed. */
enum {
    GPU_CHAIN_SIDE = 64,     /* queries of a group, and keys of a block */
    CHAIN_SCRATCH_COST = 48, /* of writing and reading an element, in multiply-adds */
    CHAIN_DEEPEST = 768      /* depth and width together, past which separate products do better */
};

#endif
