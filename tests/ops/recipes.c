/* Stored settings are keyed on hashes, so the standard kernels and their variants must keep those that release 6768dc8
 * gave them. The numbers below were printed by that release. */
#include "kernels/recipe.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

typedef struct released {
    uint64_t hash;
    ir_type types[3];
    kernel_recipe recipe;
} released;

static const released table[] = {
    {0x34537dba56f97a5b, {IR_F32}, {.name = "gemm"}},
    {0x2bb4f06cc74049c6, {IR_F16}, {.name = "gemm"}},
    {0xa06bfab4470da747, {IR_BF16}, {.name = "gemm"}},
    {0x5e13bc49137070be, {IR_F8E4M3}, {.name = "batched_gemm"}},
    {0x80a6d7ae5ad868f2, {IR_F16}, {.name = "syrk"}},
    {0xf8255dfd9881214e, {IR_F8E5M2}, {.name = "gemv"}},
    {0xad0fcb278c60e1f9, {IR_F16}, {.name = "axpy"}},
    {0x8207b46f70f2ebed, {IR_F16}, {.name = "layer_norm"}},
    {0x0c3e5f83d39c818c, {IR_F32, IR_F32, IR_U32}, {.name = "range_histogram"}},
    {0xf7e6d155bd766a11, {IR_I32, IR_F32, IR_U32}, {.name = "range_histogram"}},
    {0x92309ab09ad3a767, {IR_F16, IR_F32, IR_U32}, {.name = "range_histogram", .axes = {{"i", "N", 3}}}},
    {0x8b426a4a4adc2461, {IR_U8, IR_U32}, {.name = "count_keys", .axes = {{"i", "N", 2}}}},
    {0x9024fec677bfcf80, {IR_U16, IR_U16}, {.name = "convert", .axes = {{"i", "M", 8}}}},
    {0x15793b1c527dee30, {IR_F32}, {.name = "nrm2", .axes = {{"j", "N", 2}}}},
    {0xdf074b9f31cfaea3, {IR_F32}, {.name = "softmax", .axes = {{"i", "M", 2}}}},
    {0xf8d6c98794373a65, {IR_F16}, {.name = "layer_norm", .axes = {{"i", "M", 1}}, .has_f32_scalars = true}},
    {0x4b72d7d67823416d, {IR_F64}, {.name = "layer_norm", .axes = {{"i", "M", 3}}}},
    {0x748e8fcece77fd44, {IR_F32, IR_F32}, {.name = "reduce", .axes = {{"i", "M", 0}, {"j", "N", 3}}}},
    {0xb7c2aad43a496ba5, {IR_C64, IR_C64}, {.name = "reduce", .axes = {{"i", "M", 2}, {"j", "N", 2}}, .fold = "prod"}},
    {0x0a277d0da6ba7db1,
     {IR_F32, IR_F32},
     {.name = "reduce", .axes = {{"i", "M", 1}, {"j", "N", 1}}, .fold = "argmax"}},
    {0x469a3584fa80abdf,
     {IR_I8, IR_I8},
     {.name = "reduce", .axes = {{"i", "M", 1}, {"j", "N", 1}}, .fold = "max", .has_bound = true, .bound = -128}},
    {0x285cd305b26a1fd6,
     {IR_U16, IR_U16},
     {.name = "scan", .axes = {{"i", "M", 0}}, .fold = "min", .has_bound = true, .bound = 65535}},
    {0xe80dfa05e4107094, {IR_I64, IR_I64}, {.name = "exclusive_scan", .axes = {{"i", "M", 2}}}},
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
        assert_int_equal(recipe_module(&table[k].recipe, &h.module, NULL), OCLK_OK);
        assert_int_equal(front_find(h.module, table[k].recipe.name, &h.kernel, NULL), OCLK_OK);
        assert_int_equal(arena_run(&h.pool, take_hash, &h, NULL), OCLK_OK);
        if (h.hash != table[k].hash)
            fail_msg("entry %d, of %s, has a new hash", k, table[k].recipe.name);
        arena_release(&h.pool);
        front_release(h.module);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(hashes_are_the_released_ones)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
