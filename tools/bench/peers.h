/* The libraries that oclk is timed against. They are optional, and both BLASes export the same names, so each is
 * loaded when it is first needed, and stays loaded. */
#ifndef OCLK_TOOLS_BENCH_PEERS_H
#define OCLK_TOOLS_BENCH_PEERS_H

#include "tools/bench/bench.h"

typedef enum peer_id {
    PEER_OPENBLAS,
    PEER_BLIS,
    PEER_CLBLAST,
    PEER_ONEDNN,
    PEER_CUDA,
    PEER_CUBLAS,
    PEER_COUNT
} peer_id;
typedef void (*peer_function)(void);

typedef void (*fortran_gemm)(const char *, const char *, const int *, const int *, const int *, const void *,
                             const void *, const int *, const void *, const int *, const void *, void *, const int *);

const char *peer_name(peer_id peer);
/* Cast the result to the function's own type. NULL, with a note, if the library is not installed. */
peer_function peer_find(bench *b, peer_id peer, const char *symbol);

#endif
