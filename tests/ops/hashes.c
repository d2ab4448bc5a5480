/* Stored settings are keyed on hashes, so the standard kernels and their variants must keep those that release 6768dc8
 * gave them. The numbers below were printed by that release. */
#include "kernels/caller.h"
#include "kernels/fold.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct released {
    uint64_t hash;
    ir_type types[3];
    const char *name; /* of a standard kernel, which is called at these ranks; or NULL for a fold */
    int count, ranks[5];
    bool has_f32_scalars;
    fold_kernel fold;
} released;

static const released table[] = {
    {0x34537dba56f97a5b, {IR_F32}, "gemm", 5, .ranks = {0, 2, 2, 0, 2}},
    {0x2bb4f06cc74049c6, {IR_F16}, "gemm", 5, .ranks = {0, 2, 2, 0, 2}},
    {0xa06bfab4470da747, {IR_BF16}, "gemm", 5, .ranks = {0, 2, 2, 0, 2}},
    {0x5e13bc49137070be, {IR_F8E4M3}, "batched_gemm", 5, .ranks = {0, 3, 3, 0, 3}},
    {0x80a6d7ae5ad868f2, {IR_F16}, "syrk", 4, .ranks = {0, 2, 0, 2}},
    {0xf8255dfd9881214e, {IR_F8E5M2}, "gemv", 5, .ranks = {0, 2, 1, 0, 1}},
    {0xad0fcb278c60e1f9, {IR_F16}, "axpy", 3, .ranks = {0, 1, 1}},
    {0x8207b46f70f2ebed, {IR_F16}, "layer_norm", 5, .ranks = {2, 1, 1, 0, 2}},
    {0x0c3e5f83d39c818c, {IR_F32, IR_F32, IR_U32}, "range_histogram", 4, .ranks = {1, 0, 0, 1}},
    {0xf7e6d155bd766a11, {IR_I32, IR_F32, IR_U32}, "range_histogram", 4, .ranks = {1, 0, 0, 1}},
    {0x92309ab09ad3a767, {IR_F16, IR_F32, IR_U32}, "range_histogram", 4, .ranks = {3, 0, 0, 1}},
    {0x8b426a4a4adc2461, {IR_U8, IR_U32}, "count_keys", 2, .ranks = {2, 1}},
    {0x9024fec677bfcf80, {IR_U16, IR_U16}, "convert", 2, .ranks = {8, 8}},
    {0x15793b1c527dee30, {IR_F32}, "nrm2", 2, .ranks = {2, 0}},
    {0xdf074b9f31cfaea3, {IR_F32}, "softmax", 2, .ranks = {3, 3}},
    {0xf8d6c98794373a65, {IR_F16}, "layer_norm", 5, {2, 1, 1, 0, 2}, .has_f32_scalars = true},
    {0x4b72d7d67823416d, {IR_F64}, "layer_norm", 5, .ranks = {4, 1, 1, 0, 4}},
    {0x748e8fcece77fd44, {IR_F32, IR_F32}, .fold = {FOLD_REDUCE, OCLK_SUM, OCLK_F32, 0, 3}},
    {0x748e8fcece77fd44, {IR_F32, IR_F32}, "reduce", 2, .ranks = {3, 0}},
    {0xb7c2aad43a496ba5, {IR_C64, IR_C64}, .fold = {FOLD_REDUCE, OCLK_PROD, OCLK_C64, 2, 2}},
    {0x0a277d0da6ba7db1, {IR_F32, IR_F32}, .fold = {FOLD_REDUCE, OCLK_ARGMAX, OCLK_F32, 1, 1}},
    {0x469a3584fa80abdf, {IR_I8, IR_I8}, .fold = {FOLD_REDUCE, OCLK_MAX, OCLK_I8, 1, 1}},
    {0x285cd305b26a1fd6, {IR_U16, IR_U16}, .fold = {FOLD_SCAN, OCLK_MIN, OCLK_U16, 0, 1}},
    {0xe80dfa05e4107094, {IR_I64, IR_I64}, .fold = {FOLD_EXCLUSIVE_SCAN, OCLK_SUM, OCLK_I64, 2, 1}},
};

typedef struct hashing {
    arena pool;
    const released *entry;
    oclk_builder *module;
    const front_kernel *kernel;
    uint64_t hash;
} hashing;

static void take_hash(void *data)
{
    hashing *h = data;
    h->hash = ir_kernel_hash(&h->pool, front_instantiate(&h->pool, h->module, h->kernel, h->entry->types));
}

static void hashes_are_the_released_ones(void **state)
{
    (void)state;
    for (int k = 0; k < COUNT_OF(table); k++) {
        hashing h = {.entry = &table[k]};
        oclk_arg args[COUNT_OF(table[k].ranks)];
        for (int n = 0; n < table[k].count; n++)
            args[n] = (oclk_arg){.rank = table[k].ranks[n]};
        standard_call call = {table[k].name, args, (size_t)table[k].count, table[k].has_f32_scalars};
        const char *name = NULL;
        if (!call.name)
            h.module = fold_build(&table[k].fold);
        assert_int_equal(call.name ? caller_module(&call, &h.module, &name, NULL) : front_finish(h.module, NULL),
                         OCLK_OK);
        assert_int_equal(front_find(h.module, name, &h.kernel, NULL), OCLK_OK);
        assert_int_equal(arena_run(&h.pool, take_hash, &h, NULL), OCLK_OK);
        if (h.hash != table[k].hash)
            fail_msg("entry %d has a new hash", k);
        arena_release(&h.pool);
        front_release(h.module);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(hashes_are_the_released_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
