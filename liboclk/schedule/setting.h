/* Settings: their text, and the knobs through which a family reads its part. Reading a knob also records it, so the
 * setting that was used and the tuner's space both come from the code that uses them. */
#ifndef OCLK_SCHEDULE_SETTING_H
#define OCLK_SCHEDULE_SETTING_H

#include "ir/group/layout.h"
#include "ir/launch/list.h"

typedef struct setting_pair {
    const char *key, *value;
} setting_pair;

typedef struct given_part {
    const char *family; /* NULL in overrides */
    const char *step;   /* its key `step`, or NULL */
    bool is_borrowed;   /* it was tuned at other sizes: see knob_share() */
    bool defaults;      /* keys that it leaves out take their defaults, not their neutral values */
    LIST(setting_pair) pairs;
} given_part;

/* Either one part for each step, or overrides for all. */
typedef struct given_setting {
    LIST(given_part) parts;
    given_part overrides;
} given_setting;

/* Checks only the syntax. Fails with OCLK_ERROR_SETTING. */
given_setting setting_parse(arena *pool, const char *chars);

/* Whether the overrides or any part give a key a value other than `off`. */
bool setting_turns_on(const given_setting *setting, const char *key);

/* Writes a complete setting. A part with no knobs is written as "family:*", which asks for that family's defaults.
 * */
void setting_print(text *out, const setting_part *parts, int count);

typedef struct knobs {
    arena *pool;
    const given_part *given;
    setting_part used;
} knobs;

/* Whether the setting, not the defaults, decides this key. Defaults that do not fit may be shrunk; these may not. */
bool knob_is_given(const knobs *k, const char *key);
_Noreturn void knob_fail(const knobs *k, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each returns the value in force: the given one, else `preferred`, or `neutral` in a complete setting. A neutral value
 * must never change, since stored settings leave it out. Reading a key again replaces the record of it. */
int knob_choice(knobs *k, const char *key, const char *const *names, int neutral, int preferred);
bool knob_switch(knobs *k, const char *key, bool neutral, bool preferred);
/* Offers half and twice the value. */
int64_t knob_number(knobs *k, const char *key, int64_t neutral, int64_t preferred, ir_interval allowed);
/* The same for a key that shares the work out, and so follows the sizes. A borrowed value stays only if it is within a
 * factor of 2 of the default, and is 1 just where that is. */
int64_t knob_share(knobs *k, const char *key, int64_t neutral, int64_t preferred, ir_interval allowed);
/* From here on the keys that are read take their defaults. Returns what to put back in `given`. */
const given_part *knobs_use_defaults(knobs *k);
/* A power of two up to IR_MAX_LANES. Neutral is 1. */
int knob_width(knobs *k, int preferred);
/* Extents such as 96x64x256, from 1 to `most`. `values` holds the preferred ones. Offers half and twice of each. */
void knob_shape(knobs *k, const char *key, int rank, const int64_t *neutral, int64_t *values, int64_t most);
/* A switch for the stage at `position`, which holds the operand `name`: KEY.NAME, KEY.POSITION or KEY. */
bool knob_stage_switch(knobs *k, const char *key, int position, const char *name, bool neutral, bool preferred);
/* The same for a number. */
int64_t knob_stage_number(knobs *k, const char *key, int position, const char *name, int64_t neutral, int64_t preferred,
                          ir_interval allowed);
/* The key under which those two, and knob_layout(), record one stage's value. */
const char *knob_stage_key(const knobs *k, const char *key, int position, const char *name);
/* The layout of the stage at `position`, which holds the operand `name`: layout.NAME, layout.POSITION or layout. */
layout_kind knob_layout(knobs *k, int position, const char *name, layout_kind preferred);
/* Adds a value for the tuner to try, or with NULL forgets those so far. */
void knob_offer(knobs *k, const char *key, const char *value);

#endif
