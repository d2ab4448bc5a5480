/* A libFuzzer harness for settings. The first byte picks a kernel and a target, and the rest is the setting. It is
 * either refused with a message or gives valid IR, and the complete setting that it prints gives the same program. */
#include "compile/compile.h"
#include "demand.h"
#include "front/front.h"
#include "ir/array/bind.h"

#include <string.h>

static const char source[] =
    "kernel product(a: f32[M, K], b: f16[K, N], out c: f32[M, N]) { c[i, j] = sum(a[i, k] * b[k, j] for k in K); }\n"
    "kernel masked(f: f32[Z, K], a: f32[Y, K], b: f32[X, K], out c: f32[Z, Y, X]) {\n"
    "    c[z, y, x] = sum(f[z, k] < 9 ? a[y, k] * b[x, k] : 0 for k in K);\n"
    "}\n"
    "kernel turn(a: f32[M, N], out c: f32[N, M]) { c[j, i] = a[i, j] + a[i - 1, j]; }\n"
    "kernel centre(a: f32[M, N], out c: f32[M, N]) {\n"
    "    let total = sum(a[i, j] for i in M, j in N);\n"
    "    let top[i in M] = max(a[i, j] for j in N);\n"
    "    c[i, j] = (a[i, j] - top[i]) / total;\n"
    "}\n"
    "kernel running(a: f32[N], out c: f32[N]) { c[i] = sum(a[k] for k in i + 1); }\n"
    "kernel tally(a: u8[N], out c: u32[BINS]) { c[a[i]] += 1 for i in N; }\n";
static const char *const profiles[] = {"cpu-avx2", "nvidia-sm90"};
enum { KERNEL_COUNT = 6, EXTENT = 200 };

typedef struct attempt {
    arena pool;
    const oclk_builder *module;
    const uint8_t *data;
    size_t size;
    compile_request request;
    const launch_list *list;
} attempt;

static void prepare(void *data)
{
    attempt *a = data;
    const front_kernel *definition = front_kernel_at(a->module, a->data[0] % KERNEL_COUNT);
    const ir_kernel *kernel = front_instantiate(&a->pool, a->module, definition, NULL);
    oclk_arg *args = arena_array(&a->pool, oclk_arg, definition->parameters.count);
    for (int k = 0; k < definition->parameters.count; k++) {
        const front_parameter *parameter = &definition->parameters.items[k];
        args[k] =
            oclk_array(NULL, (oclk_type)parameter->type, parameter->rank, (int64_t[]){EXTENT, EXTENT, EXTENT}, NULL);
    }
    ir_value *slots = arena_array(&a->pool, ir_value, kernel->slot_count);
    oclk_error error = {0};
    demand(ir_bind(kernel, args, slots, &error) == OCLK_OK, error.message);
    const ir_target *target = target_named(profiles[a->data[0] / KERNEL_COUNT % COUNT_OF(profiles)]);
    const char *setting = arena_format(&a->pool, "%.*s", (int)a->size - 1, (const char *)a->data + 1);
    a->request = (compile_request){kernel, slots, target, setting, .aligned = true, .validate = true};
}

static void compile(void *data)
{
    attempt *a = data;
    a->list = compile_kernel(&a->pool, &a->request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static oclk_builder *module;
    oclk_error error = {0};
    if (size < 2) /* the defaults are not in question */
        return 0;
    demand(module || front_parse(source, strlen(source), "kernels", &module, &error) == OCLK_OK, error.message);
    attempt a = {.module = module, .data = data, .size = size};
    demand(arena_run(&a.pool, prepare, &a, &error) == OCLK_OK, error.message);
    oclk_status status = arena_run(&a.pool, compile, &a, &error);
    demand(status == OCLK_OK || status == OCLK_ERROR_SETTING, error.message);
    if (status == OCLK_OK) {
        const launch_list *first = a.list;
        a.request.setting = first->setting;
        a.request.validate = false;
        demand(arena_run(&a.pool, compile, &a, &error) == OCLK_OK, error.message);
        demand(strcmp(a.list->setting, first->setting) == 0, "a printed setting prints as another");
        demand(strcmp(a.list->source, first->source) == 0, "a printed setting gives another program");
    }
    arena_release(&a.pool);
    return 0;
}
