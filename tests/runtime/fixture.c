#include "tests/runtime/fixture.h"

#include "autotune/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int fixture_open(void **state)
{
    fixture *f = *state = calloc(1, sizeof *f);
    const char *parent = getenv("TMPDIR") ? getenv("TMPDIR") : getenv("TEMP");
    if (!f ||
        !path_format(f->folder, "%s/oclk-test-%ld-%.6f", parent ? parent : "/tmp", os_process_id(), seconds_now()) ||
        os_make_folder(f->folder, true) != 0)
        return -1;
    oclk_context_options options = {sizeof options, OCLK_NO_BINARY_CACHE | OCLK_SPECIALIZE | OCLK_VALIDATE,
                                    .cache_dir = f->folder};
    assert_ok(f, oclk_context_open(NULL, &options, &f->context, &f->queue, &f->error));
    return 0;
}

static int remove_tree(const char *path)
{
    os_folder *folder = os_folder_open(path);
    if (!folder)
        return os_remove(path);
    char inside[PATH_SIZE];
    for (const char *name; (name = os_folder_next(folder));)
        if (name[strspn(name, ".")] && path_format(inside, "%s/%s", path, name))
            remove_tree(inside);
    os_folder_close(folder);
    return rmdir(path);
}

static void release_context(fixture *f)
{
    clFinish(f->queue);
    list_each (kernel, f->kernels)
        oclk_kernel_release(*kernel);
    f->kernels.count = 0;
    oclk_context_release(f->context);
}

void fixture_release(fixture *f)
{
    release_context(f);
    list_each (buffer, f->buffers)
        clReleaseMemObject(*buffer);
    clReleaseCommandQueue(f->queue);
    arena_release(&f->pool);
    *f = (fixture){0};
}

int fixture_close(void **state)
{
    fixture *f = *state;
    char folder[PATH_SIZE];
    path_format(folder, "%s", f->folder);
    fixture_release(f);
    int outcome = remove_tree(folder);
    free(f);
    return outcome;
}

void fixture_reopen(fixture *f, oclk_context_options options)
{
    cl_context opencl = oclk_context_opencl(f->context);
    cl_device_id device = oclk_context_device(f->context);
    release_context(f);
    options.struct_size = sizeof options;
    options.cache_dir = options.cache_dir ? options.cache_dir : f->folder;
    assert_ok(f, oclk_context_create(opencl, device, &options, &f->context, &f->error));
}

oclk_kernel *fixture_kernel(fixture *f, const char *source_or_name)
{
    oclk_kernel *kernel;
    assert_ok(f, strchr(source_or_name, '{') ? oclk_kernel_parse(f->context, source_or_name, NULL, &kernel, &f->error)
                                             : oclk_kernel_standard(f->context, source_or_name, &kernel, &f->error));
    list_push(&f->pool, &f->kernels, kernel);
    return kernel;
}

cl_mem fixture_keep(fixture *f, cl_mem buffer)
{
    assert_non_null(buffer);
    list_push(&f->pool, &f->buffers, buffer);
    return buffer;
}

cl_mem fixture_floats(fixture *f, const float *values, size_t count)
{
    cl_mem buffer;
    assert_ok(f, oclk_buffer_create(f->context, count * sizeof(float), values, &buffer, &f->error));
    return fixture_keep(f, buffer);
}

cl_mem fixture_ramp(fixture *f, size_t count, float first, float step)
{
    float *values = arena_array(&f->pool, float, count);
    for (size_t k = 0; k < count; k++)
        values[k] = first + step * (float)k;
    return fixture_floats(f, values, count);
}

float *fixture_read(fixture *f, cl_mem buffer, size_t count)
{
    float *values = arena_array(&f->pool, float, count);
    assert_ok(f, oclk_buffer_read(f->queue, buffer, count * sizeof(float), values, &f->error));
    return values;
}

const char *fixture_path(fixture *f, const char *name)
{
    return arena_format(&f->pool, "%s/%s", f->folder, name);
}

void check_ok(const fixture *f, oclk_status status, const char *file, int line)
{
    if (status) {
        print_error("status %d: %s\n", status, f->error.message);
        _fail(file, line);
    }
}

void check_fails(const fixture *f, oclk_status status, oclk_status wanted, const char *words, const char *file,
                 int line)
{
    if (status != wanted || f->error.status != wanted || !strstr(f->error.message, words)) {
        print_error("wanted status %d and \"%s\", but got %d: %s\n", wanted, words, status, f->error.message);
        _fail(file, line);
    }
}

void check_ramp(fixture *f, cl_mem buffer, size_t count, float first, float step, const char *file, int line)
{
    const float *values = fixture_read(f, buffer, count);
    for (size_t k = 0; k < count; k++) {
        if (values[k] != first + step * (float)k) {
            print_error("element %zu is %g, and not %g\n", k, values[k], first + step * (float)k);
            _fail(file, line);
        }
    }
}

void start_together(atomic_int *unstarted)
{
    for (--*unstarted; *unstarted;)
        os_sleep(0);
}

oclk_arg floats(cl_mem buffer, int64_t count, int64_t offset, int64_t stride)
{
    oclk_arg arg = oclk_array(buffer, OCLK_F32, 1, &count, &stride);
    arg.offset = offset;
    return arg;
}

void fixture_run_twice(fixture *f, oclk_kernel *kernel, int64_t count)
{
    cl_mem x = fixture_ramp(f, (size_t)count, 0, 1);
    cl_mem y = fixture_ramp(f, (size_t)count, -1, 0);
    assert_ok(f, RUN(f, kernel, floats(x, count, 0, 1), floats(y, count, 0, 1)));
    assert_ramp(f, y, (size_t)count, 0, 2);
}

void fixture_plant(fixture *f, oclk_kernel *kernel, const oclk_arg *args, size_t count, const char *setting)
{
    const tune_job *job =
        job_create(&f->pool, (oclk_builder *)kernel_module(kernel), kernel_definition(kernel), args, count);
    json_t *file = store_describe(&f->pool, f->context, job, &(search_result){.setting = setting});
    merge_report report;
    assert_ok(f, store_keep(f->context, file, &report, &f->error));
    json_decref(file);
}
