/* The manual family takes the body of a kernel that is written in group IR. Its settings are what the text leaves open:
 * the width of a stepvector, and the layout of each stage. */
#include "front/group_parse.h"
#include "lower/launch.h"
#include "schedule/family.h"

#include <string.h>

typedef struct chooser {
    knobs *k;
    LIST(const char *) stages;
} chooser;

static verdict judge(call *c, step *work)
{
    return work->signature && !group_text_is_sort(c->request->kernel->group_text)
               ? VERDICT_TAKES
               : VERDICT_REFUSES("the kernel is not written in group IR");
}

static int choose_width(void *data, int written)
{
    return knob_width(((chooser *)data)->k, written);
}

static layout_kind choose_layout(void *data, const char *stage, layout_kind written)
{
    chooser *choices = data;
    list_push(choices->k->pool, &choices->stages, stage);
    return knob_layout(choices->k, choices->stages.count - 1, stage, written);
}

static void check_stage_names(const chooser *choices, const char *kernel)
{
    list_each (pair, choices->k->given->pairs) {
        const char *dot = strchr(pair->key, '.');
        bool known = !dot || strspn(dot + 1, "0123456789") > 0;
        list_each (stage, choices->stages)
            known = known || strcmp(*stage, dot + 1) == 0;
        if (!known)
            knob_fail(choices->k, "%.60s names no stage of kernel %s", pair->key, kernel);
    }
}

static group_given given_array(launch *l, const step_array *array, bool writable)
{
    group_given given = {
        .name = array->name, .buffer = launch_buffer_of(l, array), .writable = writable, .rank = array->rank};
    given.placement[0] = array->offset;
    for (int axis = 0; axis < array->rank; axis++) {
        given.extents[axis] = array->extents[axis];
        given.placement[axis + 1] = array->strides[axis];
    }
    return given;
}

static void lower(call *c, step *work, knobs *k)
{
    const ir_kernel *kernel = c->request->kernel;
    launch *l = launch_begin(c, "manual", 1, ir_index(c->graph, 1));
    chooser choices = {.k = k};
    group_host host = group_host_of(c->graph, kernel);
    host.choose_width = choose_width;
    host.choose_layout = choose_layout;
    host.data = &choices;
    for (int n = 0; n < kernel->sizes.count; n++)
        list_push(c->pool, &host.given,
                  (group_given){.name = kernel->sizes.items[n]->name, .value = work->signature->sizes.items[n]});
    list_each (array, kernel->arrays)
        list_push(c->pool, &host.given,
                  given_array(l, work->signature->arrays[(*array)->number], (*array)->role != IR_ROLE_IN));

    group_kernel *body = l->b->kernel;
    group_parse_body(l->b, &host, kernel->group_text);
    check_stage_names(&choices, kernel->name);
    if (body->group_size > c->target->max_group_size)
        arena_fail(c->pool, OCLK_ERROR_UNSUPPORTED, "kernel %s has groups of %d work-items, and the device allows %d",
                   kernel->name, body->group_size, c->target->max_group_size);
    body->hand_written = true;
    l->groups = host.groups;
    launch_end(l);
}

static const char *const keys[] = {"width", NULL};
const family manual_family = {"manual", keys, {{judge, lower}, {judge, lower}}};
