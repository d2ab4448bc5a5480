/* Reads a square, real matrix from a Matrix Market file in coordinate format. */
#ifndef MATRIX_MARKET_H
#define MATRIX_MARKET_H

#include <stdint.h>

/* Compressed sparse rows: the entries of row i are at row[i] up to row[i + 1]. The arrays are yours to free. */
typedef struct sparse_matrix {
    int32_t size;
    int32_t *row, *column;
    double *value;
} sparse_matrix;

sparse_matrix matrix_market_read(const char *path);

#endif
