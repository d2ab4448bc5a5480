/* Filling an oclk_error. */
#ifndef OCLK_BASE_ERROR_H
#define OCLK_BASE_ERROR_H

#include <oclk/types.h>
#include <stdarg.h>

/* To GCC, plain "printf" means the dialect of the system's C library, and MinGW supplies the standard one instead. */
#ifdef __clang__
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#endif

/* Both return `status`, so that a failure is one statement. `error` may be NULL. */
oclk_status error_set(oclk_error *error, oclk_status status, const char *format, ...) PRINTF_LIKE(3, 4);
oclk_status error_set_list(oclk_error *error, oclk_status status, const char *format, va_list args) PRINTF_LIKE(3, 0);

#endif
