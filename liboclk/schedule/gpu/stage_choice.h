/* In GPU style the model of the banks chooses each stage's layout, and the order in which the tuner tries the others.
 */
#ifndef OCLK_SCHEDULE_GPU_STAGE_CHOICE_H
#define OCLK_SCHEDULE_GPU_STAGE_CHOICE_H

#include "lower/launch.h"
#include "schedule/setting.h"

typedef struct operand_stage {
    const char *operand; /* its name in a setting */
    group_buffer *buffer;
} operand_stage;

typedef LIST(operand_stage) operand_stages;

/* Scores the five layouts of each stage on the finished kernel, and lays it out as the best or as the setting says.
 * With `by_pointer` the stages are read from a pointer and a stride. */
void stages_choose_layouts(launch *l, knobs *k, const operand_stages *stages, bool by_pointer);

#endif
