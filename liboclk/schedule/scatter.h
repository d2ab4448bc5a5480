/* The scatter family takes updates whose targets several points may share, such as histograms. */
#ifndef OCLK_SCHEDULE_SCATTER_H
#define OCLK_SCHEDULE_SCATTER_H

#include "schedule/family.h"

verdict scatter_cpu_judge(call *c, step *work);
void scatter_cpu_lower(call *c, step *work, knobs *k);

#endif
