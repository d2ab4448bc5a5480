/* Applying the model of banks and sectors to a launch, and saying what it finds. */
#include "ir/group/matrix.h"
#include "lower/launch.h"

enum { USUAL_WARP = 32, SAMPLES_FOR_PEOPLE = 64 };

/* A target with no warps has no banks either. It is modelled as the usual GPU, which shows what would happen there. */
traffic_options launch_traffic_options(launch *l, int samples)
{
    call *c = l->c;
    launch_find_parameters(l);
    ir_map resolved = launch_resolve_parameters(l);
    ir_map *values = arena_new(c->pool, ir_map);
    values->pool = c->pool;
    list_each (parameter, l->b->kernel->parameters) {
        ir_type type = (*parameter)->type;
        if (ir_type_is_integer(type))
            ir_map_put(values, *parameter,
                       ir_int(l->g, type, call_estimate(c, ir_substitute(l->g, *parameter, &resolved), 0)));
    }
    int warp = c->target->warp_size > 1 ? c->target->warp_size : USUAL_WARP, required = matrix_warp_of(l->b->kernel);
    return (traffic_options){required && required < warp ? required : warp, samples, values, 0};
}

static void describe(text *out, const group_buffer *buffer, const char *what, const traffic *seen)
{
    if (!seen->bytes && !seen->irregular)
        return;
    text_format(out, "%s%s", out->length ? "; " : "", what);
    if (seen->bytes)
        text_format(out, " of %d bytes, ", seen->bytes);
    if (seen->bytes && buffer->space == GROUP_GLOBAL)
        text_format(out, "%d sectors for each warp (%d at best)", seen->sectors, seen->least_sectors);
    else if (seen->degree > 1)
        text_format(out, "%d-way conflicts", seen->degree);
    else if (seen->bytes)
        text_add(out, "conflict-free");
    if (seen->irregular)
        text_add(out, seen->bytes ? ", and others that depend on data" : " that depend on data");
}

void launch_explain_traffic(launch *l, const group_buffer *const *before, int count)
{
    call *c = l->c;
    group_kernel *kernel = l->b->kernel;
    traffic_options options = launch_traffic_options(l, SAMPLES_FOR_PEOPLE);
    for (int k = 0; k < kernel->buffers.count; k++) {
        const group_buffer *buffer = kernel->buffers.items[k];
        if (buffer->space == GROUP_PRIVATE)
            continue;
        /* The first group of a stencil or a convolution is all edge. */
        options.group = buffer->space == GROUP_GLOBAL ? call_estimate(c, l->groups, 0) / 2 : 0;
        buffer_traffic seen = traffic_of(kernel, buffer, &options);
        const stage_layout *layout = k < count ? before[k]->layout : NULL;
        if (k >= count && buffer->space == GROUP_LOCAL && seen.loads.degree <= 1 && seen.stores.degree <= 1)
            continue; /* a group operation's own, with nothing to remark on */
        text line = {.pool = c->pool};
        describe(&line, buffer, layout ? "fills" : "stores", &seen.stores);
        describe(&line, buffer, layout ? "reads" : "loads", &seen.loads);
        if (line.length)
            call_explain(c, "    %s %s: %s", buffer->space == GROUP_GLOBAL ? "global" : "banks of", buffer->name,
                         text_string(&line));
        if (layout && c->request->stages)
            list_push(c->pool, c->request->stages,
                      (stage_report){kernel->name, buffer->name, buffer->type, *layout, seen});
    }
}
