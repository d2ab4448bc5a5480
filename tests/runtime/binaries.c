/* The cache of compiled programs. */
#include "tests/runtime/fixture.h"

#include <oclk/tune.h>
#include <stdlib.h>
#include <string.h>
#include <utime.h>

enum { N = 1000 };

/* As a new process would. Returns whether the program came from the cache. */
static bool run_afresh(fixture *f)
{
    fixture_reopen(f, (oclk_context_options){0});
    fixture_run_twice(f, fixture_kernel(f, TWICE), N);
    context_counts counts = context_count(f->context);
    assert_int_equal(counts.programs_built + counts.programs_loaded, 1);
    oclk_cache_save_programs(f->context);
    return counts.programs_loaded;
}

static const char *only_file(fixture *f)
{
    os_folder *folder = os_folder_open(fixture_path(f, "binaries"));
    assert_non_null(folder);
    const char *path = NULL;
    for (const char *name; (name = os_folder_next(folder));) {
        if (name[0] == '.')
            continue;
        assert_null(path);
        path = arena_format(&f->pool, "%s/binaries/%s", f->folder, name);
    }
    os_folder_close(folder);
    assert_non_null(path);
    return path;
}

static void a_damaged_binary_is_rebuilt_quietly(void **state)
{
    fixture *f = *state;
    assert_false(run_afresh(f));
    assert_true(run_afresh(f));
    const char *path = only_file(f);
    char *bytes;
    size_t length;
    assert_int_equal(file_read(path, SIZE_MAX / 2, &bytes, &length), 0);
    size_t cuts[] = {0, 20, length / 2};
    for (int k = 0; k < COUNT_OF(cuts); k++) {
        assert_int_equal(file_replace(path, bytes, cuts[k], false), 0);
        assert_false(run_afresh(f));
    }
    size_t flips[] = {10, length - 1};
    for (int k = 0; k < COUNT_OF(flips); k++) {
        bytes[flips[k]] ^= 4;
        assert_int_equal(file_replace(path, bytes, length, false), 0);
        assert_false(run_afresh(f));
        bytes[flips[k]] ^= 4;
    }
    free(bytes);
    assert_true(run_afresh(f));
}

static void a_binary_that_the_driver_refuses_is_rebuilt(void **state)
{
    fixture *f = *state;
    assert_false(run_afresh(f));
    unsigned char stale[256] = "from another driver";
    binary_cache_save(&f->context->binaries, f->context->programs.first->key, stale, sizeof stale);
    assert_false(run_afresh(f));
    assert_true(run_afresh(f));
}

static void the_key_covers_the_device_and_the_driver(void **state)
{
    const device_facts *facts = context_facts(((fixture *)*state)->context);
    device_facts changed[4] = {*facts, *facts, *facts, *facts};
    changed[0].driver_version[0]++;
    changed[1].name[0]++;
    changed[2].platform_name[0]++;
    changed[3].platform_version[0]++;
    for (int k = 0; k < COUNT_OF(changed); k++)
        assert_false(XXH128_isEqual(binary_key("source", facts), binary_key("source", &changed[k])));
}

static void kernels_run_where_no_folder_can_be_made(void **state)
{
    fixture *f = *state;
    assert_int_equal(file_replace(fixture_path(f, "file"), "", 0, false), 0);
    fixture_reopen(f, (oclk_context_options){.cache_dir = fixture_path(f, "file/cache")});
    fixture_run_twice(f, fixture_kernel(f, TWICE), N);
    assert_ok(f, oclk_cache_check(f->context, &f->error));
}

static void a_shipped_folder_supplies_programs(void **state)
{
    fixture *f = *state;
    assert_false(run_afresh(f));
    fixture_reopen(f, (oclk_context_options){.flags = OCLK_NO_BINARY_CACHE, .cache_dir = fixture_path(f, "own")});
    assert_ok(f, oclk_cache_load(f->context, f->folder, &f->error));
    fixture_run_twice(f, fixture_kernel(f, TWICE), N);
    assert_int_equal(context_count(f->context).programs_built, 0);
}

static bool is_cached(binary_cache *cache, int number)
{
    size_t size;
    unsigned char *binary = binary_cache_load(cache, (digest){.low64 = (uint64_t)number}, &size);
    bool found = binary != NULL;
    free(binary);
    return found;
}

static void the_least_recently_used_go_past_the_cap(void **state)
{
    fixture *f = *state;
    binary_cache cache;
    binary_cache_open(&cache, f->folder, 3500);
    unsigned char binary[1000] = {1};
    const char *other = fixture_path(f, "binaries/notes.txt");
    for (int k = 0; k < 3; k++) {
        binary_cache_save(&cache, (digest){.low64 = (uint64_t)k}, binary, sizeof binary);
        struct utimbuf long_ago = {1000000000 + 10 * k, 1000000000 + 10 * k};
        assert_int_equal(utime(arena_format(&f->pool, "%s/%032x.bin", cache.folder, k), &long_ago), 0);
    }
    assert_int_equal(file_replace(other, binary, sizeof binary, false), 0);
    assert_true(is_cached(&cache, 0));
    binary_cache_save(&cache, (digest){.low64 = 3}, binary, sizeof binary);
    for (int k = 0; k < 4; k++)
        assert_int_equal(is_cached(&cache, k), k != 1);
    assert_int_equal(binary_cache_trim(&cache, 0).files, 0);
    assert_true(file_exists(other));
    binary_cache_close(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(a_damaged_binary_is_rebuilt_quietly),      device_test(a_binary_that_the_driver_refuses_is_rebuilt),
        device_test(the_key_covers_the_device_and_the_driver), device_test(kernels_run_where_no_folder_can_be_made),
        device_test(a_shipped_folder_supplies_programs),       device_test(the_least_recently_used_go_past_the_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
