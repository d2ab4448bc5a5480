/* Merges scalar accesses to neighbouring elements into vector ones. This file finds the groups that may move: a merged
 * load takes the place of its first part, and a merged store that of its last. A group ends at a barrier, at control
 * flow, and at an access that it must not pass, so its members are all at one depth in the chain of stores.
 * Different buffers never conflict, since outputs are disjoint and inputs behave as if they had been copied first. */
#include "passes/coalesce.h"

#include "ir/value/index.h"

#include <string.h>

/* These keep the time linear. */
enum { MAX_OPEN_GROUPS = 64, MAX_MEMBERS = 256 };
#define MAX_OFFSET (INT64_C(1) << 60)

typedef struct scan {
    coalescer *coalescer;
    group_block *block;
    group_kind kind; /* what is being merged */
    access_group *open[MAX_OPEN_GROUPS];
    int open_count;
} scan;

/* The elements that an access touches. A NULL base may be anywhere. */
typedef struct footprint {
    ir_node *base;
    ir_interval offsets;
} footprint;

static footprint footprint_of(ir_graph *g, const group_access *access)
{
    ir_node *subscript = access->subscripts[0];
    int64_t offset = subscript->op == IR_CONST || subscript->op == IR_LINEAR ? subscript->value.i : 0;
    if (subscript->lanes != 1 || offset < -MAX_OFFSET || offset > MAX_OFFSET)
        return (footprint){0};
    return (footprint){ir_plus(g, subscript, -offset), {offset, offset + access->value->lanes - 1}};
}

static void close_group(scan *s, int at)
{
    coalesce_merge(s->coalescer, s->open[at], s->block);
    memmove(&s->open[at], &s->open[at + 1], (size_t)(--s->open_count - at) * sizeof *s->open);
}

static void close_all(scan *s)
{
    while (s->open_count > 0)
        close_group(s, 0);
}

static const member *member_within(const access_group *group, ir_interval offsets)
{
    list_each (m, group->members)
        if (m->offset >= offsets.min && m->offset <= offsets.max)
            return m;
    return NULL;
}

static void refuse_second_store(const coalescer *c, const group_access *access)
{
    text where = {.pool = c->graph->pool};
    ir_describe(&where, access->subscripts[0]);
    arena_fail(c->graph->pool, OCLK_ERROR_SOURCE, "two stores write %s[%s], and nothing reads it between them",
               access->buffer->name, text_string(&where));
}

/* Whether the group can stay open past an access to its buffer. */
static bool passes(const scan *s, access_group *group, const group_statement *statement, footprint touched)
{
    if (group->kind == GROUP_LOAD && statement->kind == GROUP_LOAD)
        return true;
    if (touched.base != group->base)
        return false;
    if (group->kind == GROUP_LOAD) {
        list_push(s->coalescer->graph->pool, &group->overwritten, touched.offsets);
        return group->overwritten.count < MAX_MEMBERS;
    }
    const member *earlier = member_within(group, touched.offsets);
    const group_access *access = &statement->access;
    if (earlier && s->coalescer->kernel->hand_written && statement->kind == GROUP_STORE && access->value->lanes == 1 &&
        earlier->statement->access.gate == access->gate)
        refuse_second_store(s->coalescer, access);
    return !earlier;
}

static bool has_room_for(const access_group *group, int64_t offset)
{
    list_each (offsets, group->overwritten)
        if (offset >= offsets->min && offset <= offsets->max)
            return false;
    return group->members.count < MAX_MEMBERS;
}

static access_group *group_for(scan *s, const group_buffer *buffer, footprint touched)
{
    for (int at = 0; at < s->open_count; at++) {
        if (s->open[at]->buffer != buffer || s->open[at]->base != touched.base)
            continue;
        if (has_room_for(s->open[at], touched.offsets.min))
            return s->open[at];
        close_group(s, at);
        break;
    }
    if (s->open_count == MAX_OPEN_GROUPS)
        close_group(s, 0);
    access_group *group = arena_new(s->coalescer->graph->pool, access_group);
    *group = (access_group){.kind = s->kind, .buffer = buffer, .base = touched.base};
    return s->open[s->open_count++] = group;
}

static bool is_candidate(const scan *s, const group_statement *statement)
{
    const group_access *access = &statement->access;
    if (statement->kind != s->kind || access->value->lanes != 1)
        return false;
    /* A scalar load broadcasts for free, and a lane of a vector does not. */
    const load_uses *uses = statement->kind == GROUP_LOAD ? ir_map_get(&s->coalescer->uses, access->value) : NULL;
    return !uses || !uses->broadcast || s->coalescer->options->target->vector_bytes == 0;
}

static void scan_access(scan *s, int position)
{
    ir_graph *g = s->coalescer->graph;
    group_statement *statement = s->block->statements.items[position];
    const group_buffer *buffer = statement->access.buffer;
    if (buffer->space == GROUP_PRIVATE)
        return;
    if (buffer->rank != 1)
        arena_fail(g->pool, s->coalescer->kernel->hand_written ? OCLK_ERROR_SOURCE : OCLK_ERROR_INTERNAL,
                   "coalescing needs one subscript, and '%s' has %d", buffer->name, buffer->rank);
    bool candidate = is_candidate(s, statement);
    if (!candidate && s->open_count == 0)
        return;
    footprint touched = footprint_of(g, &statement->access);
    for (int at = s->open_count - 1; at >= 0; at--)
        if (s->open[at]->buffer == buffer && !passes(s, s->open[at], statement, touched))
            close_group(s, at);
    if (candidate && touched.base) {
        access_group *group = group_for(s, buffer, touched);
        list_push(g->pool, &group->members, (member){statement, position, touched.offsets.min, false});
    }
}

static void merge_kind(coalescer *c, group_block *block, group_kind kind)
{
    scan s = {.coalescer = c, .block = block, .kind = kind};
    for (int position = 0; position < block->statements.count; position++) {
        const group_statement *statement = block->statements.items[position];
        if ((statement->kind == GROUP_LOAD || statement->kind == GROUP_STORE) && !statement->access.buffer->is_volatile)
            scan_access(&s, position);
        else if (statement->kind != GROUP_PREFETCH)
            close_all(&s);
    }
    close_all(&s);
    int kept = 0;
    list_each (statement, block->statements)
        if (*statement)
            block->statements.items[kept++] = *statement;
    block->statements.count = kept;
}

/* Loads finish moving up before stores move down, or a load and a store could pass each other half way. */
static void coalesce_block(coalescer *c, group_block *block)
{
    if (block->statements.count > 1) {
        merge_kind(c, block, GROUP_LOAD);
        merge_kind(c, block, GROUP_STORE);
    }
    list_each (statement, block->statements) {
        coalesce_block(c, &(*statement)->body);
        coalesce_block(c, &(*statement)->otherwise);
    }
}

void pass_coalesce(group_kernel *kernel, const pass_options *options)
{
    if (!options->coalesce)
        return;
    ir_graph *g = kernel->graph;
    coalescer c = {kernel, g, options, {.pool = g->pool}, {.pool = g->pool}};
    coalesce_find_uses(&c);
    coalesce_block(&c, &kernel->body);
    if (c.lanes.count > 0)
        group_substitute(g, &kernel->body, &c.lanes);
}
