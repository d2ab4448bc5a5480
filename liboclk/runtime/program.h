/* A context's OpenCL programs, each built once however many launch lists and threads ask for its source. */
#ifndef OCLK_RUNTIME_PROGRAM_H
#define OCLK_RUNTIME_PROGRAM_H

#include "runtime/binary_cache.h"

typedef struct program_entry {
    cl_kernel kernel;
    size_t group_limit;
    cl_ulong local_bytes;
    /* The scalar arguments as last set, of which the first `known_scalars` can be trusted. */
    uint64_t *scalars;
    int known_scalars;
    int code_made;         /* see ahead.c */
    cl_event first_launch; /* kept only while the program waits to be saved */
} program_entry;

typedef struct program {
    struct program *next;
    int users; /* these two belong to the table */
    digest key;

    /* Held while building, and from setting a kernel's arguments until it is enqueued. */
    os_mutex lock;
    cl_program built;
    program_entry *entries;
    int entry_count;
    bool unsaved, can_be_saved;
    char source[];
} program;

typedef struct program_table {
    os_mutex lock;
    program *first; /* the most recently released first */
} program_table;

void programs_open(program_table *table);
void programs_close(oclk_context *context);

/* The built program of a list that has something to launch. */
oclk_status program_acquire(oclk_context *context, const launch_list *list, program **result, oclk_error *error);
void program_release(oclk_context *context, program *released);

#endif
