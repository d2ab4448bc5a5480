/* Finding devices, and asking them what the compiler needs to know. */
#include "runtime/context.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 64, MAX_DEVICES = 256, PLATFORM_NOT_FOUND = -1001 };
enum { NVIDIA_CAPABILITY_MAJOR = 0x4000, INTEL_SUB_GROUP_SIZES = 0x4108 };

/* From OpenCL 3.0, which the headers hide. Both questions give an array of named_version. */
enum { DEVICE_C_VERSIONS = 0x1066, DEVICE_C_FEATURES = 0x106f, MAJOR_VERSION_SHIFT = 22, FEATURE_NAME_SIZE = 64 };

typedef struct named_version {
    cl_uint version;
    char name[FEATURE_NAME_SIZE];
} named_version;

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
    void *answer = calloc(1, size + sizeof(named_version));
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

/* Ten times the first "MAJOR.MINOR" in the answer. A driver that gives none is presumed to have 1.2. */
static int ask_version(inquiry *asking, cl_uint what)
{
    char answer[DEVICE_NAME_SIZE];
    ask_name(asking, what, answer);
    const char *digits = strpbrk(answer, "0123456789");
    if (!digits || digits[1] != '.' || digits[2] < '0' || digits[2] > '9')
        return 12;
    return 10 * (digits[0] - '0') + (digits[2] - '0');
}

/* What a device's compiler takes. */
typedef struct language_facts {
    int version;
    bool has_2, has_3; /* OpenCL C 2.0 and 3.0 */
    bool has_sub_group_feature, has_int64_feature;
} language_facts;

/* An OpenCL 3.0 device may name OpenCL C 1.2 as its version, and list the later ones apart. */
static language_facts ask_language(inquiry *asking)
{
    int device_version = ask_version(asking, CL_DEVICE_VERSION);
    if (device_version < 12)
        return (language_facts){.version = device_version};
    language_facts language = {.version = ask_version(asking, CL_DEVICE_OPENCL_C_VERSION)};
    language.has_2 = language.version / 10 == 2;
    language.has_3 = language.version >= 30;
    if (device_version < 30 || asking->code != CL_SUCCESS)
        return language;
    named_version *versions = ask_any_size(asking, DEVICE_C_VERSIONS);
    for (const named_version *each = versions; each && each->name[0]; each++) {
        language.has_2 |= each->version >> MAJOR_VERSION_SHIFT == 2;
        language.has_3 |= each->version >> MAJOR_VERSION_SHIFT == 3;
    }
    free(versions);
    named_version *features = ask_any_size(asking, DEVICE_C_FEATURES);
    for (const named_version *each = features; each && each->name[0]; each++) {
        language.has_sub_group_feature |= strncmp(each->name, "__opencl_c_subgroups", FEATURE_NAME_SIZE) == 0;
        language.has_int64_feature |= strncmp(each->name, "__opencl_c_int64", FEATURE_NAME_SIZE) == 0;
    }
    free(features);
    /* A layer over an older driver may claim 3.0 and not know these questions. */
    if (asking->code == CL_INVALID_VALUE)
        asking->code = CL_SUCCESS;
    return language;
}

/* Intel's extension works in OpenCL C 1.2, the standard one from 2.0, and the feature in 3.0. NULL if none does. */
static const char *sub_group_options(const language_facts *language, const char *extensions)
{
    if (has_word(extensions, "cl_intel_subgroups"))
        return "";
    bool has_extension = has_word(extensions, "cl_khr_subgroups");
    if (has_extension && language->has_2)
        return "-cl-std=CL2.0";
    return language->has_3 && (has_extension || language->has_sub_group_feature) ? "-cl-std=CL3.0" : NULL;
}

/* The full profile promises all that is asked about here. */
static const char *ask_embedded_profile(inquiry *asking, ir_target *target, bool has_int64)
{
    char profile[DEVICE_NAME_SIZE];
    ask_name(asking, CL_DEVICE_PROFILE, profile);
    target->is_embedded = strcmp(profile, "EMBEDDED_PROFILE") == 0;
    if (!target->is_embedded)
        return NULL;
    uint64_t floats = ask_long(asking, CL_DEVICE_SINGLE_FP_CONFIG);
    target->rounds_to_zero = !(floats & CL_FP_ROUND_TO_NEAREST);
    if (!ask_int(asking, CL_DEVICE_COMPILER_AVAILABLE))
        return "a compiler";
    if (!has_int64)
        return "64-bit integers";
    return floats & CL_FP_INF_NAN ? NULL : "infinities and NaNs";
}

/* Intel's instructions take the least of the device's sub-group sizes. AMD's go by its name: see target_complete(). */
static matrix_unit ask_matrix_unit(inquiry *asking, const char *extensions)
{
    if (has_word(extensions, "cl_nv_device_attribute_query")) {
        cl_uint capability = ask_int(asking, NVIDIA_CAPABILITY_MAJOR);
        return capability >= 9 ? UNIT_HOPPER : capability == 8 ? UNIT_AMPERE : UNIT_NONE;
    }
    size_t sizes[8] = {0}, least = SIZE_MAX;
    if (has_word(extensions, "cl_intel_subgroup_matrix_multiply_accumulate"))
        ask(&(inquiry){.device = asking->device}, INTEL_SUB_GROUP_SIZES, sizeof sizes, sizes);
    for (int k = 0; k < COUNT_OF(sizes) && sizes[k]; k++)
        least = sizes[k] < least ? sizes[k] : least;
    return least == 8 ? UNIT_XE : least == 16 ? UNIT_XE2 : UNIT_NONE;
}

static void ask_target(inquiry *asking, device_facts *facts)
{
    ir_target *target = &facts->target;
    target->is_gpu = !(ask_long(asking, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU);
    target->is_aarch64 = !target->is_gpu && OS_IS_AARCH64;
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
    target->matrix_unit = ask_matrix_unit(asking, extensions);
    target->has_ampere_ptx = target->matrix_unit == UNIT_AMPERE || target->matrix_unit == UNIT_HOPPER;
    language_facts language = ask_language(asking);
    facts->sub_group_options = sub_group_options(&language, extensions);
    target->has_sub_groups = facts->sub_group_options != NULL;
    bool has_int64 = language.has_int64_feature || has_word(extensions, "cles_khr_int64");
    facts->lack = language.version < 12 ? "OpenCL C 1.2" : ask_embedded_profile(asking, target, has_int64);
    free(extensions);
}

oclk_status device_describe(cl_device_id device, device_facts *facts, oclk_error *error)
{
    *facts = (device_facts){0};
    inquiry asking = {.device = device};
    ask_names(&asking, facts);
    facts->memory_bytes = ask_long(&asking, CL_DEVICE_GLOBAL_MEM_SIZE);
    uint64_t largest = ask_long(&asking, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    facts->largest_buffer_bytes = largest < SIZE_MAX ? largest : SIZE_MAX - 1; /* a 32-bit host can ask for no more */
    ask_target(&asking, facts);
    if (asking.code != CL_SUCCESS)
        return error_set_opencl(error, asking.code, "asking the device about itself");
    facts->compiles_at_launch = strstr(facts->platform_name, "Portable Computing Language") != NULL;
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

static bool is_usable(cl_device_id device)
{
    device_facts facts;
    return device_describe(device, &facts, NULL) == OCLK_OK && !facts.lack;
}

static bool is_chosen(const char *choice, size_t position, size_t count, cl_device_id device, const device_facts *facts)
{
    if (!*choice) {
        return (ask_long(&(inquiry){.device = device}, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) && is_usable(device);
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
    char room[PATH_SIZE];
    if (!choice || !*choice)
        choice = os_variable("OCLK_DEVICE", room);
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
    /* If none can be used, making a context on the first says why. */
    size_t first = 0;
    while (count > 1 && first < count && first < MAX_DEVICES && !is_usable(devices[first]))
        first++;
    *device = devices[first < count && first < MAX_DEVICES ? first : 0];
    return OCLK_OK;
}
