/* What an operator types: formulas, times, durations, sizes and the text of a config. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "alerts/quantity.h"
#include "base/moment.h"
#include "base/settings_text.h"
#include "base/text.h"
#include "counters/formula.h"
#include "tests/fuzz/fuzz.h"

static const struct value events[] = {
    {VALUE_EXACT, 1e9, 1}, {VALUE_SCALED, 7, 0.5}, {VALUE_EXACT, 0, 1}, {VALUE_STARVED, 0, 0}};

/* "a" to "d" are the events, "e" has no source, and "ratio" is a / b. */
static const struct formula *name_look_up(const char *name, UNUSED void *context, struct error *err)
{
    static struct formula_step steps[] = {{FORMULA_EVENT, 0, 0},  {FORMULA_EVENT, 1, 0},
                                          {FORMULA_DIVIDE, 0, 0}, {FORMULA_EVENT, 2, 0},
                                          {FORMULA_EVENT, 3, 0},  {FORMULA_MISSING, 0, 0}};
    static const char *const names[] = {"a", "b", "c", "d", "e", "ratio"};
    static const struct formula meanings[] = {{steps, 1},     {steps + 1, 1}, {steps + 3, 1},
                                              {steps + 4, 1}, {steps + 5, 1}, {steps, 3}};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (strcmp(name, names[i]) == 0)
            return &meanings[i];
    error_format(err, 0, "unknown name");
    return NULL;
}

static bool formula_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    struct formula formula;
    struct error err = {""};
    if (!is_taken(formula_parse(text, name_look_up, NULL, &formula, &err), &err))
        return false;
    int depth = 0;
    bool lacks_input = false;
    for (const struct formula_step *step = formula.steps; step < formula.steps + formula.count;
         step++) {
        depth += step->op < FORMULA_ADD ? 1 : -1;
        require(depth >= 1);
        lacks_input |= step->op == FORMULA_MISSING ||
                       (step->op == FORMULA_EVENT && !value_is_present(events[step->event]));
    }
    require(depth == 1 && formula.count <= FORMULA_MAX_STEPS);
    struct value value = formula_evaluate(&formula, events, 60);
    require(isfinite(value.number) && !(lacks_input && value_is_present(value)));
    double weight = formula_weight(&formula, events, 60);
    require(isfinite(weight) && weight >= 0);
    require(!formula_is_ratio(&formula) || strchr(text, '/') || strstr(text, "ratio"));
    formula_deinit(&formula);
    return true;
}

static bool moment_run(struct cursor input)
{
    const int64_t now = 1766631600;
    CLEANUP(free) char *text = fuzz_text(input);
    int64_t moment, again;
    struct error err = {""};
    if (!is_taken(moment_parse(text, now, &moment, &err), &err))
        return false;
    require(moment <= now);
    struct moment_text written = moment_format(moment, "%Y-%m-%dT%H:%M:%S%z");
    if (moment >= 0)
        require(moment_parse(written.text, now, &again, NULL) == 0 && again == moment);
    return true;
}

static bool amounts_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    char written[32];
    uint64_t number, number_again;
    int64_t duration_ns, size_bytes;
    bool is_number = text_parse_u64(text, &number) == 0;
    if (is_number) {
        snprintf(written, sizeof written, "0x%" PRIx64, number);
        require(text_parse_u64(written, &number_again) == 0 && number_again == number);
    }
    bool is_duration = text_parse_duration(text, &duration_ns) == 0;
    require(!is_duration || duration_ns >= 0);
    bool is_size = text_parse_size(text, &size_bytes) == 0;
    require(!is_size || size_bytes >= 0);
    struct suggestion nearest = {.wanted = text};
    suggestion_offer(&nearest, "interval");
    text_make_printable(text);
    require(is_printable(text));
    return is_number || is_duration || is_size;
}

static bool settings_run(struct cursor input)
{
    CLEANUP(buffer_deinit) struct buffer content = {0}, clean = {0};
    buffer_append(&content, input.next, input.left);
    struct error err = {""};
    if (!is_taken(settings_text_clean("f", &content, &clean, &err), &err))
        return false;
    require(clean.size <= 2 * content.size + 1 && strlen(buffer_text(&clean)) == clean.size);
    return true;
}

static bool quantity_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    double number;
    require(quantity_parse_effect(text, &number, NULL) < 0 || (isfinite(number) && number >= 0));
    struct error err = {""};
    if (!is_taken(quantity_parse(text, &number, &err), &err))
        return false;
    require(isfinite(number));
    return true;
}

static const struct fuzz_parser parsers[] = {
    {"formula", formula_run,
     TEXTS("a / b", "100 * (a - b) / (ratio + 1.5e3) / seconds", "-(-c) / c + d * e",
           "0x1p3 * .5")},
    {"moment", moment_run,
     TEXTS("-10m", "2h ago", "14:05:30", "2025-12-24T14:05:30+01:00", "2025-10-26 02:30", "now",
           "2025-03-30 02:30", "yesterday 2:05:30 PM", "today", "1766631600", "@60",
           "2025-01-02T03:04:05.678Z")},
    {"amounts", amounts_run, TEXTS("90", "0x1f", "250ms", "1.5h", "1h30m", "256 MB", "1.5GiB")},
    {"settings", settings_run,
     TEXTS("# one\r\na { b = { \"c\\\"\", 'd' /* two\n */ } // three\n e = ${F:-g} }\n",
           "\xef\xbb\xbfx = \"/a//b\" #c\n")},
    {"quantity", quantity_run, TEXTS("-2e3", "90%", "180 GiB/s")},
};
FUZZ_TARGET(formulas, parsers);
