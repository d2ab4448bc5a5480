/* The subcommands of `oclk`. To add one, declare it here and list it in main.c. */
#ifndef OCLK_TOOLS_SUBCOMMANDS_H
#define OCLK_TOOLS_SUBCOMMANDS_H

#include "tools/command/command.h"

extern const command devices_command;
extern const command check_command;
extern const command emit_command;
extern const command explain_command;
extern const command run_command;
extern const command bench_command;
extern const command tune_command;
extern const command compile_command;
extern const command cache_command;
extern const command worker_command;

#endif
