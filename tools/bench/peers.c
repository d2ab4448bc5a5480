/* Loading the peers, and making sure that each runs at its best. */
#include "tools/bench/peers.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const struct {
    const char *name, *file, *package;
} libraries[PEER_COUNT] = {
    [PEER_OPENBLAS] = {"OpenBLAS", "libopenblas.so.0", "libopenblas0"},
    [PEER_BLIS] = {"BLIS", "libblis.so.4", "libblis4"},
    [PEER_CLBLAST] = {"CLBlast", "libclblast.so.1", "libclblast1"},
    [PEER_ONEDNN] = {"oneDNN", "libdnnl.so.2", "libdnnl2"},
    [PEER_CUDA] = {"CUDA", "libcudart.so", "nvidia-cuda-dev"},
    [PEER_CUBLAS] = {"cuBLAS", "libcublas.so", "nvidia-cuda-dev"},
};

const char *peer_name(peer_id peer)
{
    return libraries[peer].name;
}

static peer_function find_symbol(bench *b, void *library, const char *symbol)
{
    void *address = dlsym(library, symbol);
    if (!address)
        arena_fail(b->call->pool, OCLK_ERROR_FILE, "a peer lacks %s: %s", symbol, dlerror());
    peer_function function;
    memcpy(&function, &address, sizeof function);
    return function;
}

/* 0 where it is not known. */
static int cpu_vector_bits(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512vl"))
        return 512;
    if (__builtin_cpu_supports("avx2"))
        return 256;
#endif
    return 0;
}

static int kernel_vector_bits(const char *kernel)
{
    static const char *const widest[] = {"skylakex", "cooperlake", "sapphirerapids", "skx", "knl", "zen4", "zen5"};
    for (int k = 0; k < COUNT_OF(widest); k++)
        if (strcasecmp(kernel, widest[k]) == 0)
            return 512;
    return strcasecmp(kernel, "haswell") == 0 || strncasecmp(kernel, "zen", 3) == 0 ? 256 : 128;
}

static int core_count(void)
{
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static void prepare_openblas(bench *b, void *library)
{
    ((void (*)(int))find_symbol(b, library, "openblas_set_num_threads"))(core_count());
    const char *kernel = ((const char *(*)(void))find_symbol(b, library, "openblas_get_corename"))();
    bench_note(b, "OpenBLAS runs its %s kernels on %d threads", kernel, core_count());
    if (kernel_vector_bits(kernel) < cpu_vector_bits())
        bench_note(b, "that is narrower than this CPU's %d-bit vectors allow: compare with OPENBLAS_CORETYPE=%s too",
                   cpu_vector_bits(), cpu_vector_bits() == 512 ? "SkylakeX" : "Haswell");
}

/* BLIS falls back on plain C for a CPU that it does not recognise. It reads BLIS_ARCH_TYPE once, when it first starts,
 * and so has to be loaded again. */
static void *prepare_blis(bench *b, void *library)
{
    const char *(*name_of)(int) = (const char *(*)(int))find_symbol(b, library, "bli_arch_string");
    find_symbol(b, library, "bli_init")();
    int chosen = ((int (*)(void))find_symbol(b, library, "bli_arch_query_id"))();
    bool is_lost = strcmp(name_of(chosen), "generic") == 0 && cpu_vector_bits() && !getenv("BLIS_ARCH_TYPE");
    for (int id = 0; is_lost && id < chosen; id++) {
        if (strcmp(name_of(id), cpu_vector_bits() == 512 ? "skx" : "haswell") != 0)
            continue;
        bench_note(b, "BLIS does not recognise this CPU, so it is given BLIS_ARCH_TYPE=%d", id);
        setenv("BLIS_ARCH_TYPE", arena_format(b->call->pool, "%d", id), 1);
        find_symbol(b, library, "bli_finalize")();
        dlclose(library);
        return prepare_blis(b, dlopen(libraries[PEER_BLIS].file, RTLD_NOW | RTLD_LOCAL));
    }
    ((void (*)(int64_t))find_symbol(b, library, "bli_thread_set_num_threads"))(core_count());
    bench_note(b, "BLIS runs its %s kernels on %d threads%s", name_of(chosen), core_count(),
               kernel_vector_bits(name_of(chosen)) < cpu_vector_bits() ? ", which are narrower than this CPU allows"
                                                                       : "");
    return library;
}

peer_function peer_find(bench *b, peer_id peer, const char *symbol)
{
    static void *loaded[PEER_COUNT];
    if (!loaded[peer]) {
        void *library = dlopen(libraries[peer].file, RTLD_NOW | RTLD_LOCAL);
        if (!library) {
            bench_note(b, "%s is not installed (on Debian: %s)", libraries[peer].name, libraries[peer].package);
            return NULL;
        }
        if (peer == PEER_OPENBLAS)
            prepare_openblas(b, library);
        loaded[peer] = peer == PEER_BLIS ? prepare_blis(b, library) : library;
    }
    return find_symbol(b, loaded[peer], symbol);
}
