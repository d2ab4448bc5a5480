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

/* Takes the event, which may be NULL in an in-order queue, of a command that has been enqueued. */
void chain_advance(command_chain *chain, cl_event event);
/* Enqueues a marker after all the chain's commands and its wait list, and makes it the last. */
oclk_status chain_mark(command_chain *chain, oclk_error *error);

/* A call that is being played, and how far it has come. */
typedef struct player {
    oclk_context *context;
    variant *played;
    const char *name; /* the kernel's */
    ir_value *slots;
    call_view *views;
    int view_count;
    command_chain *chain;
    cl_mem scratch;
    oclk_error *error;

    struct player_block {
        script_step *next, *end;
        const script_step *repeat; /* whose body this is; NULL for the whole list */
        int64_t last_round;
    } blocks[LAUNCH_DEEPEST_REPEAT + 1];
    int depth; /* of the open blocks: 0 once all is played */
} player;

/* Plays on until the end, or until a round begins after about `launches` launches. If the innermost open block then has
 * a gate, the caller may read it, and leave the block if it is shut. */
oclk_status play_some(player *playing, int64_t launches);

/* `scratch` is the caller's, or NULL. Marks the variant if the device refuses it and a smaller one may do. */
oclk_status play(oclk_context *context, variant *played, call *bound, command_chain *chain, cl_mem scratch,
                 oclk_error *error);

#endif
