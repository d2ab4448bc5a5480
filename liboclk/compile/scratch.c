#include "compile/scratch.h"

#include <math.h>

/* The launches, counted from 1, between which an array holds something that is needed. */
typedef struct lifetime {
    int first, last;
} lifetime;

/* An array that is first used inside a repeat lasts one round. One from before it lasts for all of them. */
static void find_lifetimes(const launch_steps *steps, lifetime *lives, int count, int *clock)
{
    list_each (step, *steps) {
        int start = ++*clock;
        list_each (buffer, step->buffers) {
            lifetime *life = buffer->is_scratch ? &lives[buffer->position] : NULL;
            if (life)
                *life = (lifetime){life->first ? life->first : start, start};
        }
        if (!step->is_repeat)
            continue;
        find_lifetimes(&step->body, lives, count, clock);
        for (int k = 0; k < count; k++)
            if (lives[k].first < start && lives[k].last > start)
                lives[k].last = *clock;
    }
}

static double bytes_of(const launch_scratch *array, const ir_value *slots)
{
    return (double)ir_formula_run(array->elements, slots).i * ir_type_bytes(array->type);
}

typedef struct region {
    double bytes; /* typically */
    int busy_until;
} region;

/* The least of the free regions that is large enough, or else the largest. */
static bool fits_better(const region *candidate, const region *best, double bytes)
{
    return !best || (best->bytes < bytes ? candidate->bytes > best->bytes
                                         : candidate->bytes >= bytes && candidate->bytes < best->bytes);
}

/* The arrays are listed in the order of their first use. */
void scratch_share_regions(call *c)
{
    launch_list *list = c->list;
    lifetime *lives = arena_array(c->pool, lifetime, list->scratch.count);
    region *regions = arena_array(c->pool, region, list->scratch.count);
    find_lifetimes(&list->steps, lives, list->scratch.count, &(int){0});
    /* The index of every repeat counts as 0. */
    ir_value *slots = arena_array(c->pool, ir_value, list->slot_count);
    for (int k = 0; k < c->request->kernel->slot_count; k++)
        slots[k] = c->class_slots[k];
    list_each (array, list->scratch) {
        lifetime life = lives[array - list->scratch.items];
        double bytes = bytes_of(array, slots);
        region *best = NULL;
        for (region *each = regions; each < regions + list->scratch_regions; each++)
            if (each->busy_until < life.first && fits_better(each, best, bytes))
                best = each;
        if (!best)
            best = &regions[list->scratch_regions++];
        *best = (region){fmax(best->bytes, bytes), life.last};
        array->region = (int)(best - regions);
    }
}
