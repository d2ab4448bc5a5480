#include "schedule/parts.h"

#include "base/names.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void name_steps(call *c, const steps *all, step_part *parts)
{
    name_table taken = {.pool = c->pool};
    for (int k = 0; k < all->count; k++) {
        const step *work = all->items[k];
        const char *stem =
            arena_format(c->pool, "%d%s%s", work->statement, work->role ? "-" : "", work->role ? work->role : "");
        int *count = names_get(&taken, stem);
        if (!count)
            names_put(&taken, stem, count = arena_new(c->pool, int));
        parts[k].name = ++*count == 1 ? stem : arena_format(c->pool, "%s%d", stem, *count);
    }
}

static int count_statements(const ir_statements *block)
{
    int count = block->count;
    list_each (statement, *block)
        count += count_statements(&(*statement)->body);
    return count;
}

/* 0 if the name starts with no number that a statement could have. */
static int statement_of(const given_part *part)
{
    long number = strtol(part->step, NULL, 10);
    return number > 0 && number <= INT_MAX ? (int)number : 0;
}

/* A step may be missing at these sizes, but its statement must exist. */
static void match_by_name(call *c, const given_setting *setting, step_part *parts, int count)
{
    const ir_kernel *kernel = c->request->kernel;
    int statements = count_statements(&kernel->body) + (kernel->group_text != NULL);
    name_table named = {.pool = c->pool};
    list_each (part, setting->parts) {
        if (!part->step)
            arena_fail(c->pool, OCLK_ERROR_SETTING, "setting: part %d names no step, though others do",
                       (int)(part - setting->parts.items) + 1);
        int statement = statement_of(part);
        if (statement < 1 || statement > statements)
            arena_fail(c->pool, OCLK_ERROR_SETTING,
                       "setting: kernel %s has no step=%.60s; `oclk explain` names its steps", kernel->name,
                       part->step);
        if (names_get(&named, part->step))
            arena_fail(c->pool, OCLK_ERROR_SETTING, "setting: two parts are for step=%.60s", part->step);
        names_put(&named, part->step, part);
    }
    for (int k = 0; k < count; k++)
        if (names_get(&named, parts[k].name))
            parts[k].given = names_get(&named, parts[k].name);
}

static void match_by_position(call *c, const steps *all, const given_setting *setting, step_part *parts, bool lenient)
{
    int given = setting->parts.count, front = 0, back = all->count, counted = 0;
    while (front < back && !all->items[front]->is_recut)
        counted += 1 + all->items[front++]->copies_saved;
    while (back > front && !all->items[back - 1]->is_recut)
        counted += 1 + all->items[--back]->copies_saved;
    bool is_recut = front < back;
    /* A part for each of today's steps leaves no doubt either, if version 1.0 had more. */
    bool skips = is_recut || given != all->count;
    if (is_recut ? counted >= given : skips && given != counted) {
        if (!lenient && !is_recut)
            arena_fail(c->pool, OCLK_ERROR_SETTING, "setting: it has %d parts, and kernel %s has %d steps", given,
                       c->request->kernel->name, all->count);
        return;
    }
    for (int k = 0, position = 0; k < front; k++) {
        position += skips ? all->items[k]->copies_saved : 0;
        parts[k].given = &setting->parts.items[position++];
    }
    for (int k = all->count - 1, position = given - 1; k >= back; k--) {
        parts[k].given = &setting->parts.items[position];
        position -= 1 + all->items[k]->copies_saved;
    }
}

static bool reads_fuse(call *c, const given_part *part, bool *fuses)
{
    list_each (pair, part->pairs) {
        if (strcmp(pair->key, "fuse") == 0) {
            *fuses = knob_switch(&(knobs){.pool = c->pool, .given = part}, "fuse", false, false);
            return true;
        }
    }
    return false;
}

void parts_note_statements(call *c, const given_setting *setting)
{
    bool fuses;
    bool is_overridden = reads_fuse(c, &setting->overrides, &fuses);
    if (is_overridden && fuses)
        list_push(c->pool, &c->fused_statements, 0);
    else if (is_overridden)
        list_push(c->pool, &c->unfused_statements, 0);
    list_each (part, setting->parts) {
        if (part->step)
            list_push(c->pool, &c->named_statements, statement_of(part));
        if (part->step && (reads_fuse(c, part, &fuses) ? fuses : strstr(part->step, "-pass") != NULL))
            list_push(c->pool, &c->fused_statements, statement_of(part));
        /* A chain's part undoes only the chain. */
        bool may_undo = part->step ? !strstr(part->step, "-chain") : setting->parts.count == 1;
        if (may_undo && reads_fuse(c, part, &fuses) && !fuses)
            list_push(c->pool, &c->unfused_statements, part->step ? statement_of(part) : 0);
    }
}

bool parts_decide_fusion(call *c, int statement, const char *role, bool *fuses)
{
    const char *name = arena_format(c->pool, "%d-%s", statement, role);
    bool has_part = false;
    list_each (part, c->setting->parts) {
        if (!part->step || statement_of(part) != statement || c->request->is_borrowed)
            continue;
        if (reads_fuse(c, part, fuses))
            return true;
        has_part |= strcmp(part->step, name) == 0;
    }
    *fuses = has_part;
    return has_part || reads_fuse(c, &c->setting->overrides, fuses);
}

step_part *parts_match(call *c, const steps *all, const given_setting *setting, bool lenient)
{
    step_part *parts = arena_array(c->pool, step_part, all->count);
    name_steps(c, all, parts);
    for (int k = 0; k < all->count; k++)
        parts[k].given = &setting->overrides;
    bool has_names = false;
    list_each (part, setting->parts)
        has_names |= part->step != NULL;
    if (has_names)
        match_by_name(c, setting, parts, all->count);
    else if (setting->parts.count)
        match_by_position(c, all, setting, parts, lenient);
    return parts;
}
