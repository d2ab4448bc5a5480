/* A .npy file is a magic string, a version, a length, a Python dictionary of that length, and the elements. */
#include "tools/command/npy.h"

#include "base/text.h"

#include <inttypes.h>
#include <oclk/arg.h>
#include <string.h>

enum { MAGIC_BYTES = 6, HEADER_ALIGNMENT = 64 };
static const char magic[] = "\x93NUMPY";

static const char *const descriptors[IR_TYPE_COUNT] = {
    [IR_F64] = "f8", [IR_F32] = "f4",  [IR_F16] = "f2", [IR_I64] = "i8",   [IR_U64] = "u8",
    [IR_I32] = "i4", [IR_U32] = "u4",  [IR_I16] = "i2", [IR_U16] = "u2",   [IR_I8] = "i1",
    [IR_U8] = "u1",  [IR_BOOL] = "b1", [IR_C64] = "c8", [IR_C128] = "c16",
};

static char host_byte_order(void)
{
    const uint16_t one = 1;
    return *(const unsigned char *)&one ? '<' : '>';
}

ir_type npy_carrier(ir_type type)
{
    return descriptors[type] ? type : ir_type_bytes(type) == 2 ? IR_U16 : IR_U8;
}

typedef struct header_reader {
    arena *pool;
    const char *path, *at, *end;
    npy_array array;
    bool needs_swap;
} header_reader;

static _Noreturn void refuse_header(const header_reader *r, const char *wanted)
{
    arena_fail(r->pool, OCLK_ERROR_FILE, "%s has a damaged .npy header: expected %s", r->path, wanted);
}

static char peek(header_reader *r)
{
    while (r->at < r->end && *r->at && strchr(" \t\r\n", *r->at))
        r->at++;
    return (char)(r->at < r->end ? *r->at : '\0');
}

static bool accept(header_reader *r, const char *token)
{
    size_t length = strlen(token);
    if (!peek(r) || (size_t)(r->end - r->at) < length || memcmp(r->at, token, length) != 0)
        return false;
    r->at += length;
    return true;
}

static void expect(header_reader *r, const char *token)
{
    if (!accept(r, token))
        refuse_header(r, arena_format(r->pool, "'%s'", token));
}

static const char *read_string(header_reader *r)
{
    char quote = peek(r);
    if (quote != '\'' && quote != '"')
        refuse_header(r, "a string");
    const char *start = ++r->at;
    while (r->at < r->end && *r->at != quote && *r->at >= ' ' && *r->at <= '~' && r->at - start < 32)
        r->at++;
    if (r->at == r->end || *r->at != quote)
        refuse_header(r, "the end of a string");
    return arena_format(r->pool, "%.*s", (int)(r->at++ - start), start);
}

static void read_type(header_reader *r)
{
    if (peek(r) == '[')
        arena_fail(r->pool, OCLK_ERROR_FILE, "%s holds records: save each field as an array of its own", r->path);
    const char *descriptor = read_string(r);
    const char *kind = descriptor + (*descriptor && strchr("<>|=", *descriptor));
    r->needs_swap = (*descriptor == '<' || *descriptor == '>') && *descriptor != host_byte_order();
    for (int type = 0; type < IR_TYPE_COUNT; type++)
        if (descriptors[type] && strcmp(kind, descriptors[type]) == 0)
            r->array.type = (ir_type)type;
    if (r->array.type != IR_NO_TYPE)
        return;
    bool is_narrow = strcmp(kind, "V1") == 0 || strcmp(kind, "V2") == 0 || strcmp(kind, "f1") == 0;
    arena_fail(r->pool, OCLK_ERROR_FILE, "%s holds the NumPy type '%s', which oclk does not have%s", r->path,
               descriptor, is_narrow ? ": save bf16 and 8-bit floats viewed as unsigned integers of their width" : "");
}

static int64_t read_extent(header_reader *r)
{
    if (peek(r) < '0' || peek(r) > '9')
        refuse_header(r, "an extent");
    int64_t extent = 0;
    for (; r->at < r->end && *r->at >= '0' && *r->at <= '9'; r->at++)
        if (__builtin_mul_overflow(extent, 10, &extent) || __builtin_add_overflow(extent, *r->at - '0', &extent))
            refuse_header(r, "an extent below 2^63");
    accept(r, "L"); /* as Python 2 wrote it */
    return extent;
}

static void read_shape(header_reader *r)
{
    expect(r, "(");
    while (!accept(r, ")")) {
        if (r->array.rank == OCLK_MAX_RANK)
            arena_fail(r->pool, OCLK_ERROR_FILE, "%s has more axes than the limit of %d", r->path, OCLK_MAX_RANK);
        int64_t extent = read_extent(r);
        r->array.extents[r->array.rank++] = extent;
        if (peek(r) != ')')
            expect(r, ",");
    }
}

static void read_order(header_reader *r)
{
    r->array.is_column_major = accept(r, "True");
    if (!r->array.is_column_major && !accept(r, "False"))
        refuse_header(r, "True or False");
}

static void read_dictionary(header_reader *r)
{
    static const struct {
        const char *key;
        void (*read)(header_reader *r);
    } fields[] = {{"descr", read_type}, {"fortran_order", read_order}, {"shape", read_shape}};
    bool seen[COUNT_OF(fields)] = {false};
    expect(r, "{");
    for (int count = 0; count < COUNT_OF(fields); count++) {
        const char *key = peek(r) == '}' ? "" : read_string(r);
        int k = 0;
        while (k < COUNT_OF(fields) && (seen[k] || strcmp(key, fields[k].key) != 0))
            k++;
        if (k == COUNT_OF(fields))
            refuse_header(r, "'descr', 'fortran_order' and 'shape', once each");
        seen[k] = true;
        expect(r, ":");
        fields[k].read(r);
        if (peek(r) != '}')
            expect(r, ",");
    }
    expect(r, "}");
    if (peek(r))
        refuse_header(r, "only spaces after the dictionary");
}

/* SIZE_MAX if there are too many. */
static size_t data_bytes(const npy_array *array)
{
    size_t bytes = oclk_type_size((oclk_type)array->type);
    for (int axis = 0; axis < array->rank; axis++)
        if (__builtin_mul_overflow(bytes, array->extents[axis], &bytes))
            bytes = SIZE_MAX;
    return bytes;
}

static void swap_bytes(const npy_array *array)
{
    int width = ir_type_bytes(ir_part_type(array->type));
    for (char *part = array->data; part < (char *)array->data + array->bytes; part += width) {
        for (int k = 0; k < width / 2; k++) {
            char kept = part[k];
            part[k] = part[width - 1 - k];
            part[width - 1 - k] = kept;
        }
    }
}

/* Returns where the dictionary starts. */
static size_t read_preamble(arena *pool, const char *path, const unsigned char *bytes, size_t size, size_t *length)
{
    if (size == 0)
        arena_fail(pool, OCLK_ERROR_FILE, "%s is empty, and not a .npy file", path);
    if (memcmp(bytes, magic, size < MAGIC_BYTES ? size : MAGIC_BYTES) != 0)
        arena_fail(pool, OCLK_ERROR_FILE, "%s is not a .npy file%s", path,
                   size >= 2 && memcmp(bytes, "PK", 2) == 0 ? ": if it is a .npz archive, unzip it first" : "");
    int version = size > MAGIC_BYTES + 1 ? bytes[MAGIC_BYTES] : 1;
    if (version < 1 || version > 3)
        arena_fail(pool, OCLK_ERROR_FILE, "%s has .npy format version %d, and only 1 to 3 are known", path, version);
    size_t start = MAGIC_BYTES + 2 + (version == 1 ? 2 : 4);
    *length = 0;
    for (size_t at = start; size >= start && at > MAGIC_BYTES + 2; at--)
        *length = *length << 8 | bytes[at - 1];
    if (size < start || size - start < *length)
        arena_fail(pool, OCLK_ERROR_FILE, "%s is cut off inside its header, after %zu bytes", path, size);
    return start;
}

npy_array npy_parse(arena *pool, const char *path, char *contents, size_t size)
{
    size_t length, start = read_preamble(pool, path, (const unsigned char *)contents, size, &length);
    header_reader r = {pool, path, contents + start, .end = contents + start + length};
    read_dictionary(&r);
    r.array.data = contents + start + length;
    r.array.bytes = data_bytes(&r.array);
    size_t left = size - start - length;
    if (r.array.bytes == SIZE_MAX)
        refuse_header(&r, "a shape that could fit in memory");
    if (left < r.array.bytes)
        arena_fail(pool, OCLK_ERROR_FILE, "%s is cut off: its shape needs %zu bytes of data, and it has %zu", path,
                   r.array.bytes, left);
    if (r.needs_swap)
        swap_bytes(&r.array);
    return r.array;
}

const char *npy_header(arena *pool, const npy_array *array, size_t *size)
{
    enum { START = MAGIC_BYTES + 4 };
    ir_type type = npy_carrier(array->type);
    text header = {.pool = pool};
    text_format(&header, "%s....{'descr': '%c%s', 'fortran_order': %s, 'shape': (", magic,
                oclk_type_size((oclk_type)type) == 1 ? '|' : host_byte_order(), descriptors[type],
                array->is_column_major ? "True" : "False");
    for (int axis = 0; axis < array->rank; axis++)
        text_format(&header, "%s%" PRId64, axis ? ", " : "", array->extents[axis]);
    text_add(&header, array->rank == 1 ? ",), }" : "), }");
    text_format(&header, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - header.length % HEADER_ALIGNMENT), "");
    size_t length = header.length - START;
    memcpy(header.chars + MAGIC_BYTES, (unsigned char[]){1, 0, (unsigned char)length, (unsigned char)(length >> 8)}, 4);
    *size = header.length;
    return header.chars;
}
