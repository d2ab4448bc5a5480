#include "schedule/setting.h"

#include <string.h>

enum { LONGEST_SETTING = 1 << 20, LONGEST_NUMBER = 15, MOST_PAIRS = 256 };

typedef struct cursor {
    arena *pool;
    const char *start, *at;
} cursor;

static bool is_word_character(char character)
{
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') || character == '_' || character == '-' || character == '.';
}

static char peek(cursor *in)
{
    in->at += strspn(in->at, " \t\r\n");
    return *in->at;
}

static bool accept(cursor *in, char mark)
{
    if (peek(in) != mark)
        return false;
    in->at++;
    return true;
}

_Noreturn static void expected(const cursor *in, const char *what)
{
    arena_fail(in->pool, OCLK_ERROR_SETTING, "setting \"%.200s\": expected %s at character %d", in->start, what,
               (int)(in->at - in->start) + 1);
}

static const char *take_word(cursor *in, const char *what)
{
    peek(in);
    const char *first = in->at;
    while (is_word_character(*in->at))
        in->at++;
    if (in->at == first)
        expected(in, what);
    return arena_format(in->pool, "%.*s", (int)(in->at - first), first);
}

static const char *find_value(const given_part *part, const char *key)
{
    list_each (pair, part->pairs)
        if (strcmp(pair->key, key) == 0)
            return pair->value;
    return NULL;
}

static void parse_pairs(cursor *in, given_part *part)
{
    if (peek(in) == ';' || peek(in) == '\0')
        return;
    do {
        if (part->family && accept(in, '*')) {
            part->defaults = true;
            continue;
        }
        const char *key = take_word(in, "a key");
        if (!accept(in, '='))
            arena_fail(in->pool, OCLK_ERROR_SETTING, "setting \"%.200s\": expected %.60s=VALUE, or FAMILY:KEY=VALUE",
                       in->start, key);
        if (find_value(part, key) || (part->step && strcmp(key, "step") == 0))
            arena_fail(in->pool, OCLK_ERROR_SETTING, "setting \"%.200s\" gives %.60s twice", in->start, key);
        if (part->pairs.count == MOST_PAIRS)
            arena_fail(in->pool, OCLK_ERROR_SETTING, "a part of a setting may have at most %d keys", MOST_PAIRS);
        const char *value = take_word(in, "a value");
        if (part->family && strcmp(key, "step") == 0)
            part->step = value;
        else
            list_push(in->pool, &part->pairs, (setting_pair){key, value});
    } while (accept(in, ','));
}

given_setting setting_parse(arena *pool, const char *chars)
{
    given_setting setting = {.overrides.defaults = true};
    cursor in = {pool, chars ? chars : "", chars ? chars : ""};
    if (strnlen(in.start, LONGEST_SETTING + 1) > LONGEST_SETTING)
        arena_fail(pool, OCLK_ERROR_SETTING, "a setting may have at most %d characters", LONGEST_SETTING);
    if (!strchr(in.start, ':')) {
        parse_pairs(&in, &setting.overrides);
    } else {
        do {
            given_part part = {.family = take_word(&in, "a family")};
            if (!accept(&in, ':'))
                expected(&in, "':' after the family");
            parse_pairs(&in, &part);
            list_push(pool, &setting.parts, part);
        } while (accept(&in, ';'));
    }
    if (peek(&in) != '\0')
        expected(&in, "',' or the end");
    return setting;
}

bool setting_turns_on(const given_setting *setting, const char *key)
{
    for (int k = -1; k < setting->parts.count; k++) {
        const char *value = find_value(k < 0 ? &setting->overrides : &setting->parts.items[k], key);
        if (value && strcmp(value, "off") != 0)
            return true;
    }
    return false;
}

void setting_print(text *out, const setting_part *parts, int count)
{
    for (int k = 0; k < count; k++) {
        text_format(out, "%s%s:%s", k ? ";" : "", parts[k].family, parts[k].knobs.count ? "" : "*");
        const char *separator = parts[k].knobs.count ? "" : ",";
        list_each (knob, parts[k].knobs) {
            if (knob->neutral && strcmp(knob->value, knob->neutral) == 0)
                continue;
            text_format(out, "%s%s=%s", separator, knob->key, knob->value);
            separator = ",";
        }
        if (parts[k].step)
            text_format(out, "%sstep=%s", separator, parts[k].step);
    }
}

bool knob_is_given(const knobs *k, const char *key)
{
    return !k->given->defaults || find_value(k->given, key);
}

void knob_fail(const knobs *k, const char *format, ...)
{
    oclk_error error;
    va_list args;
    va_start(args, format);
    error_set_list(&error, OCLK_ERROR_SETTING, format, args);
    va_end(args);
    arena_fail(k->pool, OCLK_ERROR_SETTING, "setting: %s", error.message);
}

static setting_knob *find_knob(knobs *k, const char *key)
{
    list_each (knob, k->used.knobs)
        if (strcmp(knob->key, key) == 0)
            return knob;
    list_push(k->pool, &k->used.knobs, (setting_knob){.key = key});
    return &k->used.knobs.items[k->used.knobs.count - 1];
}

static void record(knobs *k, const char *key, const char *value, const char *neutral)
{
    *find_knob(k, key) = (setting_knob){.key = key, .value = value, .neutral = neutral};
}

void knob_offer(knobs *k, const char *key, const char *value)
{
    setting_knob *knob = find_knob(k, key);
    if (!value) {
        knob->alternatives.count = 0;
        return;
    }
    list_each (known, knob->alternatives)
        if (strcmp(*known, value) == 0)
            return;
    if (strcmp(knob->value, value) != 0)
        list_push(k->pool, &knob->alternatives, value);
}

static int parse_choice(const knobs *k, const char *key, const char *value, const char *const *names)
{
    text choices = {.pool = k->pool};
    for (int position = 0; names[position]; position++) {
        if (strcmp(names[position], value) == 0)
            return position;
        text_format(&choices, "%s%s", position ? ", " : "", names[position]);
    }
    knob_fail(k, "%.60s=%.60s is not one of %s", key, value, text_string(&choices));
}

int knob_choice(knobs *k, const char *key, const char *const *names, int neutral, int preferred)
{
    const char *given = find_value(k->given, key);
    int chosen = given ? parse_choice(k, key, given, names) : k->given->defaults ? preferred : neutral;
    record(k, key, names[chosen], names[neutral]);
    for (int position = 0; names[position]; position++)
        knob_offer(k, key, names[position]);
    return chosen;
}

bool knob_switch(knobs *k, const char *key, bool neutral, bool preferred)
{
    static const char *const names[] = {"off", "on", NULL};
    return knob_choice(k, key, names, neutral, preferred);
}

static const char *shape_text(arena *pool, const int64_t *values, int rank)
{
    text out = {.pool = pool};
    for (int axis = 0; axis < rank; axis++)
        text_format(&out, "%s%lld", axis ? "x" : "", (long long)values[axis]);
    return text_string(&out);
}

static bool parse_shape(const char *chars, int64_t *values, int rank, ir_interval allowed)
{
    for (int axis = 0; axis < rank; axis++) {
        size_t digits = strspn(chars, "0123456789");
        if (digits == 0 || digits > LONGEST_NUMBER || chars[digits] != (axis + 1 < rank ? 'x' : '\0'))
            return false;
        values[axis] = 0;
        for (size_t at = 0; at < digits; at++)
            values[axis] = values[axis] * 10 + (chars[at] - '0');
        if (values[axis] < allowed.min || values[axis] > allowed.max)
            return false;
        chars += digits + 1;
    }
    return true;
}

static void read_shape(knobs *k, const char *key, int rank, const int64_t *neutral, int64_t *values,
                       ir_interval allowed)
{
    const char *given = find_value(k->given, key);
    if (given && !parse_shape(given, values, rank, allowed))
        knob_fail(k, "%s=%.60s: expected %s from %lld to %lld", key, given,
                  rank == 1 ? "a number" : arena_format(k->pool, "%d numbers joined by x, each", rank),
                  (long long)allowed.min, (long long)allowed.max);
    if (!given && !k->given->defaults)
        memcpy(values, neutral, (size_t)rank * sizeof *values);
    record(k, key, shape_text(k->pool, values, rank), shape_text(k->pool, neutral, rank));
    for (int axis = 0; axis < rank; axis++) {
        int64_t own = values[axis];
        int64_t nearby[] = {own / 2, own ? own * 2 : 1};
        for (int side = 0; side < COUNT_OF(nearby); side++) {
            values[axis] = nearby[side];
            if (values[axis] >= allowed.min && values[axis] <= allowed.max)
                knob_offer(k, key, shape_text(k->pool, values, rank));
        }
        values[axis] = own;
    }
}

int64_t knob_number(knobs *k, const char *key, int64_t neutral, int64_t preferred, ir_interval allowed)
{
    int64_t value = preferred < allowed.min ? allowed.min : preferred > allowed.max ? allowed.max : preferred;
    read_shape(k, key, 1, &neutral, &value, allowed);
    return value;
}

const given_part *knobs_use_defaults(knobs *k)
{
    static const given_part defaults = {.defaults = true};
    const given_part *given = k->given;
    k->given = &defaults;
    return given;
}

int64_t knob_share(knobs *k, const char *key, int64_t neutral, int64_t preferred, ir_interval allowed)
{
    int64_t value = knob_number(k, key, neutral, preferred, allowed);
    if (!k->given->is_borrowed || (value <= 2 * preferred && preferred <= 2 * value && (value > 1) == (preferred > 1)))
        return value;
    const given_part *borrowed = knobs_use_defaults(k);
    value = knob_number(k, key, neutral, preferred, allowed);
    k->given = borrowed;
    return value;
}

int knob_width(knobs *k, int preferred)
{
    int64_t width = knob_number(k, "width", 1, preferred, (ir_interval){1, IR_MAX_LANES});
    if (width & (width - 1))
        knob_fail(k, "width=%d is not a power of two", (int)width);
    return (int)width;
}

void knob_shape(knobs *k, const char *key, int rank, const int64_t *neutral, int64_t *values, int64_t most)
{
    read_shape(k, key, rank, neutral, values, (ir_interval){1, most});
}

/* Stored tunings outlive a change of names, so the tuner's own key for a stage is its position. */
const char *knob_stage_key(const knobs *k, const char *key, int position, const char *name)
{
    const char *named = arena_format(k->pool, "%s.%s", key, name);
    return find_value(k->given, named) ? named : arena_format(k->pool, "%s.%d", key, position);
}

bool knob_stage_switch(knobs *k, const char *key, int position, const char *name, bool neutral, bool preferred)
{
    if (find_value(k->given, key))
        neutral = preferred = knob_switch(k, key, neutral, preferred);
    return knob_switch(k, knob_stage_key(k, key, position, name), neutral, preferred);
}

int64_t knob_stage_number(knobs *k, const char *key, int position, const char *name, int64_t neutral, int64_t preferred,
                          ir_interval allowed)
{
    /* The shared key is recorded whatever its value, since the stages' neutral values differ. */
    if (find_value(k->given, key))
        neutral = preferred = knob_number(k, key, 0, preferred, allowed);
    return knob_number(k, knob_stage_key(k, key, position, name), neutral, preferred, allowed);
}

layout_kind knob_layout(knobs *k, int position, const char *name, layout_kind preferred)
{
    const char *shared_name = find_knob(k, "layout")->value;
    int shared = shared_name ? parse_choice(k, "layout", shared_name, layout_names)
                             : knob_choice(k, "layout", layout_names, LAYOUT_STRIDED, (int)preferred);
    const char *key = knob_stage_key(k, "layout", position, name);
    return (layout_kind)knob_choice(k, key, layout_names, shared, knob_is_given(k, "layout") ? shared : (int)preferred);
}
