/* Which part of a complete setting each step gets. A part is never applied to a step that it was not made for.
 *
 * A step is named after the statement that it computes, and then after its role if it was split off: `3`, `3-copy`,
 * `3-fold2`. Statements go by number, since stored settings outlive a change of the kernel's names.
 *
 * Parts with no names go by position, among the steps that version 1.0 makes. Steps that later rules have cut
 * differently are marked `is_recut`, so positions are counted from the first step up to those, and from the last step
 * back to them. */
#ifndef OCLK_SCHEDULE_PARTS_H
#define OCLK_SCHEDULE_PARTS_H

#include "ir/step/step.h"
#include "schedule/setting.h"

typedef struct step_part {
    const char *name;
    const given_part *given; /* never NULL */
} step_part;

/* Sets the call's `named_statements` and `unfused_statements`. */
void parts_note_statements(call *c, const given_setting *setting);
/* Whether the call's setting says if the step of a statement is to be fused into one with this role: by the key `fuse`,
 * or by a part for that step. */
bool parts_decide_fusion(call *c, int statement, const char *role, bool *fuses);
/* One for each step, in the order of their launches. Fails if the setting is for other steps, unless `lenient`. */
step_part *parts_match(call *c, const steps *all, const given_setting *setting, bool lenient);

#endif
