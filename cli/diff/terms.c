#include "cli/diff/terms.h"

#include <string.h>

#include "cli/shared/show.h"
#include "model/waits.h"

/* How much slower a whole run may be by chance. With one build, chance is the likelier cause. */
#define VARIATION_ONE_COMMAND 0.75
#define VARIATION_ONE_BUILD 0.50
#define VARIATION_TIMED 0.35
#define VARIATION_COUNTED 0.05

enum {
    PERIOD_LEAST_COUNT = 10000,
    PERIOD_LEAST_STACKS = 8,
    IMPORTED_SAMPLE_BYTES = 512 * 1024, /* async-profiler's default interval */
};

const char *basis_name(enum basis basis)
{
    static const char *const names[] = {
        [BASIS_WHOLE] = "whole",
        [BASIS_WORK] = "work",
        [BASIS_RATE] = "rate",
        [BASIS_COUNTS] = "counts",
    };
    return names[basis];
}

const char *rows_name(enum rows rows)
{
    static const char *const names[] = {
        [ROWS_FUNCTION] = "function",
        [ROWS_CLASS] = "class",
        [ROWS_BINARY] = "binary",
    };
    return names[rows];
}

static const struct sampled_event *event_of(const struct operand *operand)
{
    return profile_event(operand->material.profile);
}

static int events_check(const struct operand operands[SIDES], struct error *err)
{
    const struct sampled_event *events[] = {event_of(&operands[BEFORE]),
                                            event_of(&operands[AFTER])};
    for (enum side side = BEFORE; side < SIDES; side++) {
        if (json_is_true(json_object_get(operands[side].material.window, "mixed_events")))
            return error_set(err, -EINVAL,
                             "%s has samples of several events, which do not add up; pick a time "
                             "in which the config did not change",
                             operands[side].text);
        if (!events[side]->name[0] && events[!side]->name[0])
            return error_set(err, -EINVAL,
                             "%s does not say what its counts stand for, so they cannot be set "
                             "against %s; if both sampled at one rate, turn the other into folded "
                             "stacks too, with `perfgauge export`",
                             operands[side].text, events[!side]->name);
    }
    if (events_add_up(events[BEFORE], events[AFTER]))
        return 0;
    if (strcmp(events[BEFORE]->name, events[AFTER]->name) == 0)
        return error_set(err, -EINVAL,
                         "one side counts time and the other only samples; turn both "
                         "into folded stacks, with `perfgauge export`");
    return error_set(err, -EINVAL, "%s sampled %s and %s sampled %s; record both on one event",
                     operands[BEFORE].text, events[BEFORE]->name, operands[AFTER].text,
                     events[AFTER]->name);
}

static void basis_choose(struct terms *terms, const struct wishes *wishes)
{
    const char *ends[] = {operand_work_end(&terms->operands[BEFORE]),
                          operand_work_end(&terms->operands[AFTER])};
    double before_sec = material_sampled_seconds(&terms->operands[BEFORE].material);
    double after_sec = material_sampled_seconds(&terms->operands[AFTER].material);
    terms->factor = 1;
    if (wishes->work[BEFORE] > 0) {
        terms->basis = BASIS_WORK;
        terms->factor = wishes->work[BEFORE] / wishes->work[AFTER];
    } else if (ends[BEFORE] && ends[AFTER] && strcmp(ends[BEFORE], ends[AFTER]) == 0) {
        terms->basis = BASIS_WHOLE;
    } else if (before_sec > 0 && after_sec > 0) {
        terms->basis = BASIS_RATE;
        terms->factor = before_sec / after_sec;
    } else {
        terms->basis = BASIS_COUNTS;
    }
}

/* Some tools fold periods, not samples. Then even the lightest of many stacks is heavy. */
static double period_guess(const struct profile *profile)
{
    uint64_t least = UINT64_MAX;
    int count = 0;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        uint64_t samples = profile_stack_tally(profile, stack).samples;
        least = samples > 0 ? MIN(least, samples) : least;
        count += samples > 0;
    }
    return count >= PERIOD_LEAST_STACKS && least >= PERIOD_LEAST_COUNT ? (double)least : 0;
}

static bool operand_is_folded(const struct operand *operand)
{
    return !event_of(operand)->name[0] ||
           strcmp(json_get_text(operand_file(operand), "format"), "folded") == 0;
}

bool operand_has_only_bytes(const struct operand *operand)
{
    return operand_is_folded(operand) && profile_is_alloc(operand->material.profile);
}

static double counts_per_sample_guess(const struct operand *operand, double count_factor)
{
    if (operand_has_only_bytes(operand))
        return count_factor * IMPORTED_SAMPLE_BYTES;
    return operand_is_folded(operand) ? MAX(count_factor, period_guess(operand->material.profile))
                                      : 0;
}

static struct compared side_terms(const struct operand *operand, double factor)
{
    const struct material *material = &operand->material;
    double count_factor = MAX(material->count_factor, 1);
    return (struct compared){
        .profile = material->profile,
        .scale = factor / count_factor / (event_of(operand)->is_time ? NS_PER_SEC : 1),
        .counts_per_sample = counts_per_sample_guess(operand, count_factor),
        .lost_samples = json_get_number(operand_file(operand), "lost_samples"),
    };
}

/* These count what the program does, however fast the machine is. */
static bool event_is_steady(const char *name)
{
    return strstr(name, "fault") || (strstr(name, "instructions") && !strstr(name, "miss")) ||
           strcmp(name, "branches") == 0;
}

bool terms_arguments_differ(const struct terms *terms)
{
    const char *before = json_get_text(operand_file(&terms->operands[BEFORE]), "subject");
    const char *after = json_get_text(operand_file(&terms->operands[AFTER]), "subject");
    return before[0] && after[0] && strcmp(strchrnul(before, ' '), strchrnul(after, ' ')) != 0;
}

static double variation_usual(const struct terms *terms)
{
    if (event_is_steady(event_of(&terms->operands[BEFORE])->name))
        return VARIATION_COUNTED;
    if (!terms->is_same_build)
        return VARIATION_TIMED;
    bool are_commands = terms->basis == BASIS_WHOLE && operand_is_file(&terms->operands[BEFORE]) &&
                        operand_is_file(&terms->operands[AFTER]);
    return are_commands && !terms_arguments_differ(terms) ? VARIATION_ONE_COMMAND
                                                          : VARIATION_ONE_BUILD;
}

static double instructions_ratio(const struct terms *terms)
{
    struct value counts[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++) {
        const struct operand *operand = &terms->operands[side];
        counts[side] = show_metric_of(operand->material.window, "instructions");
        /* The counters are of all phases and all users, and the samples may not be. */
        bool is_partial = operand->picking.label || counts[side].state == VALUE_ESTIMATED;
        if (terms->is_wall || !value_is_present(counts[side]) || counts[side].number <= 0 ||
            is_partial)
            return 0;
    }
    return counts[AFTER].number * terms->factor / counts[BEFORE].number;
}

/* A job's CPU time is counted, so its samples need only say how it is divided. */
static void totals_calibrate(struct terms *terms)
{
    double scales[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++) {
        const struct operand *operand = &terms->operands[side];
        struct value counted = show_metric_of(operand->material.window, "cpu_seconds");
        double weight = (double)profile_total(operand->material.profile).weight;
        if (!terms->is_time || terms->is_wall || !operand->picking.source.job ||
            operand->picking.label || counted.state != VALUE_EXACT || counted.number <= 0 ||
            weight <= 0)
            return;
        scales[side] = counted.number / weight;
    }
    terms->order.sides[BEFORE].scale = scales[BEFORE];
    terms->order.sides[AFTER].scale = scales[AFTER] * terms->factor;
    terms->order.are_totals_counted = true;
}

static bool is_user_mode_only(const struct operand *operand)
{
    return json_is_true(json_object_get(operand_file(operand), "user_mode_only"));
}

static const char *units_of(const struct profile *profile)
{
    const struct sampled_event *event = profile_event(profile);
    if (event->is_time)
        return "seconds";
    if (profile_is_alloc(profile))
        return "bytes";
    return event->name[0] && !profile_is_wall(profile) ? event->name : "samples";
}

static bool has_java_code(const struct profile *profile)
{
    for (int stack = 0; stack < profile_stack_count(profile); stack++)
        if (strcmp(profile_stack_frame(profile, stack).binary, BINARY_JAVA) == 0)
            return true;
    return false;
}

/* A JVM's build id tells nothing of the classes that it ran. */
static bool is_same_build(const struct operand operands[SIDES])
{
    struct build before = operand_build(&operands[BEFORE]);
    struct build after = operand_build(&operands[AFTER]);
    return before.path && after.path && before.build_id[0] &&
           strcmp(before.build_id, after.build_id) == 0 &&
           !has_java_code(operands[AFTER].material.profile);
}

int terms_settle(const struct operand operands[SIDES], const struct wishes *wishes,
                 struct terms *out, struct error *err)
{
    int status = events_check(operands, err);
    if (status < 0)
        return status;
    const struct sampled_event *event = event_of(&operands[BEFORE]);
    *out = (struct terms){
        .operands = operands,
        .rows = wishes->rows,
        .units = units_of(operands[BEFORE].material.profile),
        .is_wall = profile_is_wall(operands[BEFORE].material.profile),
        .is_time = event->is_time,
        .is_same_build = is_same_build(operands),
    };
    basis_choose(out, wishes);

    out->order = (struct compare_order){
        .sides = {side_terms(&operands[BEFORE], 1), side_terms(&operands[AFTER], out->factor)},
        .is_by_binary = wishes->rows == ROWS_BINARY,
        .leaves_out_kernel =
            is_user_mode_only(&operands[BEFORE]) != is_user_mode_only(&operands[AFTER]),
        .is_work_known = out->basis != BASIS_RATE,
        .variation = wishes->variation >= 0 ? wishes->variation : variation_usual(out),
        .instructions_ratio = instructions_ratio(out),
    };
    totals_calibrate(out);
    return 0;
}
