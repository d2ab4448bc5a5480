/* `oclk devices`. */
#include "runtime/runtime.h"
#include "tools/command/subcommands.h"

#include <inttypes.h>
#include <stdio.h>

static void print_device(size_t index, const device_facts *facts, bool is_default)
{
    const ir_target *target = &facts->target;
    printf("%zu: %s%s\n", index, facts->name, is_default ? " (default)" : "");
    printf("   platform %s, driver %s\n", facts->platform_name, facts->driver_version);
    printf("   %s, %d compute units, %" PRIu64 " MiB, %" PRId64 " KiB local, groups up to %d, %s, profile %s\n",
           target->is_gpu ? "GPU" : "CPU", target->compute_units, facts->memory_bytes >> 20, target->local_bytes >> 10,
           target->max_group_size, target->has_f64 ? "f64" : "no f64", target->profile);
    if (facts->lack)
        printf("   cannot be used: oclk needs %s\n", facts->lack);
}

static void list_devices(invocation *call)
{
    size_t room, count;
    command_try(call, oclk_device_list(NULL, 0, &room, &call->error));
    cl_device_id *devices = arena_array(call->pool, cl_device_id, room), chosen = NULL;
    command_try(call, oclk_device_list(devices, room, &count, &call->error));
    /* The list is what someone with a bad OCLK_DEVICE needs, so that is not a failure here. */
    if (oclk_device_find(NULL, &chosen, &call->error))
        fprintf(stderr, "oclk devices: %s\n", call->error.message);
    for (size_t k = 0; k < count && k < room; k++) {
        device_facts facts;
        command_try(call, device_describe(devices[k], &facts, &call->error));
        print_device(k, &facts, devices[k] == chosen);
    }
}

const command devices_command = {
    .name = "devices",
    .summary = "List the OpenCL devices, with the indices that --device and OCLK_DEVICE take.",
    .words = "",
    .examples = "oclk devices\n",
    .run = list_devices,
};
