#ifndef OCLK_SCHEDULE_GENERAL_H
#define OCLK_SCHEDULE_GENERAL_H

#include "ir/step/step.h"

typedef enum general_vectors { GENERAL_SCALARS, GENERAL_ALONG_FOLDS, GENERAL_ALONG_ROWS } general_vectors;

/* Where the general family's vectors would run in a flat step. */
general_vectors general_choose_vectors(call *c, step *work);

#endif
