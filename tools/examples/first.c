/* Doubles four numbers on an OpenCL device. Build it with: cc first.c $(pkg-config --cflags --libs oclk) */
#include <oclk/oclk.h>
#include <stdio.h>

int main(void)
{
    const char *source = "kernel twice(inout x: f32[N]) { x[i] = 2 * x[i]; }";
    float x[4] = {1, 2, 3, 4};
    oclk_context *oclk;
    oclk_kernel *twice;
    cl_command_queue queue;
    cl_mem buffer;
    oclk_error error;
    if (oclk_context_open(NULL, NULL, &oclk, &queue, &error) || oclk_kernel_parse(oclk, source, NULL, &twice, &error) ||
        oclk_buffer_create(oclk, sizeof x, x, &buffer, &error))
        return fprintf(stderr, "%s\n", error.message), 1;

    oclk_arg args[] = {oclk_vector(buffer, OCLK_F32, 4)};
    if (oclk_enqueue(twice, queue, args, 1, 0, NULL, NULL, &error) ||
        oclk_buffer_read(queue, buffer, sizeof x, x, &error))
        return fprintf(stderr, "%s\n", error.message), 1;
    printf("%g %g %g %g\n", x[0], x[1], x[2], x[3]);

    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    oclk_kernel_release(twice);
    oclk_context_release(oclk);
    return x[0] == 2 && x[1] == 4 && x[2] == 6 && x[3] == 8 ? 0 : 1;
}
