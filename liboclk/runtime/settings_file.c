#include "runtime/settings_file.h"

#include "runtime/context.h"
#include "runtime/device_model.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_FILE = 256 << 20, SLUG_SIZE = 81, KERNEL_DIGITS = 16, MAX_KEPT_COPIES = 1000 };

bool json_is_whole(const json_t *json)
{
    double real = json_real_value(json);
    return json_is_integer(json) || (json_is_real(json) && fabs(real) <= 0x1p53 && real == floor(real));
}

int64_t json_whole_value(const json_t *json)
{
    return json_is_real(json) && json_is_whole(json) ? (int64_t)json_real_value(json) : json_integer_value(json);
}

uint64_t size_classes_add(uint64_t hash, int64_t size)
{
    int64_t class = signed_class(size);
    return XXH3_64bits_withSeed(&class, sizeof class, hash);
}

bool setting_entry_read(const json_t *json, setting_entry *entry)
{
    const char *kernel = json_string_value(json_object_get(json, "kernel"));
    const char *tried = json_string_value(json_object_get(json, "tried"));
    *entry = (setting_entry){.strides = json_string_value(json_object_get(json, "strides")),
                             .sizes = json_object_get(json, "sizes"),
                             .setting = json_string_value(json_object_get(json, "setting")),
                             .tried = tried ? tried : "",
                             .time = json_whole_value(json_object_get(json, "time"))};
    if (json_object_get(json, "kind") || !kernel || strlen(kernel) != KERNEL_DIGITS ||
        strspn(kernel, "0123456789abcdefABCDEF") != KERNEL_DIGITS || !entry->strides || !entry->setting ||
        !json_is_array(entry->sizes))
        return false;
    entry->kernel = strtoull(kernel, NULL, 16);
    for (size_t k = 0; k < json_array_size(entry->sizes); k++) {
        const json_t *size = json_array_get(entry->sizes, k);
        if (!json_is_whole(size) || json_whole_value(size) < -IR_MAX_EXTENT || json_whole_value(size) > IR_MAX_EXTENT)
            return false;
        entry->size_classes = size_classes_add(entry->size_classes, json_whole_value(size));
    }
    return true;
}

/* Only ASCII letters, digits and hyphens, so that no name can lead out of the folder. */
static void make_slug(char slug[SLUG_SIZE], const char *name)
{
    size_t length = 0;
    for (; *name && length < SLUG_SIZE - 1; name++) {
        char letter = (char)(*name >= 'A' && *name <= 'Z' ? *name - 'A' + 'a' : *name);
        if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9'))
            slug[length++] = letter;
        else if (length && slug[length - 1] != '-')
            slug[length++] = '-';
    }
    slug[length - (length && slug[length - 1] == '-')] = '\0';
}

void settings_file_path(char path[PATH_SIZE], const char *cache_dir, const char *platform, const char *device)
{
    char slug[SLUG_SIZE], room[DEVICE_NAME_SIZE];
    device = device_model(device, room);
    make_slug(slug, device);
    uint64_t hash = XXH3_64bits_withSeed(device, strlen(device), XXH3_64bits(platform, strlen(platform)));
    path[0] = '\0';
    if (*cache_dir)
        path_format(path, "%s/settings/%s%s%08" PRIx32 ".json", cache_dir, slug, *slug ? "-" : "", (uint32_t)hash);
}

json_t *json_integers(const int64_t *values, int count)
{
    json_t *array = json_array();
    for (int k = 0; array && k < count; k++) {
        if (json_array_append_new(array, json_integer(values[k])) != 0) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

json_t *settings_file_new(const char *platform, const char *device)
{
    char room[DEVICE_NAME_SIZE];
    return json_pack("{s:i, s:s, s:s, s:[]}", "format", SETTINGS_FORMAT, "platform", platform, "device",
                     device_model(device, room), "entries");
}

static const char *field(const json_t *root, const char *key)
{
    return json_string_value(json_object_get(root, key));
}

static oclk_status check_device(const json_t *root, const char *name, const char *platform, const char *device,
                                oclk_error *error)
{
    char rooms[2][DEVICE_NAME_SIZE];
    if (strcmp(field(root, "platform"), platform) == 0 &&
        strcmp(device_model(field(root, "device"), rooms[0]), device_model(device, rooms[1])) == 0)
        return OCLK_OK;
    return error_set(error, OCLK_ERROR_FILE, "%s holds settings for another device: %s (%s), and not %s (%s)", name,
                     field(root, "device"), field(root, "platform"), device, platform);
}

static oclk_status validate(const json_t *root, const char *name, const device_facts *facts, oclk_error *error)
{
    int64_t format = json_whole_value(json_object_get(root, "format"));
    if (format > SETTINGS_FORMAT)
        return error_set(error, OCLK_ERROR_FILE,
                         "%s is in format %" PRId64 ", from a newer oclk; this one reads format %d", name, format,
                         SETTINGS_FORMAT);
    const char *missing = format < 1                                         ? "number \"format\""
                          : !field(root, "platform")                         ? "string \"platform\""
                          : !field(root, "device")                           ? "string \"device\""
                          : !json_is_array(json_object_get(root, "entries")) ? "array \"entries\""
                                                                             : NULL;
    if (missing)
        return error_set(error, OCLK_ERROR_FILE, "%s is not a setting cache: it lacks the %s", name, missing);
    return facts ? check_device(root, name, facts->platform_name, facts->name, error) : OCLK_OK;
}

oclk_status json_text_start(const char **bytes, size_t *length, const char *name, oclk_error *error)
{
    if (*length >= 2 && (memcmp(*bytes, "\xff\xfe", 2) == 0 || memcmp(*bytes, "\xfe\xff", 2) == 0))
        return error_set(error, OCLK_ERROR_FILE, "%s:1: the file is in UTF-16: save it as UTF-8", name);
    while (*length >= 3 && memcmp(*bytes, "\xef\xbb\xbf", 3) == 0) {
        *bytes += 3;
        *length -= 3;
    }
    return OCLK_OK;
}

oclk_status settings_file_parse(const char *bytes, size_t length, const char *name, const device_facts *facts,
                                json_t **root, oclk_error *error)
{
    *root = NULL;
    oclk_status status = json_text_start(&bytes, &length, name, error);
    if (status)
        return status;
    json_error_t complaint;
    errno = 0;
    json_t *parsed = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, &complaint);
    /* Jansson may report running out of memory as bad syntax, which would get a good file set aside. */
    if (!parsed && (errno == ENOMEM || !complaint.text[0]))
        return error_memory(error);
    if (!parsed)
        return error_set(error, OCLK_ERROR_FILE, "%s:%d: %s", name, complaint.line, complaint.text);
    status = validate(parsed, name, facts, error);
    if (status)
        json_decref(parsed);
    else
        *root = parsed;
    return status;
}

static oclk_status read_one(const char *path, const device_facts *facts, bool optional, json_t **root,
                            oclk_error *error)
{
    *root = NULL;
    char *bytes;
    size_t length;
    int cause = file_read(path, LARGEST_FILE, &bytes, &length);
    if (cause)
        return optional && (cause == ENOENT || cause == ENOTDIR) ? OCLK_OK : error_set_file(error, cause, "read", path);
    oclk_status status = settings_file_parse(bytes, length, path, facts, root, error);
    free(bytes);
    return status;
}

typedef struct printer {
    char *chars;
    size_t length, capacity;
    bool failed;
} printer;

static int print_bytes(const char *bytes, size_t length, void *data)
{
    printer *out = data;
    if (out->length + length >= out->capacity) {
        size_t capacity = 2 * (out->length + length) + 1;
        char *grown = realloc(out->chars, capacity);
        if (!grown) {
            out->failed = true;
            return -1;
        }
        out->chars = grown;
        out->capacity = capacity;
    }
    memcpy(out->chars + out->length, bytes, length);
    out->length += length;
    out->chars[out->length] = '\0';
    return 0;
}

/* `value` may be NULL. */
static void print(printer *out, const char *before, const json_t *value)
{
    print_bytes(before, strlen(before), out);
    if (value && json_dump_callback(value, print_bytes, out, JSON_ENCODE_ANY) != 0)
        out->failed = true;
}

char *settings_file_print(const json_t *root)
{
    printer out = {0};
    const json_t *entries = json_object_get(root, "entries");
    print(&out, "{", NULL);
    for (void *at = json_object_iter((json_t *)root); at; at = json_object_iter_next((json_t *)root, at)) {
        if (strcmp(json_object_iter_key(at), "entries") == 0)
            continue;
        json_t *key = json_string(json_object_iter_key(at));
        out.failed |= !key;
        print(&out, "\n  ", key);
        print(&out, ": ", json_object_iter_value(at));
        print(&out, ",", NULL);
        json_decref(key);
    }
    print(&out, "\n  \"entries\": [", NULL);
    for (size_t k = 0; k < json_array_size(entries); k++)
        print(&out, k ? ",\n    " : "\n    ", json_array_get(entries, k));
    print(&out, "\n  ]\n}\n", NULL);
    if (!out.failed)
        return out.chars;
    free(out.chars);
    return NULL;
}

/* Entries are found through a JSON object from their keys, so that merging large files is not quadratic. */
enum { KEY_SIZE = 33 };

static void entry_key(char key[KEY_SIZE], const setting_entry *entry)
{
    snprintf(key, KEY_SIZE, "%016" PRIx64 "%016" PRIx64, entry->kernel,
             (uint64_t)XXH3_64bits_withSeed(entry->strides, strlen(entry->strides), entry->size_classes));
}

static bool contains(const json_t *array, const json_t *value)
{
    for (size_t k = 0; k < json_array_size(array); k++)
        if (json_equal(json_array_get(array, k), value))
            return true;
    return false;
}

/* These return false if memory runs out. */
static bool replace_entry(json_t *old, json_t *incoming)
{
    static const char *const measured[] = {"tried", "time", "nanoseconds", "default_nanoseconds", "driver"};
    for (int k = 0; k < COUNT_OF(measured); k++)
        json_object_del(old, measured[k]);
    return json_object_update(old, incoming) == 0;
}

static bool merge_entry(json_t *entries, json_t *index, json_t *incoming, bool overrule, merge_report *report)
{
    setting_entry entry;
    setting_entry old_entry;
    char key[KEY_SIZE] = "";
    if (setting_entry_read(incoming, &entry))
        entry_key(key, &entry);
    json_t *old = json_object_get(index, key);
    if (old ? json_equal(old, incoming) ||
                  (!overrule && setting_entry_read(old, &old_entry) && old_entry.time > entry.time)
            : !*key && contains(entries, incoming)) {
        report->passed_over++;
        return true;
    }
    if (old) {
        report->replaced++;
        return replace_entry(old, incoming);
    }
    report->added++;
    json_t *copy = json_deep_copy(incoming);
    return json_array_append_new(entries, copy) == 0 && (!*key || json_object_set(index, key, copy) == 0);
}

static bool merge_roots(json_t *root, const json_t *incoming, bool overrule, merge_report *report)
{
    json_t *entries = json_object_get(root, "entries");
    json_t *index = json_object();
    bool fine = index && json_object_update_missing(root, (json_t *)incoming) == 0;
    for (size_t k = 0; fine && k < json_array_size(entries); k++) {
        setting_entry entry;
        char key[KEY_SIZE];
        if (!setting_entry_read(json_array_get(entries, k), &entry))
            continue;
        entry_key(key, &entry);
        fine = json_object_set(index, key, json_array_get(entries, k)) == 0;
    }
    const json_t *arrivals = json_object_get(incoming, "entries");
    for (size_t k = 0; fine && k < json_array_size(arrivals); k++)
        fine = merge_entry(entries, index, json_array_get(arrivals, k), overrule, report);
    json_decref(index);
    return fine;
}

/* Version 1.0 named a file after the device's whole name, so a model whose name has versions in it may have several
 * such files beside its own. They are read with it, and never written. */
typedef struct older_files {
    const char *own_path;
    const device_facts *facts;
    os_folder *folder;    /* NULL if there can be none */
    char stem[SLUG_SIZE]; /* with which their names start */
    char path[PATH_SIZE]; /* of the one that was found last */
} older_files;

static void older_open(older_files *older, const char *path, const device_facts *facts)
{
    *older = (older_files){path, facts, .folder = NULL};
    char room[DEVICE_NAME_SIZE];
    if (device_model(facts->name, room) != room)
        return;
    room[strcspn(room, "(")] = '\0';
    make_slug(older->stem, room);
    if (path_format(older->path, "%.*s.", (int)(path_name(path) - path), path))
        older->folder = os_folder_open(older->path);
}

/* `*root` is NULL after the last. Files that cannot be read, or are another device's, are passed over. */
static oclk_status older_next(older_files *older, json_t **root)
{
    const char *own = older->own_path;
    *root = NULL;
    for (const char *name; !*root && older->folder && (name = os_folder_next(older->folder));) {
        const char *suffix = strrchr(name, '.');
        if (strncmp(name, older->stem, strlen(older->stem)) == 0 && suffix && strcmp(suffix, ".json") == 0 &&
            strcmp(name, path_name(own)) != 0 &&
            path_format(older->path, "%.*s%s", (int)(path_name(own) - own), own, name) &&
            read_one(older->path, older->facts, true, root, NULL) == OCLK_ERROR_MEMORY)
            return OCLK_ERROR_MEMORY;
    }
    return OCLK_OK;
}

static void older_close(older_files *older)
{
    if (older->folder)
        os_folder_close(older->folder);
}

/* Replaces `*root`, which may be NULL, by the older files' entries with its own over them. False if memory runs out. */
static bool add_older_entries(const char *path, const device_facts *facts, json_t **root)
{
    older_files older;
    older_open(&older, path, facts);
    merge_report unused = {0};
    json_t *all = NULL, *next;
    bool fine = true;
    while (fine && (fine = older_next(&older, &next) == OCLK_OK) && next) {
        all = all ? all : settings_file_new(facts->platform_name, facts->name);
        fine = all && merge_roots(all, next, false, &unused);
        json_decref(next);
    }
    older_close(&older);
    if (all) {
        fine = fine && (!*root || merge_roots(all, *root, true, &unused));
        json_decref(*root);
        *root = all;
    }
    return fine;
}

oclk_status settings_file_read(const char *path, const device_facts *facts, bool in_cache, json_t **root,
                               oclk_error *error)
{
    oclk_status status = read_one(path, facts, in_cache, root, error);
    if (status || !in_cache || add_older_entries(path, facts, root))
        return status;
    json_decref(*root);
    *root = NULL;
    return error_memory(error);
}

static oclk_status remove_one(const char *path, oclk_error *error)
{
    os_facts facts;
    file_lock held;
    int cause = os_describe(path, &facts);
    if (!cause && !(cause = file_lock_take(path, &held))) {
        cause = os_remove(path);
        file_lock_release(&held);
    }
    return cause && cause != ENOENT ? error_set_file(error, cause, "remove", path) : OCLK_OK;
}

oclk_status settings_file_remove(const char *path, const device_facts *facts, oclk_error *error)
{
    older_files older;
    older_open(&older, path, facts);
    oclk_status status = remove_one(path, error);
    for (json_t *root; !status;) {
        status = older_next(&older, &root) ? error_memory(error) : OCLK_OK;
        if (!root)
            break;
        json_decref(root);
        status = remove_one(older.path, error);
    }
    older_close(&older);
    return status;
}

static oclk_status keep_copy(const char *path, const char *bytes, size_t length, char copy[PATH_SIZE],
                             oclk_error *error)
{
    int cause = EEXIST;
    for (int number = 1; number <= MAX_KEPT_COPIES && cause == EEXIST; number++) {
        if (!path_format(copy, "%s.kept-%d", path, number))
            cause = ENAMETOOLONG;
        else if (!file_exists(copy))
            cause = file_replace(copy, bytes, length, true);
    }
    return cause ? error_set_file(error, cause, "keep a copy of", path) : OCLK_OK;
}

/* When Jansson cannot grow its buffer it may drop a character and go on. What is read here gets written back, so it is
 * trusted only if a second reading agrees. */
static oclk_status parse_twice(const char *bytes, size_t length, const char *path, json_t **root)
{
    json_t *again;
    oclk_status status = settings_file_parse(bytes, length, path, NULL, root, NULL);
    if (settings_file_parse(bytes, length, path, NULL, &again, NULL) != status ||
        (again && !json_equal(*root, again))) {
        json_decref(*root);
        *root = NULL;
        status = OCLK_ERROR_MEMORY;
    }
    json_decref(again);
    return status;
}

/* What is there; or, once any file that cannot be used has been copied, a new start. */
static oclk_status read_for_merge(const char *path, const json_t *incoming, json_t **root, merge_report *report,
                                  oclk_error *error)
{
    const char *platform = field(incoming, "platform");
    const char *device = field(incoming, "device");
    char *bytes;
    size_t length;
    int cause = file_read(path, LARGEST_FILE, &bytes, &length);
    if (cause && cause != ENOENT)
        return error_set_file(error, cause, "read", path);
    oclk_status status = cause ? OCLK_OK : parse_twice(bytes, length, path, root);
    if (*root && check_device(*root, path, platform, device, NULL)) {
        json_decref(*root);
        *root = NULL;
    }
    if (status == OCLK_ERROR_MEMORY)
        error_memory(error);
    else if (!cause && !*root)
        status = keep_copy(path, bytes, length, report->kept_copy, error);
    free(bytes);
    if (!status && !*root && !(*root = settings_file_new(platform, device)))
        return error_memory(error);
    return status;
}

static oclk_status lock(const char *path, file_lock *held, oclk_error *error)
{
    if (!*path)
        return error_set(error, OCLK_ERROR_FILE,
                         "there is no folder for the cache: set OCLK_CACHE_DIR or " OS_HOME_VARIABLE);
    int cause = file_make_parents(path);
    if (!cause)
        cause = file_lock_take(path, held);
    return cause ? error_set_file(error, cause, "write", path) : OCLK_OK;
}

oclk_status settings_file_merge(const char *path, const json_t *incoming, bool overrule, merge_report *report,
                                oclk_error *error)
{
    *report = (merge_report){0};
    file_lock held;
    oclk_status status = lock(path, &held, error);
    if (status)
        return status;
    json_t *root = NULL;
    char *printed = NULL;
    status = read_for_merge(path, incoming, &root, report, error);
    if (!status && merge_roots(root, incoming, overrule, report))
        printed = settings_file_print(root);
    if (printed) {
        int cause = file_replace_locked(&held, path, printed, strlen(printed));
        status = cause ? error_set_file(error, cause, "write", path) : OCLK_OK;
    } else if (!status) {
        status = error_memory(error);
    }
    free(printed);
    json_decref(root);
    file_lock_release(&held);
    return status;
}

oclk_status settings_file_probe(const char *path, oclk_error *error)
{
    file_lock held;
    oclk_status status = lock(path, &held, error);
    if (status)
        return status;
    char probe[PATH_SIZE];
    char block[4096] = {0};
    int cause = path_format(probe, "%s.probe", path) ? file_replace(probe, block, sizeof block, false) : ENAMETOOLONG;
    if (!cause)
        os_remove(probe);
    file_lock_release(&held);
    return cause ? error_set_file(error, cause, "write", path) : OCLK_OK;
}
