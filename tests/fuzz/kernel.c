/* A libFuzzer harness for the front end. Any text is either refused with a message, or gives valid IR under every
 * binding of its types; and what is accepted prints as text that is accepted too, with the same meaning. */
#include "demand.h"
#include "front/syntax.h"

typedef struct attempt {
    arena pool;
    const oclk_builder *module;
    int position;
    size_t seed;
    uint64_t hash;
    text printed;
} attempt;

static void demand_clean(oclk_status status, const oclk_error *error)
{
    demand(status == OCLK_OK || status == OCLK_ERROR_SOURCE || status == OCLK_ERROR_UNSUPPORTED, error->message);
}

static void instantiate(void *data)
{
    attempt *a = data;
    const front_kernel *kernel = front_kernel_at(a->module, a->position);
    ir_type types[MAX_TYPE_PARAMETERS];
    for (size_t k = 0, rest = a->seed; k < MAX_TYPE_PARAMETERS; k++, rest /= 3)
        types[k] = (ir_type)(IR_F64 + rest % IR_C128);
    text out = {.pool = &a->pool};
    front_warn(&out, a->module, kernel, types);
    const ir_kernel *ir = front_instantiate(&a->pool, a->module, kernel, types);
    ir_kernel_print(&out, ir);
    a->hash = a->hash * 31 + ir_kernel_hash(&a->pool, ir);
}

static uint64_t hash_kernels(const oclk_builder *module, size_t seed)
{
    attempt a = {.module = module, .seed = seed};
    for (oclk_error error = {0}; front_kernel_at(module, a.position); a.position++) {
        demand_clean(arena_run(&a.pool, instantiate, &a, &error), &error);
        arena_release(&a.pool);
    }
    return a.hash;
}

static void print(void *data)
{
    attempt *a = data;
    syntax_print(&a->printed, a->module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    oclk_builder *module, *again;
    oclk_error error = {0};
    demand_clean(front_parse((const char *)data, size, "input", &module, &error), &error);
    if (!module)
        return 0;
    attempt a = {.module = module, .printed = {.pool = &a.pool}};
    demand(arena_run(&a.pool, print, &a, &error) == OCLK_OK, error.message);
    demand(front_parse(a.printed.chars, a.printed.length, "printed", &again, &error) == OCLK_OK, error.message);
    demand(hash_kernels(module, size) == hash_kernels(again, size), "printing changed the meaning");
    front_release(again);
    front_release(module);
    arena_release(&a.pool);
    return 0;
}
