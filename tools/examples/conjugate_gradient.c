/* Solves A x = b by conjugate gradients, for a symmetric positive definite A from a Matrix Market file and a b of ones.
 * It shows oclk as a guest: the program makes its own OpenCL context and queue, and one step of each iteration is a
 * kernel of its own, which shares that queue and the buffers. */
#include "example.h"
#include "matrix_market.h"

#include <math.h>

static const double tolerance = 1e-8;

/* norms[0] and norms[1] are r . r before and after. */
static const char descend_source[] = "kernel descend(row: i32[N + 1], column: i32[E], value: f64[E], p: f64[N],\n"
                                     "               inout x: f64[N], inout r: f64[N], inout norms: f64[2]) {\n"
                                     "    let q[i in N] = sum(value[e] * p[column[e]] for e in row[i]..row[i + 1]);\n"
                                     "    let alpha = norms[1] / sum(p[i] * q[i] for i in N);\n"
                                     "    (x[i], r[i]) = (x[i] + alpha * p[i], r[i] - alpha * q[i]);\n"
                                     "    let squares = sum(r[i] * r[i] for i in N);\n"
                                     "    norms[k] = k == 0 ? norms[1] : squares;\n"
                                     "}\n";

static const char turn_source[] = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
                                  "kernel void turn(global double *p, global const double *r, double beta) {\n"
                                  "    size_t i = get_global_id(0);\n"
                                  "    p[i] = r[i] + beta * p[i];\n"
                                  "}\n";

enum { ROW, COLUMN, VALUE, P, X, R, NORMS, ARG_COUNT };

typedef struct solver {
    cl_command_queue queue;
    cl_kernel turn;
    oclk_context *oclk;
    oclk_kernel *descend;
    oclk_arg args[ARG_COUNT];
} solver;

static void check(cl_int code, const char *doing)
{
    if (code != CL_SUCCESS)
        fail("%s failed with the OpenCL error %d", doing, code);
}

static cl_kernel build_own_kernel(cl_context context)
{
    cl_int code;
    cl_program program = clCreateProgramWithSource(context, 1, (const char *[]){turn_source}, NULL, &code);
    check(code, "making the program");
    check(clBuildProgram(program, 0, NULL, "", NULL, NULL), "building a program that needs f64");
    cl_kernel kernel = clCreateKernel(program, "turn", &code);
    check(code, "making the kernel");
    clReleaseProgram(program);
    return kernel;
}

static solver solver_open(const sparse_matrix *a)
{
    solver s;
    cl_device_id device;
    cl_int code;
    TRY(oclk_device_find(NULL, &device, &error));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "making a context");
    s.queue = clCreateCommandQueue(context, device, 0, &code);
    check(code, "making a queue");
    s.turn = build_own_kernel(context);
    TRY(oclk_context_create(context, device, NULL, &s.oclk, &error));
    TRY(oclk_kernel_parse(s.oclk, descend_source, NULL, &s.descend, &error));
    clReleaseContext(context);

    double *start = allocate(a->size, sizeof *start);
    s.args[ROW] = new_vector(s.oclk, OCLK_I32, (int64_t)a->size + 1, a->row);
    s.args[COLUMN] = new_vector(s.oclk, OCLK_I32, a->row[a->size], a->column);
    s.args[VALUE] = new_vector(s.oclk, OCLK_F64, a->row[a->size], a->value);
    s.args[X] = new_vector(s.oclk, OCLK_F64, a->size, start);
    for (int32_t i = 0; i < a->size; i++)
        start[i] = 1;
    s.args[P] = new_vector(s.oclk, OCLK_F64, a->size, start);
    s.args[R] = new_vector(s.oclk, OCLK_F64, a->size, start);
    s.args[NORMS] = new_vector(s.oclk, OCLK_F64, 2, (double[]){0, a->size});
    free(start);
    return s;
}

static void solver_close(solver *s)
{
    for (int k = 0; k < ARG_COUNT; k++)
        clReleaseMemObject(s->args[k].buffer);
    oclk_kernel_release(s->descend);
    oclk_context_release(s->oclk);
    clReleaseKernel(s->turn);
    clReleaseCommandQueue(s->queue);
}

/* Returns |r| / |b|. */
static double iterate(const solver *s)
{
    double norms[2];
    TRY(oclk_enqueue(s->descend, s->queue, s->args, ARG_COUNT, 0, NULL, NULL, &error));
    TRY(oclk_buffer_read(s->queue, s->args[NORMS].buffer, sizeof norms, norms, &error));

    size_t size = (size_t)s->args[P].extents[0];
    double beta = norms[1] / norms[0];
    check(clSetKernelArg(s->turn, 0, sizeof(cl_mem), &s->args[P].buffer), "setting p");
    check(clSetKernelArg(s->turn, 1, sizeof(cl_mem), &s->args[R].buffer), "setting r");
    check(clSetKernelArg(s->turn, 2, sizeof beta, &beta), "setting beta");
    check(clEnqueueNDRangeKernel(s->queue, s->turn, 1, NULL, &size, NULL, 0, NULL, NULL), "launching");
    return sqrt(norms[1] / (double)size);
}

/* |b - A x| / |b|, worked out on the host. */
static double true_residual(const sparse_matrix *a, const double *x)
{
    double squares = 0;
    for (int32_t i = 0; i < a->size; i++) {
        double left = 1;
        for (int32_t e = a->row[i]; e < a->row[i + 1]; e++)
            left -= a->value[e] * x[a->column[e]];
        squares += left * left;
    }
    return sqrt(squares / a->size);
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 3)
        fail("usage: %s MATRIX.mtx [MOST_ITERATIONS]", argv[0]);
    int most = argc > 2 ? positive_number(argv[2], "MOST_ITERATIONS") : 10000;
    sparse_matrix a = matrix_market_read(argv[1]);
    solver s = solver_open(&a);

    /* The first iteration compiles, so it is not timed. */
    double estimate = iterate(&s);
    clFinish(s.queue);
    double start = seconds_now();
    int iterations = 1;
    for (; estimate > tolerance && iterations < most; iterations++)
        estimate = iterate(&s);
    clFinish(s.queue);
    double each = iterations > 1 ? (seconds_now() - start) / (iterations - 1) : 0;

    double *x = fetch(s.queue, s.args[X], a.size);
    double residual = true_residual(&a, x);
    printf("unknowns %d\niterations %d\nresidual %.3e\nseconds_per_iteration %.3e\n", a.size, iterations, residual,
           each);
    solver_close(&s);
    free(x);
    free(a.row);
    free(a.column);
    free(a.value);
    /* The two residuals drift apart by rounding. */
    if (!(residual <= 100 * tolerance))
        fail("no solution was found: the matrix is not symmetric positive definite, or needs more iterations");
    return EXIT_SUCCESS;
}
