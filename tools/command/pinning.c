/* After a pause, Linux may wake all of PoCL's threads on one core and leave them there, so that short calls take
 * twice as long at random. No timing means much then. The library must leave the environment alone; a program need not.
 */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for sched_getaffinity()

#include "tools/command/command.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

void command_pin_driver_threads(void)
{
#ifdef __linux__
    /* PoCL puts its n-th thread on the n-th core, which suits only a process that has them all. */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) == sysconf(_SC_NPROCESSORS_CONF) &&
        !getenv("POCL_MAX_PTHREAD_COUNT") && !getenv("POCL_CPU_MAX_CU_COUNT"))
        setenv("POCL_AFFINITY", "1", 0);
#endif
}
