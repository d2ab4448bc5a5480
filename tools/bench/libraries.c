/* Folds that users would otherwise take from PyOpenCL or SciPy. */
#include "base/random.h"
#include "tools/bench/exact.h"
#include "tools/bench/python_peer.h"

enum { ELEMENTS = 1 << 26, GRID_SIDE = 1024, ROWS = GRID_SIDE * GRID_SIDE };

typedef struct fold_case {
    const char *kernel;
    exact_judge *is_right;
    double target;
} fold_case;

static void against_pyopencl(bench *b, const void *data)
{
    const fold_case *fold = data;
    problem *p = bench_bare_problem(b, fold->kernel, arena_format(b->call->pool, "N=%d", ELEMENTS));
    p->arrays[0].data = exact_values(b->call->pool, ELEMENTS);
    double bytes = (double)(p->arrays[0].bytes + p->arrays[1].bytes);
    contender peer = b->rival ? (contender){0} : python_contender(b, p, "pyopencl", fold->kernel, bytes);
    if (!peer.name && !b->rival)
        return;
    session *s = bench_session(b, p);
    exact_check_session(b, fold->is_right, s);
    if (peer.name)
        exact_check(b, fold->is_right, p, peer.name, python_result(&peer));
    bench_race(b, &(race){bench_contender(s, bytes), {peer}, "GB/s", fold->target, oclk_plan_setting(s->plan)});
}

/* The parameters of the standard kernel. */
enum { ROW, COLUMN, VALUE, X, Y };

typedef struct sparse_case {
    const char *name;
    int mean_length; /* of a row; 0 for a grid's five-point stencil */
} sparse_case;

/* Returns the number of entries. With no `p`, it only counts them. */
static int32_t lay_out_matrix(const sparse_case *shape, const problem *p)
{
    static const int32_t neighbours[] = {-GRID_SIDE, -1, 0, 1, GRID_SIDE};
    int32_t count = 0, *starts = p ? p->arrays[ROW].data : NULL, *columns = p ? p->arrays[COLUMN].data : NULL;
    uint64_t state = 1;
    for (int32_t row = 0; row < ROWS; row++) {
        if (p)
            starts[row] = count;
        int length = shape->mean_length ? (int)random_below(&state, 2 * shape->mean_length + 1) : COUNT_OF(neighbours);
        for (int k = 0; k < length; k++) {
            int32_t column = shape->mean_length ? (int32_t)random_below(&state, ROWS) : row + neighbours[k];
            if (column < 0 || column >= ROWS)
                continue;
            if (p)
                columns[count] = column;
            count++;
        }
    }
    if (p)
        starts[ROWS] = count;
    return count;
}

static void against_scipy(bench *b, const void *data)
{
    int32_t entries = lay_out_matrix(data, NULL);
    const problem *p =
        bench_problem(b, "csr_gemv", arena_format(b->call->pool, "M=%d N=%d NNZ=%d", ROWS, ROWS, entries));
    lay_out_matrix(data, p);
    if (bench_race_rival(b, p, 2.0 * entries))
        return;
    contender peer = python_contender(b, p, "scipy", "", 2.0 * entries);
    if (!peer.name)
        return;
    const reference *expected = bench_reference(b, p);
    race r = bench_start_race(b, bench_session(b, p), expected, peer.work, 1);
    bench_check(b, expected, peer.name, (void *[]){[Y] = python_result(&peer)});
    r.peers[0] = peer;
    bench_race(b, &r);
}

static void run_libraries(bench *b)
{
    /* The sum has no target here, since memory's speed bounds its ratio. The memory suite holds it to that. */
    static const fold_case folds[] = {{"sum", exact_sum, 0}, {"cumsum", exact_cumsum, 10}};
    static const sparse_case matrices[] = {
        {"CSR of a grid", 0}, {"CSR of 4 at random", 4}, {"CSR of 32 at random", 32}};
    for (int k = 0; k < COUNT_OF(folds); k++)
        bench_case(b, folds[k].kernel, against_pyopencl, &folds[k]);
    for (int k = 0; k < COUNT_OF(matrices); k++)
        bench_case(b, matrices[k].name, against_scipy, &matrices[k]);
}

const suite libraries_suite = {"libraries", "sum and scan against PyOpenCL, and CSR products against SciPy",
                               run_libraries, 0, .is_paired = true};
