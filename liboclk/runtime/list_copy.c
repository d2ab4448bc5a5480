/* Copying a launch list out of the arena that it was compiled in. */
#include "runtime/variant.h"

#include <string.h>

/* Makes a list own its items, which still point where they did. */
#define list_own(pool, list)                                                                                           \
    ((list)->items = arena_copy((pool), (list)->items, (size_t)(list)->count, sizeof *(list)->items),                  \
     (list)->capacity = (list)->count)

static void own_string(arena *pool, const char **string)
{
    if (*string)
        *string = arena_copy(pool, *string, strlen(*string) + 1, 1);
}

static void own_formula(arena *pool, const ir_formula **formula)
{
    if (*formula)
        *formula = ir_formula_copy(pool, *formula);
}

static void own_steps(arena *pool, launch_steps *steps)
{
    list_own(pool, steps);
    list_each (step, *steps) {
        own_formula(pool, &step->groups);
        own_formula(pool, &step->lo);
        own_formula(pool, &step->hi);
        list_own(pool, &step->buffers);
        list_own(pool, &step->scalars);
        list_each (scalar, step->scalars)
            own_formula(pool, &scalar->value);
        own_steps(pool, &step->body);
    }
}

static void own_part(arena *pool, setting_part *part)
{
    own_string(pool, &part->family);
    own_string(pool, &part->step);
    list_own(pool, &part->other_families);
    list_each (family, part->other_families)
        own_string(pool, family);
    list_own(pool, &part->knobs);
    list_each (knob, part->knobs) {
        own_string(pool, &knob->key);
        own_string(pool, &knob->value);
        own_string(pool, &knob->neutral);
        list_own(pool, &knob->alternatives);
        list_each (alternative, knob->alternatives)
            own_string(pool, alternative);
    }
}

launch_list launch_list_copy(arena *pool, const launch_list *list)
{
    launch_list copy = *list;
    copy.kernels = NULL;
    own_string(pool, &copy.setting);
    list_own(pool, &copy.entries);
    list_each (entry, copy.entries)
        own_string(pool, entry);
    list_own(pool, &copy.guards);
    list_each (guard, copy.guards)
        own_formula(pool, guard);
    list_own(pool, &copy.preferences);
    list_each (preference, copy.preferences)
        own_formula(pool, preference);
    list_own(pool, &copy.scratch);
    list_each (scratch, copy.scratch) {
        own_string(pool, &scratch->name);
        own_string(pool, &scratch->purpose);
        own_formula(pool, &scratch->elements);
    }
    list_own(pool, &copy.in_place);
    own_steps(pool, &copy.steps);
    list_own(pool, &copy.parts);
    list_each (part, copy.parts)
        own_part(pool, part);
    return copy;
}
