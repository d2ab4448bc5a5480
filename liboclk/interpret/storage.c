/* Paged cells over a fill value or the caller's memory. */
#include "interpret/storage.h"

enum { PAGE_CELLS = 64, MOST_PLACES = 256 };

static void measure(storage *s, const ir_value *slots)
{
    bool overflows = false, is_empty = false;
    s->count = 1;
    for (int axis = 0; axis < s->array->rank; axis++) {
        int64_t extent = ir_formula_run(s->array->extent_formulas[axis], slots).i;
        s->extents[axis] = extent > 0 ? extent : 0;
        is_empty |= extent <= 0;
        overflows |= __builtin_mul_overflow(s->count, s->extents[axis], &s->count);
    }
    /* An input can be that large, with strides of 0, but it never needs cells. */
    if (overflows && !is_empty && s->array->role != IR_ROLE_IN)
        arena_fail(s->pool, OCLK_ERROR_UNSUPPORTED, "`%s` has too many elements to interpret", s->array->name);
}

void storage_open(storage *s, arena *pool, const ir_array *array, const ir_value *slots, const void *buffer)
{
    *s = (storage){.pool = pool, .array = array, .buffer = buffer, .first_stamp = 1};
    s->is_filled = array->role != IR_ROLE_IN && array->role != IR_ROLE_INOUT;
    if (array->parameter < 0)
        return;
    measure(s, slots);
    int bytes = ir_type_bytes(array->type);
    s->offset = slots[array->first_slot].i * bytes;
    for (int axis = 0; axis < array->rank; axis++)
        s->strides[axis] = slots[array->first_slot + 1 + axis].i * bytes;
}

void storage_fill(storage *s, const ir_value *slots, estimate fill, int64_t stamp)
{
    measure(s, slots);
    if (s->count / PAGE_CELLS >= s->page_count)
        s->pages = NULL;
    s->first_stamp = stamp;
    s->is_filled = true;
    s->fill = fill;
    s->is_spoiled = false;
}

int64_t storage_element(const storage *s, const int64_t *subscripts)
{
    uint64_t element = 0;
    for (int axis = 0; axis < s->array->rank; axis++) {
        if ((uint64_t)subscripts[axis] >= (uint64_t)s->extents[axis])
            return -1;
        element = element * (uint64_t)s->extents[axis] + (uint64_t)subscripts[axis];
    }
    return (int64_t)(element & INT64_MAX);
}

void storage_subscripts(const storage *s, int64_t element, int64_t *subscripts)
{
    for (int axis = s->array->rank - 1; axis >= 0; axis--) {
        subscripts[axis] = element % s->extents[axis];
        element /= s->extents[axis];
    }
}

int64_t storage_byte_offset(const storage *s, const int64_t *subscripts)
{
    int64_t offset = s->offset;
    for (int axis = 0; axis < s->array->rank; axis++)
        offset += subscripts[axis] * s->strides[axis];
    return offset;
}

const cell *storage_written(const storage *s, int64_t element)
{
    const cell *page = s->pages ? s->pages[element / PAGE_CELLS] : NULL;
    return page && page[element % PAGE_CELLS].stamp >= s->first_stamp ? &page[element % PAGE_CELLS] : NULL;
}

estimate storage_read(const storage *s, int64_t element, const int64_t *subscripts)
{
    const cell *written = storage_written(s, element);
    estimate found = written ? written->value : s->fill;
    if (!written && !s->is_filled) {
        ir_value loaded = ir_value_load(s->array->type, s->buffer + storage_byte_offset(s, subscripts));
        found = estimate_settle(s->array->type, (estimate){loaded, 0});
    }
    if (s->is_spoiled)
        found.error = __builtin_inf();
    return found;
}

estimate storage_read_element(const storage *s, int64_t element)
{
    int64_t subscripts[IR_MAX_RANK] = {0};
    storage_subscripts(s, element, subscripts);
    return storage_read(s, element, subscripts);
}

static cell *cell_of(storage *s, int64_t element)
{
    if (!s->pages) {
        s->page_count = s->count / PAGE_CELLS + 1;
        s->pages = arena_array(s->pool, cell *, s->page_count);
    }
    cell **page = &s->pages[element / PAGE_CELLS];
    if (!*page)
        *page = arena_array(s->pool, cell, PAGE_CELLS);
    return &(*page)[element % PAGE_CELLS];
}

static void add_candidate(storage *s, cell *target, estimate value)
{
    const candidate *last = target->candidates;
    if (!last || last->value.value.u != value.value.u || last->value.error < value.error)
        target->candidates = arena_copy(s->pool, &(candidate){value, last}, 1, sizeof(candidate));
}

void storage_write(storage *s, int64_t element, estimate value, chance happens, int64_t stamp)
{
    cell *target = cell_of(s, element);
    if (target->stamp != stamp) {
        *target = (cell){happens == CHANCE_CERTAIN ? value : storage_read_element(s, element), NULL, stamp};
        if (happens == CHANCE_CERTAIN)
            return;
    }
    if (!target->candidates)
        add_candidate(s, target, target->value);
    add_candidate(s, target, value);
    target->value = happens == CHANCE_UNLIKELY ? estimate_either(s->array->type, target->value, value)
                                               : estimate_either(s->array->type, value, target->value);
}

int place_count(const estimate *subscripts, int rank)
{
    int count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (subscripts[axis].error == 0)
            continue;
        if (count * (2 * subscripts[axis].error + 1) > MOST_PLACES)
            return 0;
        count *= 2 * (int)subscripts[axis].error + 1;
    }
    return count;
}

void place_at(const estimate *subscripts, int rank, int position, int64_t *place)
{
    for (int axis = 0; axis < rank; axis++) {
        place[axis] = subscripts[axis].value.i;
        if (position == 0)
            continue;
        int width = 2 * (int)subscripts[axis].error + 1, turn = position % width;
        position /= width;
        place[axis] = (int64_t)(subscripts[axis].value.u + (uint64_t)(turn % 2 ? (turn + 1) / 2 : -turn / 2));
    }
}
