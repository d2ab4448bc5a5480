/* The table of targets. A device takes the row that its kind, vendor, matrix unit and vector width match. That
 * describes hardware. Several drivers may serve one chip, so a driver's quirks go by the platform's name. */
#include "target/target.h"

#include "base/arena.h"

#include <string.h>

enum {
    KIB = 1024,
    VENDOR_NVIDIA = 0x10de,
    VENDOR_AMD = 0x1002,
    VENDOR_INTEL = 0x8086,
    /* PoCL's threads take this many groups at a time for each thread, or a share of those that remain. */
    POCL_RUN_PER_THREAD = 32,
    LONGEST_RUN = 256
};

#define CPU(name, vector, count, cache, local)                                                                         \
    .profile = (name), .compute_units = 8, .max_group_size = 4096, .vector_bytes = (vector), .registers = (count),     \
    .cache_bytes = (cache)*KIB, .local_bytes = (local)*KIB, .parameter_bytes = KIB, .has_f64 = true,                   \
    .has_int64_atomics = true, .warp_size = 1, .private_bytes = 256 * KIB, .group_run = 1

#define AMD(name, units, warp)                                                                                         \
    .profile = (name), .is_gpu = true, .vendor_id = VENDOR_AMD, .compute_units = (units), .max_group_size = 256,       \
    .local_bytes = 64 * KIB, .parameter_bytes = KIB, .has_f64 = true, .has_int64_atomics = true,                       \
    .has_sub_groups = true, .registers = 256, .warp_size = (warp), .private_bytes = 256 * KIB, .has_half8 = true,      \
    .product = {128, 128, 8, 8, 8, 2}

/* With 8x4 results an item, Intel's compiler often halves the lanes for Arc, and spills in a convolution. */
#define INTEL(name, units)                                                                                             \
    .profile = (name), .is_gpu = true, .vendor_id = VENDOR_INTEL, .compute_units = (units), .max_group_size = 256,     \
    .local_bytes = 64 * KIB, .parameter_bytes = 2 * KIB, .has_sub_groups = true, .registers = 64, .warp_size = 16,     \
    .private_bytes = 128 * KIB, .has_half8 = true, .product = {64, 64, 16, 4, 4, 1}

static const ir_target targets[] = {
    {CPU("cpu-avx512", 64, 32, 1024, 1024), .product = {128, 128, 128, 8, 32, 1}},
    {CPU("cpu-avx2", 32, 16, 512, 512), .product = {64, 64, 64, 4, 16, 1}},
    {CPU("cpu-neon", 16, 32, 512, 512), .is_aarch64 = true, .product = {32, 32, 64, 4, 8, 1}},
    {CPU("cpu-128", 16, 16, 256, 256), .product = {32, 32, 64, 4, 8, 1}},
    {.profile = "nvidia-sm90",
     .is_gpu = true,
     .vendor_id = VENDOR_NVIDIA,
     .compute_units = 132,
     .max_group_size = 1024,
     .local_bytes = 48 * KIB,
     .parameter_bytes = 4352,
     .has_f64 = true,
     .has_int64_atomics = true,
     .registers = 255,
     .warp_size = 32,
     .private_bytes = 256 * KIB,
     .has_half8 = true,
     .has_ampere_ptx = true,
     .matrix_unit = UNIT_HOPPER,
     .is_fitted = true,
     .understates_groups = true,
     .product = {128, 128, 8, 8, 8, 2},
     .matrix_product = {128, 128, 8, 8, 8, 2}},
    {AMD("amd-gfx1030", 40, 32)},
    {AMD("amd-gfx1100", 48, 32), .matrix_unit = UNIT_RDNA3, .matrix_product = {128, 128, 8, 4, 16, 2}},
    {AMD("amd-gfx1201", 32, 32), .matrix_unit = UNIT_RDNA4, .matrix_product = {128, 128, 8, 4, 16, 2}},
    {AMD("amd-gfx942", 304, 64), .matrix_unit = UNIT_CDNA3, .matrix_product = {128, 128, 8, 4, 16, 2}},
    {INTEL("intel-xe", 96), .matrix_unit = UNIT_XE, .matrix_product = {64, 128, 8, 2, 16, 1}},
    {INTEL("intel-xe2", 160), .has_f64 = true, .has_int64_atomics = true, .matrix_unit = UNIT_XE2,
     .matrix_product = {64, 128, 8, 2, 16, 1}},
    {.profile = "mobile",
     .is_gpu = true,
     .compute_units = 4,
     .max_group_size = 256,
     .local_bytes = 32 * KIB,
     .parameter_bytes = KIB,
     .registers = 64,
     .warp_size = 16,
     .private_bytes = 64 * KIB,
     .product = {32, 32, 8, 4, 4, 1}},
};

const ir_target *target_at(int position)
{
    return position >= 0 && position < COUNT_OF(targets) ? &targets[position] : NULL;
}

const ir_target *target_named(const char *profile)
{
    for (int k = 0; k < COUNT_OF(targets); k++)
        if (strcmp(targets[k].profile, profile) == 0)
            return &targets[k];
    return NULL;
}

static const ir_target *closest_row(const ir_target *device)
{
    matrix_unit unit = device->matrix_unit == UNIT_CDNA2 ? UNIT_CDNA3 : device->matrix_unit;
    for (int k = 0; k < COUNT_OF(targets) && unit; k++)
        if (targets[k].matrix_unit == unit)
            return &targets[k];
    const ir_target *row = NULL;
    for (int k = 0; k < COUNT_OF(targets); k++) {
        if (targets[k].is_gpu != device->is_gpu || targets[k].is_aarch64 != device->is_aarch64)
            continue;
        row = &targets[k]; /* the last of a kind is the most modest */
        if (device->is_gpu ? row->vendor_id == device->vendor_id : row->vector_bytes <= device->vector_bytes)
            break;
    }
    return row;
}

static void add_driver_quirks(ir_target *target, const ir_target *row, const char *platform, const char *device)
{
    /* PoCL reports a CUDA device's true compute capability, but compiles for an older one. */
    bool is_nvidia = strstr(platform, "NVIDIA") != NULL;
    target->has_ampere_ptx &= is_nvidia;
    if (target->vendor_id == VENDOR_NVIDIA && !is_nvidia)
        target->matrix_unit = UNIT_NONE;
    target->understates_groups = row->understates_groups && is_nvidia;
    target->emulates_halves = target->is_embedded || strstr(platform, "clvk");
    target->group_run = 1;
    bool threaded_pocl = strstr(platform, "Portable Computing Language") &&
                         (strncmp(device, "pthread", 7) == 0 || strncmp(device, "cpu", 3) == 0);
    if (threaded_pocl && target->compute_units > 1)
        target->group_run = target->compute_units < LONGEST_RUN / POCL_RUN_PER_THREAD
                                ? POCL_RUN_PER_THREAD * target->compute_units
                                : LONGEST_RUN;
}

/* AMD's own driver names a device by its chip, such as "gfx942:sramecc+:xnack-". No other has its built-ins. */
static matrix_unit amd_matrix_unit(const char *platform, const char *device)
{
    static const struct {
        const char *start;
        matrix_unit unit;
    } chips[] = {{"gfx110", UNIT_RDNA3}, {"gfx115", UNIT_RDNA3}, {"gfx120", UNIT_RDNA4},
                 {"gfx90a", UNIT_CDNA2}, {"gfx94", UNIT_CDNA3},  {"gfx95", UNIT_CDNA3}};
    for (int k = 0; k < COUNT_OF(chips) && strstr(platform, "AMD"); k++)
        if (strncmp(device, chips[k].start, strlen(chips[k].start)) == 0)
            return chips[k].unit;
    return UNIT_NONE;
}

bool target_runs(const ir_target *target, const matrix_instruction *instruction)
{
    return instruction && instruction->units >> target->matrix_unit & 1 &&
           !(target->failed_matrix_types >> instruction->element & 1);
}

void target_complete(ir_target *target, const char *platform_name, const char *device_name)
{
    if (target->is_gpu && target->vendor_id == VENDOR_AMD)
        target->matrix_unit = amd_matrix_unit(platform_name, device_name);
    const ir_target *row = closest_row(target);
    target->profile = row->profile;
    target->vector_bytes = row->vector_bytes;
    target->registers = row->registers;
    target->warp_size = row->warp_size;
    target->private_bytes = row->private_bytes;
    target->cache_bytes = row->cache_bytes;
    target->has_half8 = row->has_half8;
    target->is_fitted = row->is_fitted;
    target->product = row->product;
    target->matrix_product = row->matrix_product;
    add_driver_quirks(target, row, platform_name, device_name);
}
