#include "cli/record/summary.h"

#include <string.h>

#include "cli/record/wall_summary.h"
#include "cli/shared/show.h"
#include "host/clock.h"
#include "model/frame.h"
#include "model/unnamed.h"
#include "model/waits.h"

#define DRAW_INTERVAL_NS (250 * NS_PER_MS)
#define CLEAR_TO_END "\033[K"

enum {
    HOT_ROWS = 10,
    INDENT = 11,
    NOTABLE_PCT = 5,
    NOTABLE_SAMPLES = 10,
};

static void progress_describe(const struct order *order, struct take_progress progress,
                              struct buffer *out)
{
    buffer_printf(out, "Recording: %s", show_duration(progress.seconds).text);
    if (order->duration_ns)
        buffer_printf(out, " of %s", show_duration((double)order->duration_ns / NS_PER_SEC).text);
    buffer_printf(out, ", %s sample%s", show_number((double)progress.samples).text,
                  progress.samples == 1 ? "" : "s");
    if (progress.lost_samples)
        buffer_printf(out, ", %s lost", show_number((double)progress.lost_samples).text);
    if (progress.is_armed)
        buffer_printf(out, ", entry %s of %s", show_number((double)progress.entries).text,
                      show_number((double)order->entries).text);
    buffer_printf(out, ". Ctrl-C or `perfgauge stop %s` ends it.", order->name);
}

void progress_line_draw(struct progress_line *line, const struct order *order,
                        struct take_progress progress)
{
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns - line->drawn_ns < DRAW_INTERVAL_NS || progress.seconds < 0.2)
        return;
    line->drawn_ns = now_ns;
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(buffer_deinit) struct buffer fitted = {0};
    progress_describe(order, progress, &text);
    show_fitted(&fitted, buffer_text(&text), show_columns_of(STDERR_FILENO) - 1, false);
    /* The cursor goes back, so that the command's own lines begin at the margin. */
    fprintf(stderr, "%s" CLEAR_TO_END "\r", buffer_text(&fitted));
    line->is_drawn = true;
}

void progress_line_clear(struct progress_line *line)
{
    if (line->is_drawn)
        fputs("\r" CLEAR_TO_END, stderr);
    line->is_drawn = false;
}

struct flaws {
    uint64_t cut_off;
    uint64_t unnamed;
};

static bool stack_is_cut_off(const struct profile *profile, int stack)
{
    for (; stack != PROFILE_NO_CALLER; stack = profile_stack_caller(profile, stack))
        if (frame_is_cut_off(profile_stack_frame(profile, stack)))
            return true;
    return false;
}

/* The frame of code that a stack ends in. */
static struct frame leaf_of(const struct profile *profile, int stack)
{
    struct frame frame = profile_stack_frame(profile, stack);
    int caller = profile_stack_caller(profile, stack);
    bool is_topped = frame_is_topping(frame) && caller != PROFILE_NO_CALLER;
    return is_topped ? profile_stack_frame(profile, caller) : frame;
}

static bool is_unnamed(struct frame frame)
{
    return unnamed_parse(frame.function, &(struct unnamed){0});
}

static struct flaws flaws_count(const struct profile *profile)
{
    struct flaws flaws = {0};
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        uint64_t samples = profile_stack_tally(profile, stack).samples;
        flaws.unnamed += samples && is_unnamed(leaf_of(profile, stack)) ? samples : 0;
        flaws.cut_off += samples && stack_is_cut_off(profile, stack) ? samples : 0;
    }
    return flaws;
}

/* The frames that have no name count as one for each file. */
static json_t *leaves_to_json(const struct profile *profile)
{
    CLEANUP(profile_destroy) struct profile *flat = profile ? profile_create() : NULL;
    for (int stack = 0; flat && stack < profile_stack_count(profile); stack++) {
        struct tally tally = profile_stack_tally(profile, stack);
        struct frame frame = leaf_of(profile, stack);
        if (tally.samples == 0)
            continue;
        if (is_unnamed(frame))
            frame.function = FRAME_UNKNOWN;
        profile_add(flat, profile_stack(flat, PROFILE_NO_CALLER, frame), tally);
    }
    return flat ? hot_to_json(flat, RANK_BY_FUNCTION, HOT_ROWS) : NULL;
}

static json_t *hot_make(const struct profile *profile)
{
    if (!profile_is_wall(profile))
        return leaves_to_json(profile);
    CLEANUP(profile_destroy) struct profile *busy = waits_select(profile, STATES_BUT_IDLE, NULL);
    CLEANUP(profile_destroy) struct profile *charged = busy ? waits_charge(busy) : NULL;
    return leaves_to_json(charged);
}

json_t *summary_make(const struct recording *recording, const char *path, size_t size_bytes)
{
    struct flaws flaws = flaws_count(recording->profile);
    CLEANUP(free) char *whole_path = realpath(path, NULL);
    return json_pack("{so sI so so so so sI sf so so so sb sI sI sI sI sI so}", "file",
                     json_from_text(whole_path ? whole_path : path), "bytes",
                     (json_int_t)size_bytes, "name", json_from_text(recording->name), "host",
                     json_from_text(recording->host), "subject", json_from_text(recording->subject),
                     "ended_by", json_from_text(recording->ended_by), "start",
                     (json_int_t)recording->start, "seconds", recording->seconds, "event",
                     json_from_text(profile_event(recording->profile)->name), "frequency",
                     json_integer_or_null((int64_t)recording->frequency_hz), "period",
                     json_integer_or_null((int64_t)recording->period), "user_mode_only",
                     recording->is_user_mode_only, "samples",
                     (json_int_t)profile_total(recording->profile).samples, "lost_samples",
                     (json_int_t)recording->lost_samples, "cut_off_samples",
                     (json_int_t)flaws.cut_off, "unnamed_samples", (json_int_t)flaws.unnamed,
                     "overflow_samples", (json_int_t)profile_overflow(recording->profile).samples,
                     "hot", hot_make(recording->profile));
}

static double percent_of(const json_t *summary, const char *key)
{
    double all = json_get_number(summary, "samples");
    if (strcmp(key, "lost_samples") == 0)
        all += json_get_number(summary, key);
    return all > 0 ? 100 * json_get_number(summary, key) / all : 0;
}

static void facts_show(const json_t *summary, int columns, struct buffer *out)
{
    show_labelled(out, "Recorded", INDENT, columns, "%s, for %s", json_get_text(summary, "subject"),
                  show_time_spent(json_get_number(summary, "seconds")).text);
    show_labelled(out, "Ended by", INDENT, columns, "%s", json_get_text(summary, "ended_by"));
    double period = json_get_number(summary, "period");
    const char *at = strcmp(json_get_text(summary, "event"), EVENT_ALLOC) == 0 ? "at up to" : "at";
    show_labelled(out, "Samples", INDENT, columns, "%s of %s %s %s%s; %.1f%% lost, %.1f%% cut off",
                  show_number(json_get_number(summary, "samples")).text,
                  json_get_text(summary, "event"), period > 0 ? "with a period of" : at,
                  show_number(period > 0 ? period : json_get_number(summary, "frequency")).text,
                  period > 0 ? "" : " Hz", percent_of(summary, "lost_samples"),
                  percent_of(summary, "cut_off_samples"));
}

static void notes_show(const json_t *summary, int columns, struct buffer *out)
{
    static const struct {
        const char *key;
        const char *text;
    } notes[] = {
        {"lost_samples", "were lost; sample less often, or lower --stack-size"},
        {"cut_off_samples",
         "lack their outermost callers, and the report says why; where a stack was "
         "too deep, a larger --stack-size helps"},
        {"unnamed_samples", "are in code without symbols; --debug-dir FOLDER names them later"},
        {"overflow_samples", "had no room for their stacks; record a shorter stretch"},
    };
    if (json_is_true(json_object_get(summary, "user_mode_only")))
        show_labelled(out, "Note", INDENT, columns,
                      "User mode only: what the kernel did for the program is left out.%s",
                      geteuid() == 0 ? "" : " That takes root, or kernel.perf_event_paranoid=1.");
    if (json_get_number(summary, "samples") == 0)
        show_labelled(out, "Note", INDENT, columns,
                      "No samples: the program was idle or too short, or the event did not occur.");
    for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
        if (percent_of(summary, notes[i].key) >= NOTABLE_PCT &&
            json_get_number(summary, notes[i].key) >= NOTABLE_SAMPLES)
            show_labelled(out, "Note", INDENT, columns, "%.0f%% of the samples %s.",
                          percent_of(summary, notes[i].key), notes[i].text);
}

/* So that the next command can be pasted. */
static void path_quote(const char *path, struct buffer *out)
{
    bool needs_quotes = path[strcspn(path, " \t\n!\"#$&'()*;<>?[\\]`{|}~")];
    buffer_printf(out, "%s%s", needs_quotes ? "'" : "", path[0] == '-' ? "./" : "");
    for (; *path; path++)
        buffer_printf(out, *path == '\'' ? "'\\'%c" : "%c", *path);
    buffer_append_text(out, needs_quotes ? "'" : "");
}

void summary_show(const json_t *summary, const char *path)
{
    int columns = show_columns_of(STDERR_FILENO);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    facts_show(summary, columns, &text);
    wall_summary_show(summary, INDENT, columns, &text);
    notes_show(summary, columns, &text);
    show_hot(summary, false, &(struct view){.limit = HOT_ROWS, .columns = columns}, &text);
    buffer_append_text(&text, "\n");
    show_labelled(&text, "File", INDENT, 0, "%s (%s)", path,
                  show_bytes(json_get_number(summary, "bytes")).text);
    CLEANUP(buffer_deinit) struct buffer quoted = {0};
    path_quote(path, &quoted);
    const char *event = json_get_text(summary, "event");
    bool is_wall = strcmp(event, EVENT_WALL) == 0;
    bool has_top = is_wall || strcmp(event, EVENT_ALLOC) == 0;
    if (has_top)
        show_labelled(&text, "Next", INDENT, 0, "perfgauge top %s    # with %s",
                      buffer_text(&quoted), is_wall ? "each row's state" : "bytes and classes");
    show_labelled(&text, has_top ? "" : "Next", INDENT, 0, "perfgauge report %s -o report.html",
                  buffer_text(&quoted));
    fputs(buffer_text(&text), stderr);
}
