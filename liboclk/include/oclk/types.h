/* Statuses, errors and element types: what every oclk header shares. Needs no OpenCL header. */
#ifndef OCLK_TYPES_H
#define OCLK_TYPES_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define OCLK_API __attribute__((visibility("default")))
#else
#define OCLK_API
#endif

#define OCLK_MAX_RANK 8

typedef enum oclk_status {
    OCLK_OK = 0,
    OCLK_ERROR_ARGUMENT = 1,    /* a NULL, or arguments that do not fit the kernel or their buffers */
    OCLK_ERROR_SOURCE = 2,      /* the kernel is not valid */
    OCLK_ERROR_SETTING = 3,     /* the setting is malformed, or does not fit the kernel or the device */
    OCLK_ERROR_UNSUPPORTED = 4, /* valid, but past a limit of oclk or of the device */
    OCLK_ERROR_NO_DEVICE = 5,   /* no platform, no device, or none that matches */
    OCLK_ERROR_OPENCL = 6,      /* an OpenCL call failed; see oclk_error.opencl_code */
    OCLK_ERROR_MEMORY = 7,      /* the host is out of memory */
    OCLK_ERROR_FILE = 8,        /* a file cannot be read, written or understood */
    OCLK_ERROR_INTERNAL = 9     /* a fault in oclk: please report it */
} oclk_status;

/* Filled when a call fails, and left alone when it succeeds. Every `oclk_error *` parameter may be NULL. */
typedef struct oclk_error {
    oclk_status status;
    int32_t opencl_code;  /* the driver's code, or 0 */
    int32_t line, column; /* in the kernel's text, from 1; 0 where no place applies */
    uint64_t reserved[4]; /* zero */
    char message[2000];   /* always terminated; may span several lines */
} oclk_error;

typedef enum oclk_type {
    OCLK_F64 = 1,
    OCLK_F32 = 2,
    OCLK_F16 = 3,
    OCLK_BF16 = 4,
    OCLK_F8E4M3 = 5,
    OCLK_F8E5M2 = 6,
    OCLK_I64 = 7,
    OCLK_U64 = 8,
    OCLK_I32 = 9,
    OCLK_U32 = 10,
    OCLK_I16 = 11,
    OCLK_U16 = 12,
    OCLK_I8 = 13,
    OCLK_U8 = 14,
    OCLK_BOOL = 15, /* one byte; anything but 0 is true */
    OCLK_C64 = 16,  /* two f32, the real part first */
    OCLK_C128 = 17
} oclk_type;

#endif
