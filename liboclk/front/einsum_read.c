/* Reads einsum's notation and matches it to the operands' shapes, refusing what NumPy refuses. */
#include "front/einsum_plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { NO_ELLIPSIS = -1, SHOWN_CHARACTERS = 200 };

/* One operand's subscripts, or the output's, as written. */
typedef struct written_term {
    int count; /* may pass the room in `labels`, and is then an error */
    int labels[OCLK_MAX_RANK];
    int ellipsis; /* how many labels come before it */
} written_term;

typedef struct reader {
    arena *pool;
    const char *subscripts, *next;
    einsum_problem *problem;
    int ellipsis_rank;
    int uses[EINSUM_LABELS];
    int binders[EINSUM_LABELS]; /* the operand that gave each label its extent */
} reader;

static _Noreturn void refuse(const reader *r, oclk_status status, const char *format, ...) PRINTF_LIKE(3, 4);
static void refuse(const reader *r, oclk_status status, const char *format, ...)
{
    oclk_error cause;
    va_list args;
    va_start(args, format);
    error_set_list(&cause, status, format, args);
    va_end(args);
    char shown[SHOWN_CHARACTERS + 1];
    snprintf(shown, sizeof shown, "%s", r->subscripts);
    for (char *c = shown; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    arena_fail(r->pool, status, "einsum '%s': %s", shown, cause.message);
}

char einsum_letter(int label)
{
    return (char)(label < 26 ? 'A' + label : 'a' + label - 26);
}

static const char *describe_label(const reader *r, int label)
{
    return label < EINSUM_LETTERS ? arena_format(r->pool, "the index '%c'", einsum_letter(label))
                                  : arena_format(r->pool, "axis %d of the ellipsis", label - EINSUM_LETTERS);
}

/* Stops at a comma, an arrow or the end. */
static written_term read_term(reader *r)
{
    written_term term = {.ellipsis = NO_ELLIPSIS};
    for (char c; (c = *r->next) && c != ',' && strncmp(r->next, "->", 2) != 0; r->next++) {
        int position = (int)(r->next - r->subscripts) + 1;
        if ((c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z')) {
            if (term.count < OCLK_MAX_RANK)
                term.labels[term.count] = c <= 'Z' ? c - 'A' : 26 + c - 'a';
            term.count++;
        } else if (strncmp(r->next, "...", 3) == 0) {
            if (term.ellipsis != NO_ELLIPSIS)
                refuse(r, OCLK_ERROR_SOURCE, "character %d starts a second ellipsis in one term", position);
            term.ellipsis = term.count;
            r->next += 2;
        } else if (c != ' ') {
            refuse(r, OCLK_ERROR_SOURCE, "at character %d, expected a letter, '...', ',' or '->'%s", position,
                   c == '-' && !r->next[1] ? "; a shell takes an unquoted '>' for itself" : "");
        }
    }
    return term;
}

/* An ellipsis that stands for fewer axes than the longest is aligned with its end. */
static einsum_term expand(const reader *r, const written_term *written, int rank)
{
    einsum_term term = {.rank = rank};
    int hidden = rank - written->count, before = written->ellipsis == NO_ELLIPSIS ? rank : written->ellipsis;
    for (int axis = 0; axis < rank; axis++)
        term.labels[axis] = axis < before            ? written->labels[axis]
                            : axis < before + hidden ? EINSUM_LETTERS + r->ellipsis_rank - hidden + axis - before
                                                     : written->labels[axis - hidden];
    return term;
}

static void check_operand(reader *r, int k, const written_term *written)
{
    const einsum_array *operand = &r->problem->operands[k];
    if (operand->type < IR_F64 || operand->type > IR_C128)
        refuse(r, OCLK_ERROR_ARGUMENT, "x%d has the type %d, which is not an oclk_type", k, (int)operand->type);
    if (operand->rank < 0 || operand->rank > OCLK_MAX_RANK)
        refuse(r, OCLK_ERROR_UNSUPPORTED, "x%d has rank %d, and the limit is %d", k, operand->rank, OCLK_MAX_RANK);
    for (int axis = 0; axis < operand->rank; axis++)
        if (operand->extents[axis] < 0 || operand->extents[axis] > IR_MAX_EXTENT)
            refuse(r, OCLK_ERROR_ARGUMENT, "axis %d of x%d has the extent %" PRId64 ", outside 0 to %" PRId64, axis, k,
                   operand->extents[axis], IR_MAX_EXTENT);
    int hidden = operand->rank - written->count;
    if (hidden < 0 || (hidden > 0 && written->ellipsis == NO_ELLIPSIS))
        refuse(r, OCLK_ERROR_ARGUMENT, "x%d has rank %d, but is given %d ind%s%s", k, operand->rank, written->count,
               written->count == 1 ? "ex" : "ices", hidden > 0 ? " and no '...'" : "");
    if (hidden > r->ellipsis_rank)
        r->ellipsis_rank = hidden;
}

static void read_inputs(reader *r)
{
    einsum_problem *problem = r->problem;
    written_term *terms = arena_array(r->pool, written_term, EINSUM_MAX_OPERANDS);
    int count = 0;
    for (bool more = true; more; r->next += more) {
        if (count == EINSUM_MAX_OPERANDS)
            refuse(r, OCLK_ERROR_UNSUPPORTED, "it has more than %d operands, which is the limit", EINSUM_MAX_OPERANDS);
        terms[count++] = read_term(r);
        more = *r->next == ',';
    }
    if (count != problem->count)
        refuse(r, OCLK_ERROR_ARGUMENT, "it has %d operand%s, but was given %d", count, count == 1 ? "" : "s",
               problem->count);
    for (int k = 0; k < count; k++)
        check_operand(r, k, &terms[k]);
    for (int k = 0; k < count; k++)
        problem->inputs[k] = expand(r, &terms[k], problem->operands[k].rank);
}

/* An extent of 1 stretches between operands, but not along a diagonal. */
static void bind_extent(reader *r, int k, int axis)
{
    const int *labels = r->problem->inputs[k].labels;
    const int64_t *extents = r->problem->operands[k].extents;
    int label = labels[axis];
    for (int other = 0; other < axis; other++)
        if (labels[other] == label && extents[other] != extents[axis])
            refuse(r, OCLK_ERROR_ARGUMENT,
                   "%s is a diagonal of x%d, but has the extents %" PRId64 " and %" PRId64 " there",
                   describe_label(r, label), k, extents[other], extents[axis]);
    int64_t *bound = &r->problem->extents[label];
    if (!r->uses[label]++ || *bound == 1) {
        *bound = extents[axis];
        r->binders[label] = k;
    } else if (extents[axis] != *bound && extents[axis] != 1) {
        refuse(r, OCLK_ERROR_ARGUMENT, "%s has the extent %" PRId64 " in x%d, but %" PRId64 " in x%d",
               describe_label(r, label), *bound, r->binders[label], extents[axis], k);
    }
}

static void bind_extents(reader *r)
{
    einsum_problem *problem = r->problem;
    for (int k = 0; k < problem->count; k++)
        for (int axis = 0; axis < problem->inputs[k].rank; axis++)
            bind_extent(r, k, axis);
    for (int k = 0; k < problem->count; k++) {
        einsum_term *term = &problem->inputs[k];
        for (int axis = 0; axis < term->rank; axis++) {
            if (problem->operands[k].extents[axis] == problem->extents[term->labels[axis]])
                term->set |= (label_set)1 << term->labels[axis];
            else
                term->labels[axis] = EINSUM_BROADCAST;
        }
    }
}

/* The ellipsis, then the letters that are used once, capitals first. */
static written_term implicit_output(const reader *r)
{
    written_term term = {.ellipsis = 0};
    for (int label = 0; label < EINSUM_LETTERS; label++) {
        if (r->uses[label] == 1 && term.count < OCLK_MAX_RANK)
            term.labels[term.count] = label;
        term.count += r->uses[label] == 1;
    }
    return term;
}

static void read_output(reader *r)
{
    bool is_explicit = *r->next != '\0';
    r->next += is_explicit ? 2 : 0;
    written_term written = is_explicit ? read_term(r) : implicit_output(r);
    if (*r->next)
        refuse(r, OCLK_ERROR_SOURCE, "at character %d, expected a letter or '...' of the one output",
               (int)(r->next - r->subscripts) + 1);
    if (r->ellipsis_rank && written.ellipsis == NO_ELLIPSIS)
        refuse(r, OCLK_ERROR_ARGUMENT, "the ellipsis stands for %d ax%s, so the output needs a '...' too",
               r->ellipsis_rank, r->ellipsis_rank == 1 ? "is" : "es");
    int rank = written.count + r->ellipsis_rank;
    if (rank > OCLK_MAX_RANK)
        refuse(r, OCLK_ERROR_UNSUPPORTED, "the output has rank %d, and the limit is %d", rank, OCLK_MAX_RANK);
    einsum_term *output = &r->problem->output;
    *output = expand(r, &written, rank);
    for (int axis = 0; axis < rank; axis++) {
        int label = output->labels[axis];
        if (!r->uses[label])
            refuse(r, OCLK_ERROR_SOURCE, "%s is in the output, but in no operand", describe_label(r, label));
        if (output->set >> label & 1)
            refuse(r, OCLK_ERROR_SOURCE, "%s is in the output twice", describe_label(r, label));
        output->set |= (label_set)1 << label;
    }
}

const einsum_problem *einsum_read(arena *pool, const char *subscripts, const einsum_array *operands, int count)
{
    if (!subscripts || (count && !operands))
        arena_fail(pool, OCLK_ERROR_ARGUMENT, "einsum's %s are NULL", subscripts ? "operands" : "subscripts");
    reader r = {pool, subscripts, subscripts, .problem = arena_new(pool, einsum_problem)};
    if (strnlen(subscripts, 1 << 16) == 1 << 16)
        refuse(&r, OCLK_ERROR_UNSUPPORTED, "it has more than 65535 characters, which is the limit");
    r.problem->count = count;
    r.problem->operands = operands;
    read_inputs(&r);
    bind_extents(&r);
    read_output(&r);
    return r.problem;
}
