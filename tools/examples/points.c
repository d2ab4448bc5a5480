#include "points.h"

#include "example.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct npy_format {
    size_t width;
    bool is_big_endian, is_column_major;
} npy_format;

/* The header is a Python dictionary. Without its spaces and quotes, each field is easy to find. */
static void read_header(FILE *file, const char *path, char *header, size_t room)
{
    unsigned char start[8];
    if (fread(start, 1, sizeof start, file) != sizeof start || memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 ||
        start[6] > 3)
        fail("%s is not a .npy file of version 1 to 3", path);
    size_t length = 0, kept = 0;
    for (int k = 0; k < (start[6] == 1 ? 2 : 4); k++)
        length |= (size_t)(getc(file) & 0xff) << 8 * k;
    while (length--) {
        int c = getc(file);
        if (c == EOF)
            fail("%s is cut off inside its header", path);
        if (!strchr(" '\"", c) && kept + 1 < room)
            header[kept++] = (char)c;
    }
    header[kept] = '\0';
}

static npy_format parse_header(const char *header, const char *path, point_set *points)
{
    const char *type = strstr(header, "descr:"), *shape = strstr(header, "shape:(");
    char order, width;
    if (!type || sscanf(type, "descr:%cf%c", &order, &width) != 2 || (order != '<' && order != '>') ||
        (width != '4' && width != '8'))
        fail("%s must hold float32 or float64, but its header is %s", path, header);
    char *end = NULL;
    points->count = shape ? strtoll(shape + strlen("shape:("), &end, 10) : 0;
    points->dimensions = end && *end == ',' ? strtoll(end + 1, &end, 10) : 0;
    if (points->count < 1 || points->dimensions < 1 || points->dimensions > INT64_MAX / 8 / points->count ||
        *end != ')')
        fail("%s must be a matrix with a row for each point, but its header is %s", path, header);
    return (npy_format){(size_t)(width - '0'), order == '>', strstr(header, "fortran_order:True") != NULL};
}

static float decode(const unsigned char *bytes, npy_format format)
{
    union {
        uint64_t bits;
        double value;
    } wide = {0};
    for (size_t k = 0; k < format.width; k++)
        wide.bits = wide.bits << 8 | bytes[format.is_big_endian ? k : format.width - 1 - k];
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)wide.bits};
    return format.width == 4 ? narrow.value : (float)wide.value;
}

point_set points_read(const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        fail("%s: %s", path, strerror(errno));
    char header[256];
    point_set points;
    read_header(file, path, header, sizeof header);
    npy_format format = parse_header(header, path, &points);
    int64_t total = points.count * points.dimensions;
    unsigned char *bytes = allocate(total, format.width);
    if (fread(bytes, format.width, (size_t)total, file) != (size_t)total)
        fail("%s is cut off: its shape needs %lld values", path, (long long)total);
    fclose(file);

    points.values = allocate(total, sizeof(float));
    for (int64_t n = 0; n < points.count; n++) {
        for (int64_t d = 0; d < points.dimensions; d++) {
            int64_t at = format.is_column_major ? d * points.count + n : n * points.dimensions + d;
            float value = decode(bytes + (size_t)at * format.width, format);
            if (!isfinite(value))
                fail("%s: element [%lld, %lld] is not a finite float32", path, (long long)n, (long long)d);
            points.values[n * points.dimensions + d] = value;
        }
    }
    free(bytes);
    return points;
}
