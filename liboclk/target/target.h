/* What the compiler knows of a device. It is plain data, so everything up to emit/ runs with no device present. */
#ifndef OCLK_TARGET_TARGET_H
#define OCLK_TARGET_TARGET_H

#include "target/matrix_units.h"

#include <stdbool.h>
#include <stdint.h>

enum { SMALL_CACHE_BYTES = 512 << 10 }; /* of a core's own cache, on CPUs before AVX-512 */

/* The tiling of a large f32 product in GPU style. The defaults for other shapes and types start from it. */
typedef struct target_product {
    int rows, columns, depth; /* of a work-group's tile */
    int item_rows, item_columns;
    int buffers;
} target_product;

typedef struct ir_target {
    /* What the driver reports. */
    bool is_gpu, has_f64, has_int64_atomics, has_sub_groups;
    uint32_t vendor_id;
    int compute_units;
    int max_group_size;
    int vector_bytes;    /* of one vector register; 0 where lanes are work-items, as on GPUs */
    bool has_ampere_ptx; /* takes NVIDIA's inline assembly for compute capability 8.0 */
    bool is_embedded;    /* has OpenCL's embedded profile, whose functions are less exact */
    bool rounds_to_zero; /* in f32 arithmetic, which only that profile allows */
    bool is_aarch64;     /* of a CPU */
    matrix_unit matrix_unit;
    int64_t local_bytes;
    int64_t parameter_bytes;

    /* From the table of targets, since device queries mislead. */
    const char *profile;
    int registers;           /* vector registers of a core, or 32-bit registers of a work-item */
    int warp_size;           /* work-items that access memory together */
    int64_t private_bytes;   /* allowed to a whole work-group */
    int64_t cache_bytes;     /* of the cache that a CPU core has to itself */
    int group_run;           /* consecutive groups that a CPU driver deals to a thread at once */
    bool has_half8;          /* writes vectors of eight 16-bit floats */
    bool is_fitted;          /* its defaults were timed on such a GPU, so only the tuner tries what was not */
    bool understates_groups; /* the driver gives every kernel the same limit, and runs any size that it requires */
    bool emulates_halves;    /* vload_half() and vstore_half() would flush subnormals, or refuse private memory */
    target_product product;
    target_product matrix_product; /* the same under its matrix instructions */

    unsigned failed_matrix_types; /* a bit for each element whose instruction the run-time has found not to work */
} ir_target;

/* Fills the second half of `target` from the first, and takes back what the driver claims but cannot do. */
void target_complete(ir_target *target, const char *platform_name, const char *device_name);
/* Whether the device has this instruction, and it is not known to fail. NULL is none that it has. */
bool target_runs(const ir_target *target, const matrix_instruction *instruction);
/* A built-in description, such as "nvidia-sm90"; NULL if there is none. */
const ir_target *target_named(const char *profile);
/* The built-in descriptions in turn; NULL past the last. */
const ir_target *target_at(int position);

#endif
