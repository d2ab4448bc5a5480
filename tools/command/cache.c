/* `oclk cache`: looking at, moving and clearing tuned settings and compiled programs. */
#include "runtime/context.h"
#include "tools/command/session.h"
#include "tools/command/subcommands.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *cache_folder(invocation *call)
{
    char *folder = arena_alloc(call->pool, PATH_SIZE, 1);
    cache_dir_choose(&(oclk_context_options){0}, folder);
    if (!*folder)
        arena_fail(call->pool, OCLK_ERROR_FILE,
                   "there is no folder for the cache: set OCLK_CACHE_DIR or " OS_HOME_VARIABLE);
    return folder;
}

typedef struct device_file {
    device_facts facts;
    char path[PATH_SIZE];
} device_file;

static const device_file *find_file(invocation *call)
{
    device_file *file = arena_new(call->pool, device_file);
    cl_device_id device;
    command_try(call, oclk_device_find(command_option(call, "device"), &device, &call->error));
    command_try(call, device_describe(device, &file->facts, &call->error));
    settings_file_path(file->path, cache_folder(call), file->facts.platform_name, file->facts.name);
    return file;
}

static const json_t *read_file(invocation *call, const device_file *file)
{
    json_t *root;
    command_try(call, settings_file_read(file->path, &file->facts, true, &root, &call->error));
    return command_keep_json(call, root ? root : settings_file_new(file->facts.platform_name, file->facts.name));
}

static binary_usage trim_binaries(invocation *call, uint64_t limit_bytes)
{
    binary_cache binaries;
    binary_cache_open(&binaries, cache_folder(call), limit_bytes);
    binary_usage left = binary_cache_trim(&binaries, limit_bytes);
    binary_cache_close(&binaries);
    return left;
}

/* A file from elsewhere may hold characters that a terminal would obey. */
static void print_plainly(const char *string)
{
    for (; string && *string; string++)
        putchar((unsigned char)*string < ' ' ? '?' : *string);
}

static void print_entry(const json_t *json, const setting_entry *entry)
{
    const char *title = json_string_value(json_object_get(json, "call"));
    double time = json_number_value(json_object_get(json, "nanoseconds"));
    double default_time = json_number_value(json_object_get(json, "default_nanoseconds"));
    print_plainly(title ? title : json_string_value(json_object_get(json, "kernel")));
    printf(", strides ");
    print_plainly(entry->strides);
    if (time > 0)
        printf(": %.4f ms", time * 1e-6);
    if (time > 0 && default_time > 0)
        printf(", %.2fx the default", default_time / time);
    printf("%s\n  ", *entry->tried ? ", unfinished" : "");
    print_plainly(entry->setting);
    putchar('\n');
}

static void list(invocation *call)
{
    const device_file *file = find_file(call);
    const json_t *root = read_file(call, file);
    if (command_option(call, "json")) {
        command_print_json(call, json_incref((json_t *)root));
        return;
    }
    const json_t *entries = json_object_get(root, "entries");
    size_t understood = 0;
    for (size_t k = 0; k < json_array_size(entries); k++) {
        setting_entry entry;
        if (setting_entry_read(json_array_get(entries, k), &entry)) {
            print_entry(json_array_get(entries, k), &entry);
            understood++;
        } else {
            fprintf(stderr, "%s: entry %zu is not one that this version understands; it is kept, and not used\n",
                    file->path, k + 1);
        }
    }
    binary_usage usage = trim_binaries(call, UINT64_MAX);
    printf("settings  %zu for %s, in %s\n", understood, file->facts.name, file->path);
    printf("programs  %" PRId64 " of %" PRIu64 " bytes in all, in %s/binaries\n", usage.files, usage.bytes,
           cache_folder(call));
}

static void path(invocation *call)
{
    puts(find_file(call)->path);
}

static void export(invocation *call)
{
    char *printed = settings_file_print(read_file(call, find_file(call)));
    if (!printed)
        arena_fail(call->pool, OCLK_ERROR_MEMORY, "the host is out of memory");
    command_defer(call, free, printed);
    const char *target = call->words.count > 1 ? call->words.items[1] : "-";
    os_facts facts;
    int cause = 0;
    if (strcmp(target, "-") == 0)
        fputs(printed, stdout);
    else if (os_describe(target, &facts) == 0 && facts.kind != OS_REGULAR)
        cause = file_append(target, printed, strlen(printed));
    else
        cause = file_replace(target, printed, strlen(printed), true);
    if (cause)
        command_try(call, error_set_file(&call->error, cause, "write", target));
}

/* Each goes to the file of the device that it names, so a machine with no such device can gather shards. */
static void import_one(invocation *call, const char *name, const json_t *root)
{
    char target[PATH_SIZE];
    settings_file_path(target, cache_folder(call), json_string_value(json_object_get(root, "platform")),
                       json_string_value(json_object_get(root, "device")));
    merge_report report;
    oclk_status status = settings_file_merge(target, root, false, &report, &call->error);
    if (report.kept_copy[0])
        fprintf(stderr, "%s could not be used, and is kept as %s\n", target, report.kept_copy);
    command_try(call, status);
    printf("%s: %d added, %d replaced and %d passed over, for ", name, report.added, report.replaced,
           report.passed_over);
    print_plainly(json_string_value(json_object_get(root, "device")));
    printf(", in %s\n", target);
}

/* All are read before any is merged. */
static void import(invocation *call)
{
    if (call->words.count < 2)
        command_misuse(call, "import needs the files to merge");
    json_t **roots = arena_array(call->pool, json_t *, call->words.count);
    for (int k = 1; k < call->words.count; k++) {
        const char *name = strcmp(call->words.items[k], "-") == 0 ? OS_STANDARD_INPUT : call->words.items[k];
        command_try(call, settings_file_read(name, NULL, false, &roots[k], &call->error));
        command_keep_json(call, roots[k]);
    }
    for (int k = 1; k < call->words.count; k++)
        import_one(call, call->words.items[k], roots[k]);
}

static void clear_settings(invocation *call)
{
    const device_file *file = find_file(call);
    command_try(call, settings_file_remove(file->path, &file->facts, &call->error));
    printf("cleared the settings of %s\n", file->facts.name);
}

static void clear(invocation *call)
{
    const char *which = call->words.count > 1 ? call->words.items[1] : NULL;
    if (which && strcmp(which, "settings") != 0 && strcmp(which, "programs") != 0)
        command_misuse(call, "clear takes 'settings', 'programs' or nothing, and not '%s'", which);
    if (!which || *which == 's')
        clear_settings(call);
    if (which && *which == 's')
        return;
    binary_usage left = trim_binaries(call, 0);
    if (left.files)
        arena_fail(call->pool, OCLK_ERROR_FILE, "cannot remove %" PRId64 " files in %s/binaries", left.files,
                   cache_folder(call));
    printf("cleared the compiled programs\n");
}

static void cache(invocation *call)
{
    static const struct {
        const char *name;
        int most_words;
        void (*run)(invocation *call);
    } actions[] = {{"list", 1, list},
                   {"path", 1, path},
                   {"export", 2, export},
                   {"import", INT32_MAX, import},
                   {"clear", 2, clear}};
    for (int k = 0; call->words.count && k < COUNT_OF(actions); k++) {
        if (strcmp(call->words.items[0], actions[k].name) != 0)
            continue;
        if (call->words.count > actions[k].most_words)
            command_misuse(call, "unexpected argument '%s'", call->words.items[actions[k].most_words]);
        if (command_option(call, "json") && actions[k].run != list)
            command_misuse(call, "--json is for list");
        actions[k].run(call);
        return;
    }
    command_misuse(call, "expected list, path, export, import or clear");
}

static const option options[] = {OPTION_DEVICE, OPTION_JSON, {0}};

const command cache_command = {
    .name = "cache",
    .summary = "List, find, export, merge or clear a device's tuned settings and the compiled programs.",
    .words = "list | path | export [FILE] | import FILE ... | clear [settings | programs]",
    .options = options,
    .examples = "oclk cache list\n"
                "oclk cache export shipped.json\n"
                "oclk cache import shard-1.json shard-2.json\n"
                "oclk cache clear programs\n",
    .run = cache,
};
