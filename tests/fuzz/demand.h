/* How a harness reports a finding. */
#ifndef OCLK_TESTS_FUZZ_DEMAND_H
#define OCLK_TESTS_FUZZ_DEMAND_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static inline void demand(bool holds, const char *message)
{
    if (!holds) {
        fprintf(stderr, "%s\n", message);
        abort();
    }
}

#endif
