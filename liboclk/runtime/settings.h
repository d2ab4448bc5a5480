/* The tuned settings that a context knows: those of the device's cache file, read at the first need, and whatever has
 * been loaded or tuned since, which wins over them. */
#ifndef OCLK_RUNTIME_SETTINGS_H
#define OCLK_RUNTIME_SETTINGS_H

#include "base/os.h"
#include "runtime/settings_file.h"
#include "runtime/shape.h"

#include <stdatomic.h>

/* How many of the nearest tuned settings a call tries before it takes the defaults. */
enum { TUNED_SETTINGS_TRIED = 3 };

typedef struct setting_store {
    char path[PATH_SIZE]; /* empty if there is no file to use */
    const device_facts *facts;
    atomic_int generation;

    os_mutex lock;
    bool has_read_file;
    oclk_error trouble; /* why the file was not used; OCLK_OK if it was, or is not there */
    arena pool;
    LIST(struct stored_setting) entries; /* sorted */
} setting_store;

void settings_open(setting_store *store, const char *cache_dir, const device_facts *facts);
void settings_close(setting_store *store);

/* Changes whenever a look-up might give another answer than before. */
static inline int settings_generation(setting_store *store)
{
    return store->generation;
}

/* Writes up to `capacity` different settings of the kernel and returns how many: that of the shape's own class, then
 * those of the nearest classes with the same strides. They last as long as the store. */
int settings_nearest(setting_store *store, uint64_t kernel, const call_shape *shape, const char **settings,
                     int capacity);
/* Whether the setting at that position of what settings_nearest() gives is a neighbour's. */
bool settings_is_borrowed(setting_store *store, uint64_t kernel, const call_shape *shape, int position);
/* What a search of the shape's class had tried when it was stopped; "" if it finished, and NULL if there was none. */
const char *settings_tried(setting_store *store, uint64_t kernel, const call_shape *shape);
/* Takes in a JSON array of entries, passing over those that it does not understand. */
oclk_status settings_add(setting_store *store, const json_t *entries, oclk_error *error);
/* Reports why the device's file cannot be used, if it cannot. */
oclk_status settings_check(setting_store *store, oclk_error *error);

#endif
