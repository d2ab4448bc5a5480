/* What the files of the parser of group IR share. It builds as it reads, with no syntax tree. */
#ifndef OCLK_FRONT_GROUP_PARSER_H
#define OCLK_FRONT_GROUP_PARSER_H

#include "base/names.h"
#include "front/group_parse.h"
#include "front/lexer.h"

typedef struct group_symbol {
    group_given is; /* a buffer of the text's own has no placement */
    const ir_operator *op;
} group_symbol;

typedef struct group_parser {
    arena *pool;
    ir_graph *graph;
    group_builder *b;
    group_host *host; /* NULL for a printed kernel */
    source_file file;
    lexer lex;
    token next;
    source_place blame; /* for what a builder refuses */
    name_table symbols;
    LIST(const char *) declared; /* in order, so that a block can take its own back */
    int depth;
} group_parser;

#define GP_FAIL(p, place, ...) source_fail((p)->pool, &(p)->file, (place), __VA_ARGS__)
_Noreturn void gp_expected(group_parser *p, const char *what);

token gp_take(group_parser *p);
bool gp_at(const group_parser *p, const char *word);
bool gp_accept(group_parser *p, const char *word);
void gp_expect(group_parser *p, const char *word);
token gp_name(group_parser *p);
/* Around anything that nests. */
void gp_descend(group_parser *p);

/* `_` declares nothing. */
group_symbol *gp_declare(group_parser *p, token name);
void gp_declare_value(group_parser *p, token name, ir_node *value);
/* Gives a variable that the builder has just made the name that the text has for it. */
void gp_declare_variable(group_parser *p, token name, ir_node *variable);
/* Forgets the names declared since `declared` had this count. */
void gp_forget(group_parser *p, int count);
const group_symbol *gp_find(group_parser *p, token name);
const group_symbol *gp_array(group_parser *p);

ir_type gp_type(group_parser *p);
/* A bare number takes the type `expected`; with IR_NO_TYPE it is an index or an f32. */
ir_node *gp_value(group_parser *p, ir_type expected);
/* Any integer, as an index. */
ir_node *gp_index(group_parser *p);
int64_t gp_constant(group_parser *p, int64_t least, int64_t most);

typedef LIST(token) gp_names;

/* Statements, then a `yield` if there are `count` > 0 values to give, then `}`. `models` has their types, or is NULL.
 */
ir_node **gp_block_rest(group_parser *p, int count, ir_node *const *models);
void gp_let(group_parser *p);
void gp_statement(group_parser *p);
void gp_bind(group_parser *p, const gp_names *names, ir_node *const *results, int count);
ir_node *gp_gate(group_parser *p);

/* Each starts after its first word. */
void gp_operator(group_parser *p, bool commutative);
void gp_combine(group_parser *p);
void gp_fold(group_parser *p, const gp_names *names, bool scans);
void gp_gen_reduce(group_parser *p);
void gp_matrix(group_parser *p, const gp_names *names);
void gp_mma(group_parser *p, const gp_names *names);

#endif
