#include "runtime/binary_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KEY_DIGITS = 32, NAME_SIZE = 80, LARGEST_BINARY = 1 << 30 };

/* Drivers trust what they are handed, and some read past the end of a binary that was cut short. */
typedef struct binary_header {
    char magic[8];
    uint64_t key[2];
    uint64_t size, checksum; /* of the binary that follows */
} binary_header;

static binary_header header_for(digest key, const unsigned char *binary, size_t size)
{
    return (binary_header){
        {'o', 'c', 'l', 'k', 'b', 'i', 'n', '1'}, {key.high64, key.low64}, size, XXH3_64bits(binary, size)};
}

static void name_folder(char folder[PATH_SIZE], const char *cache_dir)
{
    folder[0] = '\0';
    if (*cache_dir)
        path_format(folder, "%s/binaries", cache_dir);
}

void binary_cache_open(binary_cache *cache, const char *cache_dir, uint64_t limit_bytes)
{
    *cache = (binary_cache){.limit_bytes = limit_bytes, .lock = OS_MUTEX_INITIALIZER};
    name_folder(cache->folder, cache_dir);
}

void binary_cache_close(binary_cache *cache)
{
    os_mutex_destroy(&cache->lock);
}

void binary_cache_ship(binary_cache *cache, const char *cache_dir)
{
    os_mutex_lock(&cache->lock);
    name_folder(cache->shipped_folder, cache_dir);
    os_mutex_unlock(&cache->lock);
}

digest binary_key(const char *source, const device_facts *facts)
{
    const char *names[] = {facts->platform_name, facts->platform_version, facts->name, facts->driver_version};
    uint64_t seed = 0;
    for (int k = 0; k < COUNT_OF(names); k++)
        seed = XXH3_64bits_withSeed(names[k], strlen(names[k]), seed);
    return XXH3_128bits_withSeed(source, strlen(source), seed);
}

static bool name_file(char path[PATH_SIZE], const char *folder, digest key)
{
    return *folder &&
           path_format(path, "%s/%016" PRIx64 "%016" PRIx64 ".bin", folder, (uint64_t)key.high64, (uint64_t)key.low64);
}

static unsigned char *load_file(const char *path, digest key, size_t *size)
{
    char *bytes;
    size_t length;
    if (file_read(path, LARGEST_BINARY, &bytes, &length) != 0)
        return NULL;
    if (length > sizeof(binary_header)) {
        *size = length - sizeof(binary_header);
        binary_header wanted = header_for(key, (unsigned char *)bytes + sizeof wanted, *size);
        if (memcmp(bytes, &wanted, sizeof wanted) == 0)
            return memmove(bytes, bytes + sizeof wanted, *size);
    }
    free(bytes);
    return NULL;
}

unsigned char *binary_cache_load(binary_cache *cache, digest key, size_t *size)
{
    char path[PATH_SIZE];
    unsigned char *binary = name_file(path, cache->folder, key) ? load_file(path, key, size) : NULL;
    if (binary) {
        /* The time of last change serves as the time of last use. */
        os_touch(path);
        return binary;
    }
    os_mutex_lock(&cache->lock);
    bool named = name_file(path, cache->shipped_folder, key);
    os_mutex_unlock(&cache->lock);
    return named ? load_file(path, key, size) : NULL;
}

bool binary_cache_has_place(binary_cache *cache, digest key)
{
    char path[PATH_SIZE];
    bool is_made = name_file(path, cache->folder, key) && file_make_parents(path) == 0;
    os_folder *folder = is_made ? os_folder_open(cache->folder) : NULL;
    if (folder)
        os_folder_close(folder);
    cache->failed_saves += !folder;
    return folder != NULL;
}

void binary_cache_save(binary_cache *cache, digest key, const unsigned char *binary, size_t size)
{
    char path[PATH_SIZE];
    binary_header header = header_for(key, binary, size);
    size_t length = sizeof header + size;
    bool has_place =
        length <= cache->limit_bytes && name_file(path, cache->folder, key) && file_make_parents(path) == 0;
    unsigned char *bytes = has_place ? malloc(length) : NULL;
    if (bytes) {
        memcpy(bytes, &header, sizeof header);
        memcpy(bytes + sizeof header, binary, size);
    }
    if (bytes && file_replace(path, bytes, length, false) == 0)
        binary_cache_trim(cache, cache->limit_bytes);
    else
        cache->failed_saves++;
    free(bytes);
}

typedef struct cached_file {
    char name[NAME_SIZE];
    uint64_t bytes;
    int64_t used;
} cached_file;

typedef struct folder_listing {
    arena pool;
    const char *path;
    os_folder *folder;
    LIST(cached_file) files;
} folder_listing;

/* What a killed writer left behind counts too. Whatever else is in the folder is not ours to delete. */
static bool is_ours(const char *name)
{
    return strspn(name, "0123456789abcdef") == KEY_DIGITS && strncmp(name + KEY_DIGITS, ".bin", 4) == 0 &&
           strlen(name) < NAME_SIZE;
}

static void list_files(void *data)
{
    folder_listing *listing = data;
    for (const char *name; (name = os_folder_next(listing->folder));) {
        char path[PATH_SIZE];
        os_facts facts;
        if (!is_ours(name) || !path_format(path, "%s/%s", listing->path, name) || os_describe(path, &facts) != 0)
            continue;
        cached_file file = {.bytes = facts.bytes, .used = facts.modified};
        memcpy(file.name, name, strlen(name));
        list_push(&listing->pool, &listing->files, file);
    }
}

static int newest_first(const void *left, const void *right)
{
    int64_t a = ((const cached_file *)left)->used, b = ((const cached_file *)right)->used;
    return (a < b) - (a > b);
}

binary_usage binary_cache_trim(const binary_cache *cache, uint64_t limit_bytes)
{
    binary_usage kept = {0};
    folder_listing listing = {.path = cache->folder, .folder = os_folder_open(cache->folder)};
    if (!listing.folder)
        return kept;
    if (arena_run(&listing.pool, list_files, &listing, NULL) == OCLK_OK && listing.files.count) {
        qsort(listing.files.items, (size_t)listing.files.count, sizeof(cached_file), newest_first);
        uint64_t seen = 0;
        list_each (file, listing.files) {
            seen += file->bytes;
            bool wanted = limit_bytes && seen <= limit_bytes;
            char path[PATH_SIZE];
            if (wanted || !path_format(path, "%s/%s", cache->folder, file->name) || os_remove(path) != 0)
                kept = (binary_usage){kept.files + 1, kept.bytes + file->bytes};
        }
    }
    arena_release(&listing.pool);
    os_folder_close(listing.folder);
    return kept;
}
