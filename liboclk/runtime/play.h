/* Playing a launch list on a queue. */
#ifndef OCLK_RUNTIME_PLAY_H
#define OCLK_RUNTIME_PLAY_H

#include "runtime/variant.h"

/* The commands of one call, each after the one before and the first after the caller's wait list. */
typedef struct command_chain {
    cl_command_queue queue;
    bool in_order;
    bool wants_event;
    cl_uint wait_count; /* what the next command must wait for */
    const cl_event *wait_list;
    cl_event last;     /* of the latest command, if one was asked for */
    bool has_launched; /* so outputs may have changed */
} command_chain;

oclk_status chain_begin(command_chain *chain, const oclk_context *context, cl_command_queue queue, cl_uint wait_count,
                        const cl_event *wait_list, bool wants_event, oclk_error *error);
/* Gives `event`, unless it is NULL, the chain's last, or NULL after a failure. Not before, since the caller may have
 * the same variable in the wait list. */
void chain_end(command_chain *chain, oclk_status status, cl_event *event);

/* `scratch` is the caller's, or NULL. Marks the variant if the device refuses it and a smaller one may do. */
oclk_status play(oclk_context *context, variant *played, call *bound, command_chain *chain, cl_mem scratch,
                 oclk_error *error);

#endif
