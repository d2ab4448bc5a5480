/* Reshaping views for a kernel. None of this touches memory, and all of it takes views that op_check() has passed. */
#ifndef OCLK_KERNELS_VIEWS_H
#define OCLK_KERNELS_VIEWS_H

#include <oclk/arg.h>
#include <stdbool.h>

/* The same start and type, with rank 0. */
oclk_arg view_start(const oclk_arg *array);
void view_add_axis(oclk_arg *view, int64_t extent, int64_t stride);
/* A new axis of extent 1, before `axis`. */
oclk_arg view_with_axis(const oclk_arg *array, int axis);
/* Splits one axis in two, the first of which has the extent `groups`. */
oclk_arg view_groups(const oclk_arg *array, int split, int64_t groups);
/* Exchanges the last two axes, and the triangle that is flagged. */
oclk_arg view_transposed(const oclk_arg *matrices);
/* Whether the matrices are large, and the elements of a column lie closer together than those of a row. */
bool view_is_by_columns(const oclk_arg *matrices);
bool view_is_complex(const oclk_arg *arg);
/* A complex array as a real one with a last axis for the two parts. */
oclk_arg view_parts(const oclk_arg *array);
/* Narrow floats as integers, since to load and store them would take time and change NaNs. */
oclk_type view_type_to_move(oclk_type type);

typedef unsigned axis_set;
axis_set view_all_axes(const oclk_arg *array);

enum { VIEW_SET_SIZE = 3 };

/* Arrays whose axes correspond, and the views of them that a kernel is to see. */
typedef struct view_set {
    const oclk_arg *from[VIEW_SET_SIZE]; /* ends early at a NULL */
    oclk_arg to[VIEW_SET_SIZE];
} view_set;

view_set views_begin(const oclk_arg *first, const oclk_arg *second, const oclk_arg *third);
/* Appends `axes` as few axes as the strides allow, but at least `least`, and returns how many. */
int views_append(view_set *set, axis_set axes, int least);
/* All of one array, in that way. */
oclk_arg view_flattened(const oclk_arg *array);

#endif
