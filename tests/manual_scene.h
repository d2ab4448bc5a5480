/* The variables that the manual's C fragments take for granted. test_manual.py puts the fragments after this. */
#include <oclk/builder.h>
#include <oclk/dlpack.h>
#include <oclk/inspect.h>
#include <oclk/ops.h>
#include <oclk/tune.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-variable"
#pragma GCC diagnostic ignored "-Wunused-but-set-variable"

static oclk_context *oclk;
static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static cl_mem a, b, c, x, y, buffer;
static int64_t m = 4, n = 5, k = 6, rows = 2, columns = 3, leading = 8, first_row = 1, first_column = 2;
static oclk_kernel *kernel, *gemm, *total;
static oclk_plan *plan;
static oclk_arg args[5];
static cl_event done;
static oclk_error error;

static void set_the_scene(void)
{
    static const float zeros[1024];
    cl_mem *buffers[] = {&a, &b, &c, &x, &y, &buffer};
    oclk_context_open(NULL, NULL, &oclk, &queue, &error);
    context = oclk_context_opencl(oclk);
    device = oclk_context_device(oclk);
    for (size_t each = 0; each < sizeof buffers / sizeof *buffers; each++)
        oclk_buffer_create(oclk, sizeof zeros, zeros, buffers[each], &error);
    oclk_kernel_standard(oclk, "gemm", &gemm, &error);
    args[0] = args[3] = oclk_f32(1);
    args[1] = oclk_matrix(a, OCLK_F32, m, k);
    args[2] = oclk_matrix(b, OCLK_F32, k, n);
    args[4] = oclk_matrix(c, OCLK_F32, m, n);
}

/* A call that succeeds leaves `error` alone, so it shows any failure in a fragment. */
static void try_fragment(const char *page, void (*fragment)(void))
{
    if (!oclk)
        set_the_scene();
    fragment();
    if (error.status || clFinish(queue) != CL_SUCCESS) {
        fprintf(stderr, "%s: %s\n", page, error.message);
        exit(EXIT_FAILURE);
    }
}
