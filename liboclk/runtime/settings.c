#include "runtime/settings.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Beyond FARTHEST in any size, a setting says little about a shape, and the default is the better guess. */
enum { STEPS_IN_DOUBLING = 64, FARTHEST = 3 * STEPS_IN_DOUBLING, SIZES_COMPARED = 16, MAX_NEAREST = 8 };

typedef struct stored_setting {
    uint64_t group; /* of the kernel and the strides */
    uint64_t exact; /* of the sizes' classes */
    int arrival;
    int size_count;
    int16_t scales[SIZES_COMPARED];
    const int64_t *classes;
    const char *setting, *tried;
} stored_setting;

static uint64_t group_of(uint64_t kernel, const char *strides)
{
    return XXH3_64bits_withSeed(strides, strlen(strides), kernel);
}

/* A logarithm, on which 0, 1 and the negative numbers are far from the rest, since they change a kernel's structure. It
 * is three times as steep among sizes that do not fill a register tile. */
static int16_t scale_of(int64_t size)
{
    enum { THIN_DOUBLINGS = 4 };
    double doublings = size == 0 ? -100 : size == 1 ? -50 : size < 0 ? log2((double)-size) - 200 : log2((double)size);
    if (size > 1 && doublings < THIN_DOUBLINGS)
        doublings -= 2 * (THIN_DOUBLINGS - doublings);
    return (int16_t)lround(doublings * STEPS_IN_DOUBLING);
}

static int compare_keys(const stored_setting *a, const stored_setting *b)
{
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->exact > b->exact) - (a->exact < b->exact);
}

static int by_key_then_latest(const void *left, const void *right)
{
    const stored_setting *a = left;
    const stored_setting *b = right;
    int order = compare_keys(a, b);
    return order ? order : b->arrival - a->arrival;
}

static const char *copy_string(arena *pool, const char *string)
{
    return arena_copy(pool, string, strlen(string) + 1, 1);
}

typedef struct addition {
    setting_store *store;
    const json_t *entries;
} addition;

static void add_entries(void *data)
{
    setting_store *store = ((addition *)data)->store;
    const json_t *entries = ((addition *)data)->entries;
    for (size_t position = 0; position < json_array_size(entries); position++) {
        setting_entry entry;
        if (!setting_entry_read(json_array_get(entries, position), &entry))
            continue;
        stored_setting stored = {.group = group_of(entry.kernel, entry.strides),
                                 .exact = entry.size_classes,
                                 .arrival = store->entries.count,
                                 .size_count = (int)json_array_size(entry.sizes),
                                 .setting = copy_string(&store->pool, entry.setting),
                                 .tried = *entry.tried ? copy_string(&store->pool, entry.tried) : ""};
        for (int k = 0; k < stored.size_count && k < SIZES_COMPARED; k++)
            stored.scales[k] = scale_of(json_whole_value(json_array_get(entry.sizes, (size_t)k)));
        int64_t *classes = arena_array(&store->pool, int64_t, stored.size_count);
        for (int k = 0; k < stored.size_count; k++)
            classes[k] = signed_class(json_whole_value(json_array_get(entry.sizes, (size_t)k)));
        stored.classes = classes;
        list_push(&store->pool, &store->entries, stored);
    }
}

static oclk_status add_locked(setting_store *store, const json_t *entries, oclk_error *error)
{
    int before = store->entries.count;
    oclk_status status = arena_run(&store->pool, add_entries, &(addition){store, entries}, error);
    if (status)
        store->entries.count = before;
    else if (store->entries.count)
        qsort(store->entries.items, (size_t)store->entries.count, sizeof(stored_setting), by_key_then_latest);
    return status;
}

static void lock_and_read(setting_store *store)
{
    os_mutex_lock(&store->lock);
    if (store->has_read_file || !store->path[0])
        return;
    json_t *root = NULL;
    store->trouble.status = OCLK_OK;
    if (settings_file_read(store->path, store->facts, true, &root, &store->trouble) == OCLK_OK && root)
        add_locked(store, json_object_get(root, "entries"), &store->trouble);
    json_decref(root);
    store->has_read_file = store->trouble.status != OCLK_ERROR_MEMORY;
}

void settings_open(setting_store *store, const char *cache_dir, const device_facts *facts)
{
    *store = (setting_store){.facts = facts, .lock = OS_MUTEX_INITIALIZER};
    settings_file_path(store->path, cache_dir, facts->platform_name, facts->name);
}

void settings_close(setting_store *store)
{
    arena_release(&store->pool);
    os_mutex_destroy(&store->lock);
}

oclk_status settings_add(setting_store *store, const json_t *entries, oclk_error *error)
{
    lock_and_read(store);
    oclk_status status = add_locked(store, entries, error);
    store->generation++;
    os_mutex_unlock(&store->lock);
    return status;
}

oclk_status settings_check(setting_store *store, oclk_error *error)
{
    lock_and_read(store);
    oclk_status status = store->trouble.status;
    if (status && error)
        *error = store->trouble;
    os_mutex_unlock(&store->lock);
    return status;
}

/* The position of the first entry that is not before `key`. */
static int lower_bound(const setting_store *store, const stored_setting *key)
{
    int lo = 0;
    for (int hi = store->entries.count; lo < hi;) {
        int middle = lo + (hi - lo) / 2;
        if (compare_keys(&store->entries.items[middle], key) < 0)
            lo = middle + 1;
        else
            hi = middle;
    }
    return lo;
}

static bool is_ignored(uint64_t ignored, int position)
{
    return position < 64 && (ignored >> position & 1);
}

/* Version 1.0 stored the values of the scalars that are now ignored. */
static const stored_setting *find_ignoring(const setting_store *store, uint64_t group, const call_shape *shape)
{
    const stored_setting *entries = store->entries.items, *latest = NULL;
    for (int at = lower_bound(store, &(stored_setting){.group = group});
         at < store->entries.count && entries[at].group == group; at++) {
        bool is_same = entries[at].size_count == shape->size_count;
        for (int k = 0; k < shape->size_count && is_same; k++)
            is_same = is_ignored(shape->ignored, k) || entries[at].classes[k] == signed_class(shape->sizes[k]);
        if (is_same && (!latest || entries[at].arrival > latest->arrival))
            latest = &entries[at];
    }
    return latest;
}

static const stored_setting *find_exact(const setting_store *store, uint64_t kernel, const call_shape *shape)
{
    stored_setting key = {.group = group_of(kernel, shape->strides)};
    for (int k = 0; k < shape->size_count; k++)
        key.exact = size_classes_add(key.exact, shape->sizes[k]);
    if (shape->ignored)
        return find_ignoring(store, key.group, shape);
    int position = lower_bound(store, &key);
    bool found = position < store->entries.count && compare_keys(&store->entries.items[position], &key) == 0;
    return found ? &store->entries.items[position] : NULL;
}

typedef struct ranking {
    const char *settings[MAX_NEAREST + 1];
    int distances[MAX_NEAREST + 1];
    int count, capacity;
} ranking;

static void rank(ranking *nearest, const char *setting, int distance)
{
    int at = 0;
    while (at < nearest->count && strcmp(nearest->settings[at], setting) != 0)
        at++;
    if (at < nearest->count && nearest->distances[at] <= distance)
        return;
    if (at == nearest->count && nearest->count < nearest->capacity)
        nearest->count++;
    for (; at > 0 && nearest->distances[at - 1] > distance; at--) {
        nearest->settings[at] = nearest->settings[at - 1];
        nearest->distances[at] = nearest->distances[at - 1];
    }
    nearest->settings[at] = setting;
    nearest->distances[at] = distance;
}

/* Stops, and gives `limit`, as soon as the distance is that or more. Most entries of a large cache stop at once. */
static int distance_between(const stored_setting *a, const stored_setting *b, uint64_t ignored, int limit)
{
    int distance = 0;
    for (int k = 0; k < a->size_count && k < SIZES_COMPARED; k++) {
        int gap = is_ignored(ignored, k) ? 0 : abs(a->scales[k] - b->scales[k]);
        distance += gap;
        if (gap > FARTHEST || distance >= limit)
            return limit;
    }
    return a->size_count == b->size_count ? distance : limit;
}

static void rank_neighbours(const setting_store *store, uint64_t kernel, const call_shape *shape, ranking *nearest)
{
    stored_setting key = {.group = group_of(kernel, shape->strides), .size_count = shape->size_count};
    for (int k = 0; k < key.size_count && k < SIZES_COMPARED; k++)
        key.scales[k] = scale_of(shape->sizes[k]);
    const stored_setting *entries = store->entries.items;
    for (int at = lower_bound(store, &key); at < store->entries.count && entries[at].group == key.group; at++) {
        int limit = nearest->count < nearest->capacity ? INT_MAX : nearest->distances[nearest->count - 1];
        int distance = distance_between(&key, &entries[at], shape->ignored, limit);
        bool is_superseded = at > 0 && compare_keys(&entries[at - 1], &entries[at]) == 0;
        if (distance < limit && !is_superseded)
            rank(nearest, entries[at].setting, distance);
    }
}

int settings_nearest(setting_store *store, uint64_t kernel, const call_shape *shape, const char **settings,
                     int capacity)
{
    ranking nearest = {.capacity = capacity < MAX_NEAREST ? capacity : MAX_NEAREST};
    lock_and_read(store);
    const stored_setting *exact = find_exact(store, kernel, shape);
    if (exact)
        rank(&nearest, exact->setting, -1);
    if (nearest.count < nearest.capacity)
        rank_neighbours(store, kernel, shape, &nearest);
    os_mutex_unlock(&store->lock);
    memcpy(settings, nearest.settings, (size_t)nearest.count * sizeof *settings);
    return nearest.count;
}

const char *settings_tried(setting_store *store, uint64_t kernel, const call_shape *shape)
{
    lock_and_read(store);
    const stored_setting *exact = find_exact(store, kernel, shape);
    const char *tried = exact ? exact->tried : NULL;
    os_mutex_unlock(&store->lock);
    return tried;
}

bool settings_is_borrowed(setting_store *store, uint64_t kernel, const call_shape *shape, int position)
{
    return position > 0 || !settings_tried(store, kernel, shape);
}
