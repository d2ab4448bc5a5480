/* A module's life: parsed or built, checked, shared, released. */
#include "base/deep.h"
#include "front/elaborate.h"
#include "front/packs.h"

#include <oclk/builder.h>
#include <stdlib.h>
#include <string.h>

oclk_builder *oclk_builder_create(void)
{
    oclk_builder *module = calloc(1, sizeof *module);
    if (module) {
        atomic_init(&module->references, 1);
        module->functions.pool = module->kernel_names.pool = module->imports.pool = &module->pool;
    }
    return module;
}

void front_retain(oclk_builder *module)
{
    atomic_fetch_add(&module->references, 1);
}

void front_release(oclk_builder *module)
{
    if (module && atomic_fetch_sub(&module->references, 1) == 1) {
        front_release(module->importing);
        for (size_t k = 0; k < module->imports.capacity; k++)
            front_release(module->imports.entries[k].value);
        arena_release(&module->pool);
        free(module);
    }
}

void oclk_builder_release(oclk_builder *builder)
{
    front_release(builder);
}

static front_parameter describe_parameter(const syntax_definition *kernel, const syntax *parameter)
{
    front_parameter described = {
        .name = parameter->name,
        .rank = parameter->kind == SYNTAX_ARRAY ? parameter->items.count : -1,
        .role = parameter->role,
        .type_parameter = -1,
    };
    for (int k = 0; k < kernel->type_parameters.count; k++)
        if (strcmp(kernel->type_parameters.items[k]->name, parameter->type) == 0)
            described.type_parameter = k;
    if (described.type_parameter < 0)
        described.type = ir_type_named(parameter->type, strlen(parameter->type));
    return described;
}

static void list_kernels(void *data)
{
    oclk_builder *module = data;
    list_each (definition, module->definitions) {
        if ((*definition)->kind != DEFINITION_KERNEL)
            continue;
        front_kernel kernel = {.name = (*definition)->name, .definition = *definition};
        list_each (type, (*definition)->type_parameters)
            list_push(&module->pool, &kernel.type_parameters, (*type)->name);
        list_each (parameter, (*definition)->parameters)
            list_push(&module->pool, &kernel.parameters, describe_parameter(*definition, *parameter));
        list_push(&module->pool, &module->kernels, kernel);
    }
}

/* One step of finishing a module, with memory that lasts only as long as the step. */
typedef struct module_step {
    oclk_builder *module;
    arena scratch;
    const char *source, *file;
    size_t length;
} module_step;

static void load_source(void *data)
{
    module_step *step = data;
    step->module->file = source_load(&step->module->pool, step->file, step->source, step->length);
}

static void parse_source(void *data)
{
    module_step *step = data;
    syntax_parse(&step->scratch, step->module);
}

static void import_callees(oclk_builder *module, const syntax_list *statements)
{
    list_each (statement, *statements) {
        import_callees(module, &(*statement)->body);
        const char *name = (*statement)->kind == SYNTAX_KERNEL_CALL ? (*statement)->value->name : NULL;
        if (!name || names_get(&module->kernel_names, name) || names_get(&module->imports, name))
            continue;
        oclk_error error;
        if (front_import(name, &module->importing, &error) != OCLK_OK)
            arena_fail_with(&module->pool, &error);
        if (module->importing)
            names_put(&module->imports, name, module->importing);
        module->importing = NULL;
    }
}

static void import_kernels(void *data)
{
    oclk_builder *module = ((module_step *)data)->module;
    list_each (definition, module->definitions)
        import_callees(module, &(*definition)->body);
}

static void check_definitions(void *data)
{
    module_step *step = data;
    int expanded = 0;
    list_each (definition, step->module->definitions)
        packs_check(&step->scratch, &step->module->file, *definition);
    list_each (definition, step->module->definitions) {
        elab_check(&step->scratch, step->module, *definition, &expanded);
        arena_release(&step->scratch);
    }
}

static void run_step(arena *pool, void (*work)(void *data), module_step *step)
{
    oclk_error error;
    oclk_error *first = &step->module->error;
    if (first->status == OCLK_OK && arena_run_deep(pool, work, step, &error) != OCLK_OK && first->status == OCLK_OK)
        *first = error;
}

static void read_text(module_step *step)
{
    run_step(&step->module->pool, load_source, step);
    run_step(&step->scratch, parse_source, step);
    arena_release(&step->scratch);
}

/* What the builder made is written out and read back, so that errors, warnings and `run --check` have lines to point
 * at, and so that it meets the limits exactly as text does. */
static void replace_by_text(void *data)
{
    module_step *step = data;
    oclk_builder *module = step->module;
    if (module->open)
        arena_fail(&step->scratch, OCLK_ERROR_SOURCE, "builder: error: `%s` is still open: expected oclk_build_end()",
                   module->open->name);
    text out = {.pool = &step->scratch};
    syntax_print(&out, module);
    step->source = text_string(&out);
    step->length = out.length;
    step->file = "builder";
    arena_release(&module->pool);
    module->definitions = (__typeof__(module->definitions)){0};
    module->open_blocks = (__typeof__(module->open_blocks)){0};
    module->values = (syntax_list){0};
    module->functions = module->kernel_names = (name_table){.pool = &module->pool};
}

oclk_status front_finish(oclk_builder *module, oclk_error *error)
{
    if (!module)
        return error_set(error, OCLK_ERROR_ARGUMENT,
                         "the builder is NULL; oclk_builder_create() may have run out of memory");
    if (!module->finished) {
        module_step step = {.module = module};
        if (!module->file.chars) {
            run_step(&step.scratch, replace_by_text, &step);
            read_text(&step);
        }
        run_step(&module->pool, import_kernels, &step);
        run_step(&step.scratch, check_definitions, &step);
        arena_release(&step.scratch);
        if (module->error.status == OCLK_OK)
            arena_run(&module->pool, list_kernels, module, &module->error);
        module->finished = true;
    }
    if (error && module->error.status != OCLK_OK)
        *error = module->error;
    return module->error.status;
}

oclk_status oclk_builder_finish(oclk_builder *builder, oclk_error *error)
{
    return front_finish(builder, error);
}

const char *oclk_builder_text(const oclk_builder *builder)
{
    return builder && builder->file.chars ? builder->file.chars : "";
}

oclk_status front_parse(const char *source, size_t length, const char *file, oclk_builder **module, oclk_error *error)
{
    *module = NULL;
    if (!source && length)
        return error_set(error, OCLK_ERROR_ARGUMENT, "the kernel's source is NULL");
    module_step step = {
        .module = oclk_builder_create(), .source = source, .length = length, .file = file ? file : "source"};
    if (!step.module)
        return error_set(error, OCLK_ERROR_MEMORY, "out of host memory");
    read_text(&step);
    oclk_status status = front_finish(step.module, error);
    if (status == OCLK_OK)
        *module = step.module;
    else
        front_release(step.module);
    return status;
}

typedef struct search {
    arena scratch;
    const oclk_builder *module;
    const char *name;
} search;

static void fail_to_find(void *data)
{
    enum { NAMES_SHOWN = 12 };
    search *s = data;
    const char *file = s->module->file.name;
    int count = s->module->kernels.count;
    if (!count)
        arena_fail(&s->scratch, OCLK_ERROR_SOURCE, "%s holds no kernel", file);
    text names = {.pool = &s->scratch};
    for (int k = 0; k < count && k <= NAMES_SHOWN; k++)
        text_format(&names, "%s%s", k ? ", " : "", k < NAMES_SHOWN ? s->module->kernels.items[k].name : "...");
    if (!s->name)
        arena_fail(&s->scratch, OCLK_ERROR_ARGUMENT, "%s holds %d kernels, so one must be named: %s", file, count,
                   text_string(&names));
    name_guess guess = {.wanted = s->name};
    names_offer_all(&guess, &s->module->kernel_names);
    arena_fail(&s->scratch, OCLK_ERROR_ARGUMENT, "%s has no kernel `%.200s`, only %s%s", file, s->name,
               text_string(&names), names_hint(&s->scratch, &guess));
}

oclk_status front_find(const oclk_builder *module, const char *name, const front_kernel **kernel, oclk_error *error)
{
    list_each (candidate, module->kernels) {
        if (name ? strcmp(candidate->name, name) == 0 : module->kernels.count == 1) {
            *kernel = candidate;
            return OCLK_OK;
        }
    }
    *kernel = NULL;
    search s = {.module = module, .name = name};
    oclk_status status = arena_run(&s.scratch, fail_to_find, &s, error);
    arena_release(&s.scratch);
    return status;
}

const front_kernel *front_kernel_at(const oclk_builder *module, int position)
{
    return position >= 0 && position < module->kernels.count ? &module->kernels.items[position] : NULL;
}

void front_print(text *out, const oclk_builder *module)
{
    text_add(out, oclk_builder_text(module));
}
