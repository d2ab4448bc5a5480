#include "matrix_market.h"

#include "example.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

typedef struct reader {
    const char *path;
    FILE *file;
    long number;     /* of the line in hand */
    char line[1025]; /* as long as the format allows */
} reader;

typedef struct entry {
    int32_t row, column;
    double value;
} entry;

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t")];
}

/* Reads the next line that is not blank, in lower case. Lines end in LF, CRLF or CR. */
static bool read_line(reader *in)
{
    for (int c = getc(in->file); c != EOF; c = getc(in->file)) {
        size_t length = 0;
        in->number++;
        for (; c != EOF && c != '\n' && c != '\r'; c = getc(in->file)) {
            if (c == '\0')
                fail("%s:%ld: this is not plain text: unpack it, or save it as UTF-8", in->path, in->number);
            if (length + 1 < sizeof in->line)
                in->line[length++] = (char)tolower(c);
            else if (in->line[0] != '%')
                fail("%s:%ld: the line is longer than 1024 characters", in->path, in->number);
            if (length == 3 && memcmp(in->line, "\xef\xbb\xbf", 3) == 0)
                length = 0;
        }
        if (c == '\r' && (c = getc(in->file)) != '\n')
            ungetc(c, in->file);
        in->line[length] = '\0';
        if (!is_blank(in->line))
            return true;
    }
    if (ferror(in->file))
        fail("%s: %s", in->path, strerror(errno));
    return false;
}

/* False at the end of the file. */
static bool read_three(reader *in, double numbers[3], const char *meaning)
{
    do {
        if (!read_line(in))
            return false;
    } while (in->line[strspn(in->line, " \t")] == '%');
    char *at = in->line;
    for (int k = 0; k < 3; k++) {
        char *end;
        numbers[k] = strtod(at, &end);
        if (end == at || !isfinite(numbers[k]) || (k < 2 ? *end != ' ' && *end != '\t' : !is_blank(end)))
            fail("%s:%ld: expected %s, but found: %s", in->path, in->number, meaning, in->line);
        at = end;
    }
    return true;
}

static int32_t whole(const reader *in, double number, int32_t least, int32_t most, const char *meaning)
{
    if (number < least || number > most || number != floor(number))
        fail("%s:%ld: %s is %.15g, but must be a whole number from %d to %d", in->path, in->number, meaning, number,
             least, most);
    return (int32_t)number;
}

/* Tells whether only one triangle is stored. */
static bool read_banner(reader *in)
{
    char format[16], field[16], symmetry[16];
    if (!read_line(in) || sscanf(in->line, " %%%%matrixmarket matrix %15s %15s %15s", format, field, symmetry) != 3)
        fail("%s does not start with a line like: %%%%MatrixMarket matrix coordinate real symmetric", in->path);
    if (strcmp(format, "coordinate") != 0 || (strcmp(field, "real") != 0 && strcmp(field, "integer") != 0) ||
        (strcmp(symmetry, "general") != 0 && strcmp(symmetry, "symmetric") != 0))
        fail("%s is %s %s %s, but must be coordinate, real or integer, and general or symmetric", in->path, format,
             field, symmetry);
    return strcmp(symmetry, "symmetric") == 0;
}

/* A counting sort, from the last entry back, so that each row's end moves down to its start. */
static sparse_matrix sort_by_row(const entry *entries, int32_t count, int32_t size)
{
    sparse_matrix a = {size, allocate((int64_t)size + 1, sizeof(int32_t)), allocate(count, sizeof(int32_t)),
                       allocate(count, sizeof(double))};
    for (int32_t k = 0; k < count; k++)
        a.row[entries[k].row]++;
    for (int32_t i = 0; i < size; i++)
        a.row[i + 1] += a.row[i];
    for (int32_t k = count - 1; k >= 0; k--) {
        int32_t at = --a.row[entries[k].row];
        a.column[at] = entries[k].column;
        a.value[at] = entries[k].value;
    }
    return a;
}

sparse_matrix matrix_market_read(const char *path)
{
    reader in = {.path = path, .file = fopen(path, "rb")};
    if (!in.file)
        fail("%s: %s", path, strerror(errno));
    bool is_triangle = read_banner(&in);
    double numbers[3];
    if (!read_three(&in, numbers, "the numbers of rows, columns and entries"))
        fail("%s ends before the matrix's size", path);
    int32_t size = whole(&in, numbers[0], 1, INT32_MAX, "the number of rows");
    int32_t stored = whole(&in, numbers[2], 0, INT32_MAX / 2, "the number of entries");
    if (numbers[1] != size)
        fail("%s:%ld: the matrix has %d rows and %.15g columns, but must be square", path, in.number, size, numbers[1]);

    entry *entries = allocate(2 * (int64_t)stored, sizeof *entries);
    int32_t count = 0;
    for (int32_t k = 0; k < stored; k++) {
        if (!read_three(&in, numbers, "a row, a column and a value"))
            fail("%s ends after %d of its %d entries", path, k, stored);
        int32_t i = whole(&in, numbers[0], 1, size, "the row") - 1;
        int32_t j = whole(&in, numbers[1], 1, size, "the column") - 1;
        entries[count++] = (entry){i, j, numbers[2]};
        if (is_triangle && i != j)
            entries[count++] = (entry){j, i, numbers[2]};
    }
    if (read_three(&in, numbers, "the end of the file"))
        fail("%s:%ld: there are more entries than the %d that were declared", path, in.number, stored);
    fclose(in.file);
    sparse_matrix a = sort_by_row(entries, count, size);
    free(entries);
    return a;
}
