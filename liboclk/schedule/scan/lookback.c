/* A node is a few words, each with 16 bits of the value and a flag that says it is published. So it needs no fence and
 * no 64-bit atomic. Every access is atomic, and all who publish a node compute it by the same code. */
#include "schedule/scan/lookback.h"

#include "ir/group/collective.h"
#include "lower/fold.h"
#include "schedule/family.h"

#include <string.h>

enum {
    MOST_RADIX = 64,
    MOST_LEVELS = 64,
    POLLS = 64,
    PIECE_BITS = 16,
    PUBLISHED = 1 << PIECE_BITS,
    DONE = -1 /* in place of the next tile */
};

struct lookback {
    launch *l;
    ir_graph *g;
    const ir_operator *op;
    const step_array *nodes; /* by line, word and node; each level's follow those of the one below */
    int radix, words;
    ir_node *tiles, *node_count; /* of a line */
    ir_node *line, *own, *tile;
    group_statement *loop; /* its states are the next tile, the carry, and the caller's values */
};

static int words_of(const ir_node *part)
{
    return (8 * ir_type_bytes(part->type) + PIECE_BITS - 1) / PIECE_BITS;
}

lookback *lookback_create(call *c, const step *work, const ir_operator *op, ir_node *lines, ir_node *tiles, int group)
{
    ir_graph *g = c->graph;
    lookback *back = arena_new(c->pool, lookback);
    *back = (lookback){.g = g, .op = op, .radix = (int)clamp(group, 2, MOST_RADIX), .tiles = tiles};
    for (int k = 0; k < op->count; k++)
        back->words += words_of(op->left[k]);
    back->node_count = ir_add(g, tiles, ir_floordiv(g, tiles, ir_index(g, back->radix - 1)));
    ir_node *words = ir_times(g, ir_mul(g, lines, back->node_count), back->words);
    back->nodes = step_array_create(c, "published", IR_U32, &words, 1);
    step *clear = step_over_array(c, back->nodes, work, "clear");
    clear->stores.items[0] = step_flat_store(c, back->nodes, &clear->ranges.items[0].index, ir_int(g, IR_U32, 0));
    family_schedule_helper(c, clear);
    return back;
}

/* A state has no interval, so this gives it one. */
static ir_node *held_below(const lookback *back, ir_node *state, ir_node *limit)
{
    return ir_max(back->g, ir_min(back->g, state, ir_plus(back->g, limit, -1)), ir_index(back->g, 0));
}

ir_node *lookback_begin(lookback *back, launch *l, ir_node *line, ir_node *own, ir_node *const *initial, int count)
{
    ir_graph *g = back->g;
    back->l = l;
    back->line = line;
    back->own = own;
    back->tiles = launch_uniform(l, "tiles", back->tiles);
    /* A detour ends by publishing a node, and goes down one level in each trip. */
    ir_node *most = launch_uniform(l, "attempts", ir_times(g, ir_plus(g, back->node_count, 1), MOST_LEVELS));
    back->node_count = launch_uniform(l, "nodes", back->node_count);
    ir_nodes states = {0};
    list_push(g->pool, &states, own);
    for (int k = 0; k < back->op->count + count; k++)
        list_push(g->pool, &states, k < back->op->count ? back->op->neutral[k] : initial[k - back->op->count]);
    back->loop = group_loop(l->b, "attempt", ir_index(g, 0), most, 1, states.items, states.count);
    back->loop->condition = ir_lt(g, ir_index(g, DONE), back->loop->states.items[0]);
    back->loop->unroll = back->loop->usual_trips = 1;
    return back->tile = held_below(back, back->loop->states.items[0], back->tiles);
}

/* Sets a word that is 0, and returns what it held. */
static ir_node *offer_word(const lookback *back, ir_node *node, int word, ir_node *gate, ir_node *value)
{
    ir_graph *g = back->g;
    ir_node *row = ir_mul(g, ir_plus(g, ir_times(g, back->line, back->words), word), back->node_count);
    ir_node *at = ir_add(g, back->nodes->offset, ir_add(g, row, node));
    return group_compare_swap(back->l->b, launch_buffer_of(back->l, back->nodes), &at, gate, ir_int(g, IR_U32, 0),
                              value);
}

static void publish(const lookback *back, ir_node *node, ir_node *wanted, ir_node *const *parts)
{
    ir_graph *g = back->g;
    group_builder *b = back->l->b;
    group_statement *branch = group_if(b, ir_and(g, wanted, ir_lt(g, b->kernel->local_id, ir_index(g, 1))));
    for (int k = 0, word = 0; k < back->op->count; k++) {
        ir_node *bits = group_bits(g, parts[k]);
        for (int piece = 0; piece < words_of(parts[k]); piece++) {
            ir_node *shifted = ir_binary(g, IR_SHR, bits, ir_int(g, bits->type, (int64_t)piece * PIECE_BITS));
            ir_node *low = ir_and(g, ir_cast(g, IR_U32, shifted), ir_int(g, IR_U32, PUBLISHED - 1));
            offer_word(back, node, word++, NULL, ir_or(g, low, ir_int(g, IR_U32, PUBLISHED)));
        }
    }
    group_end_if(b, branch, NULL);
}

static ir_node *lacks_a_word(const lookback *back, ir_node *const *words)
{
    ir_node *flags = ir_int(back->g, IR_U32, PUBLISHED);
    for (int word = 0; word < back->words; word++)
        flags = ir_and(back->g, flags, words[word]);
    return ir_eq(back->g, flags, ir_int(back->g, IR_U32, 0));
}

/* Returns the node's parts, which are neutral unless it is `wanted`, and sets whether it is late. */
static ir_node **poll(const lookback *back, ir_node *node, ir_node *wanted, ir_node **is_late)
{
    ir_graph *g = back->g;
    group_builder *b = back->l->b;
    ir_node *zero = ir_int(g, IR_U32, 0), **words = arena_array(g->pool, ir_node *, back->words);
    for (int word = 0; word < back->words; word++)
        words[word] = zero;
    group_statement *loop = group_loop(b, "poll", ir_index(g, 0), ir_index(g, POLLS), 1, words, back->words);
    loop->condition = ir_and(g, wanted, lacks_a_word(back, loop->states.items));
    loop->unroll = loop->usual_trips = 1;
    for (int word = 0; word < back->words; word++)
        words[word] = offer_word(back, node, word, NULL, zero);
    words = group_end_loop(b, loop, words);
    *is_late = ir_and(g, wanted, lacks_a_word(back, words));

    ir_node **parts = arena_array(g->pool, ir_node *, back->op->count);
    for (int k = 0; k < back->op->count; k++) {
        ir_type type = back->op->left[k]->type, wide = ir_type_bytes(type) > 4 ? IR_U64 : IR_U32;
        ir_node *bits = ir_int(g, wide, 0);
        for (int piece = 0; piece < words_of(back->op->left[k]); piece++) {
            ir_node *low = ir_cast(g, wide, ir_and(g, *words++, ir_int(g, IR_U32, PUBLISHED - 1)));
            bits = ir_or(g, bits, ir_binary(g, IR_SHL, low, ir_int(g, wide, (int64_t)piece * PIECE_BITS)));
        }
        parts[k] = ir_select(g, wanted, group_from_bits(g, type, bits), back->op->neutral[k]);
    }
    return parts;
}

/* The first item that is late, or `radix`. It comes through local memory, so that the whole group may branch on it. */
static ir_node *first_late(const lookback *back, ir_node *is_late)
{
    ir_graph *g = back->g;
    group_builder *b = back->l->b;
    const group_buffer *first = group_add_buffer(b, "late", GROUP_LOCAL, IR_I32, 1, (int64_t[]){1});
    ir_node *zero = ir_index(g, 0), *item = b->kernel->local_id;
    group_store(b, first, &zero, ir_lt(g, item, ir_index(g, 1)), ir_int(g, IR_I32, back->radix));
    group_atomic(b, IR_MIN, first, &zero, is_late, ir_cast(g, IR_I32, item));
    return held_below(back, ir_cast(g, IR_INDEX, group_load(b, first, &zero, NULL)), ir_index(g, back->radix + 1));
}

/* The states of the climb from a tile's leaf. The carry follows, and then the value of the ancestor at hand. */
enum { AT_SPAN, AT_LEVEL_START, AT_LATE_TILE, AT_CARRY };

/* One level, whose nodes each have `span` tiles. */
static ir_node **climb_level(const lookback *back, ir_node *const *states)
{
    ir_graph *g = back->g;
    int parts = back->op->count;
    ir_node *radix = ir_index(g, back->radix), *item = back->l->b->kernel->local_id;
    ir_node *span = ir_plus(g, held_below(back, ir_plus(g, states[AT_SPAN], -1), back->tiles), 1);
    ir_node *start = held_below(back, states[AT_LEVEL_START], back->node_count);
    ir_node *ancestor = ir_floordiv(g, back->tile, span), *earlier = ir_mod(g, ancestor, radix);
    ir_node *eldest = ir_sub(g, ancestor, earlier), *is_late;
    ir_node **polled = poll(back, ir_add(g, ir_add(g, start, eldest), item), ir_lt(g, item, earlier), &is_late);
    ir_node **siblings = group_reduce(back->l->b, back->op, polled, (group_span){0});
    ir_node *late = first_late(back, is_late), *has_all = ir_eq(g, late, radix);

    ir_node **next = arena_array(g->pool, ir_node *, AT_CARRY + 2 * parts);
    next[AT_SPAN] = ir_times(g, span, back->radix);
    next[AT_LEVEL_START] = ir_add(g, start, ir_floordiv(g, back->tiles, span));
    ir_node *late_end = ir_mul(g, ir_plus(g, ir_add(g, eldest, late), 1), span);
    next[AT_LATE_TILE] = ir_select(g, has_all, ir_index(g, DONE), ir_plus(g, late_end, -1));
    for (int at = AT_CARRY; at < AT_CARRY + 2 * parts; at += parts)
        memcpy(next + at, lower_join(back->l, back->op, siblings, states + at), (size_t)parts * sizeof *next);
    ir_node *is_last = ir_eq(g, ir_mod(g, ir_plus(g, back->tile, 1), next[AT_SPAN]), ir_index(g, 0));
    publish(back, ir_add(g, next[AT_LEVEL_START], ir_floordiv(g, ancestor, radix)), ir_and(g, has_all, is_last),
            next + AT_CARRY + parts);
    return next;
}

/* A group climbs from its own tile until nothing lies before. From another's it climbs only to publish. */
static ir_node **climb(const lookback *back, ir_node *const *total)
{
    enum { USUAL_LEVELS = 2 };
    ir_graph *g = back->g;
    int parts = back->op->count;
    ir_node *zero = ir_index(g, 0), *one = ir_index(g, 1);
    ir_nodes states = {0};
    list_push(g->pool, &states, one);
    list_push(g->pool, &states, zero);
    list_push(g->pool, &states, ir_index(g, DONE));
    for (int k = 0; k < 2 * parts; k++)
        list_push(g->pool, &states, k < parts ? back->op->neutral[k] : total[k - parts]);
    group_statement *loop =
        group_loop(back->l->b, "level", zero, ir_index(g, MOST_LEVELS), 1, states.items, states.count);
    ir_node *span = ir_max(g, ir_min(g, loop->states.items[AT_SPAN], back->tiles), one);
    ir_node *publishes = ir_eq(g, ir_mod(g, ir_plus(g, back->tile, 1), ir_times(g, span, back->radix)), zero);
    ir_node *needs_carry = ir_and(g, ir_eq(g, back->tile, back->own), ir_le(g, span, back->tile));
    loop->condition = ir_and(g, ir_lt(g, loop->states.items[AT_LATE_TILE], zero), ir_or(g, publishes, needs_carry));
    loop->unroll = 1;
    loop->usual_trips = USUAL_LEVELS;
    return group_end_loop(back->l->b, loop, climb_level(back, loop->states.items));
}

ir_node **lookback_end(lookback *back, ir_node *const *total, ir_node **values)
{
    ir_graph *g = back->g;
    int parts = back->op->count, count = back->loop->states.count - 1 - parts;
    publish(back, back->tile, ir_bool(g, true), total);
    ir_node **found = climb(back, total);
    ir_node *resumed = ir_select(g, ir_eq(g, back->tile, back->own), ir_index(g, DONE), back->own);
    ir_nodes next = {0};
    list_push(g->pool, &next,
              ir_select(g, ir_lt(g, found[AT_LATE_TILE], ir_index(g, 0)), resumed, found[AT_LATE_TILE]));
    for (int k = 0; k < parts + count; k++)
        list_push(g->pool, &next, k < parts ? found[AT_CARRY + k] : values[k - parts]);
    ir_node **results = group_end_loop(back->l->b, back->loop, next.items);
    memcpy(values, results + 1 + parts, (size_t)count * sizeof *values);
    return results + 1;
}
