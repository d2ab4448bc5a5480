/* The form of a scan, which both styles schedule. Each point along the scanned index adds one term to the fold at the
 * point before it, so inclusive, exclusive and reversed scans differ only in which term that is. */
#ifndef OCLK_SCHEDULE_SCAN_SCAN_H
#define OCLK_SCHEDULE_SCAN_SCAN_H

#include "lower/lower.h"
#include "schedule/family.h"

typedef struct scan_form {
    step *work;
    ir_node *node;
    ir_fold fold;
    ir_range along;  /* the scanned range of the step */
    ir_ranges lines; /* its other ranges */
    bool backward;   /* points are taken from the last to the first, and each term joins on the left */
    ir_node *shift;  /* the term of point p is the fold's value at p + shift, if that is in the fold's range */
} scan_form;

/* The form of a fold that step_scan_index() has found to be a scan along that range. */
scan_form scan_form_of(call *c, step *work, ir_node *fold, const ir_range *along);
/* Returns why the step is not a scan, or NULL. */
const char *scan_analyse(call *c, step *work, scan_form *form);

/* The scanned range in partitions of `length` points, numbered in the order in which they are taken. */
typedef struct scan_partitions {
    ir_range partition;
    ir_node *length;
    ir_node *lo, *hi; /* of the partition; it may be empty */
    ir_node *carry;   /* a fold, over the partition's number and the lines: all the terms before the partition */
} scan_partitions;

/* With more than one, it also schedules the launch that totals each. Lengths are multiples of `unit`. */
scan_partitions scan_cut(call *c, const scan_form *form, int64_t count, int64_t unit);

/* The terms at the points that `s` binds, neutral in lanes that have none or that its mask leaves out. `in_range` is
 * what scan_has_term() gives, or NULL where that is known to hold. */
ir_node **scan_terms(scope *s, const scan_form *form, ir_node *in_range);
ir_node *scan_has_term(scope *s, const scan_form *form, ir_node *point);
/* Joins what was taken earlier with what was taken later, in the fold's own order. */
ir_node **scan_join(launch *l, const scan_form *form, ir_node *const *earlier, ir_node *const *later);
/* The operator that joins on its right what the scan takes later. */
const ir_operator *scan_operator_in_order(call *c, const scan_form *form);

/* Whether the step's other loops allow vectors along `index`. The scan's own bounds are what this family handles. */
bool scan_can_vectorize(call *c, const scan_form *form, const ir_node *index);

/* The step's scans along its last range, if they run in one direction; else those that run forwards. */
typedef LIST(scan_form) scan_forms;
scan_forms scan_find_serial(call *c, step *work);
/* Writes a loop over that range, in which `body` finds the scans bound. */
void scan_lower_serially(scope *s, const scan_forms *scans, void (*body)(scope *inner, void *data), void *data);

verdict scan_cpu_judge(call *c, step *work);
void scan_cpu_lower(call *c, step *work, knobs *k);
void scan_gpu_lower(call *c, step *work, knobs *k);

#endif
