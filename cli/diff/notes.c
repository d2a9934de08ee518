#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/diff/summary.h"
#include "cli/shared/layout.h"
#include "cli/shared/waiting.h"

#define NOTABLE_DRIFT 0.10
#define NOTABLE_NAMELESS 0.05
#define NOTABLE_SHARE_RISE 0.10
#define SHARE_SIGMAS 4

struct noting {
    const struct terms *terms;
    const struct comparison *comparison;
    json_t *list;
};

PRINTF_LIKE(2, 3) static void note(const struct noting *noting, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_array_append_new(noting->list, json_from_text(text));
}

static const json_t *window_of(const struct noting *noting, enum side side)
{
    return noting->terms->operands[side].material.window;
}

/* The total's own count is raised where it was counted and not sampled. */
static double samples_of(const struct noting *noting, enum side side)
{
    double samples = 0;
    for (size_t i = 0; i < noting->comparison->count; i++)
        samples += noting->comparison->changes[i].samples[side];
    return samples;
}

static void rate_note(const struct noting *noting)
{
    if (!noting->terms->is_wall)
        note(noting,
             "The amount of work is unknown, so a rise may only be more work, and a program "
             "that is always busy shows a slowdown only as a shift between its functions. "
             "Give --work A:B if you know it.");
    if (fabs(noting->terms->factor - 1) > 0.005)
        note(noting, "The lengths differ, so rates are compared: B's %s are scaled to A's %s.",
             show_time_spent(material_sampled_seconds(&noting->terms->operands[AFTER].material))
                 .text,
             show_time_spent(material_sampled_seconds(&noting->terms->operands[BEFORE].material))
                 .text);
}

static void basis_note(const struct noting *noting)
{
    const struct terms *terms = noting->terms;
    if (terms->basis == BASIS_WHOLE)
        note(noting, "Both are whole runs, and are taken to have done the same work.");
    else if (terms->basis == BASIS_WORK)
        note(noting, "B's amounts are multiplied by %.4g, to stand for as much work as A did.",
             terms->factor);
    else if (terms->basis == BASIS_RATE)
        rate_note(noting);
    else
        note(noting, "The amount of work is unknown: folded stacks tell neither their length nor "
                     "their rate, so the counts are compared as they are. Give --work A:B to "
                     "scale them.");
}

/* A busy program that got less CPU time in B has no dearer function, however much slower it is. */
static void share_note(const struct noting *noting)
{
    const struct comparison *comparison = noting->comparison;
    const struct change *total = &comparison->total;
    enum basis basis = noting->terms->basis;
    if (basis == BASIS_WHOLE || basis == BASIS_WORK || noting->terms->is_wall ||
        total->verdict != VERDICT_FASTER)
        return;
    double error = 0.5 * sqrt(1 / samples_of(noting, BEFORE) + 1 / samples_of(noting, AFTER));
    for (size_t i = 0; i < comparison->count; i++) {
        const struct change *change = &comparison->changes[i];
        double before = change->amount[BEFORE] / total->amount[BEFORE];
        double after = change->amount[AFTER] / total->amount[AFTER];
        if (change->new_cost > 0 || change->moved > 0 ||
            after - before < fmax(NOTABLE_SHARE_RISE, SHARE_SIGMAS * error))
            continue;
        note(noting,
             "The share of %.200s rose from %.0f%% to %.0f%%. If B did less work, as on a crowded "
             "node, that function got slower.",
             change->frame.function, 100 * before, 100 * after);
    }
}

static void builds_note(const struct noting *noting)
{
    const struct operand *operands = noting->terms->operands;
    struct build before = operand_build(&operands[BEFORE]);
    struct build after = operand_build(&operands[AFTER]);
    if (noting->terms->is_same_build)
        note(noting, "Both ran build %.8s of %.200s.", after.build_id, basename(after.path));
    else if (before.path && after.path && before.build_id[0] && after.build_id[0] &&
             strcmp(before.build_id, after.build_id) != 0)
        note(noting, "The build changed from %.8s (%.200s) to %.8s (%.200s).", before.build_id,
             basename(before.path), after.build_id, basename(after.path));
}

static void recordings_note(const struct noting *noting)
{
    const struct operand *operands = noting->terms->operands;
    if (noting->terms->basis == BASIS_WHOLE && terms_arguments_differ(noting->terms))
        note(noting,
             "The commands had different arguments. If their work differs, give --work A:B.");
    const char *hosts[] = {json_get_text(operand_file(&operands[BEFORE]), "host"),
                           json_get_text(operand_file(&operands[AFTER]), "host")};
    if (hosts[BEFORE][0] && hosts[AFTER][0] && strcmp(hosts[BEFORE], hosts[AFTER]) != 0)
        note(noting, "They ran on different hosts, %s and %s.", hosts[BEFORE], hosts[AFTER]);
}

static void drift_note(const struct noting *noting)
{
    const struct comparison *comparison = noting->comparison;
    const struct compare_order *order = &noting->terms->order;
    double percent = 100 * fabs(comparison->drift - 1);
    const char *way = comparison->drift > 1 ? "more" : "less";
    if (comparison->is_uniform)
        note(noting, "The change is spread over the whole program, and is more than chance "
                     "explains. Look for another input, compiler option or machine.");
    else if (comparison->drift > 0 && fabs(comparison->drift - 1) > NOTABLE_DRIFT)
        note(noting,
             "The unchanged functions took %.0f%% %s together. Up to %.0f%% is put down to the "
             "machine, besides sampling error; on a quiet one, lower --noise.",
             percent, way, 100 * order->variation);
    if (order->instructions_ratio > 0)
        note(
            noting,
            "B ran %.2f times A's instructions; only the time for each can be the machine's doing.",
            order->instructions_ratio);
}

static void side_note(const struct noting *noting, enum side side)
{
    const char letter = side == BEFORE ? 'A' : 'B';
    const struct compared *compared = &noting->terms->order.sides[side];
    double nameless = noting->comparison->nameless[side] / noting->comparison->total.amount[side];
    double gap_sec = json_get_number(window_of(noting, side), "gap_seconds");
    CLEANUP(buffer_deinit) struct buffer folded = {0};
    waiting_put_folded(window_of(noting, side), &folded);
    if (folded.size > 0)
        note(noting, "%c has %s.", letter, buffer_text(&folded));
    if (compared->lost_samples > 0)
        note(noting, "%c lost %s samples. They may be of any function, so they count as noise.",
             letter, show_number(compared->lost_samples).text);
    if (nameless > NOTABLE_NAMELESS)
        note(noting, "%.0f%% of %c has no function's name, and a change can hide there.",
             100 * nameless, letter);
    if (gap_sec > json_get_number(window_of(noting, side), "seconds") / 20)
        note(noting, "%c was not watched for %s of its time.", letter,
             show_time_spent(gap_sec).text);
    if (operand_has_only_bytes(&noting->terms->operands[side]))
        note(noting, "%c does not tell its samples, so the noise is that of one for every 512 KiB.",
             letter);
    else if (compared->counts_per_sample >
             MAX(noting->terms->operands[side].material.count_factor, 1))
        note(noting, "%c's counts look like periods, so its least count is taken as one sample.",
             letter);
}

static void overlap_note(const struct noting *noting)
{
    const struct source *before = &noting->terms->operands[BEFORE].material.resolved;
    const struct source *after = &noting->terms->operands[AFTER].material.resolved;
    int64_t shared_sec = MIN(before->to, after->to) - MAX(before->from, after->from);
    if (before->has_to && after->has_to && before->run == after->run && shared_sec > 1)
        note(noting,
             "A and B share %s, which hides part of any change. History answers in whole stored "
             "spans.",
             show_time_spent((double)shared_sec).text);
}

json_t *diff_notes(const struct terms *terms, const struct comparison *comparison)
{
    const struct noting noting = {terms, comparison, json_array()};
    const struct operand *before = &terms->operands[BEFORE];
    if (!comparison->is_conclusive)
        note(&noting, "There is too little data to see even a doubling. Take a longer time, or "
                      "record at a higher --frequency.");
    if (terms->is_wall)
        note(&noting, "Threads that wait less in one place spend more time in others. That is no "
                      "regression, unless they are held up there or the total rose.");
    basis_note(&noting);
    share_note(&noting);
    builds_note(&noting);
    recordings_note(&noting);
    drift_note(&noting);
    side_note(&noting, BEFORE);
    side_note(&noting, AFTER);
    overlap_note(&noting);
    if (terms->order.leaves_out_kernel)
        note(&noting, "One side saw user mode only, so the kernel is left out of both.");
    if (before->picking.mine.count > 0)
        note(&noting, "A %s's cost includes the code that it calls outside --mine.",
             rows_name(terms->rows));
    if (before->picking.label && !operand_is_file(before))
        note(&noting, "The counters are those of all phases.");
    if (before->material.is_limited && !before->picking.source.job)
        note(&noting, "Some samples are [hidden]: " OTHERS_HIDDEN_NOTE ".");
    return noting.list;
}
