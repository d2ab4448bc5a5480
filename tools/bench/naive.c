/* Building and launching a hand-written kernel. */
#include "tools/bench/naive.h"

#include "runtime/runtime.h"

typedef struct naive_peer {
    session *s;
    naive_kernel description;
    cl_program program;
    cl_kernel kernel;
} naive_peer;

static void require(const naive_peer *peer, cl_int code)
{
    invocation *call = peer->s->call;
    if (code != CL_SUCCESS)
        command_try(call, error_set_opencl(&call->error, code, "using the peer '%s'", peer->description.name));
}

static void clear_outputs(const naive_peer *peer)
{
    const session *s = peer->s;
    const cl_uint zero = 0;
    for (int k = 0; k < s->p->count; k++)
        if (problem_is_output(s->p, k))
            require(peer, clEnqueueFillBuffer(s->queue, s->args[k].buffer, &zero, sizeof zero, 0, s->p->arrays[k].bytes,
                                              0, NULL, NULL));
}

static double run_naive(void *self)
{
    const naive_peer *peer = self;
    const size_t *items = peer->description.items;
    cl_uint dimensions = items[2] ? 3 : items[1] ? 2 : 1;
    double start = seconds_now();
    if (peer->description.needs_zeros)
        clear_outputs(peer);
    require(peer, clEnqueueNDRangeKernel(peer->s->queue, peer->kernel, dimensions, NULL, items, NULL, 0, NULL, NULL));
    require(peer, clFinish(peer->s->queue));
    return seconds_now() - start;
}

static void release_peer(void *self)
{
    naive_peer *peer = self;
    if (peer->kernel)
        clReleaseKernel(peer->kernel);
    if (peer->program)
        clReleaseProgram(peer->program);
}

static void set_arguments(const naive_peer *peer)
{
    const session *s = peer->s;
    cl_uint position = 0;
    for (int k = 0; k < s->p->count; k++)
        require(peer, clSetKernelArg(peer->kernel, position++, sizeof(cl_mem), &s->args[k].buffer));
    list_each (size, s->p->kernel->sizes) {
        cl_int extent = (cl_int)s->p->slots[(*size)->slot].i;
        require(peer, clSetKernelArg(peer->kernel, position++, sizeof extent, &extent));
    }
}

contender naive_contender(session *s, const naive_kernel *kernel, double work)
{
    naive_peer *peer = arena_new(s->call->pool, naive_peer);
    *peer = (naive_peer){s, .description = *kernel};
    command_defer(s->call, release_peer, peer);
    cl_int code;
    peer->program =
        clCreateProgramWithSource(oclk_context_opencl(s->context), 1, &peer->description.source, NULL, &code);
    require(peer, code);
    require(peer, clBuildProgram(peer->program, 0, NULL, "-cl-std=CL1.2", NULL, NULL));
    peer->kernel = clCreateKernel(peer->program, "naive", &code);
    require(peer, code);
    set_arguments(peer);
    clear_outputs(peer);
    return (contender){kernel->name, run_naive, peer, .work = work};
}
