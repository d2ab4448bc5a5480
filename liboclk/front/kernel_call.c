/* A call of a kernel. The callee's statements are elaborated in place, in a frame whose parameters are the caller's
 * arrays and scalars and whose sizes are their extents, so later passes see no call. What a launch would do around the
 * callee becomes statements and requirements of the caller: an input that is also an output is copied, each `out` array
 * restarts, and the dimensions are checked. */
#include "front/elaborate.h"
#include "front/packs.h"

#include <inttypes.h>

typedef struct argument {
    const syntax *node, *parameter;
    elab_array *given;     /* the caller's array, or NULL for a scalar */
    elab_symbol seen;      /* what the callee sees */
    ir_statement *restart; /* of an `out` array that the caller may already have written */
} argument;

typedef struct kernel_call {
    const syntax *node;
    const oclk_builder *module; /* the callee's */
    elab_instance instance;
    LIST(argument) arguments;
    uint32_t bound_by_arrays; /* a bit for each type parameter */
} kernel_call;

static const syntax_definition *at_given_ranks(const elaborator *e, const kernel_call *call)
{
    int *ranks = arena_array(e->pool, int, call->node->items.count);
    for (int k = 0; k < call->node->items.count; k++) {
        const syntax *node = call->node->items.items[k];
        const elab_symbol *symbol = node->kind == SYNTAX_NAME ? elab_local(e, node->name) : NULL;
        ranks[k] = symbol && symbol->kind == SYMBOL_ARRAY ? symbol->array->rank : 0;
    }
    return packs_instantiate(e->pool, &call->module->file, call->instance.definition, ranks);
}

static kernel_call find_callee(const elaborator *e, const syntax *node)
{
    const oclk_builder *imported = names_get(&e->module->imports, node->name);
    kernel_call call = {.node = node, .module = imported ? imported : e->module};
    const syntax_definition *callee = call.instance.definition = names_get(&call.module->kernel_names, node->name);
    const char *what = elab_describe_name(e, node->name);
    if (!callee && what)
        elab_fail(e, node->at.main, "`%s` is %s: only a call of a kernel is a statement", node->name, what);
    if (!callee) {
        name_guess guess = {.wanted = node->name};
        names_offer_all(&guess, &e->module->kernel_names);
        elab_fail(e, node->at.main, "unknown kernel `%s`: expected one of this source, or a standard one%s", node->name,
                  names_hint(e->pool, &guess));
    }
    if (callee->group_text)
        elab_fail(e, node->at.main, "`%s` is a `group kernel`, which only the host can launch", node->name);
    if (node->items.count != callee->parameters.count)
        elab_fail(e, node->at.main, "`%s` expected %d argument%s, but was given %d", node->name,
                  callee->parameters.count, callee->parameters.count == 1 ? "" : "s", node->items.count);
    call.instance.definition = at_given_ranks(e, &call);
    return call;
}

static elab_array *given_array(const elaborator *e, const kernel_call *call, const argument *arg)
{
    const syntax *node = arg->node, *parameter = arg->parameter;
    const elab_symbol *symbol = node->kind == SYNTAX_NAME ? elab_local(e, node->name) : NULL;
    if (!symbol || symbol->kind != SYMBOL_ARRAY)
        elab_fail(e, node->at.main, "`%s` of `%s` is an array: expected the name of a whole array or an indexed `let`",
                  parameter->name, call->node->name);
    elab_array *array = symbol->array;
    if (array->rank != parameter->items.count)
        elab_fail(e, node->at.main, "`%s` of `%s` has rank %d, but `%s` has rank %d", parameter->name, call->node->name,
                  parameter->items.count, node->name, array->rank);
    if (parameter->role == IR_ROLE_IN)
        elab_check_written(e, array, node);
    else if (array->role == IR_ROLE_IN || array->role == IR_ROLE_LET)
        elab_fail(e, node->at.main,
                  "`%s` writes its `%s`, but `%s` is read-only: expected a `var`, an `out` or an `inout`",
                  call->node->name, parameter->name, node->name);
    return array;
}

static void take_array(elaborator *e, kernel_call *call, int position)
{
    argument *arg = &call->arguments.items[position];
    arg->given = given_array(e, call, arg);
    elab_array *seen = arg->seen.array = arena_copy(e->pool, arg->given, 1, sizeof *seen);
    arg->seen.kind = SYMBOL_ARRAY;
    for (int axis = 0; axis < seen->rank; axis++)
        seen->origins[axis] = NULL;
    /* A type parameter may yet widen the default float, and with it a `let`. */
    if (e->types_unknown && seen->real->role == IR_ROLE_LET)
        seen->type = IR_NO_TYPE;
    seen->role = arg->parameter->role;

    int which = elab_type_position(call->instance.definition, arg->parameter);
    if (which >= 0 && call->instance.types[which] == IR_NO_TYPE) {
        call->instance.types[which] = seen->type;
        call->bound_by_arrays |= UINT32_C(1) << which;
    }
    ir_type wanted = elab_parameter_type(e, &call->instance, position);
    if (seen->type != wanted && seen->type != IR_NO_TYPE)
        elab_fail(e, arg->node->at.main, "`%s` of `%s` is of type %s%s, but `%s` is of type %s", arg->parameter->name,
                  call->node->name, ir_type_name(wanted), which >= 0 ? " like an earlier argument" : "",
                  arg->node->name, ir_type_name(seen->type));
}

static void take_scalar(elaborator *e, kernel_call *call, int position, ir_statements *body)
{
    argument *arg = &call->arguments.items[position];
    elab_begin_early(e);
    const elab_value *value = elab_scalar(e, arg->node);
    int which = elab_type_position(call->instance.definition, arg->parameter);
    bool follows_array = which >= 0 && (call->bound_by_arrays >> which & 1);
    if (which >= 0 && !follows_array && call->instance.types[which] == IR_NO_TYPE && !e->types_unknown)
        call->instance.types[which] = elab_common_type(e, &value, 1, false);
    ir_type type = elab_parameter_type(e, &call->instance, position);
    const front_kernel *any = front_kernel_at(call->module, 0);
    if (follows_array && any && any->has_wide_scalars && ir_load_type(type) == IR_F32)
        type = IR_F32;
    elab_refuse_truncation(e, value, type, arg->node);
    arg->seen =
        (elab_symbol){.kind = SYMBOL_PARAMETER, .value = elab_convert(e, value, type, arg->node), .stage = e->stage};
    if (e->stage == KNOWN_ON_DEVICE) {
        arg->seen.kind = SYMBOL_LET;
        arg->seen.type = type;
        arg->seen.array = elab_keep_scalar(e, arg->parameter->name, arg->seen.value, call->node, body);
    }
}

static elab_array *copy_of(elaborator *e, const elab_array *array, const syntax *at, ir_statements *body)
{
    elab_array *copy = elab_scratch_like(e, array, array->type, at, body);
    const ir_array *to = copy->real;
    ir_store *store = elab_assign_all(e, elab_add_statement(e, IR_ASSIGN, at, body), to, to->rank);
    store->value = ir_opaque(e->g, IR_READ, to->type, array->real, elab_line(e, at), store->subscripts, to->rank);
    copy->role = IR_ROLE_IN;
    return copy;
}

static void separate_overlaps(elaborator *e, const kernel_call *call, ir_statements *body)
{
    name_table written = {.pool = e->pool};
    list_each (arg, call->arguments) {
        if (!arg->given || arg->parameter->role == IR_ROLE_IN)
            continue;
        const argument *other = names_get(&written, arg->node->name);
        if (other)
            elab_fail(e, arg->node->at.main, "`%s` writes both `%s` and `%s`, so they cannot both be `%s`",
                      call->node->name, other->parameter->name, arg->parameter->name, arg->node->name);
        names_put(&written, arg->node->name, arg);
    }
    list_each (arg, call->arguments)
        if (arg->given && arg->parameter->role == IR_ROLE_IN && names_get(&written, arg->node->name))
            arg->seen.array = copy_of(e, arg->seen.array, call->node, body);
}

/* An array that the caller has not written since it started needs no second start: the callee decides that one. */
static void start_array(elaborator *e, argument *arg, const syntax *at, ir_statements *body)
{
    elab_array *array = arg->seen.array;
    if (array->role != IR_ROLE_OUT) {
        array->fill = NULL;
    } else if (!array->fill || array->first_statement || array->repeats != e->repeats) {
        arg->restart = array->fill = elab_add_statement(e, IR_ASSIGN, at, body);
        ir_store *store = elab_assign_all(e, arg->restart, array->real, array->real->rank);
        store->value = array->type == IR_NO_TYPE ? NULL : ir_int(e->g, array->real->type, 0);
        array->real_fill = elab_add_statement(e, IR_ASSIGN, at, body);
        array->first_statement = NULL;
        array->start = NULL;
        array->repeats = e->repeats;
    }
}

/* A dimension that is linear in the size is solved from its values at 0 and 1. check_dimension() tests the answer. */
static void bind_size(elaborator *e, const syntax *name, const syntax *parameter, int axis)
{
    ir_graph *g = e->g;
    const elab_array *array = elab_local(e, parameter->name)->array;
    const syntax *dimension = parameter->items.items[axis];
    ir_node *extent = array->real->extents[axis], *zero = ir_int(g, IR_I64, 0);
    elab_symbol *size = elab_declare(e, SYMBOL_SIZE, name, elab_real(e, extent));
    size->stage = array->stages[axis];
    if (dimension == name)
        return;
    ir_node *unknown = ir_var(g, name->name, IR_I64, 1);
    size->value = elab_real(e, unknown);
    elab_begin_early(e);
    ir_node *linear = elab_index(e, dimension, "a dimension");
    ir_node *offset = ir_replace(g, linear, unknown, zero);
    ir_node *factor = ir_sub(g, ir_replace(g, linear, unknown, ir_int(g, IR_I64, 1)), offset);
    size->value = elab_real(e, ir_max(g, ir_floordiv(g, ir_sub(g, extent, offset), factor), zero));
    size->stage = e->stage;
}

/* The errors are the caller's, so they point into its source. */
static void check_dimension(elaborator *e, const kernel_call *call, const argument *arg, int axis,
                            const oclk_builder *caller)
{
    const elab_array *array = arg->seen.array;
    elab_begin_early(e);
    ir_node *wanted = elab_index(e, arg->parameter->items.items[axis], "a dimension"),
            *given = array->real->extents[axis];
    elab_end_early(e, KNOWN_EACH_ROUND, "a dimension uses only sizes and integer scalars");
    if (wanted == given)
        return;
    e->module = caller;
    const char *name = arg->node->name;
    if (wanted->op == IR_CONST && given->op == IR_CONST)
        elab_fail(e, arg->node->at.main, "axis %d of `%s` has the extent %" PRId64 ", but `%s` expected %" PRId64, axis,
                  name, given->value.i, call->node->name, wanted->value.i);
    if (e->stage == KNOWN_EACH_ROUND || array->stages[axis] >= KNOWN_EACH_ROUND)
        elab_fail(e, arg->node->at.main,
                  "no launch can check that axis %d of `%s` fits `%s` in every round of a `repeat`: spell the "
                  "dimensions that must agree in the same way",
                  axis, name, call->node->name);
    elab_require(e, ir_eq(e->g, wanted, given), call->node,
                 arena_format(e->pool, "that axis %d of `%s` fits `%s` of `%s`", axis, name, arg->parameter->name,
                              call->node->name));
    e->module = call->module;
}

static void run_callee(elaborator *e, const kernel_call *call, ir_statements *body)
{
    const oclk_builder *caller = e->module;
    int outer_line = e->call_line, line = elab_line(e, call->node);
    elab_frame frame;
    e->at = call->node;
    elab_enter_instance(e, &frame, &call->instance);
    if (e->binding == frame.outer_binding)
        e->binding = arena_format(e->pool, " (in the call on line %d)", line);
    e->module = call->module;
    e->call_line = call->module == caller ? outer_line : line;
    list_each (arg, call->arguments) {
        elab_symbol *symbol = elab_declare(e, arg->seen.kind, arg->parameter, arg->seen.value);
        symbol->array = arg->seen.array;
        symbol->type = arg->seen.type;
        symbol->stage = arg->seen.stage;
    }
    elab_declare_sizes(e, bind_size);
    list_each (arg, call->arguments)
        for (int axis = 0; axis < arg->parameter->items.count; axis++)
            check_dimension(e, call, arg, axis, caller);
    elab_statements(e, &call->instance.definition->body, body);
    e->module = caller;
    e->call_line = outer_line;
    elab_leave(e);
}

static bool stores_everywhere(const ir_statement *statement, const ir_store *store, int rank)
{
    if (statement->update || !ir_is_true(statement->condition) || statement->ranges.count != rank)
        return false;
    for (int axis = 0; axis < rank; axis++) {
        const ir_range *range = &statement->ranges.items[axis];
        if (store->subscripts[axis] != range->index || !ir_is_int(range->lo, 0) ||
            range->hi != store->array->extents[axis])
            return false;
    }
    return true;
}

/* Whether the first statement that writes `array` neither reads nor leaves any of what it held. */
static bool is_overwritten(const elab_array *array, const ir_statements *statements)
{
    /* A callee that takes it as `inout` may read it. */
    const syntax *first = array->first_statement;
    if (!first || first->kind != SYNTAX_ASSIGN || first->name[0])
        return false;
    list_each (statement, *statements) {
        if ((*statement)->kind == IR_REPEAT || (*statement)->body.count)
            return false;
        list_each (store, (*statement)->stores)
            if (store->array == array->real)
                return stores_everywhere(*statement, store, array->rank);
    }
    return false;
}

void elab_kernel_call(elaborator *e, const syntax *node, ir_statements *body)
{
    kernel_call call = find_callee(e, node);
    for (int k = 0; k < node->items.count; k++) {
        argument arg = {.node = node->items.items[k], .parameter = call.instance.definition->parameters.items[k]};
        list_push(e->pool, &call.arguments, arg);
        if (arg.parameter->kind == SYNTAX_ARRAY)
            take_array(e, &call, k);
    }
    for (int k = 0; k < node->items.count; k++)
        if (!call.arguments.items[k].given)
            take_scalar(e, &call, k, body);
    separate_overlaps(e, &call, body);
    list_each (arg, call.arguments)
        if (arg->given)
            start_array(e, arg, node, body);

    ir_statements inlined = {0};
    run_callee(e, &call, &inlined);
    elab_spend(e, call.arguments.count);
    list_each (arg, call.arguments) {
        if (arg->restart && is_overwritten(arg->seen.array, &inlined))
            arg->restart->stores.count = 0;
        if (arg->given && arg->parameter->role != IR_ROLE_IN && !arg->given->first_statement) {
            const syntax *first = arg->parameter->role == IR_ROLE_OUT ? arg->seen.array->first_statement : NULL;
            arg->given->first_statement = first ? first : node;
        }
    }
    list_each (statement, inlined)
        list_push(e->pool, body, *statement);
}
