/* In GPU style the model of the banks chooses each stage's layout, and the order in which the tuner tries the others.
 */
#ifndef OCLK_SCHEDULE_GPU_STAGE_CHOICE_H
#define OCLK_SCHEDULE_GPU_STAGE_CHOICE_H

#include "ir/tile/tile.h"
#include "lower/launch.h"
#include "schedule/setting.h"

/* Scores the five layouts of each stage on the finished kernel, and lays it out as the best or as the setting says.
 * `stages` are the buffers of the program's tiles. */
void stages_choose_layouts(launch *l, knobs *k, const tile_program *p, group_buffer *const *stages);

#endif
