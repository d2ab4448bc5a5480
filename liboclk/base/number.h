/* Floats to and from text, the same in every locale. */
#ifndef OCLK_BASE_NUMBER_H
#define OCLK_BASE_NUMBER_H

#include <stdbool.h>
#include <stddef.h>

enum { NUMBER_TEXT_SIZE = 32 };

/* The shortest decimal that reads back as `value` (as a float, if `single`), always with a point or an exponent.
 * Other values print as inf, -inf and nan. Returns `out`. */
const char *number_format(char out[NUMBER_TEXT_SIZE], double value, bool single);
/* Reads all `length` characters as a decimal float, inf or nan, rounding once (to a float, if `single`). */
bool number_parse(const char *chars, size_t length, bool single, double *value);

#endif
