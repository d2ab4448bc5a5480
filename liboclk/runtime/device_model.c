#include "runtime/device_model.h"

#include <stdio.h>
#include <string.h>

static bool starts_with(const char *string, const char *start)
{
    return strncmp(string, start, strlen(start)) == 0;
}

/* The bracket that opens the first list with a version in it, or NULL. */
static const char *find_versions(const char *name)
{
    const char *bracket = NULL;
    for (const char *at = name; *at; at++) {
        if (starts_with(at, " ("))
            bracket = at;
        bool starts_field = at == bracket || starts_with(at, ", ");
        if (bracket && starts_field && (starts_with(at + 2, "LLVM ") || starts_with(at + 2, "DRM ")))
            return bracket;
    }
    return NULL;
}

const char *device_model(const char *name, char room[DEVICE_NAME_SIZE])
{
    const char *bracket = find_versions(name);
    if (!bracket || strlen(name) >= DEVICE_NAME_SIZE)
        return name;
    size_t stem = (size_t)(bracket - name), length = stem;
    memcpy(room, name, stem);
    /* The kernel's release follows DRM's version, and may hold any character. */
    for (const char *field = bracket + 2; !starts_with(field, "DRM ");) {
        size_t size = strcspn(field, ",)");
        if (!starts_with(field, "LLVM ") && !starts_with(field, "ACO,") && !starts_with(field, "radeonsi,")) {
            snprintf(room + length, DEVICE_NAME_SIZE - length, "%s%.*s", length == stem ? " (" : ", ", (int)size,
                     field);
            length += 2 + size;
        }
        if (!starts_with(field + size, ", "))
            break;
        field += size + 2;
    }
    snprintf(room + length, DEVICE_NAME_SIZE - length, "%s", length == stem ? "" : ")");
    return room;
}
