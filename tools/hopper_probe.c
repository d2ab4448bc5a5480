/* Asks each NVIDIA Hopper GPU whether its OpenCL driver runs code for sm_90a: the instruction wgmma, and more than
 * 48 KiB of local memory. oclk uses neither until a report from tools/gpu-report says yes.
 *
 * There are two ways to ask for that target. One is an undocumented option. The other builds a kernel whose special
 * parts are disguised, and edits the driver's binary, which is PTX text.
 *
 * usage: hopper-probe [wgmma | local]        with a name, it only prints that kernel */
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 128, MOST_DEVICES = 16, NVIDIA_CAPABILITY_MAJOR = 0x4000, HOPPER = 9 };

typedef struct question {
    const char *name, *source;
    const char *disguise, *truth; /* in the PTX */
    float answer;                 /* of every item */
} question;

/* Every factor is 1, so each sum is the depth whatever the layout. */
static const char wgmma[] =
    "#ifdef HIDDEN\n#define HIDE \"//hidden \"\n#else\n#define HIDE\n#endif\n"
    "__kernel void probe(__global float *sums) {\n"
    "    __local ushort ones[2048] __attribute__((aligned(128)));\n"
    "    for (int k = get_local_id(0); k < 2048; k += 128) ones[k] = 0x3c00;\n"
    "    __asm__ volatile(HIDE \"fence.proxy.async.shared::cta;\\n\" ::: \"memory\");\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    ulong tile = (uint)(size_t)ones / 16 % 16384 | 8UL << 16 | 16UL << 32;\n"
    "    float a = 0, b = 0, c = 0, d = 0;\n"
    "    __asm__ volatile(HIDE \"wgmma.fence.sync.aligned;\\n\"\n"
    "        HIDE \"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;\\n\"\n"
    "        HIDE \"wgmma.commit_group.sync.aligned;\\n\" HIDE \"wgmma.wait_group.sync.aligned 0;\\n\"\n"
    "        : \"+f\"(a), \"+f\"(b), \"+f\"(c), \"+f\"(d) : \"l\"(tile) : \"memory\");\n"
    "    sums[get_local_id(0)] = a + b + c + d;\n"
    "}\n";

/* Each item counts the words that another has written, in 200 KiB. */
static const char local[] = "#ifdef HIDDEN\n#define DECLARED 10240\n#else\n#define DECLARED 51200\n#endif\n"
                            "__kernel void probe(__global float *counts) {\n"
                            "    volatile __local int words[DECLARED];\n"
                            "    int size = get_local_size(0) * 400, count = 0;\n"
                            "    for (int k = get_local_id(0); k < size; k += 128) words[k] = k;\n"
                            "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                            "    for (int k = 127 - get_local_id(0); k < size; k += 128) count += words[k] == k;\n"
                            "    counts[get_local_id(0)] = count;\n"
                            "}\n";

static const question questions[] = {{"wgmma", wgmma, "//hidden ", "", 64},
                                     {"local", local, "[40960]", "[204800]", 400}};
enum { QUESTIONS = sizeof questions / sizeof *questions };

/* Returns the text with every `from` replaced, and frees the old one. */
static char *replace(char *text, const char *from, const char *to)
{
    for (char *at = text; text && (at = strstr(at, from));) {
        int before = (int)(at - text);
        size_t room = strlen(text) + strlen(to) + 1;
        char *edited = malloc(room);
        if (edited)
            snprintf(edited, room, "%.*s%s%s", before, text, to, at + strlen(from));
        free(text);
        text = edited;
        at = edited ? edited + before + strlen(to) : NULL;
    }
    return text;
}

/* Replaces a program by one from its edited binary. */
static cl_int edit_binary(cl_context context, cl_device_id device, const question *asked, cl_program *program)
{
    size_t size = 0;
    cl_int status = clGetProgramInfo(*program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
    char *ptx = calloc(size + 1, 1);
    if (ptx && !status)
        status = clGetProgramInfo(*program, CL_PROGRAM_BINARIES, sizeof ptx, &ptx, NULL);
    if (!ptx || !strstr(ptx, ".target sm_90"))
        status = CL_INVALID_BINARY;
    ptx = replace(replace(ptx, ".target sm_90", ".target sm_90a"), asked->disguise, asked->truth);
    clReleaseProgram(*program);
    *program = NULL;
    if (ptx && !status)
        *program = clCreateProgramWithBinary(context, 1, &device, &(size_t){strlen(ptx) + 1},
                                             (const unsigned char *[]){(unsigned char *)ptx}, NULL, &status);
    free(ptx);
    return status ? status : clBuildProgram(*program, 1, &device, "", NULL, NULL);
}

static cl_int launch(cl_context context, cl_device_id device, cl_program program, float *results)
{
    size_t items = ITEMS, bytes = ITEMS * sizeof *results;
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, results, NULL);
    cl_kernel kernel = clCreateKernel(program, "probe", NULL);
    cl_int status = clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    if (!status)
        status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, NULL);
    if (!status)
        status = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, results, 0, NULL, NULL);
    clReleaseKernel(kernel);
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    return status;
}

/* A launch that fails may spoil its context, so each question has its own. */
static void ask(cl_device_id device, const question *asked, bool edits)
{
    printf("%s, %s: ", asked->name, edits ? "by editing the PTX" : "by -cl-nv-arch sm_90a");
    fflush(stdout);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, (const char *[]){asked->source}, NULL, NULL);
    cl_int status = clBuildProgram(program, 1, &device, edits ? "-DHIDDEN" : "-cl-nv-arch sm_90a", NULL, NULL);
    if (edits && !status)
        status = edit_binary(context, device, asked, &program);
    float results[ITEMS] = {0};
    int right = 0;
    if (status) {
        char log[1 << 14] = "";
        clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
        printf("no, the build fails with %d\n%.400s\n", status, log);
    } else if ((status = launch(context, device, program, results))) {
        printf("no, the launch fails with %d\n", status);
    } else {
        for (int k = 0; k < ITEMS; k++)
            right += results[k] == asked->answer;
        printf("%s, %d of %d results are right\n", right == ITEMS ? "yes" : "no", right, ITEMS);
    }
    clReleaseProgram(program);
    clReleaseContext(context);
}

static int ask_platform(cl_platform_id platform)
{
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 0;
    int hoppers = 0;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
    for (cl_uint k = 0; k < count && k < MOST_DEVICES && !hoppers; k++) {
        char extensions[1 << 14] = "";
        cl_uint major = 0;
        clGetDeviceInfo(devices[k], CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL);
        if (strstr(extensions, "cl_nv_device_attribute_query"))
            clGetDeviceInfo(devices[k], NVIDIA_CAPABILITY_MAJOR, sizeof major, &major, NULL);
        hoppers += major == HOPPER;
        for (int turn = 0; turn < 2 * QUESTIONS && hoppers; turn++)
            ask(devices[k], &questions[turn / 2], turn % 2);
    }
    return hoppers;
}

int main(int argc, char **argv)
{
    for (int k = 0; k < QUESTIONS && argc == 2; k++)
        if (strcmp(argv[1], questions[k].name) == 0)
            return fputs(questions[k].source, stdout) < 0;
    if (argc > 1) {
        fputs("usage: hopper-probe [wgmma | local]\n", stderr);
        return 2;
    }
    cl_platform_id platforms[MOST_DEVICES];
    cl_uint count = 0;
    int hoppers = 0;
    clGetPlatformIDs(MOST_DEVICES, platforms, &count);
    for (cl_uint k = 0; k < count && k < MOST_DEVICES; k++)
        hoppers += ask_platform(platforms[k]);
    if (!hoppers)
        puts("There is no Hopper GPU to ask.");
    return 0;
}
