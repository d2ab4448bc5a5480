/* The parser of group IR: tokens, names, and a kernel's declarations. */
#include "front/group_parser.h"

#include <string.h>

enum { MAX_NESTING = 200, MAX_GROUP_SIZE = 1 << 16, MAX_ELEMENTS = 1 << 28, MAX_ALIGN = 1 << 12, DEFAULT_CHUNK = 16 };

token gp_take(group_parser *p)
{
    token taken = p->next;
    p->next = lex_next(&p->lex);
    return taken;
}

bool gp_at(const group_parser *p, const char *word)
{
    return strcmp(p->next.text, word) == 0;
}

bool gp_accept(group_parser *p, const char *word)
{
    if (!gp_at(p, word))
        return false;
    gp_take(p);
    return true;
}

void gp_expected(group_parser *p, const char *what)
{
    if (p->next.kind == TOKEN_END)
        GP_FAIL(p, p->next.place, "expected %s, but the text ends", what);
    GP_FAIL(p, p->next.place, "expected %s, but found `%s`", what, p->next.text);
}

void gp_expect(group_parser *p, const char *word)
{
    if (!gp_accept(p, word))
        gp_expected(p, arena_format(p->pool, "`%s`", word));
}

token gp_name(group_parser *p)
{
    if (p->next.kind != TOKEN_NAME)
        gp_expected(p, "a name");
    return gp_take(p);
}

void gp_descend(group_parser *p)
{
    if (++p->depth > MAX_NESTING)
        GP_FAIL(p, p->next.place, "this is nested too deeply: the limit is %d levels", MAX_NESTING);
}

group_symbol *gp_declare(group_parser *p, token name)
{
    group_symbol *symbol = arena_new(p->pool, group_symbol);
    symbol->is.name = name.text;
    if (strcmp(name.text, "_") == 0)
        return symbol;
    if (names_get(&p->symbols, name.text))
        GP_FAIL(p, name.place, "`%s` is already declared", name.text);
    names_put(&p->symbols, name.text, symbol);
    list_push(p->pool, &p->declared, name.text);
    return symbol;
}

void gp_declare_value(group_parser *p, token name, ir_node *value)
{
    gp_declare(p, name)->is.value = value;
}

void gp_declare_variable(group_parser *p, token name, ir_node *variable)
{
    variable->name = name.text;
    gp_declare_value(p, name, variable);
}

void gp_forget(group_parser *p, int count)
{
    while (p->declared.count > count)
        names_put(&p->symbols, p->declared.items[--p->declared.count], NULL);
}

const group_symbol *gp_find(group_parser *p, token name)
{
    const group_symbol *symbol = names_get(&p->symbols, name.text);
    if (symbol)
        return symbol;
    name_guess guess = {.wanted = name.text};
    names_offer_all(&guess, &p->symbols);
    GP_FAIL(p, name.place, "`%s` is not declared%s", name.text, names_hint(p->pool, &guess));
}

const group_symbol *gp_array(group_parser *p)
{
    token name = gp_name(p);
    const group_symbol *symbol = gp_find(p, name);
    if (!symbol->is.buffer)
        GP_FAIL(p, name.place, "`%s` is not an array", name.text);
    return symbol;
}

static int extents(group_parser *p, int64_t *found)
{
    int rank = 0;
    gp_expect(p, "[");
    for (int64_t elements = 1; !gp_accept(p, "]"); elements *= found[rank++]) {
        if (rank == OCLK_MAX_RANK)
            gp_expected(p, "`]`");
        if (rank > 0)
            gp_expect(p, ",");
        found[rank] = gp_constant(p, 1, MAX_ELEMENTS / elements);
    }
    return rank;
}

static layout_kind layout_name(group_parser *p)
{
    token first = gp_name(p);
    const char *name = gp_accept(p, "-") ? arena_format(p->pool, "%s-%s", first.text, gp_name(p).text) : first.text;
    for (layout_kind kind = 0; kind < LAYOUT_COUNT; kind++)
        if (strcmp(name, layout_names[kind]) == 0)
            return kind;
    GP_FAIL(p, first.place,
            "`%s` is not a layout: expected strided, padded-rows, blocks, padded-blocks or swizzled-blocks", name);
}

static void stage_options(group_parser *p, group_buffer *stage, token name)
{
    if (stage->rank < 2)
        GP_FAIL(p, name.place, "a stage has rows and columns");
    stage_layout *layout = arena_new(p->pool, stage_layout);
    layout->rows = layout->tile_rows = stage->extents[stage->rank - 2];
    layout->columns = layout->tile_columns = stage->extents[stage->rank - 1];
    layout->element_bytes = ir_type_bytes(stage->type);
    if (gp_accept(p, "tile")) {
        gp_expect(p, "(");
        layout->tile_rows = gp_constant(p, 0, MAX_ELEMENTS);
        gp_expect(p, ",");
        layout->tile_columns = gp_constant(p, 0, MAX_ELEMENTS);
        gp_expect(p, ")");
    }
    layout->chunk_bytes = gp_accept(p, "chunk") ? (int)gp_constant(p, 1, MAX_ALIGN) : DEFAULT_CHUNK;
    layout->kind = gp_accept(p, "layout") ? layout_name(p) : LAYOUT_STRIDED;
    if (p->host) { /* a setting may choose any layout */
        layout_kind written = layout->kind;
        layout->kind = LAYOUT_BLOCKS;
        if (layout_fault(layout))
            GP_FAIL(p, name.place, "in this stage, %s", layout_fault(layout));
        layout->kind = p->host->choose_layout ? p->host->choose_layout(p->host->data, name.text, written) : written;
    }
    stage->layout = layout;
    stage->align = group_default_align(stage);
}

static void buffer(group_parser *p, group_space space, bool is_stage)
{
    token name = gp_name(p);
    gp_expect(p, ":");
    ir_type type = gp_type(p);
    int64_t found[IR_MAX_RANK];
    int rank = space == GROUP_GLOBAL ? 1 : extents(p, found);
    group_buffer *made = group_add_buffer(p->b, name.text, space, type, rank, found);
    if (is_stage)
        stage_options(p, made, name);
    if (gp_accept(p, "align"))
        made->align = (int)gp_constant(p, 1, MAX_ALIGN);
    if (gp_accept(p, "phase"))
        made->phase = (int)gp_constant(p, 0, MAX_ALIGN);
    made->is_volatile = gp_accept(p, "volatile");
    made->streamed = gp_accept(p, "streamed");
    made->hand_synchronised = gp_accept(p, "hand_synchronised");
    gp_declare(p, name)->is = (group_given){.name = name.text, .buffer = made, .writable = true, .rank = rank};
}

static void parameter(group_parser *p)
{
    token name = gp_name(p);
    gp_expect(p, ":");
    ir_type type = gp_type(p);
    ir_interval range = {INT64_MIN, INT64_MAX};
    if (type == IR_INDEX && gp_accept(p, "in")) {
        if (!gp_at(p, ".."))
            range.min = gp_constant(p, INT64_MIN, INT64_MAX - 1);
        gp_expect(p, "..");
        if (!gp_at(p, ";") && !gp_at(p, "multiple"))
            range.max = gp_constant(p, range.min + 1, INT64_MAX) - 1;
    }
    int64_t multiple = type == IR_INDEX && gp_accept(p, "multiple") ? gp_constant(p, 1, INT32_MAX) : 1;
    ir_node *variable =
        type == IR_INDEX ? ir_index_var(p->graph, name.text, range, multiple) : ir_var(p->graph, name.text, type, 1);
    list_push(p->pool, &p->b->kernel->parameters, variable);
    gp_declare_value(p, name, variable);
}

static bool declaration(group_parser *p)
{
    if (gp_accept(p, "commutative")) {
        gp_expect(p, "op");
        gp_operator(p, true);
        return true;
    }
    if (gp_accept(p, "op")) {
        gp_operator(p, false);
        return true;
    }
    if (gp_accept(p, "local"))
        buffer(p, GROUP_LOCAL, false);
    else if (gp_accept(p, "stage"))
        buffer(p, GROUP_LOCAL, true);
    else if (gp_accept(p, "private"))
        buffer(p, GROUP_PRIVATE, false);
    else if (!p->host && gp_accept(p, "global"))
        buffer(p, GROUP_GLOBAL, false);
    else if (!p->host && gp_accept(p, "param"))
        parameter(p);
    else
        return false;
    gp_expect(p, ";");
    return true;
}

static void launch(group_parser *p)
{
    group_kernel *kernel = p->b->kernel;
    if (gp_accept(p, "size")) {
        group_set_size(kernel, (int)gp_constant(p, 1, MAX_GROUP_SIZE));
        gp_expect(p, ";");
    }
    if (gp_accept(p, "width")) {
        source_place place = p->next.place;
        kernel->width = (int)gp_constant(p, 1, IR_MAX_LANES);
        if (kernel->width & (kernel->width - 1))
            GP_FAIL(p, place, "the width is %d: expected 1, 2, 4, 8 or 16", kernel->width);
        if (p->host && p->host->choose_width)
            kernel->width = p->host->choose_width(p->host->data, kernel->width);
        gp_expect(p, ";");
    }
    if (p->host) {
        if (!names_get(&p->symbols, "width"))
            gp_declare_value(p, (token){.text = "width", .place = p->next.place}, ir_index(p->graph, kernel->width));
        gp_expect(p, "groups");
        p->host->groups = gp_index(p);
        if (p->host->groups->lanes != 1)
            GP_FAIL(p, p->blame, "the number of groups is a vector: expected a scalar");
        gp_expect(p, ";");
    } else if (gp_accept(p, "narrow_indices")) {
        kernel->narrow_indices = true;
        gp_expect(p, ";");
    }
    gp_declare_value(p, (token){.text = "group_id", .place = p->next.place}, kernel->group_id);
    gp_declare_value(p, (token){.text = "local_id", .place = p->next.place}, kernel->local_id);
}

static void kernel_text(void *data)
{
    group_parser *p = data;
    gp_take(p);
    p->blame = p->next.place;
    if (p->host) {
        list_each (given, p->host->given)
            gp_declare(p, (token){.text = given->name, .place = p->next.place})->is = *given;
    } else {
        gp_expect(p, "group");
        p->b->kernel->name = gp_name(p).text;
    }
    gp_expect(p, "{");
    launch(p);
    while (!gp_accept(p, "}"))
        if (!declaration(p))
            gp_statement(p);
    if (p->next.kind != TOKEN_END)
        gp_expected(p, "nothing after the kernel");
}

void group_parse_body(group_builder *b, group_host *host, const char *source)
{
    arena *pool = b->graph->pool;
    group_parser p = {.pool = pool, .graph = b->graph, .b = b, .host = host, .symbols = {.pool = pool}};
    p.file = source_load(pool, host ? host->file : "group IR", source, strlen(source));
    p.lex = (lexer){.pool = pool, .file = &p.file, .place = {.line = host ? host->line : 1}, .in_group_ir = true};
    b->kernel->hand_written = true;
    oclk_error error;
    oclk_status status = arena_run(pool, kernel_text, &p, &error);
    b->line = 0;
    /* The builders refuse operands that do not fit, and here those came from the text. */
    if (status == OCLK_ERROR_INTERNAL)
        GP_FAIL(&p, p.blame, "%s", error.message);
    if (status != OCLK_OK)
        arena_fail_with(pool, &error);
}

group_kernel *group_parse(ir_graph *g, const char *source)
{
    group_builder *b = group_begin(g, "", 1);
    group_parse_body(b, NULL, source);
    return b->kernel;
}
