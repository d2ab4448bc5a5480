/* The summary that `oclk explain` opens with:
 *
 *     launches  201 in all: 1 for line 2, 200 for line 5
 *     scratch   4194304 bytes, for next
 *     fused     top, total into line 5
 *
 * It is read off the finished launch list, and set beside the kernel's statements. So it reports what will run, and no
 * pass has to say what it did: a `let` that has no scratch was fused, and so was a line that has no launch. */
#include "ir/value/walk.h"
#include "runtime/describe.h"
#include "runtime/script.h"

#include <string.h>

enum { MOST_ROUNDS_COUNTED = 1 << 22, MOST_NAMED = 12 };

/* ---- Launches ---- */

typedef struct line_count {
    int line;
    double launches;
} line_count;

typedef struct census {
    arena *pool;
    ir_value *slots;
    LIST(line_count) lines;
    bool is_sampled;
} census;

static bool count_varies(const launch_steps *steps, int slot)
{
    list_each (step, *steps)
        if (step->is_repeat ? ir_formula_reads(step->lo, slot) || ir_formula_reads(step->hi, slot) ||
                                  count_varies(&step->body, slot)
                            : ir_formula_reads(step->groups, slot))
            return true;
    return false;
}

static void add_launches(census *tally, int line, double launches)
{
    list_each (known, tally->lines) {
        if (known->line == line) {
            known->launches += launches;
            return;
        }
    }
    list_push(tally->pool, &tally->lines, (line_count){line, launches});
}

/* Each launch stands for `weight`. Where there are more rounds than `budget`, an even sample of them is counted. */
static void count_launches(census *tally, const launch_steps *steps, double weight, int64_t budget)
{
    list_each (step, *steps) {
        if (!step->is_repeat) {
            if (ir_formula_run(step->groups, tally->slots).i > 0)
                add_launches(tally, step->line, weight);
            continue;
        }
        int64_t lo = ir_formula_run(step->lo, tally->slots).i, hi = ir_formula_run(step->hi, tally->slots).i;
        if (hi <= lo)
            continue;
        uint64_t rounds = (uint64_t)hi - (uint64_t)lo;
        bool varies = count_varies(&step->body, step->index_slot);
        uint64_t taken = !varies ? 1 : rounds < (uint64_t)budget ? rounds : (uint64_t)budget;
        tally->is_sampled |= varies && taken < rounds;
        double spacing = (double)rounds / (double)taken;
        for (uint64_t k = 0; k < taken; k++) {
            tally->slots[step->index_slot].u = (uint64_t)lo + (uint64_t)(spacing * ((double)k + 0.5));
            count_launches(tally, &step->body, weight * spacing, budget / (int64_t)taken);
        }
    }
}

static long long whole(double count)
{
    return count < 9e18 ? (long long)(count + 0.5) : (long long)9e18;
}

static void write_launches(text *out, const launch_list *list, ir_value *slots)
{
    census tally = {.pool = out->pool, .slots = slots};
    count_launches(&tally, &list->steps, 1, MOST_ROUNDS_COUNTED);
    double total = 0;
    list_each (each, tally.lines)
        total += each->launches;
    text_format(out, "launches  %s%lld in all", tally.is_sampled ? "about " : "", whole(total));
    for (int k = 0; tally.lines.count > 1 && k < tally.lines.count && k < MOST_NAMED; k++)
        text_format(out, "%s %lld for line %d", k ? "," : ":", whole(tally.lines.items[k].launches),
                    tally.lines.items[k].line);
    text_add(out, tally.lines.count > MOST_NAMED ? ", ...\n" : "\n");
}

/* ---- Scratch ---- */

typedef LIST(const char *) name_list;

static void add_name(arena *pool, name_list *names, const char *name)
{
    list_each (known, *names)
        if (strcmp(*known, name) == 0)
            return;
    list_push(pool, names, name);
}

static void write_names(text *out, const name_list *names)
{
    for (int k = 0; k < names->count && k < MOST_NAMED; k++)
        text_format(out, "%s%s", k ? ", " : "", names->items[k]);
    if (names->count > MOST_NAMED)
        text_format(out, " and %d more", names->count - MOST_NAMED);
}

static void write_scratch(text *out, const ir_kernel *kernel, const launch_list *list, ir_value *slots)
{
    script ready = {.lock = OS_MUTEX_INITIALIZER};
    script_prepare(&ready, out->pool, list);
    size_t bytes = 0;
    script_lay_out_scratch(&ready, &(call){.kernel = kernel, .slots = slots}, NULL, &bytes, NULL);
    os_mutex_destroy(&ready.lock);
    name_list names = {0};
    list_each (array, list->scratch)
        add_name(out->pool, &names, array->purpose);
    text_format(out, "scratch   %zu bytes%s", bytes, names.count ? ", for " : "");
    write_names(out, &names);
    text_add(out, "\n");
}

/* ---- Fusion ---- */

typedef struct assignment {
    const ir_statement *statement;
    int repeat_line; /* of the innermost `repeat` around it that has a launch of its own; else 0 */
    int host_line;
} assignment;

typedef struct placement {
    arena *pool;
    const launch_list *list;
    LIST(const launch_step *) launches;
    LIST(assignment) assignments;
} placement;

static void gather_launches(placement *p, const launch_steps *steps)
{
    list_each (step, *steps) {
        if (step->is_repeat)
            gather_launches(p, &step->body);
        else
            list_push(p->pool, &p->launches, step);
    }
}

static bool has_launch(const placement *p, int line)
{
    list_each (launch, p->launches)
        if ((*launch)->line == line)
            return true;
    return false;
}

static void gather_assignments(placement *p, const ir_statements *statements, int repeat_line)
{
    list_each (each, *statements) {
        if ((*each)->kind == IR_ASSIGN)
            list_push(p->pool, &p->assignments, (assignment){*each, repeat_line, 0});
        else if ((*each)->kind == IR_REPEAT)
            gather_assignments(p, &(*each)->body, has_launch(p, (*each)->line) ? (*each)->line : repeat_line);
    }
}

static bool launch_uses(const placement *p, const launch_step *launch, const ir_array *array)
{
    list_each (buffer, launch->buffers)
        if (buffer->is_scratch ? strcmp(p->list->scratch.items[buffer->position].name, array->name) == 0
                               : buffer->position == array->parameter)
            return true;
    return false;
}

/* The line of the last launch up to `line` that uses the array, or else of the first one after it; 0 if none does. */
static int line_that_uses(const placement *p, const ir_array *array, int line)
{
    int found = 0;
    list_each (launch, p->launches)
        if ((!found || (*launch)->line <= line) && launch_uses(p, *launch, array))
            found = (*launch)->line;
    return found;
}

static void note_reads(arena *pool, const assignment *reader, int *reader_lines)
{
    const ir_statement *statement = reader->statement;
    ir_map seen = {.pool = pool};
    ir_nodes nodes = {0};
    ir_collect(statement->condition, &seen, &nodes);
    list_each (range, statement->ranges) {
        ir_collect(range->lo, &seen, &nodes);
        ir_collect(range->hi, &seen, &nodes);
    }
    list_each (store, statement->stores) {
        ir_collect(store->value, &seen, &nodes);
        for (int axis = 0; store->array && axis < store->array->rank; axis++)
            ir_collect(store->subscripts[axis], &seen, &nodes);
    }
    list_each (node, nodes)
        if ((*node)->op == IR_READ)
            reader_lines[((const ir_array *)(*node)->ref)->number] = reader->host_line;
}

/* Goes backwards, since a `let` that has no storage runs where its first reader does. */
static placement place_assignments(arena *pool, const ir_kernel *kernel, const launch_list *list)
{
    placement p = {.pool = pool, .list = list};
    gather_launches(&p, &list->steps);
    gather_assignments(&p, &kernel->body, 0);
    int *reader_lines = arena_array(pool, int, kernel->arrays.count);
    for (int k = p.assignments.count - 1; k >= 0; k--) {
        assignment *each = &p.assignments.items[k];
        int line = each->statement->line;
        int user = 0, reader = 0;
        list_each (store, each->statement->stores) {
            user = user || !store->array ? user : line_that_uses(&p, store->array, line);
            reader = reader || !store->array ? reader : reader_lines[store->array->number];
        }
        /* A line of a kernel that is called twice may have a launch for one call, and be fused in the other. */
        bool has_own_launch = has_launch(&p, line) && (user || !reader);
        each->host_line = has_own_launch ? line : each->repeat_line ? each->repeat_line : user ? user : reader;
        if (each->host_line)
            note_reads(pool, each, reader_lines);
    }
    return p;
}

int *summary_host_lines(arena *pool, const ir_kernel *kernel, const launch_list *list)
{
    placement p = place_assignments(pool, kernel, list);
    int *lines = arena_array(pool, int, p.assignments.count);
    for (int k = 0; k < p.assignments.count; k++)
        lines[k] = p.assignments.items[k].host_line;
    return lines;
}

static bool runs_a_chain(const placement *p, int line)
{
    list_each (launch, p->launches)
        if ((*launch)->line == line && strncmp(p->list->entries.items[(*launch)->entry], "chain", strlen("chain")) == 0)
            return true;
    return false;
}

/* The arrays that a line's launches keep out of memory, and the other lines whose stores they make. */
static name_list fused_into(const placement *p, int line)
{
    name_list names = {0};
    list_each (each, p->assignments) {
        list_each (store, each->statement->stores) {
            if (each->host_line != line || !store->array)
                continue;
            if (!line_that_uses(p, store->array, line))
                add_name(p->pool, &names, store->array->name);
            else if (each->statement->line != line)
                add_name(p->pool, &names, arena_format(p->pool, "line %d", each->statement->line));
        }
    }
    if (!names.count && runs_a_chain(p, line))
        add_name(p->pool, &names, "a product and the folds over it");
    return names;
}

static void write_fusion(text *out, const ir_kernel *kernel, const launch_list *list)
{
    placement p = place_assignments(out->pool, kernel, list);
    int written = 0;
    for (int k = 0; k < p.launches.count && written <= MOST_NAMED; k++) {
        int line = p.launches.items[k]->line, first = 0;
        while (p.launches.items[first]->line != line)
            first++;
        name_list names = first == k ? fused_into(&p, line) : (name_list){0};
        if (!names.count)
            continue;
        text_add(out, written++ ? "; " : "fused     ");
        if (written > MOST_NAMED) {
            text_add(out, "...");
        } else {
            write_names(out, &names);
            text_format(out, " into line %d", line);
        }
    }
    text_add(out, written ? "\n" : "fused     nothing\n");
}

void summary_write(text *out, const compile_request *request, const launch_list *list)
{
    ir_value *slots = arena_array(out->pool, ir_value, list->slot_count);
    memcpy(slots, request->slots, (size_t)request->kernel->slot_count * sizeof *slots);
    write_launches(out, list, slots);
    write_scratch(out, request->kernel, list, slots);
    write_fusion(out, request->kernel, list);
}
