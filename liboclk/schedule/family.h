/* A family schedules the steps that have a certain structure: it says whether a step is one of its own, reads its
 * settings, and writes the launches. */
#ifndef OCLK_SCHEDULE_FAMILY_H
#define OCLK_SCHEDULE_FAMILY_H

#include "ir/tile/tile.h"
#include "lower/launch.h"
#include "schedule/setting.h"

typedef struct verdict {
    const char *objection; /* why the family is not the default for a step; NULL if it is */
    bool refuses;          /* it cannot take the step even when a setting asks it to */
} verdict;

#define VERDICT_TAKES ((verdict){NULL, false})
#define VERDICT_PREFERS_NOT(why) ((verdict){(why), false})
#define VERDICT_REFUSES(why) ((verdict){(why), true})

typedef struct family {
    const char *name;
    const char *const *keys; /* of its settings in either style, then NULL */
    /* The step is flat. A style that the family does not have is left NULL. */
    struct {
        verdict (*judge)(call *c, step *work);
        void (*lower)(call *c, step *work, knobs *k);
    } styles[STYLE_COUNT];
} family;

extern const family scatter_family, scan_family, contract_family, reduce_family, map_family, general_family,
    manual_family, sort_family, repeat_family, region_family;

/* The families in the order in which they are asked; NULL past the last. */
const family *family_at(int position);
/* Fails unless every family and key of the setting exists, and the keys that all families share have valid values. */
void family_check_setting(arena *pool, const given_setting *setting);
int family_style(call *c, const given_part *part);
/* A part that was tuned at other sizes, marked so; NULL unless its family is the one that this step would get. */
const given_part *family_borrow(call *c, step *work, const given_part *part);
/* Schedules a flat step with the family that `given` names, or else the first that takes it. */
setting_part family_schedule(call *c, step *work, const given_part *given, bool lenient);
/* Schedules, with the defaults of the current style, a flat step that a family has split off from its own. */
void family_schedule_helper(call *c, step *work);
/* Lowers a tile program in the current style, and adds its launch to the list. */
void family_launch_tiles(const tile_program *p, knobs *k);

/* Whether the lanes of a vector can take different values of `index`: no inner loop's bounds may depend on it. */
bool family_can_vectorize(call *c, step *work, const ir_node *index);
/* Lanes of the target's vector register for the widest type that the step computes in. A subscript does not count. */
int family_natural_width(call *c, step *work);
/* Reads the key `stream`, which has the step's targets written past the cache. By default that is where they are too
 * large to be in cache when next read, and are written in long runs along `index` without being read. A line that is
 * streamed in part is very slow, so the caller says whether it writes nearly all of them whole, and whether it
 * writes rows in short `pieces`. */
bool family_streams(call *c, step *work, const ir_range *along, bool whole_lines, bool pieces, knobs *k);
/* Whether every row of the target starts on a whole vector, or, unless they are written in `pieces`, is long. */
bool family_writes_whole_lines(call *c, const step *work, int lanes, bool pieces);
/* In CPU style, the points for each task: enough to pay for it, and few enough to keep every compute unit busy. */
int64_t family_task_points(call *c, double points, double cost);
int64_t family_step_task_points(call *c, step *work);

#endif
