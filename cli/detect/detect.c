#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/moment.h"
#include "cli/detect/arguments.h"
#include "cli/detect/input.h"
#include "cli/detect/outcome.h"
#include "cli/shared/layout.h"
#include "cli/shared/table.h"
#include "cli/shared/verb.h"

#define LEAST_DATE_SEC 1e7 /* smaller times count from some start of their own */

static struct moment_text time_text(const struct trace *trace, double time)
{
    struct moment_text text = moment_format((int64_t)time, "%F %T");
    if (trace->rows[trace->count - 1].time < LEAST_DATE_SEC)
        snprintf(text.text, sizeof text.text, "%.0f", time);
    return text;
}

static void shifts_show(const struct trace *trace, const json_t *shifts, bool is_threshold,
                        struct buffer *out)
{
    CLEANUP(table_deinit) struct table table = {0};
    table_add_column(&table, (struct column){.title = "TIME"});
    table_add_column(&table, (struct column){.title = "DETECTED AT", .spare = 1});
    table_add_column(&table,
                     (struct column){.title = is_threshold ? "LIMIT" : "BEFORE", .is_right = true});
    table_add_column(&table,
                     (struct column){.title = is_threshold ? "VALUE" : "AFTER", .is_right = true});
    table_add_column(
        &table, (struct column){.title = is_threshold ? "PAST BY" : "CHANGE", .is_right = true});
    for (size_t i = 0; i < json_array_size(shifts); i++) {
        const json_t *shift = json_array_get(shifts, i);
        double before = json_get_number(shift, "before"), after = json_get_number(shift, "after");
        table_add_cell(&table, "%s", time_text(trace, json_get_number(shift, "time")).text);
        table_add_cell(&table, "%s", time_text(trace, json_get_number(shift, "detected_at")).text);
        table_add_cell(&table, "%s", show_short_number(before).text);
        table_add_cell(&table, "%s", show_short_number(after).text);
        double percent = 100 * (after - before) / fabs(before);
        if (fabs(percent) < 1e6)
            table_add_cell(&table, "%+.1f%%", percent);
        else
            table_add_cell(&table, "%s", after > before ? "up" : "down");
    }
    table_show(&table, show_columns(), out);
    buffer_append_text(out, "\n");
}

static struct phrase found_text(const struct recipe *recipe, size_t count)
{
    static const char *const nouns[] = {"shift", "rise", "fall", "shift"};
    struct phrase out;
    char number[24] = "no";
    if (count > 0)
        snprintf(number, sizeof number, "%zu", count);
    if (recipe->is_threshold)
        snprintf(out.text, sizeof out.text, "%s lasting stretch%s %s %g", number,
                 count > 1 ? "es" : "", recipe->is_upper ? "above" : "below", recipe->limit);
    else
        snprintf(out.text, sizeof out.text, "%s lasting %s%s", number, nouns[recipe->direction],
                 count > 1 ? "s" : "");
    return out;
}

static void outcome_show(const struct trace *trace, const struct recipe *recipe,
                         const struct outcome *outcome, struct buffer *out)
{
    size_t count = json_array_size(outcome->shifts);
    double first = trace->rows[0].time, last = trace->rows[trace->count - 1].time;
    char gaps[48] = "";
    if (count > 0)
        shifts_show(trace, outcome->shifts, recipe->is_threshold, out);
    if (trace->gaps > 0)
        snprintf(gaps, sizeof gaps, " and %zu gap%s", trace->gaps, trace->gaps == 1 ? "" : "s");
    show_labelled(out, "", 0, show_columns(), "%s%s: %s in %zu rows%s.", trace->title,
                  trace->is_rate ? " per second" : "", found_text(recipe, count).text, trace->count,
                  gaps);
    show_labelled(out, "", 0, show_columns(), "From %s to %s%s, in steps of %s.",
                  time_text(trace, first).text, time_text(trace, last).text,
                  last < LEAST_DATE_SEC ? "" : moment_format((int64_t)last, " %Z").text,
                  show_duration(trace->step_sec).text);
    if (outcome->is_suspecting)
        show_labelled(out, "", 0, show_columns(),
                      "The last rows are %s, but that has not lasted yet.",
                      recipe->is_threshold ? "past the limit" : "off the usual level");
}

static void notes_log(const char *name, const struct buffer *notes)
{
    for (const char *note = buffer_text(notes), *end; (end = strchr(note, '\n')); note = end + 1)
        log_warning("%s: %.*s", name, (int)(end - note), note);
}

/* The config is read only for --rule, so that a broken one is not in the way otherwise. */
static int recipe_choose(const struct detect_arguments *arguments, const char *config_path,
                         struct recipe *out, struct error *err)
{
    struct recipe_words words = arguments->words;
    if (!arguments->rule)
        return recipe_read(&words, out, err);
    CLEANUP(config_destroy) struct config *config = NULL;
    int status = config_load(config_path, &config, err);
    if (status == 0)
        status = recipe_words_borrow(&words, config->alerts.section, arguments->rule, err);
    if (status == 0 && recipe_read(&words, out, err) < 0)
        return error_wrap(err, -EINVAL, "rule \"%.60s\"", arguments->rule);
    return status;
}

static int file_try(const struct detect_arguments *arguments, const struct recipe *recipe,
                    struct trace *trace, struct outcome *outcome, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    int status = verb_confine(0, err);
    if (status == 0)
        status = input_read(arguments->path, &text, err);
    if (status < 0 || (status = trace_read(buffer_text(&text), &arguments->sheet, trace, err)) < 0)
        return status;
    return outcome_find(trace, recipe, outcome, err);
}

int verb_detect(int argc, char **argv)
{
    struct detect_arguments arguments = {0};
    struct common_options common = verb_parse(&detect_parser, argc, argv, &arguments);
    const char *name = strcmp(arguments.path, "-") == 0 ? "standard input" : arguments.path;
    CLEANUP(trace_deinit) struct trace trace = {0};
    CLEANUP(json_decref) json_t *shifts = json_array();
    struct outcome outcome = {.shifts = shifts};
    struct error err;
    struct recipe recipe = {0};
    int status = recipe_choose(&arguments, common.config_path, &recipe, &err);
    if (status < 0)
        return verb_fail_config(status, &err);
    status = file_try(&arguments, &recipe, &trace, &outcome, &err);
    if (status == 0 || status == -ENODATA)
        notes_log(name, &trace.notes);
    if (status == -ENODATA && common.is_json)
        verb_print_json(json_array());
    if (status < 0)
        return verb_fail(error_wrap(&err, status, "%.300s", name), &err);
    if (common.is_json)
        return verb_finish(verb_print_json(TAKE(shifts)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    outcome_show(&trace, &recipe, &outcome, &text);
    return verb_finish(verb_print(&text));
}
