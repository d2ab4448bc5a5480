#include "runtime/matrix_check.h"

#include "base/random.h"
#include "emit/emit.h"
#include "runtime/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 32, DEPTH = 64, ORDERS = 2, WIDEST = 8 };

const char matrix_check_source[] =
    "kernel check<T, S>(x: T[64, 64], out p: S[32, 32], y: T[64, 64], out q: S[32, 32]) {"
    "    p[i, j] = sum(x[i, k] * x[j + 32, k] for k in 64);"
    "    q[i, j] = sum(y[i, k] * y[j + 32, k] for k in 64);"
    "}";

#define PART "contract:*,style=gpu,matrix=rows,tile=32x32x32,split=1"

/* Factors are integers up to `largest`, the left ones times `scale`, so that every sum is exact. They have more bits
 * than the next narrower type holds, and those of f16 are subnormal. */
typedef struct trial_type {
    ir_type element;
    int64_t largest[2];
    double scale;
} trial_type;

static const trial_type types[] = {{IR_F16, {1000, 100}, 0x1p-24},
                                   {IR_BF16, {100, 100}, 1},
                                   {IR_I8, {100, 100}, 1},
                                   {IR_F32, {8000, 30}, 1},
                                   {IR_F64, {1 << 29, 1 << 15}, 1}};

typedef struct operands {
    double at[2 * SIDE][DEPTH];
} operands;

/* The second input is column-major, so that transposed loads are checked too. */
static oclk_status add_arguments(oclk_context *trial, const operands *x, ir_type type, int order, oclk_arg *pair)
{
    unsigned char *bytes = calloc((size_t)2 * SIDE * DEPTH, WIDEST);
    if (!bytes)
        return OCLK_ERROR_MEMORY;
    size_t size = (size_t)ir_type_bytes(type);
    pair[0] = oclk_matrix(NULL, (oclk_type)type, 2 * SIDE, DEPTH);
    pair[0].strides[order] = DEPTH;
    pair[0].strides[!order] = 1;
    for (int row = 0; row < 2 * SIDE; row++)
        for (int k = 0; k < DEPTH; k++)
            ir_value_store(type, bytes + (size_t)(row * pair[0].strides[0] + k * pair[0].strides[1]) * size,
                           ir_value_cast(IR_F64, type, (ir_value){.f = x->at[row][k]}));
    pair[1] = oclk_matrix(NULL, (oclk_type)matrix_sum_type(type), SIDE, SIDE);
    oclk_status status = oclk_buffer_create(trial, size * 2 * SIDE * DEPTH, bytes, &pair[0].buffer, NULL);
    if (!status)
        status = oclk_buffer_create(trial, (size_t)SIDE * SIDE * WIDEST, bytes, &pair[1].buffer, NULL);
    free(bytes);
    return status;
}

static bool is_product(cl_command_queue queue, const operands *x, const oclk_arg *result)
{
    unsigned char bytes[SIDE * SIDE * WIDEST];
    ir_type type = (ir_type)result->type;
    bool right = oclk_buffer_read(queue, result->buffer, sizeof bytes, bytes, NULL) == OCLK_OK;
    for (size_t at = 0; at < (size_t)SIDE * SIDE && right; at++) {
        double sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += x->at[at / SIDE][k] * x->at[SIDE + at % SIDE][k];
        right = ir_value_cast(type, IR_F64, ir_value_load(type, bytes + at * (size_t)ir_type_bytes(type))).f == sum;
    }
    return right;
}

static void draw_operands(operands *x, ir_type element)
{
    const trial_type *own = types;
    while (own->element != element)
        own++;
    uint64_t seed = 1;
    for (int row = 0; row < 2 * SIDE; row++) {
        int64_t largest = own->largest[row / SIDE];
        for (int k = 0; k < DEPTH; k++)
            x->at[row][k] = (double)(random_below(&seed, 2 * largest + 1) - largest) * (row < SIDE ? own->scale : 1);
    }
}

static bool uses_instruction(const char *program, ir_type element)
{
    char call[32];
    snprintf(call, sizeof call, " " EMIT_MMA "%s(", ir_type_name(element));
    return strstr(program, call) != NULL;
}

/* A plan whose build is refused falls back to the twin, which must not pass for the instruction. */
static bool run_check(oclk_context *trial, cl_command_queue queue, const char *source, ir_type element, bool native)
{
    operands *x = malloc(sizeof *x);
    oclk_arg args[2 * ORDERS] = {0};
    oclk_kernel *kernel = NULL;
    oclk_plan *plan = NULL;
    oclk_plan_options options = {sizeof options, .setting = PART ";" PART};
    bool passes = x && oclk_kernel_parse(trial, source, NULL, &kernel, NULL) == OCLK_OK;
    if (passes)
        draw_operands(x, element);
    for (int k = 0; k < ORDERS && passes; k++)
        passes = add_arguments(trial, x, element, k, args + 2 * k) == OCLK_OK;
    passes = passes && oclk_plan_create(kernel, args, COUNT_OF(args), &options, &plan, NULL) == OCLK_OK &&
             uses_instruction(plan_launch_list(plan)->source, element) == native &&
             oclk_plan_enqueue(plan, queue, args, COUNT_OF(args), NULL, 0, NULL, NULL, NULL) == OCLK_OK;
    for (int k = 0; k < ORDERS && passes; k++)
        passes = is_product(queue, x, &args[2 * k + 1]);

    oclk_plan_release(plan);
    oclk_kernel_release(kernel);
    for (int k = 0; k < COUNT_OF(args); k++)
        if (args[k].buffer)
            clReleaseMemObject(args[k].buffer);
    free(x);
    return passes;
}

bool matrix_check_passes(const oclk_context *context, const char *source, ir_type element, bool native)
{
    oclk_context *trial;
    oclk_context_options options = {.struct_size = sizeof options,
                                    .flags = OCLK_NO_BINARY_CACHE | OCLK_NO_SETTING_CACHE | OCLK_NO_ENVIRONMENT};
    if (oclk_context_create(context->opencl, context->device, &options, &trial, NULL))
        return false;
    trial->facts.target.matrix_unit = native ? context->facts.target.matrix_unit : UNIT_NONE;
    trial->passed_matrix_types = ~0U;
    cl_command_queue queue = clCreateCommandQueue(context->opencl, context->device, 0, NULL);
    bool passes = queue && run_check(trial, queue, source, element, native);
    if (queue)
        clReleaseCommandQueue(queue);
    oclk_context_release(trial);
    return passes;
}

/* Threads that meet here may each run a check, and agree. */
bool matrix_check_refuses(oclk_context *context, const char *program)
{
    bool refuses = false;
    for (const trial_type *own = types; own < types + COUNT_OF(types); own++) {
        unsigned bit = 1U << own->element;
        if (context->passed_matrix_types & bit || !uses_instruction(program, own->element))
            continue;
        bool passes = !(context->failed_matrix_types & bit) &&
                      matrix_check_passes(context, matrix_check_source, own->element, true);
        atomic_fetch_or(passes ? &context->passed_matrix_types : &context->failed_matrix_types, bit);
        refuses |= !passes;
    }
    return refuses;
}
