/* Finding devices, and asking them what the compiler needs to know. */
#include "runtime/context.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 64, MAX_DEVICES = 256, PLATFORM_NOT_FOUND = -1001, NVIDIA_CAPABILITY_MAJOR = 0x4000 };

/* Remembers the first failure, so that a run of questions is checked once. */
typedef struct inquiry {
    cl_device_id device;
    cl_platform_id platform; /* if set, the questions are to it */
    cl_int code;
} inquiry;

static size_t ask(inquiry *asking, cl_uint what, size_t size, void *answer)
{
    size_t needed = 0;
    if (asking->code == CL_SUCCESS)
        asking->code = asking->platform ? clGetPlatformInfo(asking->platform, what, size, answer, &needed)
                                        : clGetDeviceInfo(asking->device, what, size, answer, &needed);
    return needed;
}

/* The caller frees the answer, which is NULL on failure and otherwise followed by zeros. */
static void *ask_any_size(inquiry *asking, cl_uint what)
{
    size_t size = ask(asking, what, 0, NULL);
    void *answer = calloc(1, size + sizeof(size_t));
    if (!answer)
        asking->code = CL_OUT_OF_HOST_MEMORY;
    else if (size)
        ask(asking, what, size, answer);
    if (asking->code == CL_SUCCESS)
        return answer;
    free(answer);
    return NULL;
}

/* Names go into JSON and messages, so they are made printable ASCII, and lose the spaces that some drivers add. */
static void ask_name(inquiry *asking, cl_uint what, char name[DEVICE_NAME_SIZE])
{
    char *answer = ask_any_size(asking, what);
    snprintf(name, DEVICE_NAME_SIZE, "%s", answer ? answer + strspn(answer, " ") : "");
    free(answer);
    size_t length = strlen(name);
    while (length && name[length - 1] == ' ')
        name[--length] = '\0';
    for (size_t k = 0; k < length; k++)
        if (name[k] < ' ' || name[k] > '~')
            name[k] = '?';
}

static void ask_names(inquiry *asking, device_facts *facts)
{
    ask_name(asking, CL_DEVICE_NAME, facts->name);
    ask_name(asking, CL_DRIVER_VERSION, facts->driver_version);
    cl_platform_id platform = NULL;
    ask(asking, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform);
    asking->platform = platform;
    ask_name(asking, CL_PLATFORM_NAME, facts->platform_name);
    ask_name(asking, CL_PLATFORM_VERSION, facts->platform_version);
    asking->platform = NULL;
}

static uint64_t ask_long(inquiry *asking, cl_uint what)
{
    cl_ulong answer = 0;
    ask(asking, what, sizeof answer, &answer);
    return answer;
}

static cl_uint ask_int(inquiry *asking, cl_uint what)
{
    cl_uint answer = 0;
    ask(asking, what, sizeof answer, &answer);
    return answer;
}

static size_t ask_size(inquiry *asking, cl_uint what)
{
    size_t answer = 0;
    ask(asking, what, sizeof answer, &answer);
    return answer;
}

/* Launches have one dimension, whose own limit may be the lower. */
static int ask_group_limit(inquiry *asking)
{
    size_t limit = ask_size(asking, CL_DEVICE_MAX_WORK_GROUP_SIZE);
    size_t *by_dimension = ask_any_size(asking, CL_DEVICE_MAX_WORK_ITEM_SIZES);
    if (by_dimension && by_dimension[0] && by_dimension[0] < limit)
        limit = by_dimension[0];
    free(by_dimension);
    return limit < INT_MAX ? (int)limit : INT_MAX;
}

static bool has_word(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words ? strstr(words, word) : NULL; at; at = strstr(at + 1, word))
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
            return true;
    return false;
}

/* Intel's extension works in OpenCL C 1.2, and the standard one only from 2.0. NULL if neither does. */
static const char *ask_sub_group_options(inquiry *asking, const char *extensions)
{
    if (has_word(extensions, "cl_intel_subgroups"))
        return "";
    char version[DEVICE_NAME_SIZE];
    ask_name(asking, CL_DEVICE_OPENCL_C_VERSION, version);
    if (!has_word(extensions, "cl_khr_subgroups"))
        return NULL;
    return strstr(version, "OpenCL C 2.") ? "-cl-std=CL2.0" : strstr(version, "OpenCL C 3.") ? "-cl-std=CL3.0" : NULL;
}

static void ask_target(inquiry *asking, device_facts *facts)
{
    ir_target *target = &facts->target;
    target->is_gpu = !(ask_long(asking, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU);
    target->vendor_id = ask_int(asking, CL_DEVICE_VENDOR_ID);
    target->compute_units = (int)ask_int(asking, CL_DEVICE_MAX_COMPUTE_UNITS);
    target->max_group_size = ask_group_limit(asking);
    target->vector_bytes = target->is_gpu ? 0 : 4 * (int)ask_int(asking, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    target->local_bytes = (int64_t)ask_long(asking, CL_DEVICE_LOCAL_MEM_SIZE);
    target->parameter_bytes = (int64_t)ask_size(asking, CL_DEVICE_MAX_PARAMETER_SIZE);
    char *extensions = ask_any_size(asking, CL_DEVICE_EXTENSIONS);
    /* Some devices without doubles refuse the question about them. */
    target->has_f64 = has_word(extensions, "cl_khr_fp64") && ask_long(asking, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    target->has_int64_atomics = has_word(extensions, "cl_khr_int64_base_atomics");
    target->has_ampere_ptx =
        has_word(extensions, "cl_nv_device_attribute_query") && ask_int(asking, NVIDIA_CAPABILITY_MAJOR) >= 8;
    facts->sub_group_options = ask_sub_group_options(asking, extensions);
    target->has_sub_groups = facts->sub_group_options != NULL;
    free(extensions);
}

oclk_status device_describe(cl_device_id device, device_facts *facts, oclk_error *error)
{
    *facts = (device_facts){0};
    inquiry asking = {.device = device};
    ask_names(&asking, facts);
    facts->memory_bytes = ask_long(&asking, CL_DEVICE_GLOBAL_MEM_SIZE);
    facts->largest_buffer_bytes = ask_long(&asking, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    ask_target(&asking, facts);
    if (asking.code != CL_SUCCESS)
        return error_set_opencl(error, asking.code, "asking the device about itself");
    target_complete(&facts->target, facts->platform_name, facts->name);
    return OCLK_OK;
}

static oclk_status refuse_empty_platforms(const cl_platform_id *platforms, cl_uint count, oclk_error *error)
{
    error_set(error, OCLK_ERROR_NO_DEVICE, "there is no OpenCL device");
    for (cl_uint k = 0; error && k < count; k++) {
        char name[DEVICE_NAME_SIZE];
        ask_name(&(inquiry){.platform = platforms[k]}, CL_PLATFORM_NAME, name);
        error_set(error, OCLK_ERROR_NO_DEVICE, "%s%s the platform '%s' has no devices", error->message, k ? "," : ":",
                  name);
    }
    return OCLK_ERROR_NO_DEVICE;
}

oclk_status oclk_device_list(cl_device_id *devices, size_t capacity, size_t *count, oclk_error *error)
{
    if (!count || (capacity && !devices))
        return error_null(error, count ? "devices" : "count");
    *count = 0;
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    cl_int code = clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count);
    if (code != CL_SUCCESS && code != PLATFORM_NOT_FOUND)
        return error_set_opencl(error, code, "listing the OpenCL platforms");
    if (code != CL_SUCCESS || platform_count == 0)
        return error_set(error, OCLK_ERROR_NO_DEVICE,
                         "there is no OpenCL platform: install a driver, such as PoCL, or check OCL_ICD_VENDORS");
    if (platform_count > MAX_PLATFORMS)
        platform_count = MAX_PLATFORMS;

    /* One broken driver must not hide the others. */
    cl_int failure = CL_SUCCESS;
    for (cl_uint k = 0; k < platform_count; k++) {
        size_t room = *count < capacity ? capacity - *count : 0;
        cl_uint found = 0;
        code = clGetDeviceIDs(platforms[k], CL_DEVICE_TYPE_ALL, room < INT_MAX ? (cl_uint)room : INT_MAX,
                              room ? devices + *count : NULL, &found);
        if (code == CL_SUCCESS)
            *count += found;
        else if (code != CL_DEVICE_NOT_FOUND)
            failure = code;
    }
    if (*count)
        return OCLK_OK;
    if (failure != CL_SUCCESS)
        return error_set_opencl(error, failure, "listing a platform's devices");
    return refuse_empty_platforms(platforms, platform_count, error);
}

/* Not tolower(), which follows the locale. */
static int ascii_lower(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static bool contains_in_either_case(const char *name, const char *part)
{
    for (; *name; name++) {
        size_t k = 0;
        while (part[k] && ascii_lower(name[k]) == ascii_lower(part[k]))
            k++;
        if (!part[k])
            return true;
    }
    return false;
}

static bool is_chosen(const char *choice, size_t position, size_t count, cl_device_id device, const device_facts *facts)
{
    if (!*choice) {
        inquiry asking = {.device = device};
        return ask_long(&asking, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU;
    }
    /* Three digits or more, past the end of the list, are a model number such as 4090. */
    size_t digits = strspn(choice, "0123456789");
    if (!choice[digits] && (digits < 3 || strtoull(choice, NULL, 10) < count))
        return strtoull(choice, NULL, 10) == position;
    return contains_in_either_case(facts->name, choice) || contains_in_either_case(facts->platform_name, choice);
}

oclk_status oclk_device_find(const char *choice, cl_device_id *device, oclk_error *error)
{
    if (!device)
        return error_null(error, "device");
    *device = NULL;
    if (!choice || !*choice)
        choice = getenv("OCLK_DEVICE");
    return device_choose(choice ? choice : "", device, error);
}

oclk_status device_choose(const char *choice, cl_device_id *device, oclk_error *error)
{
    cl_device_id devices[MAX_DEVICES] = {0};
    size_t count = 0;
    oclk_status status = oclk_device_list(devices, MAX_DEVICES, &count, error);
    if (status)
        return status;
    oclk_error none;
    error_set(&none, OCLK_ERROR_NO_DEVICE, "no OpenCL device matches '%.200s'; there are:", choice);
    for (size_t k = 0; k < count && k < MAX_DEVICES; k++) {
        device_facts facts;
        ask_names(&(inquiry){.device = devices[k]}, &facts);
        if (is_chosen(choice, k, count, devices[k], &facts)) {
            *device = devices[k];
            return OCLK_OK;
        }
        error_set(&none, none.status, "%s\n  %zu: %s (%s)", none.message, k, facts.name, facts.platform_name);
    }
    if (*choice)
        return error_set(error, none.status, "%s", none.message);
    *device = devices[0];
    return OCLK_OK;
}
