#include "runtime/matrix_check.h"

#include "base/random.h"
#include "ir/group/matrix.h"
#include "runtime/context.h"

#include <string.h>

enum { ROWS = 32, COLUMNS = 16, DEPTH = 64, TYPES = 3, WIDEST = 4, LARGEST_VALUE = 100 };

const char matrix_check_source[] =
    "kernel check(h: f16[48, 64], out p: f32[32, 16], b: bf16[48, 64], out q: f32[32, 16], c: i8[48, 64],"
    "             out r: i32[32, 16]) {"
    "    p[i, j] = sum(h[i, k] * h[j + 32, k] for k in 64);"
    "    q[i, j] = sum(b[i, k] * b[j + 32, k] for k in 64);"
    "    r[i, j] = sum(c[i, k] * c[j + 32, k] for k in 64);"
    "}";

#define PART "contract:style=gpu,matrix=rows,tile=32x16x32,reg=4x4"
static const char setting[] = PART ";" PART ";" PART;
static const ir_type elements[TYPES] = {IR_F16, IR_BF16, IR_I8};

/* Integers that every one of the types holds exactly, as f32 does their sums. */
typedef struct operands {
    int64_t at[ROWS + COLUMNS][DEPTH];
} operands;

static oclk_status add_arguments(oclk_context *trial, const operands *x, ir_type type, oclk_arg *pair)
{
    unsigned char bytes[(ROWS + COLUMNS) * DEPTH * WIDEST];
    size_t size = (size_t)ir_type_bytes(type);
    pair[0] = oclk_matrix(NULL, (oclk_type)type, ROWS + COLUMNS, DEPTH);
    if (type == IR_BF16) { /* column-major, so that transposed loads are checked too */
        pair[0].strides[0] = 1;
        pair[0].strides[1] = ROWS + COLUMNS;
    }
    for (int row = 0; row < ROWS + COLUMNS; row++)
        for (int k = 0; k < DEPTH; k++)
            ir_value_store(type, bytes + (size_t)(row * pair[0].strides[0] + k * pair[0].strides[1]) * size,
                           ir_value_cast(IR_I64, type, (ir_value){.i = x->at[row][k]}));
    pair[1] = oclk_matrix(NULL, (oclk_type)matrix_sum_type(type), ROWS, COLUMNS);
    oclk_status status = oclk_buffer_create(trial, size * (ROWS + COLUMNS) * DEPTH, bytes, &pair[0].buffer, NULL);
    return status ? status : oclk_buffer_create(trial, (size_t)ROWS * COLUMNS * WIDEST, bytes, &pair[1].buffer, NULL);
}

static bool is_product(cl_command_queue queue, const operands *x, const oclk_arg *result)
{
    unsigned char bytes[ROWS * COLUMNS * WIDEST];
    bool right = oclk_buffer_read(queue, result->buffer, sizeof bytes, bytes, NULL) == OCLK_OK;
    for (size_t at = 0; at < (size_t)ROWS * COLUMNS && right; at++) {
        int64_t sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += x->at[at / COLUMNS][k] * x->at[ROWS + at % COLUMNS][k];
        ir_type type = (ir_type)result->type;
        right = ir_value_cast(type, IR_F64, ir_value_load(type, bytes + at * WIDEST)).f == (double)sum;
    }
    return right;
}

static bool run_check(oclk_context *trial, cl_command_queue queue, const char *source)
{
    operands x;
    uint64_t seed = 1;
    for (int k = 0; k < (ROWS + COLUMNS) * DEPTH; k++)
        x.at[k / DEPTH][k % DEPTH] = random_below(&seed, 2 * LARGEST_VALUE + 1) - LARGEST_VALUE;

    oclk_arg args[2 * TYPES] = {0};
    oclk_kernel *kernel = NULL;
    oclk_plan *plan = NULL;
    oclk_plan_options options = {sizeof options, .setting = setting};
    bool passes = oclk_kernel_parse(trial, source, NULL, &kernel, NULL) == OCLK_OK;
    for (int k = 0; k < TYPES && passes; k++)
        passes = add_arguments(trial, &x, elements[k], args + 2 * k) == OCLK_OK;
    passes = passes && oclk_plan_create(kernel, args, COUNT_OF(args), &options, &plan, NULL) == OCLK_OK &&
             oclk_plan_enqueue(plan, queue, args, COUNT_OF(args), NULL, 0, NULL, NULL, NULL) == OCLK_OK;
    for (int k = 0; k < TYPES && passes; k++)
        passes = is_product(queue, &x, &args[2 * k + 1]);

    oclk_plan_release(plan);
    oclk_kernel_release(kernel);
    for (int k = 0; k < COUNT_OF(args); k++)
        if (args[k].buffer)
            clReleaseMemObject(args[k].buffer);
    return passes;
}

bool matrix_check_passes(const oclk_context *context, const char *source, bool native)
{
    oclk_context *trial;
    oclk_context_options options = {.struct_size = sizeof options,
                                    .flags = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE | OCLK_NO_ENVIRONMENT};
    if (oclk_context_create(context->opencl, context->device, &options, &trial, NULL))
        return false;
    trial->facts.target.has_native_mma = native;
    trial->mma_verdict = MATRIX_PASSED;
    cl_command_queue queue = clCreateCommandQueue(context->opencl, context->device, 0, NULL);
    bool passes = queue && run_check(trial, queue, source);
    if (queue)
        clReleaseCommandQueue(queue);
    oclk_context_release(trial);
    return passes;
}

/* Threads that meet here may each run the check, and agree. */
bool matrix_check_has_passed(oclk_context *context)
{
    if (context->mma_verdict == MATRIX_UNCHECKED)
        context->mma_verdict = matrix_check_passes(context, matrix_check_source, true) ? MATRIX_PASSED : MATRIX_FAILED;
    return context->mma_verdict == MATRIX_PASSED;
}
