/* What other_driver.c puts in place of a program's matrix instructions and asynchronous copies. The lanes exchange their
 * operands through local memory. Where each value lies is written here as the vendors' documents have it, apart from the
 * compiler's table. The macro UNIT says whose. */
#pragma clang diagnostic ignored "-Weverything"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define intel_reqd_sub_group_size(size) unused

enum { AMPERE, HOPPER, RDNA3, RDNA4, CDNA2, CDNA3, XE, XE2 };
enum { F16, BF16, I8, F32, F64 };
enum { MOST_ITEMS = 256, MOST_COPIES = 64 };
#define IS_NVIDIA (UNIT <= HOPPER)
#define IS_CDNA (UNIT == CDNA2 || UNIT == CDNA3)
#define WARP (IS_CDNA ? 64 : UNIT == XE ? 8 : UNIT == XE2 ? 16 : 32)

int depth_of(int type)
{
    if (type >= F32)
        return 4;
    return type == I8 && (IS_NVIDIA || UNIT >= CDNA3) ? 32 : 16;
}

/* The lane, and the position in it, of A[line][k] or of B[k][line]. */
int2 holder_of(int type, bool is_b, int line, int k)
{
    int depth = depth_of(type);
    if (IS_NVIDIA && type == F64)
        return (int2)(line % 8 * 4 + k, line / 8);
    if (IS_NVIDIA) {
        int in_word = depth / 8, word = is_b ? k / (depth / 2) : k / (depth / 2) * 2 + line / 8;
        return (int2)(line % 8 * 4 + k / in_word % 4, word * in_word + k % in_word);
    }
    if (UNIT == RDNA3) /* each half of the wave uses its own copy */
        return (int2)(get_local_id(0) % 32 / 16 * 16 + line, k);
    int each = UNIT >= XE ? depth / WARP : depth / (WARP / 16);
    if (UNIT >= XE)
        return is_b ? (int2)(line, k) : (int2)(k / each, line * each + k % each);
    return (int2)(k / each * 16 + line, k % each);
}

/* The row and the column of D that a lane has at a position. */
int2 result_at(int type, int lane, int i)
{
    if (IS_NVIDIA)
        return (int2)(lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2);
    if (UNIT >= XE)
        return (int2)(i, lane);
    int part = lane / 16;
    return (int2)(UNIT == RDNA3 ? 2 * i + part : UNIT == RDNA4 ? 8 * part + i : type == F64 ? 4 * i + part : 4 * part + i,
                  lane % 16);
}

__local uint8 *lane_of(__local uint8 *lanes, int lane)
{
    return lanes + 2 * (get_local_id(0) / WARP * WARP + lane);
}

double factor(__local uint8 *lanes, int type, bool is_b, int line, int k)
{
    int2 at = holder_of(type, is_b, line, k);
    __local void *words = lane_of(lanes, at.x) + is_b;
    if (type == F16) {
        float value = vload_half(at.y, (__local half *)words);
        return FLUSHES && fabs(value) < 0x1p-14f ? 0 : value;
    }
    return type == BF16  ? as_float((uint)((__local ushort *)words)[at.y] << 16)
           : type == I8  ? ((__local char *)words)[at.y]
           : type == F32 ? ((__local float *)words)[at.y]
                         : ((__local double *)words)[at.y];
}

double product(__local uint8 *lanes, int type, int i)
{
    int2 at = result_at(type, get_local_id(0) % WARP, i);
    double sum = 0;
    for (int k = 0; k < depth_of(type); k++)
        sum += factor(lanes, type, false, at.x, k) * factor(lanes, type, true, at.y, k);
    return sum;
}

void share(__local uint8 *lanes, uint8 a, uint8 b)
{
    barrier(CLK_LOCAL_MEM_FENCE);
    lanes[2 * get_local_id(0)] = a;
    lanes[2 * get_local_id(0) + 1] = b;
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* A lane's words, one after another. */
#define WORDS(...)                                                                                                     \
    ({                                                                                                                 \
        typedef __typeof__((__VA_ARGS__)) word;                                                                        \
        union {                                                                                                        \
            word each[8];                                                                                              \
            uint8 all;                                                                                                 \
        } words = {{__VA_ARGS__}};                                                                                     \
        words.all;                                                                                                     \
    })

#define MULTIPLY(type, a, b, sums)                                                                                     \
    ({                                                                                                                 \
        share(lanes, a, b);                                                                                            \
        __typeof__(sums + 0) d = sums;                                                                                 \
        for (int i = 0; i < vec_step(d); i++)                                                                          \
            d[i] += product(lanes, type, i);                                                                           \
        d;                                                                                                             \
    })

/* By the count of arguments, which says how many words are A's and how many B's. */
#define MMA3(type, a, b, sums) MULTIPLY(type, WORDS(a), WORDS(b), sums)
#define MMA4(type, a, x, b, sums) (IS_NVIDIA ? MULTIPLY(type, WORDS(a, x), WORDS(b), sums) : MULTIPLY(type, WORDS(a), WORDS(x, b), sums))
#define MMA5(type, a0, a1, b0, b1, sums) MULTIPLY(type, WORDS(a0, a1), WORDS(b0, b1), sums)
#define MMA7(type, a0, a1, a2, a3, b0, b1, sums) MULTIPLY(type, WORDS(a0, a1, a2, a3), WORDS(b0, b1), sums)
#define EIGHTH(a, b, c, d, e, f, g, eighth, ...) eighth
#define MMA(type, ...) EIGHTH(__VA_ARGS__, MMA7, 6, MMA5, MMA4, MMA3, 2)(type, __VA_ARGS__)
#define mma_f16(...) MMA(F16, __VA_ARGS__)
#define mma_bf16(...) MMA(BF16, __VA_ARGS__)
#define mma_i8(...) MMA(I8, __VA_ARGS__)
#define mma_f32(...) MMA(F32, __VA_ARGS__)
#define mma_f64(...) MMA(F64, __VA_ARGS__)

ushort8 load_matrices(__local uint8 *lanes, const __local void *row, bool transposes)
{
    share(lanes, (uint8)(*(const __local uint4 *)row, 0, 0, 0, 0), 0);
    int lane = get_local_id(0) % 32;
    ushort8 values;
    for (int i = 0; i < 8; i++) {
        int2 at = (int2)(lane / 4, lane % 4 * 2 + i % 2);
        at = transposes ? at.yx : at;
        values[i] = ((__local ushort *)lane_of(lanes, i / 2 * 8 + at.x))[at.y];
    }
    return values;
}

#define ldmatrix_ushort8(row) load_matrices(lanes, row, false)
#define ldmatrix_transposed_ushort8(row) load_matrices(lanes, row, true)
#define ldmatrix_char16(row) as_char16(load_matrices(lanes, row, false))

/* A copy spoils its target at once, and arrives only when it must. One that is not aligned never does. */
typedef struct {
    struct {
        __local uchar *to;
        const __global uchar *from;
        int size, bytes, batch;
    } each[MOST_COPIES];
    int started, arrived, batches;
} copy_queue;

void start_copy(copy_queue *queue, __local void *to, const __global void *from, int size, int bytes)
{
    int at = queue->started++ % MOST_COPIES;
    queue->each[at].to = to;
    queue->each[at].from = from;
    queue->each[at].size = ((size_t)to | (size_t)from) % size ? 0 : size;
    queue->each[at].bytes = bytes;
    queue->each[at].batch = queue->batches;
    for (int k = 0; k < size; k++)
        queue->each[at].to[k] = 0x7f;
}

void await_copies(copy_queue *queue, int pending)
{
    for (queue->batches++; queue->arrived < queue->started; queue->arrived++) {
        int at = queue->arrived % MOST_COPIES;
        if (queue->each[at].batch >= queue->batches - pending)
            return;
        for (int k = 0; k < queue->each[at].size; k++)
            queue->each[at].to[k] = k < queue->each[at].bytes ? queue->each[at].from[k] : 0;
    }
}

#define copy_async_4(to, from, bytes) start_copy(&copies, to, from, 4, bytes)
#define copy_async_8(to, from, bytes) start_copy(&copies, to, from, 8, bytes)
#define copy_async_16(to, from, bytes) start_copy(&copies, to, from, 16, bytes)
#define await_copies_0() await_copies(&copies, 0)
#define await_copies_1() await_copies(&copies, 1 + WAITS_TOO_LITTLE)
#define await_copies_2() await_copies(&copies, 2)

#define EMULATION_START                                                                                                \
    __local uint8 lanes[2 * MOST_ITEMS];                                                                               \
    copy_queue copies;                                                                                                 \
    copies.started = copies.arrived = copies.batches = 0;
