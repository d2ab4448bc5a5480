/* The inside of an oclk_context. Only its tables and counters change after it is made, and they lock themselves. */
#ifndef OCLK_RUNTIME_CONTEXT_H
#define OCLK_RUNTIME_CONTEXT_H

#include "runtime/binary_cache.h"
#include "runtime/kernel_cache.h"
#include "runtime/program.h"
#include "runtime/runtime.h"
#include "runtime/scratch.h"
#include "runtime/settings.h"

#include <stdatomic.h>

struct oclk_context {
    atomic_int references;
    cl_context opencl;
    cl_device_id device;
    device_facts facts;
    bool validate, specializes;
    bool fills_folder;                                 /* OCLK_CACHE_DIR names its cache: see saving.h */
    char cache_dir[PATH_SIZE], record_file[PATH_SIZE]; /* empty if there is none */

    binary_cache binaries;
    program_table programs;
    scratch_pool scratch;
    setting_store settings;
    atomic_uint passed_matrix_types, failed_matrix_types; /* a bit for each element: see matrix_check.h */
    kernel_cache kernels;
    launch_observer observe;
    void *observer_data;
    atomic_llong lists_compiled, programs_built, programs_loaded, scratch_buffers_made;
};

/* For the handles that were made from it. The caller's own reference ends with oclk_context_release(). */
void context_retain(oclk_context *context);
void context_drop(oclk_context *context);

/* Whether small calls get programs of their own. With NULL, whether the environment asks for that. */
bool context_specializes(const oclk_context *context);

/* The folder of both caches, or an empty path if the options and the environment name none. */
void cache_dir_choose(const oclk_context_options *options, char path[PATH_SIZE]);
/* oclk_device_find() without the environment. */
oclk_status device_choose(const char *choice, cl_device_id *device, oclk_error *error);

/* Copies a struct of options that starts with its size, from a caller with an older or a newer header. */
oclk_status options_read(void *options, size_t size, const void *given, const char *name, oclk_error *error);

static inline oclk_status error_null(oclk_error *error, const char *parameter)
{
    error_set(error, OCLK_ERROR_ARGUMENT, "'%s' is NULL", parameter);
    return OCLK_ERROR_ARGUMENT;
}

static inline oclk_status error_memory(oclk_error *error)
{
    error_set(error, OCLK_ERROR_MEMORY, "out of host memory");
    return OCLK_ERROR_MEMORY;
}

#endif
