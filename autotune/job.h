/* What is tuned: one call of one kernel. Everything here fails through `pool`. */
#ifndef OCLK_AUTOTUNE_JOB_H
#define OCLK_AUTOTUNE_JOB_H

#include "runtime/runtime.h"
#include "runtime/shape.h"

typedef struct tune_job {
    oclk_builder *module; /* borrowed */
    const front_kernel *definition;
    const ir_type *types;
    const ir_kernel *kernel;
    uint64_t hash;
    ir_value *slots;
    call_shape shape;

    /* By parameter. */
    int count;
    oclk_arg *args; /* with no buffers */
    size_t *bytes;  /* that an array's buffer needs */
    void **data;    /* an input's whole buffer, or NULL for random data */
} tune_job;

/* The job's views start near the start of their buffers, by whole multiples of any alignment. It has no data yet. */
tune_job *job_create(arena *pool, oclk_builder *module, const front_kernel *definition, const oclk_arg *args,
                     size_t count);
/* The name of an array that has no data and serves as bounds or subscripts, or NULL. */
const char *job_lacking_data(const tune_job *job);
bool job_has_role(const tune_job *job, int parameter, ir_role role);
/* Such as "gemm T=f32 M=4 K=5 N=6". */
const char *job_title(arena *pool, const tune_job *job);

#endif
