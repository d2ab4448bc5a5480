/* Multiplies two square matrices over MPI ranks, each of which takes some rows. Ranks that start together may share one
 * cache folder, even an empty one. Run it with: mpirun -n 4 mpi_gemm 1000 */
#include "example.h"

#include <mpi.h>
#include <oclk/ops.h>

enum { ROOT = 0, LARGEST_SIZE = 40000, MOST_DEVICES = 16 };

/* The ranks of one machine take its GPUs in turn, unless the user has chosen a device. */
static void choose_device(char choice[12])
{
    MPI_Comm machine;
    int place;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &place);
    MPI_Comm_free(&machine);

    cl_device_id devices[MOST_DEVICES];
    size_t count;
    int gpus[MOST_DEVICES], gpu_count = 0;
    TRY(oclk_device_list(devices, MOST_DEVICES, &count, &error));
    for (int k = 0; k < (int)count && k < MOST_DEVICES; k++) {
        cl_device_type type = 0;
        clGetDeviceInfo(devices[k], CL_DEVICE_TYPE, sizeof type, &type, NULL);
        if (type & CL_DEVICE_TYPE_GPU)
            gpus[gpu_count++] = k;
    }
    choice[0] = '\0';
    if (gpu_count && !getenv("OCLK_DEVICE"))
        snprintf(choice, 12, "%d", gpus[place % gpu_count]);
}

static float *multiply(const float *rows, int64_t count, const float *right, int64_t size)
{
    char choice[12];
    choose_device(choice);
    oclk_context *oclk;
    cl_command_queue queue;
    TRY(oclk_context_open(choice, NULL, &oclk, &queue, &error));
    oclk_arg a = new_matrix(oclk, OCLK_F32, count, size, rows);
    oclk_arg b = new_matrix(oclk, OCLK_F32, size, size, right);
    oclk_arg c = new_matrix(oclk, OCLK_F32, count, size, NULL);
    TRY(oclk_gemm(oclk, queue, oclk_f32(1), a, b, oclk_f32(0), c, 0, NULL, NULL, &error));
    float *product = fetch(queue, c, count * size);
    clReleaseMemObject(a.buffer);
    clReleaseMemObject(b.buffer);
    clReleaseMemObject(c.buffer);
    clReleaseCommandQueue(queue);
    oclk_context_release(oclk);
    return product;
}

/* Small whole numbers, so that every sum is exact. */
static float *make_matrix(int size, uint32_t seed)
{
    float *matrix = allocate((int64_t)size * size, sizeof *matrix);
    for (int k = 0; k < size * size; k++) {
        seed = seed * 1664525 + 1013904223;
        matrix[k] = (float)(seed >> 29) - 3;
    }
    return matrix;
}

/* C v must equal A (B v), which takes far less work than A B. */
static void check_product(const float *a, const float *b, const float *c, int size)
{
    double *bv = allocate(size, sizeof *bv);
    for (int k = 0; k < size * size; k++)
        bv[k / size] += (double)b[k] * (1 + k % size);
    for (int i = 0; i < size; i++) {
        double difference = 0;
        for (int j = 0; j < size; j++)
            difference += (double)c[i * size + j] * (1 + j) - a[i * size + j] * bv[j];
        if (difference != 0)
            fail("row %d of the product is wrong", i);
    }
    free(bv);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int size = argc > 1 ? positive_number(argv[1], "SIZE") : 1000;
    if (argc > 2 || size > LARGEST_SIZE)
        fail("usage: mpirun -n RANKS %s [SIZE], with a SIZE of at most %d", argv[0], LARGEST_SIZE);

    int *starts = allocate(ranks, sizeof(int)), *counts = allocate(ranks, sizeof(int));
    for (int k = 0, start = 0; k < ranks; start += counts[k++]) {
        starts[k] = start;
        counts[k] = (size / ranks + (k < size % ranks)) * size;
    }
    float *a = rank == ROOT ? make_matrix(size, 1) : NULL;
    float *b = rank == ROOT ? make_matrix(size, 2) : allocate((int64_t)size * size, sizeof(float));
    float *c = rank == ROOT ? allocate((int64_t)size * size, sizeof(float)) : NULL;
    float *rows = allocate(counts[rank], sizeof(float));
    MPI_Scatterv(a, counts, starts, MPI_FLOAT, rows, counts[rank], MPI_FLOAT, ROOT, MPI_COMM_WORLD);
    MPI_Bcast(b, size * size, MPI_FLOAT, ROOT, MPI_COMM_WORLD);
    float *product = multiply(rows, counts[rank] / size, b, size);
    MPI_Gatherv(product, counts[rank], MPI_FLOAT, c, counts, starts, MPI_FLOAT, ROOT, MPI_COMM_WORLD);
    if (rank == ROOT) {
        check_product(a, b, c, size);
        printf("the product of two %d x %d matrices over %d ranks is right\n", size, size, ranks);
    }
    void *owned[] = {a, b, c, rows, product, starts, counts};
    for (size_t k = 0; k < sizeof owned / sizeof *owned; k++)
        free(owned[k]);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
