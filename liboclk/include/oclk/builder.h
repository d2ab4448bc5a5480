/* Builds kernels without writing their text. Each call stands for one piece of the kernel language, with the same
 * meaning; operators, functions, types and variables are named as in the text.
 *
 * The first error sticks: later calls do nothing and give OCLK_NO_VALUE, and oclk_builder_finish() reports it. So no
 * other call needs checking, and each accepts a NULL builder. Strings and arrays are copied. One thread at a time may
 * use a builder until it is finished, and any number after that. */
#ifndef OCLK_BUILDER_H
#define OCLK_BUILDER_H

#include <oclk/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct oclk_builder oclk_builder;

/* An expression or a range of one builder. Using it twice is the same as writing it twice, and its names mean what
 * they mean where it is used. */
typedef uint32_t oclk_value;
#define OCLK_NO_VALUE ((oclk_value)0)

/* NULL if the host is out of memory. */
OCLK_API oclk_builder *oclk_builder_create(void);
/* Checks all that was built, and takes nothing more. An error's line and column are those of oclk_builder_text(). */
OCLK_API oclk_status oclk_builder_finish(oclk_builder *builder, oclk_error *error);
/* After oclk_builder_finish(), what was built as kernel text, owned by the builder. Empty if it is incomplete. */
OCLK_API const char *oclk_builder_text(const oclk_builder *builder);
/* Kernels that were made from it stay valid. */
OCLK_API void oclk_builder_release(oclk_builder *builder);

/* ---- Expressions ---- */

/* Literals, which take the type that they meet. `text` is a number with no sign, such as "0xffffffffffffffff".
 * An infinity or a NaN is the name `inf` or `nan`. */
OCLK_API oclk_value oclk_build_int(oclk_builder *builder, int64_t value);
OCLK_API oclk_value oclk_build_float(oclk_builder *builder, double value);
OCLK_API oclk_value oclk_build_number(oclk_builder *builder, const char *text);
/* A scalar, size, index or variable; a constant such as "pi"; or "_" in a target. */
OCLK_API oclk_value oclk_build_name(oclk_builder *builder, const char *name);
/* array[subscripts], to read or as a target. */
OCLK_API oclk_value oclk_build_element(oclk_builder *builder, const char *array, const oclk_value *subscripts,
                                       size_t count);
/* `operation` is an operator ("+", "!", "?:"), a built-in function, a fn, or a type to cast to. It may also be a
 * kernel, for oclk_build_call(), or "[]" for the brackets of a table, for oclk_build_const(). */
OCLK_API oclk_value oclk_build_apply(oclk_builder *builder, const char *operation, const oclk_value *operands,
                                     size_t count);
OCLK_API oclk_value oclk_build_bitcast(oclk_builder *builder, const char *type, oclk_value value);
OCLK_API oclk_value oclk_build_tuple(oclk_builder *builder, const oclk_value *parts, size_t count);
/* index in lo..hi. `lo` may be OCLK_NO_VALUE, for 0. */
OCLK_API oclk_value oclk_build_range(oclk_builder *builder, const char *index, oclk_value lo, oclk_value hi);
/* range step step, for a fold, a `for` or a `repeat`. */
OCLK_API oclk_value oclk_build_step(oclk_builder *builder, oclk_value range, oclk_value step);
/* op(value for ranges if condition). Here and below, a `condition` may be OCLK_NO_VALUE. */
OCLK_API oclk_value oclk_build_fold(oclk_builder *builder, const char *op, oclk_value value, const oclk_value *ranges,
                                    size_t count, oclk_value condition);

/* ---- Definitions: begin one, give its signature, then its statements, and end it ---- */

/* `kind` is "kernel", "fn", "op" or "commutative op". */
OCLK_API void oclk_build_begin(oclk_builder *builder, const char *kind, const char *name);
/* "T", or "*M" for a pack of axes. */
OCLK_API void oclk_build_type_parameter(oclk_builder *builder, const char *name);
/* A scalar parameter. The first half of an op's are its left operand, and the rest its right. */
OCLK_API void oclk_build_scalar(oclk_builder *builder, const char *name, const char *type);
/* `mark` is "in", "out" or "inout" for a parameter, or "var" for the statement that declares a scratch array. */
OCLK_API void oclk_build_array(oclk_builder *builder, const char *mark, const char *name, const char *type,
                               const oclk_value *dimensions, size_t rank);
/* The type that a fn returns: one call for each part of a tuple. */
OCLK_API void oclk_build_result(oclk_builder *builder, const char *type);
OCLK_API void oclk_build_neutral(oclk_builder *builder, oclk_value value);
/* Ends the innermost `repeat` or `for`, or else the definition. */
OCLK_API void oclk_build_end(oclk_builder *builder);

/* ---- Statements ---- */

/* target op= value for ranges if condition. `op` is "" for plain `=`, "+", "-", "*", "/", "min", "max" or an op. */
OCLK_API void oclk_build_assign(oclk_builder *builder, oclk_value target, const char *op, oclk_value value,
                                const oclk_value *ranges, size_t count, oclk_value condition);
/* let names[ranges] = value, or with no ranges a scalar. `names` is a name or a tuple of them. */
OCLK_API void oclk_build_let(oclk_builder *builder, oclk_value names, const oclk_value *ranges, size_t count,
                             oclk_value value);
/* var names = value, in a fn or an op. */
OCLK_API void oclk_build_var(oclk_builder *builder, oclk_value names, oclk_value value);
/* repeat range while condition. Its statements follow, up to oclk_build_end(). */
OCLK_API void oclk_build_repeat(oclk_builder *builder, oclk_value range, oclk_value condition);
/* for ranges, as a block of a kernel. Its statements follow, up to oclk_build_end(). */
OCLK_API void oclk_build_for(oclk_builder *builder, const oclk_value *ranges, size_t count);
/* const name = value. Outside any definition, it serves them all. */
OCLK_API void oclk_build_const(oclk_builder *builder, const char *name, oclk_value value);
/* Calls a kernel. `call` is from oclk_build_apply(), and gives each array by its name. */
OCLK_API void oclk_build_call(oclk_builder *builder, oclk_value call);
OCLK_API void oclk_build_require(oclk_builder *builder, oclk_value condition);
OCLK_API void oclk_build_return(oclk_builder *builder, oclk_value value);

#ifdef __cplusplus
}
#endif

#endif
