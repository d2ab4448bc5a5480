/* A convolution by oneDNN 2. Its headers are not needed: this declares the little of its C interface that it uses. */
#include "tools/bench/convolution.h"
#include "tools/bench/peers.h"

enum { CPU_ENGINE = 1, IN_ORDER = 1, F32 = 3, PLAIN_4D = 5, INFERENCE = 96, BEST_ALGORITHM = 3, QUERY_NAME = 8 };
enum { SOURCE, WEIGHTS, DESTINATION, ARRAY_COUNT };
/* Room for any of its descriptors, the largest of which has about 6000 bytes. */
typedef int64_t descriptor[2048];

typedef struct onednn_argument {
    int role;
    void *memory;
} onednn_argument;

typedef struct onednn_peer {
    bench *owner;
    void *engine, *stream, *primitive;
    onednn_argument arguments[ARRAY_COUNT];
    int (*execute)(void *primitive, void *stream, int count, const onednn_argument *arguments);
    int (*wait)(void *stream);
} onednn_peer;

static peer_function find(const onednn_peer *peer, const char *symbol)
{
    return peer_find(peer->owner, PEER_ONEDNN, symbol);
}

static void require(const onednn_peer *peer, int status)
{
    if (status != 0)
        arena_fail(peer->owner->call->pool, OCLK_ERROR_INTERNAL, "oneDNN failed with the status %d", status);
}

static void destroy(const onednn_peer *peer, const char *symbol, void *handle)
{
    if (handle)
        ((int (*)(void *))find(peer, symbol))(handle);
}

static void release_peer(void *self)
{
    const onednn_peer *peer = self;
    destroy(peer, "dnnl_primitive_destroy", peer->primitive);
    for (int k = 0; k < ARRAY_COUNT; k++)
        destroy(peer, "dnnl_memory_destroy", peer->arguments[k].memory);
    destroy(peer, "dnnl_stream_destroy", peer->stream);
    destroy(peer, "dnnl_engine_destroy", peer->engine);
}

static double run_onednn(void *self)
{
    const onednn_peer *peer = self;
    double start = seconds_now();
    require(peer, peer->execute(peer->primitive, peer->stream, ARRAY_COUNT, peer->arguments));
    require(peer, peer->wait(peer->stream));
    return seconds_now() - start;
}

static void describe_arrays(onednn_peer *peer, const convolution *job, descriptor *arrays)
{
    typedef int (*describe)(void *, int, const int64_t *, int, int);
    typedef int (*wrap)(void **, const void *, void *, void *);
    const convolution_shape *shape = &job->shape;
    const int64_t extents[ARRAY_COUNT][12] = {
        {shape->batch, shape->channels, shape->height, shape->width},
        {shape->filters, shape->channels, shape->filter_height, shape->filter_width},
        {shape->batch, shape->filters, job->output_height, job->output_width},
    };
    void *data[ARRAY_COUNT] = {job->input, job->weights, job->output};
    for (int k = 0; k < ARRAY_COUNT; k++) {
        require(peer, ((describe)find(peer, "dnnl_memory_desc_init_by_tag"))(arrays[k], 4, extents[k], F32, PLAIN_4D));
        require(peer,
                ((wrap)find(peer, "dnnl_memory_create"))(&peer->arguments[k].memory, arrays[k], peer->engine, data[k]));
    }
}

static void make_primitive(onednn_peer *peer, const convolution *job)
{
    typedef int (*describe)(void *, int, int, const void *, const void *, const void *, const void *, const int64_t *,
                            const int64_t *, const int64_t *);
    typedef int (*choose)(void **, const void *, const void *, void *, const void *);
    descriptor arrays[ARRAY_COUNT], operation;
    describe_arrays(peer, job, arrays);
    const int64_t strides[12] = {job->shape.stride, job->shape.stride}, pads[12] = {job->shape.pad, job->shape.pad};
    require(peer, ((describe)find(peer, "dnnl_convolution_forward_desc_init"))(
                      operation, INFERENCE, BEST_ALGORITHM, arrays[SOURCE], arrays[WEIGHTS], NULL, arrays[DESTINATION],
                      strides, pads, pads));
    void *chosen;
    require(peer, ((choose)find(peer, "dnnl_primitive_desc_create"))(&chosen, operation, NULL, peer->engine, NULL));
    const char *name;
    if (((int (*)(const void *, int, int, void *))find(peer, "dnnl_primitive_desc_query"))(chosen, QUERY_NAME, 0,
                                                                                           &name) == 0)
        bench_note(peer->owner, "oneDNN runs its implementation %s", name);
    int status = ((int (*)(void **, const void *))find(peer, "dnnl_primitive_create"))(&peer->primitive, chosen);
    destroy(peer, "dnnl_primitive_desc_destroy", chosen);
    require(peer, status);
}

contender onednn_contender(bench *b, const convolution *job)
{
    onednn_peer *peer = arena_new(b->call->pool, onednn_peer);
    *peer =
        (onednn_peer){b, .arguments = {[SOURCE] = {.role = 1}, [WEIGHTS] = {.role = 33}, [DESTINATION] = {.role = 17}}};
    peer->execute = (int (*)(void *, void *, int, const onednn_argument *))find(peer, "dnnl_primitive_execute");
    if (!peer->execute)
        return (contender){0};
    peer->wait = (int (*)(void *))find(peer, "dnnl_stream_wait");
    command_defer(b->call, release_peer, peer);
    require(peer, ((int (*)(void **, int, size_t))find(peer, "dnnl_engine_create"))(&peer->engine, CPU_ENGINE, 0));
    require(peer, ((int (*)(void **, void *, unsigned))find(peer, "dnnl_stream_create"))(&peer->stream, peer->engine,
                                                                                         IN_ORDER));
    make_primitive(peer, job);
    return (contender){peer_name(PEER_ONEDNN), run_onednn, peer, .spins = true};
}
