#include "runtime/kernel.h"

#include "base/deep.h"
#include "compile/sharing.h"
#include "ir/array/bind.h"

#include <stdlib.h>
#include <string.h>

enum { VARIANTS_KEPT = 1024 };

typedef struct class_entry {
    struct class_entry *next;
    digest key;
    variant *served; /* a reference */
    uint64_t last_used;
    int64_t calls;
} class_entry;

static void release_entry(oclk_kernel *kernel, class_entry *entry)
{
    if (entry)
        variant_release(kernel->context, entry->served);
    free(entry);
}

oclk_status kernel_check_making(const oclk_context *context, const void *origin, const char *origin_name,
                                oclk_kernel **result, oclk_error *error)
{
    if (result)
        *result = NULL;
    if (!context || !origin || !result)
        return error_null(error, !context ? "context" : !origin ? origin_name : "result");
    return OCLK_OK;
}

oclk_status oclk_kernel_from_builder(oclk_context *context, struct oclk_builder *builder, const char *name,
                                     oclk_kernel **result, oclk_error *error)
{
    const front_kernel *definition = NULL;
    oclk_status status = kernel_check_making(context, builder, "builder", result, error);
    if (!status)
        status = front_finish(builder, error);
    if (!status)
        status = front_find(builder, name, &definition, error);
    if (status)
        return status;
    oclk_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return error_memory(error);
    *kernel = (oclk_kernel){.references = 1,
                            .context = context,
                            .module = builder,
                            .definition = definition,
                            .making = OS_MUTEX_INITIALIZER,
                            .lock = OS_MUTEX_INITIALIZER};
    context_retain(context);
    front_retain(builder);
    *result = kernel;
    return OCLK_OK;
}

oclk_status kernel_adopt_module(oclk_context *context, oclk_builder *module, const char *name, oclk_kernel **result,
                                oclk_error *error)
{
    oclk_status status = oclk_kernel_from_builder(context, module, name, result, error);
    front_release(module);
    return status;
}

oclk_status oclk_kernel_parse(oclk_context *context, const char *source, const char *name, oclk_kernel **result,
                              oclk_error *error)
{
    oclk_builder *module = NULL;
    oclk_status status = kernel_check_making(context, source, "source", result, error);
    if (!status)
        status = front_parse(source, strlen(source), "<source>", &module, error);
    return status ? status : kernel_adopt_module(context, module, name, result, error);
}

void kernel_retain(oclk_kernel *kernel)
{
    kernel->references++;
}

void oclk_kernel_release(oclk_kernel *kernel)
{
    if (!kernel || --kernel->references > 0)
        return;
    for (int k = 0; k < VARIANT_BUCKETS; k++)
        for (class_entry *next, *each = kernel->buckets[k]; each; each = next) {
            next = each->next;
            release_entry(kernel, each);
        }
    for (instance *next, *each = kernel->instances; each; each = next) {
        next = each->next;
        arena_release(&each->pool);
        free(each);
    }
    front_release(kernel->module);
    context_drop(kernel->context);
    os_mutex_destroy(&kernel->making);
    os_mutex_destroy(&kernel->lock);
    free(kernel);
}

oclk_context *kernel_context(const oclk_kernel *kernel)
{
    return kernel->context;
}

const oclk_builder *kernel_module(const oclk_kernel *kernel)
{
    return kernel->module;
}

const front_kernel *kernel_definition(const oclk_kernel *kernel)
{
    return kernel->definition;
}

static size_t types_bytes(const oclk_kernel *kernel)
{
    return (size_t)kernel->definition->type_parameters.count * sizeof(ir_type);
}

static const instance *find_instance(oclk_kernel *kernel, const ir_type *types)
{
    const instance *found = kernel->instances;
    while (found && memcmp(found->types, types, types_bytes(kernel)) != 0)
        found = found->next;
    return found;
}

typedef struct instantiation {
    const oclk_kernel *kernel;
    instance *made;
} instantiation;

static void instantiate(void *data)
{
    const oclk_kernel *kernel = ((instantiation *)data)->kernel;
    instance *made = ((instantiation *)data)->made;
    made->kernel = front_instantiate(&made->pool, kernel->module, kernel->definition, made->types);
    made->hash = ir_kernel_hash(&made->pool, made->kernel);
}

static oclk_status add_instance(oclk_kernel *kernel, const ir_type *types, const instance **result, oclk_error *error)
{
    instance *made = calloc(1, sizeof *made + types_bytes(kernel));
    if (!made)
        return error_memory(error);
    memcpy(made->types, types, types_bytes(kernel));
    oclk_status status = arena_run_deep(&made->pool, instantiate, &(instantiation){kernel, made}, error);
    if (status) {
        arena_release(&made->pool);
        free(made);
        return status;
    }
    made->next = kernel->instances;
    kernel->instances = made;
    *result = made;
    return OCLK_OK;
}

oclk_status kernel_instance(oclk_kernel *kernel, const ir_type *types, const instance **typed, oclk_error *error)
{
    *typed = find_instance(kernel, types);
    if (*typed)
        return OCLK_OK;
    os_mutex_lock(&kernel->making);
    *typed = find_instance(kernel, types);
    oclk_status status = *typed ? OCLK_OK : add_instance(kernel, types, typed, error);
    os_mutex_unlock(&kernel->making);
    return status;
}

oclk_status kernel_bind(oclk_kernel *kernel, call *bound, const oclk_arg *args, size_t count, bool planning,
                        const instance **typed, oclk_error *error)
{
    ir_type *types = call_allocate(bound, types_bytes(kernel), 1);
    if (!types)
        return error_memory(error);
    oclk_status status = front_bind_types(kernel->definition, args, count, types, error);
    if (!status)
        status = kernel_instance(kernel, types, typed, error);
    return status ? status : call_bind(bound, kernel->context, (*typed)->kernel, args, planning, error);
}

/* Of everything that a launch list may depend on, besides what its guards test. */
static bool class_key(const variant_request *request, digest *key)
{
    const call_shape *shape = &request->shape;
    int64_t *words = call_allocate(request->bound, 3 + (size_t)shape->size_count, sizeof *words);
    if (!words)
        return false;
    size_t count = 0;
    words[count++] = (int64_t)(intptr_t)request->typed;
    words[count++] = request->bound->aligned;
    words[count++] = request->setting ? (int64_t)XXH3_64bits(request->setting, strlen(request->setting))
                                      : settings_generation(&request->context->settings);
    for (int k = 0; k < shape->size_count; k++)
        words[count++] = signed_class(shape->sizes[k]);
    *key = XXH3_128bits_withSeed(words, count * sizeof *words, XXH3_64bits(shape->strides, strlen(shape->strides)));
    return true;
}

static class_entry **bucket_of(oclk_kernel *kernel, digest key)
{
    return &kernel->buckets[key.low64 % VARIANT_BUCKETS];
}

static bool serves(const class_entry *each, digest key, call *bound)
{
    return XXH128_isEqual(each->key, key) &&
           call_reserve_slots(bound, each->served->list.slot_count, NULL) == OCLK_OK &&
           script_suits(&each->served->ready, bound);
}

static variant *find_variant(oclk_kernel *kernel, digest key, call *bound, int64_t *number)
{
    os_mutex_lock(&kernel->lock);
    class_entry *entry = *bucket_of(kernel, key);
    while (entry && !serves(entry, key, bound))
        entry = entry->next;
    variant *found = entry ? entry->served : NULL;
    if (found) {
        found->references++;
        entry->last_used = ++kernel->clock;
        if (number)
            *number = ++entry->calls;
    }
    os_mutex_unlock(&kernel->lock);
    return found;
}

static class_entry *unlink_least_used(oclk_kernel *kernel)
{
    class_entry **oldest = NULL;
    for (int k = 0; k < VARIANT_BUCKETS; k++)
        for (class_entry **link = &kernel->buckets[k]; *link; link = &(*link)->next)
            if (!oldest || (*link)->last_used < (*oldest)->last_used)
                oldest = link;
    class_entry *unlinked = oldest ? *oldest : NULL;
    if (unlinked) {
        *oldest = unlinked->next;
        kernel->variant_count--;
    }
    return unlinked;
}

/* At the front of its bucket, where it hides a variant that the device refused. */
static oclk_status add_variant(oclk_kernel *kernel, digest key, variant *added, int64_t calls, oclk_error *error)
{
    class_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return error_memory(error);
    os_mutex_lock(&kernel->lock);
    class_entry *evicted = kernel->variant_count >= VARIANTS_KEPT ? unlink_least_used(kernel) : NULL;
    added->references++;
    *entry = (class_entry){*bucket_of(kernel, key), key, added, ++kernel->clock, calls};
    *bucket_of(kernel, key) = entry;
    kernel->variant_count++;
    os_mutex_unlock(&kernel->lock);
    release_entry(kernel, evicted);
    return OCLK_OK;
}

typedef struct sharing {
    arena pool;
    const variant_request *request;
    bool is_shared;
    digest key;
} sharing;

static void find_shared_key(void *data)
{
    sharing *s = data;
    const variant_request *request = s->request;
    const ir_kernel *kernel = request->typed->kernel;
    compile_request asked = {kernel, request->bound->slots, context_target(request->context),
                             .aligned = request->bound->aligned};
    sharing_apply(&s->pool, &asked);
    s->is_shared = asked.calls != NULL;
    if (!s->is_shared)
        return;
    size_t count = (size_t)kernel->slot_count;
    int64_t words[] = {(int64_t)(intptr_t)request->typed, asked.aligned, asked.calls->kind,
                       (int64_t)XXH3_64bits(asked.calls->bounds, count * sizeof(slot_bounds))};
    s->key = XXH3_128bits_withSeed(asked.calls->typical, count * sizeof(ir_value), XXH3_64bits(words, sizeof words));
}

/* Saves compiling a list that another class already has: the key is of all that the compiler would be told. */
static oclk_status find_or_create(oclk_kernel *kernel, const variant_request *request, variant **result,
                                  oclk_error *error)
{
    oclk_context *context = kernel->context;
    sharing s = {.request = request};
    const char *tuned;
    oclk_status status = OCLK_OK;
    if (!request->setting && !context->specializes &&
        !settings_nearest(&context->settings, request->typed->hash, &request->shape, &tuned, 1))
        status = arena_run_deep(&s.pool, find_shared_key, &s, error);
    arena_release(&s.pool);
    *result = !status && s.is_shared ? find_variant(kernel, s.key, request->bound, NULL) : NULL;
    if (status || *result)
        return status;
    status = variant_create(request, result, error);
    return status || !s.is_shared ? status : add_variant(kernel, s.key, *result, 0, error);
}

static oclk_status make_variant(oclk_kernel *kernel, digest key, const variant_request *request, variant **result,
                                int64_t *number, oclk_error *error)
{
    variant *found = find_variant(kernel, key, request->bound, number);
    oclk_status status = OCLK_OK;
    if (found && found->refused && variant_replace(request, found, result) == OCLK_OK) {
        variant_release(kernel->context, found);
    } else if (found) {
        /* With nothing smaller to try, the refusal may have been a passing one. */
        found->refused = false;
        *result = found;
        return OCLK_OK;
    } else {
        status = find_or_create(kernel, request, result, error);
    }
    if (number)
        *number = 1;
    if (!status)
        status = add_variant(kernel, key, *result, number != NULL, error);
    if (status) {
        variant_release(kernel->context, *result);
        *result = NULL;
    }
    return status;
}

oclk_status kernel_variant(oclk_kernel *kernel, const instance *typed, call *bound, const char *setting,
                           variant **result, int64_t *number, oclk_error *error)
{
    void *room = call_allocate(bound, shape_room(typed->kernel), 1);
    if (!room)
        return error_memory(error);
    variant_request request = {kernel->context,
                               typed,
                               bound,
                               shape_describe(typed->kernel, bound->slots, room),
                               setting && *setting ? setting : NULL,
                               NULL};
    digest key;
    if (!class_key(&request, &key))
        return error_memory(error);
    *result = find_variant(kernel, key, bound, number);
    if (*result && !(*result)->refused)
        return OCLK_OK;
    variant_release(kernel->context, *result);
    *result = NULL;
    os_mutex_lock(&kernel->making);
    oclk_status status = make_variant(kernel, key, &request, result, number, error);
    os_mutex_unlock(&kernel->making);
    return status;
}
