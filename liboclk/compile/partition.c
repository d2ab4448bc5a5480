#include "compile/partition.h"

#include "compile/compile.h"
#include "compile/model.h"
#include "ir/value/interval.h"

#include <math.h>
#include <string.h>

enum { CELL_GROWTH = 8, MOST_CELLS = 64 };

/* What a new program must gain in its cell. */
static const double least_gain = 1.5;

typedef struct cutting {
    arena *pool;
    const compile_request *request;
    partition cut;
    LIST(const launch_list *) lists; /* by piece */
} cutting;

static int64_t count_cells(const partition *cut)
{
    int64_t cells = 1;
    list_each (axis, cut->axes)
        cells *= axis->ends.count;
    return cells;
}

static void make_axes(cutting *c)
{
    list_each (size, c->request->kernel->sizes) {
        const slot_bounds *bounds = &c->request->calls->bounds[(*size)->slot];
        partition_axis axis = {.slot = (*size)->slot};
        /* A setting that was given holds throughout. */
        int64_t last = c->request->setting ? 0 : bounds->greatest / 2;
        for (int64_t end = 0; end <= last && end < bounds->greatest; end = end ? end * CELL_GROWTH : 1)
            if (end >= bounds->least)
                list_push(c->pool, &axis.ends, end);
        list_push(c->pool, &axis.ends, bounds->greatest);
        if (bounds->multiple)
            list_push(c->pool, &c->cut.axes, axis);
    }
    /* The cuts between large sizes matter least. That at 0 must stay. */
    while (count_cells(&c->cut) > MOST_CELLS) {
        partition_axis *chosen = NULL;
        int64_t highest = 0;
        list_each (axis, c->cut.axes) {
            if (axis->ends.count > 1 && axis->ends.items[axis->ends.count - 2] > highest) {
                highest = axis->ends.items[axis->ends.count - 2];
                chosen = axis;
            }
        }
        if (!chosen)
            break;
        chosen->ends.count--;
        chosen->ends.items[chosen->ends.count - 1] = chosen->ends.items[chosen->ends.count];
    }
}

static call_set copy_set(arena *pool, const compile_request *request)
{
    size_t count = (size_t)request->kernel->slot_count;
    return (call_set){request->calls->kind, arena_copy(pool, request->calls->typical, count, sizeof(ir_value)),
                      arena_copy(pool, request->calls->bounds, count, sizeof(slot_bounds)), false};
}

/* The calls up to a cell's greatest corner. `middle` becomes one inside the cell. */
static call_set cell_calls(cutting *c, int64_t cell, ir_value *middle)
{
    call_set calls = copy_set(c->pool, c->request);
    list_each (axis, c->cut.axes) {
        int64_t position = cell % axis->ends.count, end = axis->ends.items[position];
        slot_bounds *bounds = &calls.bounds[axis->slot];
        int64_t start = position ? axis->ends.items[position - 1] + 1 : bounds->least;
        middle[axis->slot].i = llround(sqrt((double)start * (double)end));
        calls.typical[axis->slot].i = bounds->greatest = end;
        bounds->least = int_max(bounds->least, end > 0);
        cell /= axis->ends.count;
    }
    return calls;
}

static bool contains(const partition *cut, const call_set *outer, const call_set *inner)
{
    list_each (axis, cut->axes)
        if (inner->bounds[axis->slot].least < outer->bounds[axis->slot].least ||
            inner->bounds[axis->slot].greatest > outer->bounds[axis->slot].greatest)
            return false;
    return true;
}

/* A cell, in an arena of its own, since most of the lists that are compiled are not kept. */
typedef struct visit {
    cutting *c;
    int64_t cell;
    arena work;
    bool is_kept;
} visit;

static void visit_cell(void *data)
{
    visit *v = data;
    cutting *c = v->c;
    ir_value *middle =
        arena_copy(&v->work, c->request->calls->typical, (size_t)c->request->kernel->slot_count, sizeof *middle);
    call_set calls = cell_calls(c, v->cell, middle);
    compile_request request = *c->request;
    request.calls = &calls;
    request.slots = calls.typical;
    const launch_list *own = compile_kernel(&v->work, &request);

    double least = INFINITY;
    bool is_built = !own->entries.count;
    for (int k = 0; k < c->lists.count; k++) {
        is_built |= strcmp(c->lists.items[k]->source, own->source) == 0;
        double cycles = contains(&c->cut, &c->cut.pieces.items[k], &calls)
                            ? model_cycles(&v->work, &request, c->lists.items[k], middle)
                            : INFINITY;
        if (cycles < least) {
            least = cycles;
            c->cut.cells[v->cell] = k;
        }
    }
    if (isfinite(least) && model_cycles(&v->work, &request, own, middle) * (is_built ? 1 : least_gain) >= least)
        return;
    c->cut.cells[v->cell] = c->cut.pieces.count;
    list_push(c->pool, &c->cut.pieces, calls);
    list_push(c->pool, &c->lists, own);
    v->is_kept = true;
}

static void add_general_piece(cutting *c)
{
    call_set calls = copy_set(c->pool, c->request);
    calls.kind = CALLS_GENERAL;
    calls.may_be_empty = true;
    list_push(c->pool, &c->cut.pieces, calls);
}

typedef struct visits {
    cutting *c;
    visit *each;
    int64_t count;
} visits;

/* A failure in a cell's arena must not pass over the release of that arena. */
static void visit_cells(void *data)
{
    const visits *all = data;
    for (int64_t cell = all->count; cell-- > 0;) {
        visit *v = &all->each[cell];
        *v = (visit){.c = all->c, .cell = cell};
        oclk_error error;
        if (arena_run(&v->work, visit_cell, v, &error))
            arena_fail_with(all->c->pool, &error);
        if (!v->is_kept)
            arena_release(&v->work);
    }
    bool needs_elements = false;
    list_each (list, all->c->lists)
        needs_elements |= (*list)->needs_elements;
    if (needs_elements)
        add_general_piece(all->c);
}

partition partition_create(arena *pool, const compile_request *request)
{
    cutting c = {.pool = pool, .request = request};
    make_axes(&c);
    int64_t count = count_cells(&c.cut);
    visits all = {&c, arena_array(pool, visit, count), count};
    c.cut.cells = arena_array(pool, int, count);
    oclk_error error;
    oclk_status status = arena_run(pool, visit_cells, &all, &error);
    for (int64_t cell = 0; cell < count; cell++)
        arena_release(&all.each[cell].work);
    if (status)
        arena_fail_with(pool, &error);
    return c.cut;
}

int partition_find(const partition *cut, const ir_value *slots)
{
    int cell = 0, unit = 1;
    list_each (axis, cut->axes) {
        for (const int64_t *end = axis->ends.items; *end < slots[axis->slot].i; end++)
            cell += unit;
        unit *= axis->ends.count;
    }
    return cut->cells[cell];
}
