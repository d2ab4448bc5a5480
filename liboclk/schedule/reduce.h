/* The reduce family takes steps whose time goes into folds that reuse nothing. */
#ifndef OCLK_SCHEDULE_REDUCE_H
#define OCLK_SCHEDULE_REDUCE_H

#include "schedule/family.h"

verdict reduce_gpu_judge(call *c, step *work);
void reduce_gpu_lower(call *c, step *work, knobs *k);

#endif
