/* Reads a matrix of f32 or f64 from a NumPy .npy file. */
#ifndef POINTS_H
#define POINTS_H

#include <stdint.h>

typedef struct point_set {
    int64_t count, dimensions;
    float *values; /* a row for each point; yours to free */
} point_set;

point_set points_read(const char *path);

#endif
