/* Compiled programs on disk, one checksummed file each. Nothing here can fail: trouble is a miss, or no file saved. */
#ifndef OCLK_RUNTIME_BINARY_CACHE_H
#define OCLK_RUNTIME_BINARY_CACHE_H

#include "base/os.h"
#include "runtime/file.h"
#include "runtime/runtime.h"

#include <xxhash.h>

typedef XXH128_hash_t digest;

typedef struct binary_cache {
    char folder[PATH_SIZE]; /* empty if there is none */
    uint64_t limit_bytes;
    _Atomic int failed_saves;
    os_mutex lock;                  /* guards what follows */
    char shipped_folder[PATH_SIZE]; /* read when the first has no such file, and never written */
} binary_cache;

void binary_cache_open(binary_cache *cache, const char *cache_dir, uint64_t limit_bytes);
void binary_cache_close(binary_cache *cache);
void binary_cache_ship(binary_cache *cache, const char *cache_dir);

/* Of the source, the device and its driver. */
digest binary_key(const char *source, const device_facts *facts);
/* The caller frees the result, which is NULL unless a file is there, whole and unharmed. */
unsigned char *binary_cache_load(binary_cache *cache, digest key, size_t *size);
/* Makes the folder. Asking a driver for a binary may cost a compile, so ask this first. */
bool binary_cache_has_place(binary_cache *cache, digest key);
void binary_cache_save(binary_cache *cache, digest key, const unsigned char *binary, size_t size);

typedef struct binary_usage {
    int64_t files;
    uint64_t bytes;
} binary_usage;

/* Deletes the least recently used files until at most `limit_bytes` are left, and tells what is. */
binary_usage binary_cache_trim(const binary_cache *cache, uint64_t limit_bytes);

#endif
