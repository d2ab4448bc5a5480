/* After a pause, Linux may wake all of PoCL's threads on one core and leave them there, so that short calls take
 * twice as long at random. No timing means much then. The library must leave the environment alone; a program need not.
 */
#include "tools/command/command.h"

#include <stdlib.h>

void command_pin_driver_threads(void)
{
    /* PoCL puts its n-th thread on the n-th core, which suits only a process that has them all. */
    if (os_has_all_cores() && !getenv("POCL_MAX_PTHREAD_COUNT") && !getenv("POCL_CPU_MAX_CU_COUNT"))
        os_set_variable("POCL_AFFINITY", "1", false);
}
