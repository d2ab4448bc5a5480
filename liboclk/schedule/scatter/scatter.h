/* The scatter family takes updates whose targets several points may share, such as histograms. */
#ifndef OCLK_SCHEDULE_SCATTER_SCATTER_H
#define OCLK_SCHEDULE_SCATTER_SCATTER_H

#include "schedule/family.h"

/* Why neither style can take the step, or NULL. */
const char *scatter_objection(call *c, step *work);
/* Whether each part is joined by one operation of its own. If not, all go to one place in arrays of one shape. */
bool scatter_joins_separately(const ir_operator *op);
const ir_operator *scatter_operator_part(call *c, const ir_operator *op, int part);
bool scatter_sums_in(const ir_operator *op, ir_type type);
/* The separate sums for each element that keep a long float sum within its bound, even if all its keys are equal. */
double scatter_sums_needed(const step *work);
/* If the step's first range comes from memory, puts a plain range of `shares` in front of it. Each share has a run of
 * the points, or if `interleaved` every so many. */
void scatter_share_loaded_range(call *c, step *work, int64_t shares, bool interleaved);
/* A bin's sum cannot be cut into blocks, so copies gather f32 sums in f64 where the device has it. */
const ir_operator *scatter_wide_operator(call *c, const ir_operator *op);
/* The step as an update, by `op`, of one of the copies that each store has. */
step scatter_redirect(call *c, const step *work, const ir_operator *op, const step_array *const *copies, ir_node *copy);
/* Schedules the joining of copies, [copy, element], to the targets. There is an array of them for each store, or if
 * they are `packed` one of the words that group_pack_word() makes. */
void scatter_join_copies(call *c, const step *work, const ir_operator *op, const step_array *const *copies,
                         bool packed);

verdict scatter_cpu_judge(call *c, step *work);
void scatter_cpu_lower(call *c, step *work, knobs *k);
verdict scatter_gpu_judge(call *c, step *work);
void scatter_gpu_lower(call *c, step *work, knobs *k);

#endif
