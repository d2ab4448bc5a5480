/* What the kernels of one program share: names of types, and helper functions, each written once and only if used. */
#ifndef OCLK_EMIT_PROGRAM_H
#define OCLK_EMIT_PROGRAM_H

#include "ir/group/group.h"
#include "target/target.h"

typedef struct c_program {
    arena *pool;
    const ir_target *target;
    text helpers;
    LIST(const char *) helper_names;
    bool uses_f64, uses_int64_atomics, uses_sub_groups;
} c_program;

/* How OpenCL C holds a value. An index is held as an i32 or an i64, and a narrow float as its bits. A bool is an int:
 * 0 or 1 as a scalar, and 0 or -1 in a lane. */
typedef struct c_type {
    ir_type element;
    int lanes;
} c_type;

const char *c_type_name(c_program *program, c_type type);
ir_type c_integer(int bytes, bool is_signed);
int c_type_bytes(c_type type);
bool c_is_narrow_float(ir_type type);
/* What to put before a bracketed value to convert it, lane by lane, as C would. */
const char *c_converter(c_program *program, c_type to);

/* Macros that the program defines where the driver's compiler is a recent Clang for such a CPU. */
#define C_NATIVE "OCLK_NATIVE"
#define C_AVX2 "OCLK_AVX2"
#define C_AVX512 "OCLK_AVX512"
/* One that only PoCL defines. */
#define C_POCL "POCL_DEVICE_ADDRESS_BITS"
#define C_NEW_POCL "OCLK_NEW_POCL"
/* A test that every item passes, but that PoCL 7 takes for divergent. That driver adds barriers of its own to uniform
 * loops, and may then run twice what follows such a loop under an `if`. It adds none under a divergent test. */
#define C_IN_GROUP "OCLK_IN_GROUP"
/* Marks the function that does a group's work in CPU style. PoCL optimises and compiles three copies of a kernel, but
 * only one of a function that it may not inline. That function is not static, or else Clang would fold the entry
 * point's local arrays into it, where PoCL does not look for them. */
#define C_TASK "OCLK_TASK"
/* For its local arrays. Other drivers inline it, and Oclgrind refuses the hints that `restrict` then leaves. */
#define C_RESTRICT "OCLK_RESTRICT"

typedef struct c_variant {
    const char *macro, *body; /* ignored if the body is NULL, and for a GPU */
} c_variant;

/* A function of the generated program. Its strings are templates over `type`, say float8:
 *   $T float8   $S int8   $U uint8   $M the mask, int8   $N 8, or nothing for a scalar
 *   $t float    $s int    $u uint    $P `space`          $0 to $5 `words`, which are templates too
 *   @int        a converter to int8
 *   $[x$|, $]   x for each lane, with commas between; in it $l is the lane, and $h the same in hexadecimal */
typedef struct c_helper {
    const char *name, *returns, *parameters;
    const char *body;      /* standard OpenCL C */
    c_variant variants[2]; /* the first whose macro is defined takes the body's place */
    c_type type;
    const char *space;
    const char *words[6];
} c_helper;

/* Defines it unless that is done, and returns its name. */
const char *c_use(c_program *program, const c_helper *helper);
void c_write_prelude(text *out, const c_program *program);

/* These return the name of a function. */

/* The language's conversion, where either type is a narrow float, or a float becomes an integer. */
const char *c_conversion(c_program *program, ir_type from, ir_type to, int lanes);
/* A lane-wise operation that C has no operator for. */
const char *c_operation(c_program *program, ir_op op, c_type type);
/* The same by way of the width of a CPU's register, so that all widths give the same bits. */
const char *c_operation_at_one_width(c_program *program, ir_op op, c_type type);
/* Gives a float function's helper, whose first word is the library's name for it, any better forms that a CPU has.
 * Returns whether there are some. */
bool c_add_cpu_variants(c_program *program, c_helper *helper, ir_op op);
/* The part of that for vectors of doubles, and for pow. */
void c_add_double_precision(c_program *program, c_helper *helper, ir_op op);
/* The part for erfc, sinh and cosh. */
void c_add_derived_function(c_program *program, c_helper *helper, ir_op op);
/* A function that calls the library's scalar one for each lane. */
const char *c_by_lanes(c_program *program, const c_helper *model, bool binary);
/* Takes two vectors of words, and a third that their dot products are added to. */
const char *c_dot(c_program *program, ir_op op, int lanes);
/* Picks lanes of two vectors. */
const char *c_shuffle(c_program *program, c_type source, const int64_t *picks, int lanes);

typedef enum c_pattern {
    C_CONSECUTIVE, /* (pointer) */
    C_STRIDED,     /* (pointer, stride); never masked */
    C_SCATTERED    /* (pointer, offsets) */
} c_pattern;

/* A vector access. Its arguments are the pattern's, then the mask if it has one, then the value if it stores. */
typedef struct c_access {
    c_type type;
    group_space space;
    c_pattern pattern;
    ir_type offset_type; /* of the stride or the offsets */
    bool stores, masked, is_volatile, streamed;
} c_access;

const char *c_vector_access(c_program *program, c_access access);
const char *c_space_name(group_space space);
/* Takes (pointer, expected, value), and returns the old value. */
const char *c_compare_swap(c_program *program, ir_type type, group_space space);

#endif
