/* Preloaded over PoCL, to give the answers and the refusals of the driver that OCLK_TEST_DRIVER names. PoCL still runs
 * the programs. Every refusal is also written to standard error, as a line that starts with "refused". */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086 };
enum { NVIDIA_CAPABILITY_MAJOR = 0x4000, INTEL_SUB_GROUP_SIZES = 0x4108, C_VERSIONS = 0x1066, C_FEATURES = 0x106f };

/* Every driver here has a GPU. What is left at zero is as PoCL has it. */
typedef struct driver {
    const char *name;
    const char *platform, *profile, *version, *c_version, *extensions;
    const char *feature; /* of OpenCL C 3.0 */
    cl_uint vendor;
    bool has_no_compiler;
    bool is_ampere;
    bool has_matrix_unit; /* which the file OCLK_TEST_PREFIX imitates */
    size_t least_sub_group;
    bool publishes_late; /* a command's writes are not visible until something has waited for it */
    cl_device_fp_config floats;
    size_t group_limit;          /* of every kernel */
    uint64_t item_limit;         /* of a launch */
    const char *unbuildable;     /* no source that has this builds */
    const char *options;         /* no source that uses sub-groups builds without these */
    const char *prefix, *suffix; /* of every source */
    const char *kernel_start;    /* the first statement of every kernel */
} driver;

#define EMBEDDED .profile = "EMBEDDED_PROFILE", .version = "OpenCL 1.2", .unbuildable = "_half"
#define NEAREST (CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN)
#define CUDA .vendor = NVIDIA, .extensions = "cl_nv_device_attribute_query", .unbuildable = "__asm__"
#define IMITATED .has_matrix_unit = true, .kernel_start = "EMULATION_START"
#define NVIDIA_UNIT                                                                                                    \
    IMITATED, .vendor = NVIDIA, .platform = "NVIDIA CUDA", .extensions = "cl_nv_device_attribute_query cl_khr_fp64"
#define INTEL_UNIT IMITATED, .vendor = INTEL, .extensions = "cl_intel_subgroup_matrix_multiply_accumulate"

/* Four last places too large, on scalars. */
static const char rough_functions[] = "static float rough(double x) { return as_float(as_int((float)x) + 4); }\n"
                                      "#undef rsqrt\n#define rsqrt(x) rough(1 / sqrt((double)(x)))\n"
                                      "#undef log1p\n#define log1p(x) rough(log(1 + (double)(x)))\n";
/* On x86: round towards zero, and flush subnormals. */
static const char truncation[] = "__builtin_ia32_ldmxcsr(0xffc0);";

/* Each item is a sub-group, and a program must have taken that path. */
static const char lone_sub_groups[] = "#define __opencl_c_subgroups 1\n"
                                      "#define get_sub_group_id() get_local_id(0)\n"
                                      "#define get_sub_group_local_id() 0\n"
                                      "#define get_sub_group_size() 1\n"
                                      "#undef sub_group_reduce_add\n#define sub_group_reduce_add(x) (x)\n";
static const char demand_sub_groups[] = "#ifndef OCLK_SUB_GROUPS\n#error sub-groups are unused\n#endif\n";

static const driver drivers[] = {
    {"pocl-cuda", CUDA, .group_limit = 64},
    {"nvidia-without-ptx", CUDA, .platform = "NVIDIA CUDA"},
    {"rusticl", .platform = "rusticl"},
    {"rocm", .platform = "AMD Accelerated Parallel Processing", .item_limit = UINT32_MAX},
    {"opencl-1.1", .version = "OpenCL 1.1 Mesa 22.3.6", .c_version = "OpenCL C 1.1 ", .unbuildable = "static"},
    {"opencl-c-1.1", .version = "OpenCL 1.2", .c_version = "OpenCL C 1.1 ", .unbuildable = "static"},
    {"no-int64", EMBEDDED, .extensions = "", .floats = NEAREST},
    {"no-nan", EMBEDDED, .extensions = "cles_khr_int64", .floats = CL_FP_ROUND_TO_NEAREST},
    {"no-compiler", EMBEDDED, .extensions = "cles_khr_int64", .floats = NEAREST, .has_no_compiler = true},
    {"int64-feature", .profile = "EMBEDDED_PROFILE", .version = "OpenCL 3.0", .extensions = "",
     .feature = "__opencl_c_int64", .floats = NEAREST},
    {"rough", EMBEDDED, .extensions = "cles_khr_int64", .floats = NEAREST, .prefix = rough_functions},
    {"rough-undeclared", .prefix = rough_functions},
    {"truncating", EMBEDDED, .extensions = "cles_khr_int64", .floats = CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN,
     .kernel_start = truncation},
    {"truncating-undeclared", .kernel_start = truncation},
    {"clvk", .platform = "clvk", .unbuildable = "__private half"},
    {"sub-group-feature", .version = "OpenCL 3.0", .c_version = "OpenCL C 1.2", .extensions = "",
     .feature = "__opencl_c_subgroups", .options = "-cl-std=CL3.0", .prefix = lone_sub_groups,
     .suffix = demand_sub_groups},
    {"ampere", NVIDIA_UNIT, .is_ampere = true},
    {"hopper", NVIDIA_UNIT},
    {"amd", IMITATED, .vendor = AMD, .platform = "AMD Accelerated Parallel Processing"},
    {"xe", INTEL_UNIT, .least_sub_group = 8},
    {"xe2", INTEL_UNIT, .least_sub_group = 16},
    {"last-group-first", .prefix = "#define get_group_id(d) (get_num_groups(d) - 1 - get_group_id(d))\n"},
    {"publishing-late", .publishes_late = true},
};

static const driver *chosen(void)
{
    const char *name = getenv("OCLK_TEST_DRIVER");
    for (size_t k = 0; name && k < sizeof drivers / sizeof *drivers; k++)
        if (strcmp(drivers[k].name, name) == 0)
            return &drivers[k];
    fprintf(stderr, "OCLK_TEST_DRIVER names no driver\n");
    abort();
}

static cl_int refuse(cl_int code, const char *what)
{
    fprintf(stderr, "refused %s\n", what);
    return code;
}

typedef struct question {
    size_t room;
    void *answer;
    size_t *needed;
} question;

static cl_int give(question asked, const void *bytes, size_t size)
{
    if (asked.answer && asked.room < size)
        return CL_INVALID_VALUE;
    if (asked.answer)
        memcpy(asked.answer, bytes, size);
    if (asked.needed)
        *asked.needed = size;
    return CL_SUCCESS;
}

static cl_int give_named_version(question asked, const char *name)
{
    struct {
        cl_uint version;
        char name[64];
    } only = {.version = 3 << 22};
    snprintf(only.name, sizeof only.name, "%s", name);
    return give(asked, &only, sizeof only);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_uint what, size_t room, void *answer, size_t *needed)
{
    const char *name = chosen()->platform;
    if (what == CL_PLATFORM_NAME && name)
        return give((question){room, answer, needed}, name, strlen(name) + 1);
    return REAL(clGetPlatformInfo)(platform, what, room, answer, needed);
}

static const char *text_answer(const driver *self, cl_uint what)
{
    switch (what) {
    case CL_DEVICE_NAME: return getenv("OCLK_TEST_DEVICE_NAME");
    case CL_DEVICE_PROFILE: return self->profile;
    case CL_DEVICE_VERSION: return self->version;
    case CL_DEVICE_OPENCL_C_VERSION: return self->c_version;
    case CL_DEVICE_EXTENSIONS: return self->extensions;
    default: return NULL;
    }
}

cl_int clGetDeviceInfo(cl_device_id device, cl_uint what, size_t room, void *answer, size_t *needed)
{
    const driver *self = chosen();
    question asked = {room, answer, needed};
    const char *words = text_answer(self, what);
    if (words)
        return give(asked, words, strlen(words) + 1);
    if (what == CL_DEVICE_TYPE)
        return give(asked, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
    if (what == CL_DEVICE_VENDOR_ID)
        return give(asked, &self->vendor, sizeof self->vendor);
    if (what == NVIDIA_CAPABILITY_MAJOR)
        return give(asked, &(cl_uint){self->is_ampere ? 8 : 9}, sizeof(cl_uint));
    if (what == INTEL_SUB_GROUP_SIZES)
        return give(asked, (size_t[]){32, self->least_sub_group}, 2 * sizeof(size_t));
    if (what == CL_DEVICE_COMPILER_AVAILABLE)
        return give(asked, &(cl_bool){!self->has_no_compiler}, sizeof(cl_bool));
    if (what == CL_DEVICE_SINGLE_FP_CONFIG && self->floats)
        return give(asked, &self->floats, sizeof self->floats);
    if ((what == C_VERSIONS || what == C_FEATURES) && self->feature)
        return give_named_version(asked, what == C_VERSIONS ? "OpenCL C" : self->feature);
    return REAL(clGetDeviceInfo)(device, what, room, answer, needed);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_uint what, size_t room, void *answer,
                                size_t *needed)
{
    if (what == CL_KERNEL_WORK_GROUP_SIZE && chosen()->group_limit)
        return give((question){room, answer, needed}, &chosen()->group_limit, sizeof(size_t));
    return REAL(clGetKernelWorkGroupInfo)(kernel, device, what, room, answer, needed);
}

static bool is_imitated(const char *helper)
{
    const char *name = strchr(strchr(helper, ' ') + 1, ' ') + 1;
    return !strncmp(name, "mma_", 4) || !strncmp(name, "ldmatrix", 8) || !strncmp(name, "copy_async", 10) ||
           !strncmp(name, "await_copies", 12);
}

/* Writes the imitation, and the source's helpers but for those that it replaces. Returns the rest of the source. */
static const char *write_imitation(FILE *out, const char *source)
{
    const char *path = getenv("OCLK_TEST_PREFIX");
    FILE *prefix = path ? fopen(path, "r") : NULL;
    if (!prefix)
        abort();
    for (int next; (next = fgetc(prefix)) != EOF;)
        fputc(next, out);
    fclose(prefix);
    if (strstr(source, " mma_"))
        fprintf(stderr, "imitated a matrix instruction\n");
    for (const char *helper; (helper = strstr(source, "\nOCLK_HELPER "));) {
        const char *end = strstr(helper, "\n}\n") + 2;
        fprintf(out, "%.*s", (int)((is_imitated(helper) ? helper : end) - source), source);
        source = end;
    }
    return source;
}

/* Of the source that was given last. */
static bool is_unbuildable, uses_sub_groups;

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources, const size_t *lengths,
                                     cl_int *code)
{
    const driver *self = chosen();
    if (count != 1 || lengths)
        abort();
    const char *rest = sources[0];
    is_unbuildable = self->unbuildable && strstr(rest, self->unbuildable);
    uses_sub_groups = strstr(rest, "sub_group") != NULL;
    char *changed;
    size_t size;
    FILE *out = open_memstream(&changed, &size);
    fputs(self->prefix ? self->prefix : "", out);
    rest = self->has_matrix_unit ? write_imitation(out, rest) : rest;
    for (const char *kernel; self->kernel_start && (kernel = strstr(rest, "reqd_work_group_size"));) {
        const char *body = strchr(kernel, '{') + 1;
        fprintf(out, "%.*s%s", (int)(body - rest), rest, self->kernel_start);
        rest = body;
    }
    fprintf(out, "%s%s", rest, self->suffix ? self->suffix : "");
    fclose(out);
    cl_program made = REAL(clCreateProgramWithSource)(context, 1, (const char *[]){changed}, NULL, code);
    free(changed);
    return made;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *data)
{
    const char *wanted = chosen()->options;
    if (is_unbuildable || (wanted && uses_sub_groups && strcmp(options, wanted) != 0))
        return refuse(CL_BUILD_PROGRAM_FAILURE, "a build");
    cl_int code = REAL(clBuildProgram)(program, count, devices, wanted ? "" : options, notify, data);
    return code == CL_SUCCESS ? code : refuse(code, "a build");
}

/* The last event that was seen to be complete, until something waits for it. */
static cl_event unpublished;

static void publish(cl_uint count, const cl_event *events)
{
    for (cl_uint k = 0; k < count; k++)
        if (events[k] == unpublished)
            unpublished = NULL;
}

cl_int clGetEventInfo(cl_event event, cl_uint what, size_t room, void *answer, size_t *needed)
{
    cl_int code = REAL(clGetEventInfo)(event, what, room, answer, needed);
    if (chosen()->publishes_late && what == CL_EVENT_COMMAND_EXECUTION_STATUS && *(cl_int *)answer == CL_COMPLETE)
        unpublished = event;
    return code;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events)
{
    publish(count, events);
    return REAL(clWaitForEvents)(count, events);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *items, const size_t *group, cl_uint count, const cl_event *waits,
                              cl_event *event)
{
    const driver *self = chosen();
    publish(count, waits);
    if (unpublished)
        return refuse(CL_INVALID_OPERATION, "a launch that races with one that nothing has waited for");
    if (self->item_limit && *items + (offset ? *offset : 0) > self->item_limit)
        return refuse(CL_INVALID_GLOBAL_WORK_SIZE, "a launch");
    if (self->group_limit && *group > self->group_limit)
        return refuse(CL_INVALID_WORK_GROUP_SIZE, "a group");
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, items, group, count, waits, event);
}
