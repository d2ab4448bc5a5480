/* Computing folds and scans. */
#include "interpret/tape.h"

#include <math.h>
#include <string.h>

enum { CHECKPOINT_TERMS = 32, MOST_LINES = 1 << 22 };

/* A line's state after every CHECKPOINT_TERMS terms, so that its elements may be asked for in any order. */
typedef struct scan_line {
    tally *tallies;
    uint64_t done, furthest; /* terms in `tallies`, and the most that there have been */
    LIST(tally) checkpoints;
} scan_line;

static estimate reducer_result(const tape *t, const reducer *join, const tally *tallies, int component)
{
    const tally *gathered = &tallies[component];
    if (!join->is_simple)
        return gathered->total;
    const ir_node *pair = join->op->results[component];
    return embedded_tally(t->host->device, gathered, pair, false, tally_result(gathered, pair, false));
}

static void add_term(tape *t, const fold *f, tally *tallies, bool in_front)
{
    chance happens = estimate_chance(tape_value(t, f->condition));
    if (happens == CHANCE_NEVER)
        return;
    for (int k = 0; k < f->join->op->count; k++)
        f->terms[k] = tape_value(t, f->values[k]);
    reducer_add(t, f->join, tallies, f->terms, happens, in_front);
}

/* Returns false if rounding may have moved a bound. */
static bool gather(tape *t, const fold *f, int depth)
{
    if (depth == f->span_count) {
        add_term(t, f, f->tallies, false);
        return true;
    }
    int64_t lo, hi;
    bool is_certain = span_bounds(t, &f->spans[depth], &lo, &hi);
    for (int64_t index = lo; index < hi; index++) {
        span_set(t, &f->spans[depth], index);
        is_certain &= gather(t, f, depth + 1);
    }
    return is_certain;
}

/* NULL if the line is in doubt. */
static scan_line *find_line(tape *t, const fold *f)
{
    scan *s = f->scan;
    for (int k = 0; k < s->key.count; k++) {
        if (s->key.items[k]->result.error != 0)
            return NULL;
        s->key_values[k] = s->key.items[k]->result.value.i;
    }
    if (s->table.count == MOST_LINES)
        key_table_clear(&s->table);
    void **kept = key_table_find(&s->table, s->key_values);
    if (*kept)
        return *kept;
    arena *pool = t->host->pool;
    if (s->table.count > s->lines.count) {
        scan_line *added = arena_new(pool, scan_line);
        added->tallies = arena_array(pool, tally, f->join->tally_count);
        list_push(pool, &s->lines, added);
    }
    scan_line *line = *kept = s->lines.items[s->table.count - 1];
    line->done = line->furthest = 0;
    line->checkpoints.count = 0;
    reducer_start(f->join, line->tallies);
    return line;
}

static void go_to_nearest_checkpoint(const fold *f, scan_line *line, uint64_t wanted)
{
    uint64_t count = (uint64_t)f->join->tally_count;
    uint64_t passed = (wanted < line->furthest ? wanted : line->furthest) / CHECKPOINT_TERMS;
    if (line->done <= wanted && line->done >= passed * CHECKPOINT_TERMS)
        return;
    line->done = passed * CHECKPOINT_TERMS;
    if (passed)
        memcpy(line->tallies, line->checkpoints.items + (passed - 1) * count, (size_t)count * sizeof(tally));
    else
        reducer_start(f->join, line->tallies);
}

/* A term that is gone over again must not count its strays again. */
static void replay_term(tape *t, const fold *f, scan_line *line)
{
    list_each (read, t->reads)
        (*read)->strays_before_replay = (*read)->strays;
    add_term(t, f, line->tallies, f->scan->is_reversed);
    list_each (read, t->reads)
        (*read)->strays = (*read)->strays_before_replay;
}

static void advance(tape *t, const fold *f, scan_line *line, int64_t lo, int64_t hi)
{
    uint64_t wanted = hi > lo ? (uint64_t)hi - (uint64_t)lo : 0;
    go_to_nearest_checkpoint(f, line, wanted);
    while (line->done < wanted) {
        uint64_t index = f->scan->is_reversed ? (uint64_t)hi - 1 - line->done : (uint64_t)lo + line->done;
        span_set(t, f->spans, (int64_t)index);
        if (++line->done <= line->furthest) {
            replay_term(t, f, line);
            continue;
        }
        add_term(t, f, line->tallies, f->scan->is_reversed);
        line->furthest = line->done;
        for (int k = 0; k < f->join->tally_count && line->done % CHECKPOINT_TERMS == 0; k++)
            list_push(t->host->pool, &line->checkpoints, line->tallies[k]);
    }
}

void fold_compute(tape *t, instruction *in)
{
    const fold *f = in->fold;
    scan_line *line = f->scan ? find_line(t, f) : NULL;
    bool is_certain;
    if (line) {
        int64_t lo, hi;
        is_certain = span_bounds(t, f->spans, &lo, &hi);
        advance(t, f, line, lo, hi);
    } else {
        reducer_start(f->join, f->tallies);
        is_certain = gather(t, f, 0);
    }
    for (int k = 0; k < f->join->op->count; k++) {
        in->parts[k] = reducer_result(t, f->join, line ? line->tallies : f->tallies, k);
        if (!is_certain)
            in->parts[k].error = INFINITY;
    }
}
