#include "base/error.h"

#include <stdio.h>

oclk_status error_set_list(oclk_error *error, oclk_status status, const char *format, va_list args)
{
    if (error) {
        /* Built apart, since an argument may be the message that this one replaces. */
        oclk_error filled = {.status = status};
        vsnprintf(filled.message, sizeof filled.message, format, args);
        *error = filled;
    }
    return status;
}

oclk_status error_set(oclk_error *error, oclk_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    error_set_list(error, status, format, args);
    va_end(args);
    return status;
}
