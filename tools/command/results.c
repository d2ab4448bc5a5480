/* Showing, checking and saving outputs. */
#include "tools/command/results.h"

#include "interpret/interpret.h"
#include "tools/command/files.h"

#include <inttypes.h>
#include <stdio.h>

enum { SHOWN_ELEMENTS = 6 };

static void report_strays(const reference *expected, bool is_sampled)
{
    interpret_strays strays = reference_strays(expected);
    const char *scope = is_sampled ? ", in the sample alone" : "";
    list_each (stray, strays) {
        if (stray->reads)
            printf("line %d: %" PRId64 " read%s outside '%s' gave 0%s\n", stray->line, stray->reads,
                   stray->reads == 1 ? "" : "s", stray->array, scope);
        if (stray->writes)
            printf("line %d: %" PRId64 " write%s outside '%s' dropped%s\n", stray->line, stray->writes,
                   stray->writes == 1 ? "" : "s", stray->array, scope);
    }
}

void results_check(invocation *call, const problem *p, void *const *results, const ir_target *device)
{
    interpret_call same = {p->kernel, p->slots, problem_buffers(call->pool, p)};
    const reference *expected = reference_create(call->pool, &same, &(reference_options){.device = device});
    reference_verdict verdict = reference_compare(expected, results);
    report_strays(expected, verdict.compared < verdict.elements);
    if (verdict.wrong)
        arena_fail(call->pool, OCLK_ERROR_INTERNAL,
                   "check failed: %" PRId64 " of the %" PRId64 " values compared differ from the interpreter's: %s",
                   verdict.wrong, verdict.compared, verdict.message);
    printf("check passed: %" PRId64 " of %" PRId64 " values compared with the interpreter's", verdict.compared,
           verdict.elements);
    if (verdict.worst > 0)
        printf("; the worst error is %.2g of its tolerance", verdict.worst);
    if (verdict.unjudged)
        printf("; rounding could make %" PRId64 " of them anything", verdict.unjudged);
    printf("\n");
}

void results_save(invocation *call, const problem *p, void *const *results, const char *folder)
{
    LIST(file_contents) files = {0};
    for (int k = 0; k < p->count; k++) {
        if (!problem_is_output(p, k))
            continue;
        file_contents file = {.name = arena_format(call->pool, "%s.npy", p->kernel->parameters.items[k].name),
                              .body = results[k],
                              .body_bytes = p->arrays[k].bytes};
        file.header = npy_header(call->pool, &p->arrays[k], &file.header_bytes);
        list_push(call->pool, &files, file);
    }
    files_write_all(call->pool, folder, files.items, files.count);
    list_each (file, files)
        printf("wrote %s/%s\n", folder, file->name);
}

static void print_element(ir_type type, const char *element)
{
    ir_type part = ir_part_type(type);
    ir_value value = ir_value_load(part, element);
    if (part != type)
        printf(" %g%+gj", value.f, ir_value_load(part, element + ir_type_bytes(part)).f);
    else if (ir_type_is_float(type))
        printf(" %g", ir_value_cast(type, IR_F64, value).f);
    else if (type == IR_U64)
        printf(" %" PRIu64, value.u);
    else
        printf(" %" PRId64, value.i);
}

/* The type, the shape, and the first elements in row-major order. */
static void print_output(const char *name, const oclk_arg *view, const char *data, size_t bytes)
{
    printf("%s: %s[", name, ir_type_name((ir_type)view->type));
    for (int axis = 0; axis < view->rank; axis++)
        printf("%s%" PRId64, axis ? ", " : "", view->extents[axis]);
    int64_t element_bytes = (int64_t)oclk_type_size(view->type), count = (int64_t)bytes / element_bytes;
    printf("]%s", count ? " =" : "");
    for (int64_t element = 0; element < count && element < SHOWN_ELEMENTS; element++) {
        int64_t offset = 0, rest = element;
        for (int axis = view->rank - 1; axis >= 0; rest /= view->extents[axis--])
            offset += rest % view->extents[axis] * view->strides[axis];
        print_element((ir_type)view->type, data + offset * element_bytes);
    }
    printf("%s\n", count > SHOWN_ELEMENTS ? " ..." : "");
}

void results_print(const problem *p, void *const *results)
{
    for (int k = 0; k < p->count; k++)
        if (problem_is_output(p, k))
            print_output(p->kernel->parameters.items[k].name, &p->args[k], results[k], p->arrays[k].bytes);
}
