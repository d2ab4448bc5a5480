/* The contraction family, which takes products and the chains that start with one. */
#include "schedule/chain/chain.h"
#include "schedule/contract/cpu.h"
#include "schedule/contract/gpu.h"

static verdict judge(call *c, step *work)
{
    chain form;
    if (!chain_analyse(c, work, false, &form))
        return chain_pays(c, work) ? VERDICT_TAKES : VERDICT_PREFERS_NOT("the product inside its fold is too small");
    return (c->style == STYLE_CPU ? contract_cpu_judge : contract_gpu_judge)(c, work);
}

static void lower_step(call *c, step *work, knobs *k)
{
    if (!chain_lower(c, work, k))
        (c->style == STYLE_CPU ? contract_cpu_lower : contract_gpu_lower)(c, work, k);
}

static const char *const keys[] = {"tile",     "reg",   "planes", "along",   "panel",  "stage", "unroll",
                                   "prefetch", "split", "width",  "buffers", "slices", "turn",  "chunk",
                                   "matrix",   "pack",  "unit",   "async",   "raster", NULL};
const family contract_family = {"contract", keys, {{judge, lower_step}, {judge, lower_step}}};
