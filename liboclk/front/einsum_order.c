/* Chooses the order in which an einsum's operands are contracted, two at a time. A step costs the product of the
 * extents that it runs over. Few operands get the cheapest order of all, and more get the cheapest next step. */
#include "front/einsum_plan.h"

#include <math.h>

/* The search takes 3^n steps. */
enum { MOST_OPERANDS_SEARCHED = 10 };

typedef uint64_t operand_set;

/* The best way found to contract a set of operands. */
typedef struct choice {
    operand_set members;
    label_set needed; /* by the other operands or the output */
    label_set kept;   /* more than that only for a bare operand */
    double cost;
    const struct choice *sides[2];
    bool sums_first[2];
} choice;

static double volume(const einsum_problem *problem, label_set labels)
{
    double product = 1;
    for (; labels; labels &= labels - 1)
        product *= (double)problem->extents[__builtin_ctzll(labels)];
    return product;
}

static choice unsolved(const einsum_problem *problem, operand_set members)
{
    label_set inside = 0, outside = problem->output.set;
    for (int k = 0; k < problem->count; k++)
        *(members >> k & 1 ? &inside : &outside) |= problem->inputs[k].set;
    bool is_operand = !(members & (members - 1));
    return (choice){members, inside & outside, is_operand ? inside : inside & outside, .cost = 0};
}

/* Considers joining `a` and `b`, with or without first summing out the labels that only one operand has. */
static void consider(const einsum_problem *problem, choice *best, const choice *a, const choice *b)
{
    const choice *sides[] = {a, b};
    for (int first = 0; first < 4; first++) {
        if ((first & 1 && a->kept == a->needed) || (first & 2 && b->kept == b->needed))
            continue;
        double cost = a->cost + b->cost;
        label_set joined = 0;
        for (int side = 0; side < 2; side++) {
            bool sums_first = first >> side & 1;
            cost += sums_first ? volume(problem, sides[side]->kept) : 0;
            joined |= sums_first ? sides[side]->needed : sides[side]->kept;
        }
        /* What has too many axes for a `let` is computed again at each use. */
        bool is_storable = joined == best->needed || __builtin_popcountll(best->needed) <= OCLK_MAX_RANK;
        cost += is_storable ? volume(problem, joined) : (double)INFINITY;
        if (!best->sides[0] || cost < best->cost)
            *best = (choice){best->members, best->needed, best->kept, cost, {a, b}, {first & 1, first & 2}};
    }
}

static const choice *search_all(arena *pool, const einsum_problem *problem)
{
    operand_set all = ((operand_set)1 << problem->count) - 1;
    choice *best = arena_array(pool, choice, all + 1);
    for (operand_set set = 1; set <= all; set++) {
        best[set] = unsolved(problem, set);
        /* The first member stays on the left, so each split is met once and products keep their written order. */
        operand_set rest = set & (set - 1);
        for (operand_set right = rest; right; right = (right - 1) & rest)
            consider(problem, &best[set], &best[set ^ right], &best[right]);
    }
    return &best[all];
}

static const choice *search_greedily(arena *pool, const einsum_problem *problem)
{
    const choice **open = arena_array(pool, const choice *, problem->count);
    for (int k = 0; k < problem->count; k++) {
        choice operand = unsolved(problem, (operand_set)1 << k);
        open[k] = arena_copy(pool, &operand, 1, sizeof operand);
    }
    for (int count = problem->count; count > 1; count--) {
        choice best = {0};
        double least = 0;
        int left = 0, right = 0;
        for (int a = 0; a < count; a++) {
            for (int b = a + 1; b < count; b++) {
                choice pair = unsolved(problem, open[a]->members | open[b]->members);
                consider(problem, &pair, open[a], open[b]);
                /* A cheap step that leaves a large result only puts the work off. */
                double score =
                    volume(problem, pair.kept) - volume(problem, open[a]->kept) - volume(problem, open[b]->kept);
                bool shares = open[a]->kept & open[b]->kept,
                     best_shares = right && open[left]->kept & open[right]->kept;
                if (!right || shares > best_shares || (shares == best_shares && score < least)) {
                    best = pair;
                    least = score;
                    left = a;
                    right = b;
                }
            }
        }
        open[left] = arena_copy(pool, &best, 1, sizeof best);
        open[right] = open[count - 1];
    }
    return open[0];
}

static const einsum_step *new_step(arena *pool, einsum_step step)
{
    return arena_copy(pool, &step, 1, sizeof step);
}

static const einsum_step *steps_of(arena *pool, const choice *chosen, bool sums_first)
{
    if (chosen->sides[0]) {
        const einsum_step *left = steps_of(pool, chosen->sides[0], chosen->sums_first[0]);
        const einsum_step *right = steps_of(pool, chosen->sides[1], chosen->sums_first[1]);
        return new_step(pool, (einsum_step){-1, left, right, chosen->kept});
    }
    const einsum_step *operand = new_step(pool, (einsum_step){__builtin_ctzll(chosen->members), .kept = chosen->kept});
    return sums_first ? new_step(pool, (einsum_step){-1, operand, NULL, chosen->needed}) : operand;
}

const einsum_step *einsum_order(arena *pool, const einsum_problem *problem)
{
    bool is_few = problem->count <= MOST_OPERANDS_SEARCHED;
    return steps_of(pool, is_few ? search_all(pool, problem) : search_greedily(pool, problem), true);
}
