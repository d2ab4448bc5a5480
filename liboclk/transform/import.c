/* Copies array IR into the call's graph as steps. The language's i64 wraps, so a subscript or a bound becomes an exact
 * index only where intervals show that it cannot; otherwise it is computed as written and is an opaque atom. */
#include "ir/value/index.h"
#include "transform/transform.h"

/* An index below this, times any 32-bit scalar, leaves room for a few more such terms. */
#define SMALL_EXTENT (INT64_C(1) << 29)
#define EXACT_LIMIT (INT64_C(1) << 62)

enum { LARGEST_CONSTANT_STRIDE = 16 };

typedef struct imported_operator {
    const ir_operator *from, *to;
} imported_operator;

typedef struct importer {
    call *c;
    ir_graph *g;
    ir_map values;  /* the copy of each node */
    ir_map indices; /* the exact form of an i64 node, or the node itself once it is known to have none */
    ir_map extents; /* of parameters, in the new graph: never negative */
    step_array **arrays;
    LIST(imported_operator) operators;
    int statements; /* so far */
} importer;

static ir_node *import_value(importer *im, ir_node *node);

static bool is_bounded(const ir_node *index)
{
    return index->range.min > -EXACT_LIMIT && index->range.max < EXACT_LIMIT;
}

static void bind_index(importer *im, ir_node *variable, ir_node *index)
{
    ir_map_put(&im->indices, variable, index);
    ir_map_put(&im->values, variable, ir_cast(im->g, IR_I64, index));
}

/* An i64 scalar is exact for as long as it stays as moderate as it is in this call. */
static ir_node *moderate_scalar(importer *im, ir_node *scalar)
{
    static const int bits[] = {31, 52};
    ir_node *value = import_value(im, scalar);
    for (int k = 0; k < COUNT_OF(bits); k++) {
        int64_t limit = INT64_C(1) << bits[k];
        int64_t actual = im->c->request->slots[scalar->slot].i;
        if (actual < -limit || actual > limit)
            continue;
        if (!call_assume(im->c, ir_le(im->g, ir_int(im->g, IR_I64, -limit), value)) ||
            !call_assume(im->c, ir_le(im->g, value, ir_int(im->g, IR_I64, limit))))
            continue;
        return ir_in_slot(ir_index_var(im->g, scalar->name, (ir_interval){-limit, limit}, 1), scalar->slot);
    }
    return NULL;
}

static ir_node *exact_index(importer *im, ir_node *node, bool may_guard);

static ir_node *exact_operation(importer *im, ir_node *node, bool may_guard)
{
    switch (node->op) {
    case IR_CONST: return ir_index(im->g, node->value.i);
    case IR_VAR: return may_guard && node->slot != IR_NO_SLOT ? moderate_scalar(im, node) : NULL;
    case IR_CAST: {
        ir_type from = node->args[0]->type;
        if (ir_type_is_float(from) || ir_type_bytes(from) > 4)
            return NULL;
        return ir_cast(im->g, IR_INDEX, import_value(im, node->args[0]));
    }
    case IR_NEG: {
        ir_node *operand = exact_index(im, node->args[0], may_guard);
        return operand && is_bounded(operand) ? ir_times(im->g, operand, -1) : NULL;
    }
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_DIV:
    case IR_REM:
    case IR_FLOORDIV:
    case IR_MOD:
    case IR_MIN:
    case IR_MAX:
    case IR_SELECT: {
        ir_node *a = exact_index(im, node->args[node->arg_count - 2], may_guard);
        ir_node *b = a ? exact_index(im, node->args[node->arg_count - 1], may_guard) : NULL;
        if (!b || !is_bounded(a) || !is_bounded(b))
            return NULL;
        if (node->op == IR_SUB && a->op == IR_MAX && (a->args[0] == b || a->args[1] == b)) /* a `let`'s extent */
            return ir_max(im->g, ir_sub(im->g, a->args[a->args[0] == b], b), ir_index(im->g, 0));
        if (node->op == IR_SELECT)
            return ir_select(im->g, import_value(im, node->args[0]), a, b);
        return ir_binary(im->g, node->op, a, b);
    }
    default: return NULL;
    }
}

/* NULL if `node` may wrap. */
static ir_node *exact_index(importer *im, ir_node *node, bool may_guard)
{
    ir_node *index = ir_map_get(&im->indices, node);
    if (!index) {
        index = exact_operation(im, node, may_guard);
        if (!index || !is_bounded(index))
            index = node;
        if (index != node || node->op != IR_VAR)
            ir_map_put(&im->indices, node, index);
    }
    return index == node ? NULL : index;
}

static ir_node *import_index(importer *im, ir_node *node)
{
    ir_node *index = exact_index(im, node, true);
    return index ? index : ir_cast(im->g, IR_INDEX, import_value(im, node));
}

static ir_range plain_range(importer *im, const char *name, ir_node *extent)
{
    ir_node *zero = ir_index(im->g, 0);
    if (!ir_map_get(&im->extents, extent))
        return step_range(im->c, name, zero, ir_max(im->g, extent, zero));
    ir_node *limit = ir_index(im->g, SMALL_EXTENT);
    bool small = call_assume(im->c, ir_le(im->g, extent, limit));
    ir_range range = step_range(im->c, name, zero, small ? ir_min(im->g, extent, limit) : extent);
    range.hi = extent;
    call_note_range(im->c, &range);
    return range;
}

/* A range whose length the host knows is moved to start at 0, which also makes a sliding window a plain range. */
static ir_range import_range(importer *im, const ir_range *from)
{
    ir_node *lo = import_index(im, from->lo);
    ir_node *hi = import_index(im, from->hi);
    ir_node *extent = is_bounded(lo) && is_bounded(hi) ? ir_sub(im->g, hi, lo) : NULL;
    if (extent && is_bounded(extent) && call_is_uniform(im->c, extent)) {
        ir_range range = plain_range(im, from->index->name, extent);
        bind_index(im, from->index, ir_add(im->g, range.index, lo));
        return range;
    }
    ir_range range = step_range(im->c, from->index->name, lo, hi);
    bind_index(im, from->index, range.index);
    return range;
}

static ir_node **import_values(importer *im, ir_node *const *nodes, int count)
{
    ir_node **copies = arena_array(im->c->pool, ir_node *, count);
    for (int k = 0; k < count; k++)
        copies[k] = import_value(im, nodes[k]);
    return copies;
}

static const ir_operator *import_operator(importer *im, const ir_operator *from)
{
    list_each (known, im->operators)
        if (known->from == from)
            return known->to;
    ir_operator *op = arena_copy(im->c->pool, from, 1, sizeof *from);
    op->left = import_values(im, from->left, from->count);
    op->right = import_values(im, from->right, from->count);
    op->results = import_values(im, from->results, from->count);
    op->neutral = import_values(im, from->neutral, from->count);
    list_push(im->c->pool, &im->operators, (imported_operator){from, op});
    return op;
}

static ir_node *import_fold(importer *im, const ir_node *node)
{
    ir_fold fold = ir_fold_of(im->c->pool, node);
    list_each (range, fold.ranges)
        *range = import_range(im, range);
    fold.op = import_operator(im, fold.op);
    fold.condition = import_value(im, fold.condition);
    fold.values = import_values(im, fold.values, fold.op->count);
    return ir_fold_node(im->g, &fold);
}

static ir_node *import_loop(importer *im, const ir_node *node)
{
    ir_loop loop = ir_loop_of(node);
    loop.range = import_range(im, &loop.range);
    loop.states = import_values(im, loop.states, loop.count);
    loop.initial = import_values(im, loop.initial, loop.count);
    loop.next = import_values(im, loop.next, loop.count);
    loop.condition = import_value(im, loop.condition);
    return ir_loop_node(im->g, &loop);
}

static const step_array *import_array(importer *im, const ir_array *from)
{
    if (!im->arrays[from->number]) {
        ir_node *extents[IR_MAX_RANK];
        for (int axis = 0; axis < from->rank; axis++) {
            ir_node *extent = import_index(im, from->extents[axis]);
            extents[axis] = ir_map_get(&im->extents, extent) ? extent : ir_max(im->g, extent, ir_index(im->g, 0));
        }
        im->arrays[from->number] = step_array_create(im->c, from->name, from->type, extents, from->rank);
        im->arrays[from->number]->purpose = from->name;
        im->arrays[from->number]->is_let = from->role == IR_ROLE_LET;
    }
    return im->arrays[from->number];
}

static ir_node *import_read(importer *im, const ir_node *node)
{
    ir_node *subscripts[IR_MAX_RANK];
    for (int axis = 0; axis < node->arg_count; axis++)
        subscripts[axis] = import_index(im, node->args[axis]);
    return step_read(im->c, import_array(im, node->ref), subscripts);
}

/* As indices, comparisons can be proved, and solved for the interior of a loop. */
static ir_node *exact_comparison(importer *im, ir_node *node)
{
    if (node->op < IR_LT || node->op > IR_NE || node->args[0]->type != IR_I64)
        return NULL;
    ir_node *a = exact_index(im, node->args[0], false);
    ir_node *b = a ? exact_index(im, node->args[1], false) : NULL;
    return b && is_bounded(a) && is_bounded(b) ? ir_binary(im->g, node->op, a, b) : NULL;
}

static ir_node *import_node(importer *im, ir_node *node)
{
    if (ir_load_type(node->type) == IR_F64 && !im->c->target->has_f64)
        arena_fail(im->c->pool, OCLK_ERROR_UNSUPPORTED, "kernel %s uses f64, which this device does not have",
                   im->c->request->kernel->name);
    switch (node->op) {
    case IR_CONST: return ir_const(im->g, node->type, node->value);
    case IR_VAR: {
        ir_node *variable = ir_var(im->g, node->name, node->type, 1);
        return node->slot == IR_NO_SLOT ? variable : ir_in_slot(variable, node->slot);
    }
    case IR_READ: return import_read(im, node);
    case IR_FOLD: return import_fold(im, node);
    case IR_LOOP: return import_loop(im, node);
    case IR_PART: return ir_part(im->g, import_value(im, node->args[0]), (int)node->value.i);
    default: {
        ir_node *comparison = exact_comparison(im, node);
        return comparison ? comparison : ir_rebuild(im->g, node, import_values(im, node->args, node->arg_count));
    }
    }
}

static ir_node *import_value(importer *im, ir_node *node)
{
    ir_node *copy = ir_map_get(&im->values, node);
    if (!copy) {
        copy = import_node(im, node);
        ir_map_put(&im->values, node, copy);
    }
    return copy;
}

static ir_node *slot_variable(importer *im, const char *name, int slot, ir_interval range)
{
    return ir_in_slot(ir_index_var(im->g, name, range, 1), slot);
}

/* Whether a size is the length of a sum in a let of two or more axes, or in another fold. */
static bool bounds_an_inner_fold(importer *im, const ir_statements *block, const ir_node *size)
{
    list_each (each, *block) {
        if (bounds_an_inner_fold(im, &(*each)->body, size))
            return true;
        list_each (store, (*each)->stores) {
            ir_nodes folds = nodes_of(im->c, store->value, IR_FOLD);
            bool is_table = store->array && store->array->role == IR_ROLE_LET && store->array->rank > 1;
            for (int k = 0; k < folds.count - !is_table; k++)
                if (folds.items[k]->value.i == 1 && folds.items[k]->args[2] == size &&
                    (is_table || step_uses_fold(im->c, folds.items[folds.count - 1], folds.items[k])))
                    return true;
        }
    }
    return false;
}

/* Whether a size counts the few coordinates of many points. As a constant it is a small axis: see small_axes.c. */
static bool counts_coordinates(importer *im, const ir_node *size)
{
    enum { MOST_COORDINATES = 4, MANY_POINTS = 512 };
    const compile_request *request = im->c->request;
    if (request->calls || request->slots[size->slot].i > MOST_COORDINATES)
        return false;
    list_each (parameter, request->kernel->parameters) {
        const ir_array *array = parameter->array;
        if (array && array->rank == 2 && array->extents[1] == size &&
            ir_formula_run(array->extent_formulas[0], im->c->class_slots).i >= MANY_POINTS)
            return bounds_an_inner_fold(im, &request->kernel->body, size);
    }
    return false;
}

/* The size class settles whether a size is 0, 1 or small, so none of this needs a guard. */
static void import_size(importer *im, ir_node *size)
{
    ir_interval range = call_size_range(im->c, size->slot, SMALL_EXTENT, IR_MAX_EXTENT);
    if (counts_coordinates(im, size))
        range.min = range.max = im->c->request->slots[size->slot].i;
    ir_node *index =
        range.min == range.max ? ir_index(im->g, range.min) : slot_variable(im, size->name, size->slot, range);
    ir_map_put(&im->c->fixed, index, index);
    bind_index(im, size, index);
}

static ir_node *import_extent(importer *im, ir_node *from)
{
    ir_node *extent = import_index(im, from);
    ir_node *constant = call_trivial_extent(im->c, extent);
    if (constant)
        extent = constant;
    else if (!is_bounded(extent))
        extent = ir_min(im->g, ir_max(im->g, extent, ir_index(im->g, 0)), ir_index(im->g, IR_MAX_EXTENT));
    ir_map_put(&im->indices, from, extent);
    ir_map_put(&im->c->fixed, extent, extent);
    ir_map_put(&im->extents, extent, extent);
    return extent;
}

/* Strides of 0, 1 and -1 are constants. So is one that steps over a short axis of constant extent, like a complex
 * number's parts. */
static void import_strides(importer *im, const ir_array *from, step_array *array)
{
    int64_t dense = 1;
    for (int axis = from->rank; axis-- > 0;) {
        int slot = from->first_slot + 1 + axis;
        int64_t value = im->c->request->slots[slot].i;
        const char *name = arena_format(im->c->pool, "%s_stride%d", from->name, axis);
        ir_node *stride = slot_variable(im, name, slot, (ir_interval){-(INT64_C(1) << 57), INT64_C(1) << 57});
        ir_map_put(&im->c->fixed, stride, stride);
        ir_node *extent = array->extents[axis];
        if (array->is_empty || ir_is_int(extent, 1))
            stride = ir_index(im->g, 0);
        else if (value >= -1 && value <= 1 && call_assume_equal(im->c, stride, ir_index(im->g, value)))
            stride = ir_index(im->g, value);
        else if (dense > 1 && call_assume_equal(im->c, stride, ir_index(im->g, dense)))
            stride = ir_index(im->g, dense);
        array->strides[axis] = stride;
        if (extent->op == IR_CONST && ir_is_int(stride, dense) && extent->value.i <= LARGEST_CONSTANT_STRIDE / dense)
            dense *= extent->value.i;
    }
}

static void import_parameter_array(importer *im, const ir_array *from)
{
    step_array *array = arena_new(im->c->pool, step_array);
    *array = (step_array){.name = from->name,
                          .purpose = from->name,
                          .type = from->type,
                          .rank = from->rank,
                          .parameter = from->parameter};
    array->number = im->c->array_count++;
    array->offset = slot_variable(im, arena_format(im->c->pool, "%s_offset", from->name), from->first_slot,
                                  (ir_interval){0, INT64_C(1) << 57});
    for (int axis = 0; axis < from->rank; axis++) {
        array->extents[axis] = import_extent(im, from->extents[axis]);
        array->is_empty |= ir_is_int(array->extents[axis], 0);
    }
    import_strides(im, from, array);
    im->arrays[from->number] = array;
}

/* The extent of the axis on which every store has `index` as its bare subscript, or NULL. */
static ir_node *target_extent(importer *im, const ir_statement *from, const ir_node *index)
{
    ir_node *extent = NULL;
    list_each (store, from->stores) {
        if (!store->array)
            continue;
        int axis = 0;
        while (axis < store->array->rank && store->subscripts[axis] != index)
            axis++;
        if (axis == store->array->rank)
            return NULL;
        ir_node *own = import_array(im, store->array)->extents[axis];
        if (extent && extent != own)
            return NULL;
        extent = own;
    }
    return extent;
}

/* A triangular range over an axis of the target becomes that whole axis and a condition, so that it can be tiled. */
static bool import_triangular_range(importer *im, const ir_statement *from, const ir_range *range, step *work)
{
    ir_node *lo = exact_index(im, range->lo, true);
    ir_node *hi = exact_index(im, range->hi, true);
    ir_node *extent = lo && hi ? target_extent(im, from, range->index) : NULL;
    if (!extent || !is_bounded(lo) || !is_bounded(hi))
        return false;
    ir_node *length = ir_sub(im->g, hi, lo);
    if (call_is_uniform(im->c, length) || call_estimate(im->c, length, 0) < call_estimate(im->c, extent, 0) / 4)
        return false;
    ir_range whole = plain_range(im, range->index->name, extent);
    bind_index(im, range->index, whole.index);
    list_push(im->c->pool, &work->ranges, whole);
    ir_node *from_lo = ir_le(im->g, lo, whole.index);
    work->condition = ir_and(im->g, work->condition, ir_and(im->g, from_lo, ir_lt(im->g, whole.index, hi)));
    return true;
}

static void import_assignment(importer *im, const ir_statement *from, step *work)
{
    list_each (range, from->ranges) {
        if (import_triangular_range(im, from, range, work))
            continue;
        ir_range copy = import_range(im, range);
        list_push(im->c->pool, &work->ranges, copy);
    }
    if (from->condition)
        work->condition = ir_and(im->g, work->condition, import_value(im, from->condition));
    work->update = from->update ? import_operator(im, from->update) : NULL;
    list_each (store, from->stores) {
        step_store copy = {.array = store->array ? import_array(im, store->array) : NULL};
        for (int axis = 0; copy.array && axis < copy.array->rank; axis++)
            copy.subscripts[axis] = import_index(im, store->subscripts[axis]);
        copy.value = import_value(im, store->value);
        list_push(im->c->pool, &work->stores, copy);
    }
}

static steps import_block(importer *im, const ir_statements *block);

static void import_repeat(importer *im, const ir_statement *from, step *work)
{
    const ir_range *range = &from->ranges.items[0];
    ir_node *lo = import_index(im, range->lo);
    ir_range copy = step_range(im->c, range->index->name, lo, import_index(im, range->hi));
    bind_index(im, range->index, ir_in_slot(copy.index, range->index->slot));
    list_push(im->c->pool, &work->ranges, copy);
    work->flags = from->flags ? import_array(im, from->flags) : NULL;
    work->body = import_block(im, &from->body);
}

static step *import_statement(importer *im, const ir_statement *from)
{
    step *work = step_beside(im->c, &(step){.line = from->line, .statement = ++im->statements}, NULL);
    if (from->kind == IR_FILL) {
        work = step_over_array(im->c, import_array(im, from->stores.items[0].array), work, NULL);
        work->stores.items[0].value = import_value(im, from->stores.items[0].value);
    }
    work->kind = from->kind;
    if (from->kind == IR_REPEAT)
        import_repeat(im, from, work);
    if (from->kind == IR_ASSIGN)
        import_assignment(im, from, work);
    return work;
}

static steps import_block(importer *im, const ir_statements *block)
{
    steps imported = {0};
    list_each (statement, *block) {
        step *work = import_statement(im, *statement);
        list_push(im->c->pool, &imported, work);
    }
    return imported;
}

static step *import_group_body(importer *im, const ir_kernel *kernel)
{
    step_signature *signature = arena_new(im->c->pool, step_signature);
    signature->arrays = im->arrays;
    list_each (size, kernel->sizes)
        list_push(im->c->pool, &signature->sizes, import_index(im, *size));
    step *work = step_beside(im->c, &(step){.line = kernel->group_line, .statement = ++im->statements}, NULL);
    work->signature = signature;
    return work;
}

steps steps_import(call *c)
{
    const ir_kernel *kernel = c->request->kernel;
    importer im = {
        .c = c,
        .g = c->graph,
        .values = {.pool = c->pool},
        .indices = {.pool = c->pool},
        .extents = {.pool = c->pool},
        .arrays = arena_array(c->pool, step_array *, kernel->arrays.count),
    };
    list_each (size, kernel->sizes)
        import_size(&im, *size);
    list_each (parameter, kernel->parameters)
        if (parameter->array)
            import_parameter_array(&im, parameter->array);
    steps imported = import_block(&im, &kernel->body);
    if (kernel->group_text)
        list_push(c->pool, &imported, import_group_body(&im, kernel));
    return imported;
}
