/* The file of tuned settings for one platform and device model. Its format is in docs/tuning.md.
 * Readers take no lock, since writers rename a whole new file into place. */
#ifndef OCLK_RUNTIME_SETTINGS_FILE_H
#define OCLK_RUNTIME_SETTINGS_FILE_H

#include "runtime/file.h"
#include "runtime/runtime.h"

#include <jansson.h>

enum { SETTINGS_FORMAT = 1 };

/* Borrowed from the JSON. */
typedef struct setting_entry {
    uint64_t kernel;
    const char *strides;
    const json_t *sizes;
    uint64_t size_classes; /* size_classes_add() of each size in turn, from 0 */
    const char *setting;
    const char *tried; /* "" if it has none */
    int64_t time;      /* 0 if it has none */
} setting_entry;

/* False for an entry that this version does not understand. */
bool setting_entry_read(const json_t *json, setting_entry *entry);
uint64_t size_classes_add(uint64_t hash, int64_t size);

/* Empty if `cache_dir` is. Here and below, a device stands for its device_model(). */
void settings_file_path(char path[PATH_SIZE], const char *cache_dir, const char *platform, const char *device);
/* A file with no entries; NULL if memory runs out. */
json_t *settings_file_new(const char *platform, const char *device);

/* Both check the format and, unless `facts` is NULL, that the file is for that device. The caller releases `*root`.
 * `name` is for messages. A path that is `in_cache` comes from settings_file_path() for `facts`: then the entries
 * stored under the model's older names are added, and `*root` is NULL if there is no file at all. */
oclk_status settings_file_parse(const char *bytes, size_t length, const char *name, const device_facts *facts,
                                json_t **root, oclk_error *error);
oclk_status settings_file_read(const char *path, const device_facts *facts, bool in_cache, json_t **root,
                               oclk_error *error);
/* With one entry on each line. The caller frees the result, which is NULL if memory runs out. */
char *settings_file_print(const json_t *root);

typedef struct merge_report {
    int added, replaced, passed_over;
    char kept_copy[PATH_SIZE]; /* where a file that could not be used was saved; else empty */
} merge_report;

/* Merges a checked file into the one at `path`, under its lock. Of two entries for one class the later in time wins,
 * or with `overrule` the incoming one. Whatever this version does not understand is kept. */
oclk_status settings_file_merge(const char *path, const json_t *incoming, bool overrule, merge_report *report,
                                oclk_error *error);
/* Removes the device's file in a cache, and those under its model's older names. */
oclk_status settings_file_remove(const char *path, const device_facts *facts, oclk_error *error);
/* Fails if a merge into `path` could not be written. Changes no setting. */
oclk_status settings_file_probe(const char *path, oclk_error *error);

/* NULL if memory runs out. */
json_t *json_integers(const int64_t *values, int count);
/* Some JSON writers give every number a point, so 1.0 and 1e3 count as whole. The value of anything else is 0. */
bool json_is_whole(const json_t *json);
int64_t json_whole_value(const json_t *json);
/* Skips a byte-order mark. Fails, with a message that says so, on UTF-16. */
oclk_status json_text_start(const char **bytes, size_t *length, const char *name, oclk_error *error);

#endif
