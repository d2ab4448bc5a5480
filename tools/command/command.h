/* What every subcommand of `oclk` shares: its description, its parsed command line, and its way out.
 * A subcommand runs under arena_run() on `pool`, and fails through it. */
#ifndef OCLK_TOOLS_COMMAND_H
#define OCLK_TOOLS_COMMAND_H

#include "base/arena.h"
#include "base/os.h"

enum { EXIT_USAGE = 2 };

typedef struct option {
    const char *name;  /* without its dashes; NULL ends a list */
    const char *value; /* as --help shows it; NULL for a flag */
    const char *help;
} option;

/* Options that several subcommands take. */
#define OPTION_DEVICE                                                                                                  \
    {                                                                                                                  \
        "device", "D", "a device's index, or part of its name (default: $OCLK_DEVICE)"                                 \
    }
#define OPTION_SETTING                                                                                                 \
    {                                                                                                                  \
        "setting", "S", "a complete setting, or overrides such as style=gpu,layout=blocks"                             \
    }
#define OPTION_JSON                                                                                                    \
    {                                                                                                                  \
        "json", NULL, "print one JSON object"                                                                          \
    }

typedef struct invocation invocation;

typedef struct command {
    const char *name;    /* NULL for a program that has no subcommands */
    const char *summary; /* one line */
    const char *words;   /* what it takes besides options, as --help shows it */
    const option *options;
    bool takes_kernel;    /* --help then explains KERNEL and NAME=VALUE */
    const char *examples; /* lines, each ending in a newline */
    void (*run)(invocation *call);
} command;

typedef struct deferred {
    void (*release)(void *thing);
    void *thing;
} deferred;

struct invocation {
    arena *pool;
    const char *program; /* argv[0] */
    const command *subcommand;
    LIST(const char *) words; /* all that is not an option, in order */
    const char **values;      /* by option */
    oclk_error error;         /* for calls that go through command_try() */
    bool is_usage_error;
    LIST(deferred) cleanups;
};

/* Parses `words`, runs the subcommand, reports any failure under `title`, and returns the exit status. */
int command_main(const command *subcommand, const char *title, const char *program, char **words, int count);

/* Sets POCL_AFFINITY=1, unless it is set or would do harm. command_main() starts with this. */
void command_pin_driver_threads(void);

/* The option's value, "" for a flag, or NULL if it was not given. */
const char *command_option(const invocation *call, const char *name);
/* Fails with exit status 2. */
_Noreturn void command_misuse(invocation *call, const char *format, ...) PRINTF_LIKE(2, 3);
/* Fails unless `status` is OCLK_OK: command_try(call, oclk_something(..., &call->error)). */
void command_try(invocation *call, oclk_status status);
/* Calls release(thing) when the subcommand ends, however it ends, the latest first. */
void command_defer(invocation *call, void (*release)(void *thing), void *thing);
/* Calls work() with a copy of `call` that has an arena and deferred releases of its own, which end when it does. */
void command_nest(invocation *call, void (*work)(invocation *inner, void *data), void *data);
/* Prints a JSON value on a line of its own, and releases it. */
struct json_t;
void command_print_json(invocation *call, struct json_t *value);
/* Returns a new JSON value, to be released when the subcommand ends. Fails if it is NULL. */
struct json_t *command_keep_json(invocation *call, struct json_t *value);

#endif
