/* The views of <oclk/ops.h>, and those that its calls make for their kernels. */
#include "kernels/views.h"

#include "ir/array/bind.h"

#include <math.h>
#include <oclk/ops.h>

oclk_arg oclk_blas_matrix(cl_mem buffer, oclk_type type, oclk_order order, oclk_transpose transpose, int64_t rows,
                          int64_t columns, int64_t offset, int64_t leading_dimension)
{
    if ((order != OCLK_ROW_MAJOR && order != OCLK_COLUMN_MAJOR) || transpose < OCLK_NO_TRANSPOSE ||
        transpose > OCLK_CONJUGATE_TRANSPOSE)
        return (oclk_arg){.flags = IR_ARG_BAD_ORDER, .extents = {order, transpose}};
    bool by_rows = (order == OCLK_ROW_MAJOR) == (transpose == OCLK_NO_TRANSPOSE);
    int64_t width = by_rows ? columns : rows;
    if (leading_dimension < width)
        return (oclk_arg){.flags = IR_ARG_SHORT_LEADING, .extents = {leading_dimension, width}};
    int64_t strides[] = {by_rows ? leading_dimension : 1, by_rows ? 1 : leading_dimension};
    oclk_arg matrix = oclk_array(buffer, type, 2, (int64_t[]){rows, columns}, strides);
    matrix.offset = offset;
    matrix.flags = transpose == OCLK_CONJUGATE_TRANSPOSE ? OCLK_CONJUGATE : 0;
    return matrix;
}

oclk_arg oclk_blas_vector(cl_mem buffer, oclk_type type, int64_t length, int64_t offset, int64_t increment)
{
    oclk_arg vector = oclk_array(buffer, type, 1, &length, &increment);
    int64_t back = 0;
    /* An offset that fits no buffer is refused later, by name. */
    if ((increment < 0 && length > 1 && __builtin_mul_overflow(length - 1, increment, &back)) ||
        __builtin_sub_overflow(offset, back, &vector.offset))
        vector.offset = INT64_MAX;
    return vector;
}

oclk_arg oclk_batch(oclk_arg array, int64_t count, int64_t stride)
{
    if (array.kind != OCLK_ARG_ARRAY || array.rank < 0 || array.rank > OCLK_MAX_RANK)
        return array;
    for (int axis = OCLK_MAX_RANK - 1; axis > 0; axis--) {
        array.extents[axis] = array.extents[axis - 1];
        array.strides[axis] = array.strides[axis - 1];
    }
    array.extents[0] = count;
    array.strides[0] = stride;
    array.rank++;
    return array;
}

oclk_arg view_start(const oclk_arg *array)
{
    oclk_arg start = oclk_array(array->buffer, array->type, 0, NULL, NULL);
    start.offset = array->offset;
    return start;
}

void view_add_axis(oclk_arg *view, int64_t extent, int64_t stride)
{
    view->extents[view->rank] = extent;
    view->strides[view->rank++] = stride;
}

oclk_arg view_with_axis(const oclk_arg *array, int axis)
{
    oclk_arg view = view_start(array);
    for (int k = 0; k <= array->rank; k++) {
        if (k == axis)
            view_add_axis(&view, 1, 1);
        if (k < array->rank)
            view_add_axis(&view, array->extents[k], array->strides[k]);
    }
    return view;
}

oclk_arg view_groups(const oclk_arg *array, int split, int64_t groups)
{
    oclk_arg view = view_start(array);
    for (int axis = 0; axis < array->rank; axis++) {
        int64_t extent = array->extents[axis] / (axis == split && groups ? groups : 1), group_stride;
        /* A product can overflow only where it is never used: with one group, or no elements. */
        if (axis == split)
            view_add_axis(&view, groups,
                          __builtin_mul_overflow(extent, array->strides[axis], &group_stride) ? 0 : group_stride);
        view_add_axis(&view, extent, array->strides[axis]);
    }
    return view;
}

oclk_arg view_transposed(const oclk_arg *matrices)
{
    oclk_arg view = *matrices;
    view.flags = oclk_transposed(view).flags;
    for (int k = 1; k <= 2; k++) {
        view.extents[view.rank - k] = matrices->extents[view.rank + k - 3];
        view.strides[view.rank - k] = matrices->strides[view.rank + k - 3];
    }
    return view;
}

bool view_is_by_columns(const oclk_arg *matrices)
{
    enum { LEAST_EXTENT = 256 };
    int rows = matrices->rank - 2;
    return matrices->extents[rows] >= LEAST_EXTENT && matrices->extents[rows + 1] >= LEAST_EXTENT &&
           fabs((double)matrices->strides[rows]) < fabs((double)matrices->strides[rows + 1]);
}

bool view_is_complex(const oclk_arg *arg)
{
    return arg->type == OCLK_C64 || arg->type == OCLK_C128;
}

/* The offset of an empty array, and the stride of a single element, may be too large to double. */
oclk_arg view_parts(const oclk_arg *array)
{
    bool is_empty = false;
    for (int axis = 0; axis < array->rank; axis++)
        is_empty |= !array->extents[axis];
    oclk_arg parts = view_start(array);
    parts.type = (oclk_type)ir_part_type((ir_type)array->type);
    parts.offset = is_empty ? 0 : 2 * array->offset;
    for (int axis = 0; axis < array->rank; axis++)
        view_add_axis(&parts, array->extents[axis],
                      is_empty || array->extents[axis] == 1 ? 2 : 2 * array->strides[axis]);
    view_add_axis(&parts, 2, 1);
    return parts;
}

oclk_type view_type_to_move(oclk_type type)
{
    if (type == OCLK_F32 || ir_load_type((ir_type)type) != IR_F32)
        return type;
    return oclk_type_size(type) == 2 ? OCLK_U16 : OCLK_U8;
}

axis_set view_all_axes(const oclk_arg *array)
{
    return (1U << array->rank) - 1;
}

view_set views_begin(const oclk_arg *first, const oclk_arg *second, const oclk_arg *third)
{
    view_set set = {.from = {first, second, third}};
    for (int k = 0; k < VIEW_SET_SIZE && set.from[k]; k++)
        set.to[k] = view_start(set.from[k]);
    return set;
}

static bool continues_last(const view_set *set, int axis)
{
    for (int k = 0; k < VIEW_SET_SIZE && set->from[k]; k++) {
        const oclk_arg *from = set->from[k], *to = &set->to[k];
        int64_t span;
        if (__builtin_mul_overflow(from->extents[axis], from->strides[axis], &span) ||
            span != to->strides[to->rank - 1] || from->extents[axis] * to->extents[to->rank - 1] > IR_MAX_EXTENT)
            return false;
    }
    return true;
}

static bool is_single(const view_set *set, int axis)
{
    for (int k = 0; k < VIEW_SET_SIZE && set->from[k]; k++)
        if (axis < set->from[k]->rank && set->from[k]->extents[axis] != 1)
            return false;
    return true;
}

int views_append(view_set *set, axis_set axes, int least)
{
    int count = 0;
    for (int axis = 0; axis < set->from[0]->rank; axis++) {
        if (!(axes >> axis & 1) || is_single(set, axis))
            continue;
        bool merges = count && continues_last(set, axis);
        for (int k = 0; k < VIEW_SET_SIZE && set->from[k]; k++) {
            oclk_arg *to = &set->to[k];
            int64_t outer = merges ? to->extents[--to->rank] : 1;
            view_add_axis(to, outer * set->from[k]->extents[axis], set->from[k]->strides[axis]);
        }
        count += !merges;
    }
    for (; count < least; count++)
        for (int k = 0; k < VIEW_SET_SIZE && set->from[k]; k++)
            view_add_axis(&set->to[k], 1, 1);
    return count;
}

oclk_arg view_flattened(const oclk_arg *array)
{
    view_set set = views_begin(array, NULL, NULL);
    views_append(&set, view_all_axes(array), 1);
    return set.to[0];
}
