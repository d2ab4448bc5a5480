/* The overlap tests, against marking every byte. */
#include "runtime/overlap.h"
#include "base/random.h"
#include "ir/array/bind.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

enum { MEMORY_BYTES = 2048, CASES = 40000 };

static oclk_arg random_view(uint64_t *seed)
{
    static const oclk_type types[] = {OCLK_U8, OCLK_F16, OCLK_F32, OCLK_F32};
    oclk_arg view = {.kind = OCLK_ARG_ARRAY, .type = types[random_below(seed, 4)]};
    view.rank = (int32_t)random_below(seed, 4);
    view.offset = random_below(seed, 30);
    for (int axis = 0; axis < view.rank; axis++) {
        view.extents[axis] = 1 + random_below(seed, 5);
        view.strides[axis] = random_below(seed, 41) - 12;
        view.offset -= view.strides[axis] < 0 ? view.strides[axis] * (view.extents[axis] - 1) : 0;
    }
    return view;
}

static void mark(const oclk_arg *view, int axis, int64_t element, unsigned char *counts)
{
    int64_t size = (int64_t)oclk_type_size(view->type);
    for (int64_t k = 0; axis == view->rank && k < size; k++)
        counts[element * size + k]++;
    for (int64_t k = 0; axis < view->rank && k < view->extents[axis]; k++)
        mark(view, axis + 1, element + k * view->strides[axis], counts);
}

static int64_t first_byte(const oclk_arg *view)
{
    ir_interval reach;
    assert_int_equal(ir_bind_reach("view", view, &reach, NULL), OCLK_OK);
    return reach.min * (int64_t)oclk_type_size(view->type);
}

static void small_views_are_judged_exactly(void **state)
{
    (void)state;
    uint64_t seed = 1;
    int meeting = 0;
    int folded = 0;
    for (int round = 0; round < CASES; round++) {
        oclk_arg a = random_view(&seed);
        oclk_arg b = random_view(&seed);
        unsigned char in_a[MEMORY_BYTES] = {0};
        unsigned char in_b[MEMORY_BYTES] = {0};
        mark(&a, 0, a.offset, in_a);
        mark(&b, 0, b.offset, in_b);
        bool meet = false;
        bool folds = false;
        for (int k = 0; k < MEMORY_BYTES; k++) {
            meet |= in_a[k] && in_b[k];
            folds |= in_a[k] > 1;
        }
        assert_int_equal(views_may_overlap(&a, first_byte(&a), &b, first_byte(&b)), meet);
        assert_int_equal(view_may_overlap_itself(&a), folds);
        meeting += meet;
        folded += folds;
    }
    assert_in_range(meeting, CASES / 20, CASES - CASES / 20);
    assert_in_range(folded, CASES / 20, CASES - CASES / 20);
}

static oclk_arg block(int64_t row, int64_t column, int64_t rows, int64_t columns)
{
    enum { LEADING = 1000003 };
    oclk_arg view = oclk_array(NULL, OCLK_F32, 2, (int64_t[]){rows, columns}, (int64_t[]){LEADING, 1});
    view.offset = row * LEADING + column;
    return view;
}

static bool meet(oclk_arg a, oclk_arg b)
{
    return views_may_overlap(&a, first_byte(&a), &b, first_byte(&b));
}

static void blocks_of_a_huge_matrix_are_told_apart(void **state)
{
    (void)state;
    oclk_arg left = block(0, 0, 900000, 500000);
    assert_false(meet(left, block(0, 500000, 900000, 500003)));
    assert_false(meet(oclk_transposed(block(7, 500000, 900000, 500003)), left));
    assert_true(meet(left, block(899999, 499999, 5, 5)));
    assert_true(meet(left, block(0, 500000, 900000, 500004)));
    assert_false(view_may_overlap_itself(&left));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_views_are_judged_exactly),
        cmocka_unit_test(blocks_of_a_huge_matrix_are_told_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
