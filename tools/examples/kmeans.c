/* Clusters the rows of a .npy file by Lloyd's algorithm, starting from evenly spaced rows. It shows kernels with
 * several statements, and views that walk through a large array a block at a time. */
#include "example.h"
#include "points.h"

#include <math.h>
#include <string.h>

static const char source[] =
    "kernel assign(x: f32[N, D], centre: f32[K, D], out label: i32[N], inout total: f64[K, D], inout count: i32[K]) {\n"
    "    let distance[n in N, k in K] = sum((x[n, d] - centre[k, d]) * (x[n, d] - centre[k, d]) for d in D);\n"
    "    label[n] = argmin(distance[n, k] for k in K);\n"
    "    total[label[n], d] += x[n, d] for n in N, d in D;\n"
    "    count[label[n]] += 1 for n in N;\n"
    "}\n"
    "// A centre with no points stays where it is.\n"
    "kernel move(inout centre: f32[K, D], inout total: f64[K, D], inout count: i32[K], out moved: bool[]) {\n"
    "    let mean[k in K, d in D] = count[k] > 0 ? f32(total[k, d] / count[k]) : centre[k, d];\n"
    "    moved[] = any(mean[k, d] != centre[k, d] for k in K, d in D);\n"
    "    (centre[k, d], total[k, d]) = (mean[k, d], 0);\n"
    "    count[k] = 0;\n"
    "}\n";

/* A block's distances are few enough to stay in a cache. */
enum { DISTANCES_IN_A_BLOCK = 1 << 21, POINTS_CHECKED = 20000 };

typedef struct clustering {
    cl_command_queue queue;
    oclk_context *oclk;
    oclk_kernel *assign, *move;
    oclk_arg x, centre, label, total, count, moved;
} clustering;

static clustering clustering_open(const point_set *points, int clusters)
{
    clustering c;
    TRY(oclk_context_open(NULL, NULL, &c.oclk, &c.queue, &error));
    TRY(oclk_kernel_parse(c.oclk, source, "assign", &c.assign, &error));
    TRY(oclk_kernel_parse(c.oclk, source, "move", &c.move, &error));
    int64_t width = points->dimensions;
    float *first = allocate(clusters * width, sizeof *first);
    void *zeros = allocate(clusters * width, sizeof(double));
    for (int k = 0; k < clusters; k++)
        memcpy(first + k * width, points->values + points->count / clusters * k * width, (size_t)width * sizeof *first);
    c.x = new_matrix(c.oclk, OCLK_F32, points->count, width, points->values);
    c.centre = new_matrix(c.oclk, OCLK_F32, clusters, width, first);
    c.label = new_vector(c.oclk, OCLK_I32, points->count, NULL);
    c.total = new_matrix(c.oclk, OCLK_F64, clusters, width, zeros);
    c.count = new_vector(c.oclk, OCLK_I32, clusters, zeros);
    c.moved = oclk_array(new_vector(c.oclk, OCLK_BOOL, 1, NULL).buffer, OCLK_BOOL, 0, NULL, NULL);
    free(first);
    free(zeros);
    return c;
}

static void clustering_close(clustering *c)
{
    const oclk_arg *arrays[] = {&c->x, &c->centre, &c->label, &c->total, &c->count, &c->moved};
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
        clReleaseMemObject(arrays[k]->buffer);
    oclk_kernel_release(c->assign);
    oclk_kernel_release(c->move);
    oclk_context_release(c->oclk);
    clReleaseCommandQueue(c->queue);
}

/* One of `blocks` nearly equal runs of an array's rows. */
static oclk_arg block_of(oclk_arg array, int64_t block, int64_t blocks)
{
    int64_t first = array.extents[0] * block / blocks;
    array.offset += first * array.strides[0];
    array.extents[0] = array.extents[0] * (block + 1) / blocks - first;
    return array;
}

static void assign_points(const clustering *c)
{
    int64_t blocks = 1 + c->x.extents[0] * c->centre.extents[0] / DISTANCES_IN_A_BLOCK;
    for (int64_t k = 0; k < blocks; k++) {
        oclk_arg args[] = {block_of(c->x, k, blocks), c->centre, block_of(c->label, k, blocks), c->total, c->count};
        TRY(oclk_enqueue(c->assign, c->queue, args, 5, 0, NULL, NULL, &error));
    }
}

/* Tells whether any centre moved. */
static int move_centres(const clustering *c)
{
    unsigned char moved;
    oclk_arg args[] = {c->centre, c->total, c->count, c->moved};
    TRY(oclk_enqueue(c->move, c->queue, args, 4, 0, NULL, NULL, &error));
    TRY(oclk_buffer_read(c->queue, c->moved.buffer, 1, &moved, &error));
    return moved;
}

static double squared_distance(const point_set *points, int64_t n, const float *centres, int64_t k)
{
    double sum = 0;
    for (int64_t d = 0; d < points->dimensions; d++) {
        double step = (double)points->values[n * points->dimensions + d] - centres[k * points->dimensions + d];
        sum += step * step;
    }
    return sum;
}

/* Checks that a sample of the points have their nearest centres, and returns the sum of all squared distances. */
static double check_labels(const point_set *points, const int32_t *labels, const float *centres, int clusters)
{
    double inertia = 0;
    for (int64_t n = 0; n < points->count; n++) {
        if (labels[n] < 0 || labels[n] >= clusters)
            fail("point %lld has no centre", (long long)n);
        double own = squared_distance(points, n, centres, labels[n]);
        for (int k = 0; n % (1 + points->count / POINTS_CHECKED) == 0 && k < clusters; k++)
            if (!(own <= 1.0001 * squared_distance(points, n, centres, k)))
                fail("point %lld has centre %d, but centre %d is nearer", (long long)n, labels[n], k);
        inertia += own;
    }
    return inertia;
}

/* The steps from a mean to its points add up to nothing. */
static void check_means(const point_set *points, const int32_t *labels, const float *centres, int clusters)
{
    int64_t width = points->dimensions;
    struct {
        double steps, magnitudes;
    } *sums = allocate(clusters * width, sizeof *sums);
    for (int64_t n = 0; n < points->count; n++) {
        for (int64_t d = 0, at = labels[n] * width; d < width; d++, at++) {
            double value = points->values[n * width + d];
            sums[at].steps += value - centres[at];
            sums[at].magnitudes += fabs(value);
        }
    }
    for (int64_t at = 0; at < clusters * width; at++)
        if (!(fabs(sums[at].steps) <= 1e-6 * sums[at].magnitudes))
            fail("centre %lld is not the mean of its points", (long long)(at / width));
    free(sums);
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 4)
        fail("usage: %s POINTS.npy CLUSTERS [MOST_ITERATIONS]", argv[0]);
    int clusters = positive_number(argv[2], "CLUSTERS");
    int most = argc > 3 ? positive_number(argv[3], "MOST_ITERATIONS") : 300;
    point_set points = points_read(argv[1]);
    if (clusters > points.count)
        fail("%s has %lld points, which is too few for %d clusters", argv[1], (long long)points.count, clusters);
    clustering c = clustering_open(&points, clusters);

    /* The first iteration compiles, so it is not timed. */
    double start = 0;
    int iterations = 0;
    for (int moved = 1; moved && iterations < most; iterations++) {
        assign_points(&c);
        moved = move_centres(&c);
        start = iterations ? start : seconds_now();
    }
    double each = iterations > 1 ? (seconds_now() - start) / (iterations - 1) : 0;

    float *centres = fetch(c.queue, c.centre, clusters * points.dimensions);
    int32_t *labels = fetch(c.queue, c.label, points.count);
    assign_points(&c);
    int32_t *last_labels = fetch(c.queue, c.label, points.count);
    double inertia = check_labels(&points, last_labels, centres, clusters);
    check_means(&points, labels, centres, clusters);
    printf("points %lld\niterations %d\ninertia %.9g\nseconds_per_iteration %.3e\n", (long long)points.count,
           iterations, inertia, each);
    clustering_close(&c);
    free(centres);
    free(labels);
    free(last_labels);
    free(points.values);
    return EXIT_SUCCESS;
}
