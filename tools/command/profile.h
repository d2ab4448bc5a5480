/* `oclk bench --profile`: where the time of a call goes, by launch and by source line. */
#ifndef OCLK_TOOLS_PROFILE_H
#define OCLK_TOOLS_PROFILE_H

#include "tools/command/session.h"

#include <jansson.h>

/* Times the launches of a session's plan. The result has an object for each, and lasts as long as the subcommand. */
json_t *profile_measure(session *s);
void profile_print(const json_t *launches);

#endif
