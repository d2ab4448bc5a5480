/* Flattening nodes into instructions. */
#include "interpret/tape.h"

static const int64_t never_ticks = 0;

tape *tape_create(machine *host)
{
    tape *t = arena_new(host->pool, tape);
    *t = (tape){.host = host, .instructions.pool = host->pool, .reducers.pool = host->pool, .start.clock = 1};
    return t;
}

static instruction *new_instruction(tape *t, ir_node *node)
{
    instruction *in = arena_new(t->host->pool, instruction);
    *in = (instruction){.node = node,
                        .clock = &never_ticks,
                        .is_regrouped = t->in_operator,
                        .in_softmax = softmax_role_of(t->host->kernel, node)};
    ir_map_put(&t->instructions, node, in);
    return in;
}

static binder *new_binder(tape *t)
{
    binder *scope = arena_new(t->host->pool, binder);
    *scope = (binder){.order = ++t->binder_count, .clock = 1};
    return scope;
}

static instruction *bind_variable(tape *t, binder *scope, ir_node *variable)
{
    instruction *in = new_instruction(t, variable);
    list_push(t->host->pool, &in->depends_on, scope);
    list_push(t->host->pool, &scope->variables, in);
    return in;
}

static bool has_binder(const binders *set, const binder *scope)
{
    list_each (member, *set)
        if (*member == scope)
            return true;
    return false;
}

/* Adds the binders of `from` that come before `below`. */
static void merge_binders(tape *t, binders *set, const instruction *from, int below)
{
    list_each (scope, from->depends_on) {
        if ((*scope)->order >= below || has_binder(set, *scope))
            continue;
        list_push(t->host->pool, set, *scope);
        for (int at = set->count - 1; at > 0 && set->items[at - 1]->order > (*scope)->order; at--) {
            set->items[at] = set->items[at - 1];
            set->items[at - 1] = *scope;
        }
    }
}

/* Binders made since `first_own` belong to `user` itself, or to folds and loops inside it. */
static instruction *add_operand(tape *t, instruction *user, ir_node *node, int first_own)
{
    instruction *operand = tape_add(t, node);
    merge_binders(t, &user->depends_on, operand, first_own);
    user->reads |= operand->reads;
    user->loops |= operand->loops;
    return operand;
}

static instruction **add_operands(tape *t, instruction *user, ir_node *const *nodes, int count, int first_own)
{
    instruction **operands = arena_array(t->host->pool, instruction *, count);
    for (int k = 0; k < count; k++)
        operands[k] = add_operand(t, user, nodes[k], first_own);
    return operands;
}

span tape_add_range(tape *t, const ir_range *range)
{
    span added = {.lo = tape_add(t, range->lo)};
    added.hi = tape_add(t, range->hi);
    added.scope = new_binder(t);
    added.index = bind_variable(t, added.scope, range->index);
    return added;
}

static span add_own_range(tape *t, instruction *user, const ir_range *range, int first_own)
{
    add_operand(t, user, range->lo, first_own);
    add_operand(t, user, range->hi, first_own);
    return tape_add_range(t, range);
}

static bool is_built_in(const ir_operator *op, int k)
{
    const ir_node *join = op->results[k];
    bool is_known = join->op == IR_ADD || join->op == IR_MUL || (join->op >= IR_MIN && join->op <= IR_FMAX) ||
                    (join->op >= IR_AND && join->op <= IR_XOR);
    return is_known && ((join->args[0] == op->left[k] && join->args[1] == op->right[k]) ||
                        (join->args[1] == op->left[k] && join->args[0] == op->right[k]));
}

static bool does_float_arithmetic(arena *pool, const ir_operator *op)
{
    ir_map seen = {.pool = pool};
    ir_nodes nodes = {0};
    for (int k = 0; k < op->count; k++)
        ir_collect(op->results[k], &seen, &nodes);
    list_each (node, nodes) {
        ir_op code = (*node)->op;
        bool is_arithmetic = code == IR_ADD || code == IR_SUB || code == IR_MUL || code == IR_DIV || code == IR_FMA;
        if (is_arithmetic && ir_type_is_float((*node)->type))
            return true;
    }
    return false;
}

const reducer *tape_add_operator(tape *t, const ir_operator *op)
{
    reducer *join = ir_map_get(&t->reducers, op->left[0]);
    if (join && join->op == op)
        return join;
    join = arena_new(t->host->pool, reducer);
    ir_map_put(&t->reducers, op->left[0], join);
    *join = (reducer){.op = op, .is_simple = true, .tally_count = op->count};
    for (int k = 0; k < op->count; k++)
        join->is_simple &= is_built_in(op, k);
    if (join->is_simple)
        return join;

    join->scope = new_binder(t);
    for (int k = 0; k < 2 * op->count; k++)
        bind_variable(t, join->scope, k < op->count ? op->left[k] : op->right[k - op->count]);
    bool was_in_operator = t->in_operator;
    t->in_operator = true;
    join->results = add_operands(t, &(instruction){0}, op->results, op->count, 0);
    t->in_operator = was_in_operator;
    join->rounds = does_float_arithmetic(t->host->pool, op);
    join->tally_count += join->rounds ? op->count * op->count : 0;
    return join;
}

/* A fold is a scan if one bound varies with something that nothing else in it does. */
static scan *find_scan(tape *t, const fold *f, bool is_reversed, int first_own)
{
    const instruction *moving = is_reversed ? f->spans->lo : f->spans->hi;
    binders fixed = {0};
    merge_binders(t, &fixed, is_reversed ? f->spans->hi : f->spans->lo, first_own);
    merge_binders(t, &fixed, f->condition, first_own);
    for (int k = 0; k < f->join->op->count; k++)
        merge_binders(t, &fixed, f->values[k], first_own);
    bool moves_alone = false;
    list_each (scope, moving->depends_on)
        moves_alone |= !has_binder(&fixed, *scope);
    if (!moves_alone)
        return NULL;

    arena *pool = t->host->pool;
    scan *found = arena_new(pool, scan);
    found->is_reversed = is_reversed;
    list_each (scope, fixed)
        list_each (variable, (*scope)->variables)
            list_push(pool, &found->key, *variable);
    found->key_values = arena_array(pool, int64_t, found->key.count);
    found->table = (key_table){.pool = pool, .key_length = found->key.count};
    list_push(pool, &t->scans, found);
    return found;
}

static void add_fold(tape *t, instruction *in)
{
    arena *pool = t->host->pool;
    ir_fold source = ir_fold_of(pool, in->node);
    int first_own = t->binder_count + 1, count = source.op->count;
    fold *f = in->fold = arena_new(pool, fold);
    f->join = tape_add_operator(t, source.op);
    f->span_count = source.ranges.count;
    f->spans = arena_array(pool, span, f->span_count);
    for (int k = 0; k < f->span_count; k++)
        f->spans[k] = add_own_range(t, in, &source.ranges.items[k], first_own);
    f->condition = add_operand(t, in, source.condition, first_own);
    f->values = add_operands(t, in, source.values, count, first_own);
    f->terms = arena_array(pool, estimate, count);
    f->tallies = arena_array(pool, tally, f->join->tally_count);
    in->parts = arena_array(pool, estimate, count);
    if (f->span_count == 1 && !(f->scan = find_scan(t, f, false, first_own)))
        f->scan = find_scan(t, f, true, first_own);
}

static void add_loop(tape *t, instruction *in)
{
    ir_loop source = ir_loop_of(in->node);
    int first_own = t->binder_count + 1;
    loop *l = in->loop = arena_new(t->host->pool, loop);
    l->count = source.count;
    l->initial = add_operands(t, in, source.initial, l->count, first_own);
    l->range = add_own_range(t, in, &source.range, first_own);
    for (int k = 0; k < l->count; k++)
        bind_variable(t, l->range.scope, source.states[k]);
    l->condition = add_operand(t, in, source.condition, first_own);
    l->next = add_operands(t, in, source.next, l->count, first_own);
    in->parts = arena_array(t->host->pool, estimate, l->count);
}

static bool is_in_array_ir(const ir_node *node)
{
    if (node->op == IR_VAR)
        return node->slot != IR_NO_SLOT;
    return node->op != IR_STEP && node->op != IR_FETCH && (node->op < IR_LINEAR || node->op > IR_SHUFFLE);
}

/* A test guards the loop beside it, and one such as `i < N` guards a read, whichever way round they were interned. */
static bool is_guarded_by(const instruction *operand, const instruction *other)
{
    return operand->loops != other->loops ? operand->loops : operand->reads && !other->reads;
}

instruction *tape_add(tape *t, ir_node *node)
{
    instruction *in = ir_map_get(&t->instructions, node);
    if (in)
        return in;
    if (!is_in_array_ir(node))
        arena_fail(t->host->pool, OCLK_ERROR_INTERNAL, "the interpreter met a stray %s", ir_op_name(node->op));
    in = new_instruction(t, node);
    if (node->op == IR_CONST) {
        in->result = estimate_settle(node->type, (estimate){node->value, 0});
        return in;
    }
    if (node->op == IR_FOLD)
        add_fold(t, in);
    else if (node->op == IR_LOOP)
        add_loop(t, in);
    else
        in->args = add_operands(t, in, node->args, node->arg_count, INT32_MAX);
    if (node->op == IR_READ) {
        in->reads = true;
        list_push(t->host->pool, &t->reads, in);
    }
    in->loops |= in->fold || in->loop;
    if ((node->op == IR_AND || node->op == IR_OR) && is_guarded_by(in->args[0], in->args[1])) {
        instruction *guard = in->args[1];
        in->args[1] = in->args[0];
        in->args[0] = guard;
    }
    in->clock = in->depends_on.count ? &in->depends_on.items[in->depends_on.count - 1]->clock : &t->start.clock;
    return in;
}
