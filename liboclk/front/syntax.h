/* The syntax tree, which the builder makes and the rest of the front end reads. Its names are not resolved. */
#ifndef OCLK_FRONT_SYNTAX_H
#define OCLK_FRONT_SYNTAX_H

#include "base/names.h"
#include "front/front.h"
#include "front/source.h"

#include <stdatomic.h>

/* The stated limits of docs/language.md. Those on depth bound every recursion in the front end. */
enum {
    MAX_NESTING = 200,       /* brackets, prefix operators and arms of ?: inside each other */
    MAX_SYNTAX_DEPTH = 1024, /* operations on the way from an expression to a leaf, so terms in a chain too */
    MAX_REPEAT_NESTING = 32,
    MAX_PARAMETERS = 1024,
    MAX_TYPE_PARAMETERS = 32,
    MAX_TUPLE_PARTS = 64,
    MAX_RANGES = 64,
    MAX_TABLE_ELEMENTS = 1024
};

typedef enum precedence {
    PRECEDENCE_CHOICE = 1,
    PRECEDENCE_OR,
    PRECEDENCE_AND,
    PRECEDENCE_BIT_OR,
    PRECEDENCE_BIT_XOR,
    PRECEDENCE_BIT_AND,
    PRECEDENCE_EQUALITY,
    PRECEDENCE_ORDER,
    PRECEDENCE_SHIFT,
    PRECEDENCE_SUM,
    PRECEDENCE_PRODUCT,
    PRECEDENCE_PREFIX,
    PRECEDENCE_ATOM
} precedence;

typedef struct syntax_operator {
    const char *symbol;
    int operands;
    precedence precedence;
    ir_op op;
} syntax_operator;

/* NULL if there is none. */
const syntax_operator *syntax_find_operator(const char *symbol, int operands);
bool syntax_is_comparison(precedence level);
/* Whether an operator refuses a comparison as its operand, unless that is in parentheses. */
bool syntax_refuses_comparison(precedence level);

typedef enum syntax_kind {
    SYNTAX_NUMBER,   /* name: its text */
    SYNTAX_NAME,     /* name */
    SYNTAX_ELEMENT,  /* name[items] */
    SYNTAX_OPERATOR, /* op, on items */
    SYNTAX_CALL,     /* name(items) */
    SYNTAX_BITCAST,  /* bitcast<type>(value) */
    SYNTAX_TUPLE,    /* (items) */
    SYNTAX_FOLD,     /* name(value for items if condition) */
    SYNTAX_TABLE,    /* [items], only in the value of a `const` */

    SYNTAX_RANGE, /* name in target..value step step, where target and step may be NULL */

    SYNTAX_TYPE_PARAMETER, /* name */
    SYNTAX_SCALAR,         /* name: type */
    SYNTAX_ARRAY,          /* role name: type[items]; a parameter, or the `var` statement */
    SYNTAX_RESULT,         /* -> type */
    SYNTAX_NEUTRAL,        /* neutral value */

    SYNTAX_ASSIGN,      /* target name= value for items if condition */
    SYNTAX_LET,         /* let target[items] = value */
    SYNTAX_VAR,         /* var target = value */
    SYNTAX_REPEAT,      /* repeat items while condition { body } */
    SYNTAX_FOR,         /* for items { body } */
    SYNTAX_CONST,       /* const name = value */
    SYNTAX_KERNEL_CALL, /* value, which is a call */
    SYNTAX_REQUIRE,     /* require value */
    SYNTAX_RETURN       /* return value */
} syntax_kind;

typedef LIST(const struct syntax *) syntax_list;

/* Where the parser is, for the next thing that is built. */
typedef struct syntax_places {
    source_place main;
    source_place second; /* of a type, or of an assignment's operator */
    int start, end;      /* the offsets of a requirement's condition */
} syntax_places;

typedef struct syntax {
    syntax_kind kind;
    ir_role role;
    int depth;
    bool is_chained; /* an operator whose left operand is of its own precedence, and has no parentheses */
    syntax_places at;
    const char *name, *type;
    const syntax_operator *op;
    const struct syntax *target, *value, *condition, *step;
    syntax_list items, body;
} syntax;

/* A tuple's parts, or else the node itself. */
int syntax_part_count(const syntax *node);
const syntax *syntax_part(const syntax *node, int part);
bool syntax_is_name(const syntax *node, const char *name);
bool syntax_is_operator(const syntax *node, const char *symbol);

typedef enum definition_kind { DEFINITION_KERNEL, DEFINITION_FN, DEFINITION_OP, DEFINITION_CONST } definition_kind;

typedef struct syntax_definition {
    definition_kind kind;
    bool commutative;
    const char *name;
    source_place place;
    syntax_list type_parameters, parameters, results, body;
    syntax_list packs; /* the type parameters that are written `*M`: see packs.c */
    const syntax *neutral;
    const syntax *constant; /* the declaration of a `const` */
    const char *group_text; /* the body of a `group kernel`, from the start of its line but blank up to its `{` */
    int group_line;
} syntax_definition;

/* "kernel", "fn", "op", "commutative op" or "const". */
const char *syntax_definition_keyword(const syntax_definition *definition);

struct oclk_builder {
    arena pool;
    atomic_int references;
    oclk_error error; /* the first */
    bool finished;
    source_file file; /* its chars are NULL while the public builder is at work */

    LIST(const syntax_definition *) definitions;
    name_table functions; /* fns, ops and consts */
    name_table kernel_names;
    LIST(front_kernel) kernels;
    name_table imports;      /* from each standard kernel that is called to its module, which this one retains */
    oclk_builder *importing; /* owns one until it is in that table */

    syntax_places at;
    syntax_list values; /* handle 1 is the first */
    syntax_definition *open;
    LIST(syntax *) open_blocks; /* `repeat`s and `for`s */
};

/* Builds the definitions in module->file. Fails through `scratch`, which holds only tokens. */
void syntax_parse(arena *scratch, oclk_builder *module);
/* Fails if the text would pass the limit on a source's size. */
void syntax_print(text *out, const oclk_builder *module);

#endif
