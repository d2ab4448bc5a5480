/* Builds the standard kernels `reduce`, `scan` and `exclusive_scan` for any fold. For example,
 *
 *     kernel reduce<T, U>(x: T[M0, M1, N0], out y: U[M0, M1]) { y[i0, i1] = max(x[i0, i1, j0] for j0 in N0); } */
#include "kernels/fold.h"

#include "runtime/kernel.h"

#include <oclk/builder.h>
#include <stdio.h>

const char *fold_name(oclk_fold fold)
{
    static const char *const names[] = {[OCLK_SUM] = "sum", "prod", "min", "max", "argmin", "argmax"};
    return names[fold];
}

digest fold_key(const fold_kernel *wanted)
{
    return XXH3_128bits(wanted, sizeof *wanted);
}

/* An axis is numbered where there are several of its kind. */
static const char *axis_name(char *room, size_t size, const char *stem, int axis, int axes)
{
    snprintf(room, size, "%s%d", stem, axis);
    return axes > 1 ? room : stem;
}

/* A minimum of no narrow integers is the greatest i32, which would wrap when it is stored. */
static oclk_value within_type(oclk_builder *b, const fold_kernel *wanted, oclk_value result)
{
    ir_type type = (ir_type)wanted->type;
    if ((wanted->fold != OCLK_MIN && wanted->fold != OCLK_MAX) || type == IR_I32 || ir_load_type(type) != IR_I32)
        return result;
    int values = type == IR_BOOL ? 2 : 1 << (8 * ir_type_bytes(type));
    int least = type != IR_BOOL && ir_type_is_signed(type) ? -values / 2 : 0;
    oclk_value bound = oclk_build_int(b, wanted->fold == OCLK_MIN ? least + values - 1 : least);
    return oclk_build_apply(b, fold_name(wanted->fold), (oclk_value[]){bound, result}, 2);
}

oclk_builder *fold_build(const fold_kernel *wanted)
{
    static const char *const names[] = {"reduce", "scan", "exclusive_scan"};
    oclk_builder *b = oclk_builder_create();
    size_t rows = (size_t)wanted->row_axes, rank = rows + (size_t)wanted->folded_axes;
    oclk_value sizes[OCLK_MAX_RANK] = {0}, indices[OCLK_MAX_RANK] = {0}, ranges[OCLK_MAX_RANK] = {0};
    for (size_t axis = 0; axis < rank; axis++) {
        char room[16];
        bool is_row = axis < rows;
        int number = (int)(is_row ? axis : axis - rows), axes = is_row ? wanted->row_axes : wanted->folded_axes;
        sizes[axis] = oclk_build_name(b, axis_name(room, sizeof room, is_row ? "M" : "N", number, axes));
        const char *index = axis_name(room, sizeof room, is_row ? "i" : "j", number, axes);
        indices[axis] = oclk_build_name(b, index);
        ranges[axis] = oclk_build_range(b, index, OCLK_NO_VALUE, sizes[axis]);
    }
    size_t target_rank = wanted->form == FOLD_REDUCE ? rows : rank;
    oclk_value target = oclk_build_element(b, "y", indices, target_rank);
    if (wanted->form != FOLD_REDUCE) {
        oclk_value end = indices[rows];
        if (wanted->form == FOLD_SCAN)
            end = oclk_build_apply(b, "+", (oclk_value[]){end, oclk_build_int(b, 1)}, 2);
        ranges[rows] = oclk_build_range(b, "k", OCLK_NO_VALUE, end);
        indices[rows] = oclk_build_name(b, "k");
    }
    oclk_value result = oclk_build_fold(b, fold_name(wanted->fold), oclk_build_element(b, "x", indices, rank),
                                        ranges + rows, rank - rows, OCLK_NO_VALUE);
    oclk_build_begin(b, "kernel", names[wanted->form]);
    oclk_build_type_parameter(b, "T");
    oclk_build_type_parameter(b, "U");
    oclk_build_array(b, "in", "x", "T", sizes, rank);
    oclk_build_array(b, "out", "y", "U", sizes, target_rank);
    oclk_build_assign(b, target, "", within_type(b, wanted, result), NULL, 0, OCLK_NO_VALUE);
    oclk_build_end(b);
    return b;
}

oclk_status fold_make(oclk_context *context, const void *data, oclk_kernel **result, oclk_error *error)
{
    oclk_builder *built = fold_build(data);
    return built ? kernel_adopt_module(context, built, NULL, result, error) : error_memory(error);
}
