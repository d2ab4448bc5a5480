/* Values of any element type: from the command line, and made up. */
#ifndef OCLK_TOOLS_VALUES_H
#define OCLK_TOOLS_VALUES_H

#include "interpret/generate.h"

/* Writes one element. Integers are decimal or 0x hexadecimal and must fit; a complex number is written as 1.5-2j. */
bool value_parse(const char *string, ir_type type, void *element);

#endif
