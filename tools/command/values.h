/* Values of any element type: from the command line, and made up. */
#ifndef OCLK_TOOLS_VALUES_H
#define OCLK_TOOLS_VALUES_H

#include "interpret/generate.h"

/* Writes one element. Integers are decimal or 0x hexadecimal and must fit; a complex number is written as 1.5-2j. */
bool value_parse(const char *string, ir_type type, void *element);

/* From the best to the worst. A float is rounded away if it becomes 0, or was written as a whole number and changes. */
typedef enum value_fate { VALUE_KEPT, VALUE_ROUNDED_AWAY, VALUE_TOO_LARGE, VALUE_MALFORMED } value_fate;
/* value_parse(), which takes the first two, for a caller that reports the cause. */
value_fate value_read(const char *string, ir_type type, void *element);

#endif
