#include "lower/explain.h"

#include "ir/group/walk.h"
#include "ir/value/cost.h"
#include "passes/pattern.h"

void explain_launch(const launch *l)
{
    const group_kernel *kernel = l->b->kernel;
    list_each (each, kernel->buffers) {
        const group_buffer *buffer = *each;
        if (buffer->layout)
            call_explain(l->c, "  stage %s: %lld x %lld %s, %s, %lld bytes", buffer->name,
                         (long long)buffer->layout->rows, (long long)buffer->layout->columns,
                         ir_type_name(buffer->type), layout_names[buffer->layout->kind],
                         (long long)group_buffer_storage(buffer) * ir_type_bytes(buffer->type));
    }
    call_explain(l->c, "  launch %s: groups of %d, %lld bytes of local memory", kernel->name, kernel->group_size,
                 (long long)group_space_bytes(kernel, GROUP_LOCAL));
}

/* One way in which a buffer is read or written, however many statements do so. */
typedef struct access_way {
    const group_buffer *buffer;
    group_kind direction;
    access_kind kind;
    int lanes;
    bool is_masked; /* each lane has a test of its own */
    int depth;      /* in loops, at most */
} access_way;

struct access_survey {
    const launch *l;
    LIST(access_way) ways;
    ir_map seen;
    ir_nodes nodes;
    ir_map spread; /* from a scalar to a vector that has it in every lane */
};

static void collect_operand(ir_node **node, void *data)
{
    access_survey *survey = data;
    ir_collect(*node, &survey->seen, &survey->nodes);
}

static void collect_operands(group_statement *statement, void *data)
{
    group_visit_operands(statement, collect_operand, data);
}

/* Users come after their operands, so going backwards follows a scalar through casts and tests to its load. */
static void find_spread_scalars(access_survey *survey)
{
    group_visit(&survey->l->b->kernel->body, collect_operands, survey);
    for (int k = survey->nodes.count - 1; k >= 0; k--) {
        ir_node *node = survey->nodes.items[k];
        ir_node *vector = node->lanes > 1 ? node : ir_map_get(&survey->spread, node);
        for (int arg = 0; vector && node->op != IR_PACK && node->type != IR_INDEX && arg < node->arg_count; arg++)
            if (node->args[arg]->lanes == 1)
                ir_map_put(&survey->spread, node->args[arg], vector);
    }
}

static access_way *find_way(const access_survey *survey, const access_way *like)
{
    list_each (way, survey->ways)
        if (way->buffer == like->buffer && way->direction == like->direction && way->kind == like->kind &&
            way->lanes == like->lanes && way->is_masked == like->is_masked)
            return way;
    return NULL;
}

static void note_access(access_survey *survey, const group_statement *statement, int depth)
{
    const group_access *access = &statement->access;
    access_way way = {access->buffer,
                      statement->kind,
                      access_classify(survey->l->g, access).kind,
                      access->value ? access->value->lanes : 1,
                      ir_unsplat(access->gate)->lanes > 1,
                      depth};
    bool is_scalar_load = statement->kind == GROUP_LOAD && way.kind == ACCESS_SCALAR;
    const ir_node *vector = is_scalar_load ? ir_map_get(&survey->spread, access->value) : NULL;
    if (vector) {
        way.kind = ACCESS_BROADCAST;
        way.lanes = vector->lanes;
    }
    access_way *known = find_way(survey, &way);
    if (!known)
        list_push(survey->l->c->pool, &survey->ways, way);
    else if (known->depth < depth)
        known->depth = depth;
}

static void survey_block(access_survey *survey, const group_block *block, int depth)
{
    list_each (each, block->statements) {
        const group_statement *statement = *each;
        if (statement->kind == GROUP_LOAD || statement->kind == GROUP_STORE || statement->kind == GROUP_ATOMIC)
            note_access(survey, statement, depth);
        survey_block(survey, &statement->body, depth + (statement->kind == GROUP_LOOP));
        survey_block(survey, &statement->otherwise, depth);
    }
}

access_survey *explain_survey(const launch *l)
{
    arena *pool = l->c->pool;
    access_survey *survey = arena_new(pool, access_survey);
    *survey = (access_survey){l, .seen = {.pool = pool}, .spread = {.pool = pool}};
    find_spread_scalars(survey);
    survey_block(survey, &l->b->kernel->body, 0);
    return survey;
}

/* The widest vector that coalescing has made of scalar accesses, or 0. Lowering itself never changes a width. */
static int merged_lanes(const access_survey *asked, const access_survey *made, const access_way *scalar)
{
    int widest = 0;
    list_each (way, made->ways) {
        bool is_new = way->buffer == scalar->buffer && way->direction == scalar->direction &&
                      way->kind == ACCESS_CONTIGUOUS && way->lanes > widest;
        list_each (old, asked->ways)
            if (old->buffer == way->buffer && old->direction == way->direction && old->kind != ACCESS_BROADCAST)
                is_new = is_new && old->lanes != way->lanes;
        widest = is_new ? way->lanes : widest;
    }
    return widest;
}

static void describe_way(text *out, const access_way *way, int merged)
{
    text_add(out, access_kind_name(way->kind));
    if (way->lanes > 1)
        text_format(out, " x%d%s", way->lanes, way->is_masked ? " masked" : "");
    if (merged)
        text_format(out, " (merged into x%d)", merged);
}

/* Those in the deepest loops come first. */
static void describe_direction(text *out, const access_survey *asked, const access_survey *made,
                               const group_buffer *buffer, group_kind direction)
{
    const char *verb = direction == GROUP_LOAD ? "loads" : direction == GROUP_STORE ? "stores" : "atomics";
    int deepest = 0, count = 0;
    list_each (way, asked->ways)
        deepest = way->depth > deepest ? way->depth : deepest;
    for (int depth = deepest; depth >= 0; depth--) {
        list_each (way, asked->ways) {
            if (way->buffer != buffer || way->direction != direction || way->depth != depth)
                continue;
            if (count++)
                text_add(out, ", ");
            else
                text_format(out, "%s%s ", out->length ? "; " : "", verb);
            bool is_scalar = way->kind == ACCESS_SCALAR || way->kind == ACCESS_BROADCAST;
            describe_way(out, way, is_scalar ? merged_lanes(asked, made, way) : 0);
        }
    }
}

/* One trip of a loop that holds no other. */
typedef struct loop_trip {
    access_survey body;
    ir_map varying;
    int loops, accesses, lanes;
    int64_t cost;
} loop_trip;

static void note_varying(ir_node **node, void *data)
{
    ir_map_put(&((loop_trip *)data)->varying, *node, *node);
}

static void note_statement(group_statement *statement, void *data)
{
    loop_trip *trip = data;
    bool is_access = statement->kind == GROUP_LOAD || statement->kind == GROUP_STORE || statement->kind == GROUP_ATOMIC;
    trip->loops += statement->kind == GROUP_LOOP;
    trip->accesses += is_access;
    if (is_access && statement->access.value && statement->access.value->lanes > trip->lanes)
        trip->lanes = statement->access.value->lanes;
    group_visit_results(statement, note_varying, trip);
    collect_operands(statement, &trip->body);
}

/* Addresses are left out, since a driver folds most of their arithmetic into the accesses. */
static loop_trip measure_trip(const launch *l, group_statement *loop)
{
    loop_trip trip = {{.l = l, .seen = {.pool = l->c->pool}}, {.pool = l->c->pool}, .lanes = 1};
    group_visit_bound(loop, note_varying, &trip);
    group_visit(&loop->body, note_statement, &trip);
    list_each (yield, loop->body.yields)
        collect_operand(yield, &trip.body);
    list_each (each, trip.body.nodes) {
        ir_node *node = *each;
        bool varies = false;
        for (int arg = 0; arg < node->arg_count; arg++)
            varies = varies || ir_map_get(&trip.varying, node->args[arg]);
        if (!varies)
            continue;
        note_varying(each, &trip);
        if (node->type != IR_INDEX || node->lanes > 1)
            trip.cost += ir_op_cost(node, l->c->target->vector_bytes);
        trip.lanes = node->lanes > trip.lanes ? node->lanes : trip.lanes;
    }
    return trip;
}

static void keep_largest_trip(group_statement *statement, void *data)
{
    loop_trip *largest = data;
    if (statement->kind != GROUP_LOOP)
        return;
    loop_trip trip = measure_trip(largest->body.l, statement);
    if (!trip.loops && trip.cost + trip.accesses > largest->cost + largest->accesses)
        *largest = trip;
}

void explain_accesses(const launch *l, const access_survey *asked)
{
    const group_kernel *kernel = l->b->kernel;
    const access_survey *made = explain_survey(l);
    list_each (buffer, kernel->buffers) {
        text line = {.pool = l->c->pool};
        describe_direction(&line, asked, made, *buffer, GROUP_LOAD);
        describe_direction(&line, asked, made, *buffer, GROUP_STORE);
        describe_direction(&line, asked, made, *buffer, GROUP_ATOMIC);
        if (line.length)
            call_explain(l->c, "    %s%s: %s", (*buffer)->name,
                         (*buffer)->space == GROUP_GLOBAL  ? ""
                         : (*buffer)->space == GROUP_LOCAL ? " (local)"
                                                           : " (private)",
                         text_string(&line));
    }
    loop_trip largest = {.body.l = l};
    group_visit(&kernel->body, keep_largest_trip, &largest);
    if (largest.lanes)
        call_explain(l->c, "    largest inner loop: width %d, %d accesses and about %lld operations a trip",
                     largest.lanes, largest.accesses, (long long)largest.cost);
}
