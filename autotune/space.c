#include "autotune/space.h"

#include "base/deep.h"
#include "base/os.h"
#include "base/random.h"
#include "compile/model.h"
#include "runtime/variant.h"

#include <string.h>

static uint64_t mix(uint64_t hash, int64_t value)
{
    return XXH3_64bits_withSeed(&value, sizeof value, hash);
}

/* A repeat is judged by its first round. */
static uint64_t mix_steps(uint64_t hash, const launch_steps *steps, ir_value *slots)
{
    list_each (step, *steps) {
        if (step->is_repeat) {
            slots[step->index_slot] = ir_formula_run(step->lo, slots);
            hash = mix(mix(hash, slots[step->index_slot].i), ir_formula_run(step->hi, slots).i);
            hash = mix_steps(hash, &step->body, slots);
            continue;
        }
        hash = mix(mix(mix(hash, step->entry), step->group_size), ir_formula_run(step->groups, slots).i);
        list_each (buffer, step->buffers)
            hash = mix(hash, 2 * buffer->position + buffer->is_scratch);
        list_each (scalar, step->scalars)
            hash = mix(hash, ir_formula_run(scalar->value, slots).i);
    }
    return hash;
}

typedef struct compilation {
    const space *settings;
    const char *setting;
    bool is_borrowed;
    arena work;
    const launch_list *list;
    uint64_t fingerprint, program;
    double cycles;
    point *result;
} compilation;

static void compile(void *data)
{
    compilation *c = data;
    const tune_job *job = c->settings->job;
    compile_request request = {.kernel = job->kernel,
                               .slots = job->slots,
                               .target = c->settings->target,
                               .setting = c->setting,
                               .is_borrowed = c->is_borrowed,
                               .aligned = true};
    c->list = compile_kernel(&c->work, &request);
    ir_value *slots = arena_array(&c->work, ir_value, c->list->slot_count + job->kernel->slot_count);
    memcpy(slots, job->slots, (size_t)job->kernel->slot_count * sizeof *slots);
    c->cycles = model_cycles(&c->work, &request, c->list, job->slots);
    c->program = XXH3_64bits(c->list->source, strlen(c->list->source));
    c->fingerprint = mix_steps(c->program, &c->list->steps, slots);
}

static void keep(void *data)
{
    compilation *c = data;
    arena *pool = c->settings->pool;
    launch_list kept = launch_list_copy(pool, &(launch_list){.setting = c->list->setting, .parts = c->list->parts});
    c->result = arena_new(pool, point);
    *c->result = (point){kept.setting, kept.parts.items, kept.parts.count, c->fingerprint, c->program, c->cycles};
}

static const point *find_point(compilation c, oclk_error *why)
{
    const space *settings = c.settings;
    oclk_error error;
    oclk_status status = arena_run_deep(&c.work, compile, &c, &error);
    if (!status)
        status = arena_run(settings->pool, keep, &c, &error);
    arena_release(&c.work);
    if (status == OCLK_ERROR_MEMORY)
        arena_fail_with(settings->pool, &error);
    if (status && why)
        *why = error;
    return status ? NULL : c.result;
}

const point *space_point(const space *settings, const char *setting, oclk_error *why)
{
    return find_point((compilation){.settings = settings, .setting = setting}, why);
}

const point *space_borrow(const space *settings, const char *setting)
{
    return find_point((compilation){.settings = settings, .setting = setting, .is_borrowed = true}, NULL);
}

moves space_moves(const space *settings, const point *from)
{
    moves found = {0};
    for (int k = 0; k < from->part_count; k++) {
        list_each (knob, from->parts[k].knobs)
            list_each (value, knob->alternatives)
                if (strcmp(*value, knob->value) != 0)
                    list_push(settings->pool, &found,
                              (move){k, knob->key, *value, (int)(value - knob->alternatives.items)});
        list_each (family, from->parts[k].other_families)
            list_push(settings->pool, &found, (move){k, NULL, *family, 0});
    }
    return found;
}

const char *space_apply(const space *settings, const point *from, move change)
{
    arena *pool = settings->pool;
    setting_part *parts = arena_copy(pool, from->parts, (size_t)from->part_count, sizeof *parts);
    setting_part *changed = &parts[change.part];
    if (change.key) {
        changed->knobs.items =
            arena_copy(pool, changed->knobs.items, (size_t)changed->knobs.count, sizeof(setting_knob));
        list_each (knob, changed->knobs)
            if (strcmp(knob->key, change.key) == 0)
                knob->value = change.value;
    } else {
        *changed = (setting_part){.family = change.value, .step = changed->step};
    }
    text setting = {.pool = pool};
    setting_print(&setting, parts, from->part_count);
    return text_string(&setting);
}

const point *space_wander(const space *settings, const point *from, int length, uint64_t *seed)
{
    for (int step = 0; step < length; step++) {
        moves choices = space_moves(settings, from);
        if (!choices.count)
            break;
        const point *next =
            space_point(settings, space_apply(settings, from, choices.items[random_below(seed, choices.count)]), NULL);
        from = next ? next : from;
    }
    return from;
}

/* The best of one part's moves, or `from`. They are taken from the last, since a change of family matters most. */
static const point *descend_part(const space *settings, const point *from, int part, double deadline)
{
    const double clear_gain = 1.05;
    const point *best = from;
    moves choices = space_moves(settings, from);
    for (int k = choices.count; k-- > 0 && seconds_now() < deadline;) {
        move change = choices.items[k];
        /* The model cannot tell layouts apart, or say what a driver makes of the other style. */
        if (change.part != part ||
            (change.key && (strncmp(change.key, "layout", strlen("layout")) == 0 || strcmp(change.key, "style") == 0)))
            continue;
        if (change.key && best != from && strcmp(best->parts[part].family, from->parts[part].family) != 0)
            break;
        const point *next = space_point(settings, space_apply(settings, from, change), NULL);
        if (next && next->part_count == from->part_count && next->cycles < best->cycles &&
            next->cycles * clear_gain < from->cycles)
            best = next;
    }
    return best;
}

const point *space_descend(const space *settings, const point *from, double deadline)
{
    for (const point *start = NULL; start != from;) {
        start = from;
        for (int part = 0; part < from->part_count; part++)
            from = descend_part(settings, from, part, deadline);
    }
    return from;
}
