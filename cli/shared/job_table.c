#include "cli/shared/job_table.h"

#include <string.h>

#include "base/macros.h"
#include "base/moment.h"
#include "cli/shared/show.h"
#include "cli/shared/table.h"

/* The later a kind of column is here, the sooner it goes. Ratios say the most in the least room. */
enum {
    SPARE_NEVER,
    SPARE_RATIO,
    SPARE_MAIN_COUNT,
    SPARE_NAME,
    SPARE_COUNT,
};

/* A table, and the marks in it that need a line of explanation. */
struct sheet {
    struct table table;
    bool has_environment;
    bool has_inexact;
    bool has_gap;
    bool has_stale;
};

static void sheet_deinit_at_exit(struct sheet *sheet)
{
    table_deinit(&sheet->table);
}

double job_elapsed_seconds(const json_t *job)
{
    return json_get_number(job, "seconds") + json_get_number(job, "gap_seconds");
}

static struct phrase show_hundredths(double number)
{
    struct phrase out;
    snprintf(out.text, sizeof out.text, "%.2f", number);
    return out;
}

static void value_add(struct sheet *sheet, struct value value, struct phrase (*format)(double))
{
    bool is_inexact = value_is_present(value) && value.state != VALUE_EXACT;
    sheet->has_inexact |= is_inexact;
    table_add_cell(&sheet->table, "%s%s", is_inexact ? "~" : "",
                   value_is_present(value) ? format(value.number).text : "");
}

static void cpu_add(struct sheet *sheet, const json_t *user, double seconds)
{
    struct value cpu = show_metric_of(user, "cpu_seconds");
    value_add(sheet, cpu, show_time_spent);
    value_add(sheet, value_derive(cpu.number / seconds, cpu, cpu), show_hundredths);
}

static void who_add(struct sheet *sheet, const json_t *job)
{
    struct job who = job_from_json(job);
    sheet->has_environment |= who.is_by_environment;
    table_add_cell(&sheet->table, "%s", who.id);
    table_add_cell(&sheet->table, "%s%s", who.scheduler, who.is_by_environment ? "*" : "");
    table_add_cell(&sheet->table, "%s", who.user);
    table_add_cell(&sheet->table, "%s", who.name);
}

static void who_columns_add(struct table *table, bool is_name_last_resort)
{
    table_add_column(table, (struct column){.title = "ID", .fit = FIT_SPILL});
    table_add_column(table, (struct column){.title = "SCHED"});
    table_add_column(table, (struct column){.title = "USER", .fit = FIT_CUT});
    table_add_column(table, (struct column){.title = "NAME",
                                            .fit = FIT_CUT,
                                            .spare = SPARE_NAME,
                                            .is_last_resort = is_name_last_resort});
}

static void number_column_add(struct table *table, const char *title, int spare)
{
    table_add_column(table, (struct column){.title = title, .is_right = true, .spare = spare});
}

static void left_out_show(const struct table *table, int columns, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer titles = {0};
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].is_left_out)
            buffer_printf(&titles, "%s%s", titles.size ? ", " : "", table->columns[i].title);
    if (titles.size > 0)
        show_labelled(out, "", 0, columns, "No room for %s; a pipe gets all columns.",
                      buffer_text(&titles));
}

static void sheet_show(struct sheet *sheet, int columns, struct buffer *out)
{
    table_show(&sheet->table, columns, out);
    const struct {
        bool is_used;
        const char *mark;
        const char *meaning;
    } notes[] = {
        {sheet->has_environment, "*", "found by its processes' environment, as it has no cgroup"},
        {sheet->has_stale, "?", "when the agent last saw it; it may have ended since"},
        {sheet->has_gap, "!", "not watched all that time, so it may have used more"},
        {sheet->has_inexact, "~", "scaled or estimated"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
        if (notes[i].is_used)
            show_labelled(out, notes[i].mark, 2, columns, "%s", notes[i].meaning);
    left_out_show(&sheet->table, columns, out);
}

static bool any_has(const json_t *list, const char *name)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (value_is_present(show_metric_of(json_array_get(list, i), name)))
            return true;
    return false;
}

static struct moment_text start_text(int64_t start, int64_t now)
{
    if (strcmp(moment_format(start, "%F").text, moment_format(now, "%F").text) == 0)
        return moment_format(start, "%T");
    return moment_format(start, now - start < 300 * SEC_PER_DAY ? "%b %d %R" : "%F");
}

static void life_add(struct sheet *sheet, const json_t *job, bool is_agent_down, int64_t now)
{
    const char *state = json_get_text(job, "state");
    bool is_stale = is_agent_down && strcmp(state, "running") == 0;
    bool has_gap = json_get_number(job, "gap_seconds") > 0;
    sheet->has_stale |= is_stale;
    sheet->has_gap |= has_gap;
    table_add_cell(&sheet->table, "%s%s", state, is_stale ? "?" : "");
    table_add_cell(&sheet->table, "%s",
                   start_text((int64_t)json_get_number(job, "start"), now).text);
    table_add_cell(&sheet->table, "%s%s", has_gap ? "!" : "",
                   show_time_spent(job_elapsed_seconds(job)).text);
}

void job_table_show(const json_t *jobs, bool is_agent_down, int64_t now, int columns,
                    struct buffer *out)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    bool has_ipc = any_has(jobs, "ipc");
    who_columns_add(&sheet.table, true);
    table_add_column(&sheet.table, (struct column){.title = "STATE"});
    number_column_add(&sheet.table, "START", SPARE_NEVER);
    number_column_add(&sheet.table, "ELAPSED", SPARE_NEVER);
    number_column_add(&sheet.table, "CPU", SPARE_NEVER);
    number_column_add(&sheet.table, "CORES", SPARE_NEVER);
    if (has_ipc)
        number_column_add(&sheet.table, "IPC", SPARE_NEVER);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        who_add(&sheet, job);
        life_add(&sheet, job, is_agent_down, now);
        cpu_add(&sheet, job, json_get_number(job, "seconds"));
        if (has_ipc)
            value_add(&sheet, show_metric_of(job, "ipc"), show_hundredths);
    }
    sheet_show(&sheet, columns, out);
}

struct shares {
    const json_t *span;
    const struct catalogue *catalogue;
};

static bool is_shared_out(const struct shares *shares, const struct metric *metric)
{
    return show_is_counter(metric) && strcmp(metric->name, "cpu_seconds") != 0 &&
           (value_is_present(
                show_metric_of(json_object_get(shares->span, "system"), metric->name)) ||
            any_has(json_object_get(shares->span, "jobs"), metric->name));
}

static int metric_spare(const struct metric *metric)
{
    if (metric->kind == METRIC_GAUGE)
        return SPARE_RATIO;
    bool is_main =
        strcmp(metric->name, "instructions") == 0 || strcmp(metric->name, "page_faults") == 0;
    return is_main ? SPARE_MAIN_COUNT : SPARE_COUNT;
}

static void share_add(struct sheet *sheet, const struct shares *shares, const json_t *user)
{
    /* Over the whole span, however little of it a job lived, so that the cores add up too. */
    cpu_add(sheet, user, json_get_number(shares->span, "seconds"));
    for (size_t i = 0; i < shares->catalogue->count; i++) {
        const struct metric *metric = &shares->catalogue->metrics[i];
        if (is_shared_out(shares, metric))
            value_add(sheet, show_metric_of(user, metric->name), show_short_number);
    }
}

static void rest_add(struct sheet *sheet, const struct shares *shares, const char *label,
                     const json_t *user)
{
    table_add_cell(&sheet->table, "%s", label);
    for (int i = 0; i < 3; i++)
        table_add_cell(&sheet->table, " ");
    share_add(sheet, shares, user);
}

static bool has_used_anything(const json_t *user, const struct catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (show_metric_of(user, catalogue->metrics[i].name).number != 0)
            return true;
    return false;
}

void job_table_show_shares(const json_t *span, const struct catalogue *catalogue, int columns,
                           struct buffer *out)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    struct shares shares = {span, catalogue};
    who_columns_add(&sheet.table, false);
    number_column_add(&sheet.table, "CPU", SPARE_NEVER);
    number_column_add(&sheet.table, "CORES", SPARE_NEVER);
    for (size_t i = 0; i < catalogue->count; i++)
        if (is_shared_out(&shares, &catalogue->metrics[i]))
            number_column_add(&sheet.table, catalogue->metrics[i].name,
                              metric_spare(&catalogue->metrics[i]));
    const json_t *jobs = json_object_get(span, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        who_add(&sheet, json_array_get(jobs, i));
        share_add(&sheet, &shares, json_array_get(jobs, i));
    }
    if (has_used_anything(json_object_get(span, "other_jobs"), catalogue))
        rest_add(&sheet, &shares, "[other jobs]", json_object_get(span, "other_jobs"));
    rest_add(&sheet, &shares, "[system]", json_object_get(span, "system"));
    rest_add(&sheet, &shares, "[unattributed]", json_object_get(span, "unattributed"));
    rest_add(&sheet, &shares, "whole node", span);
    sheet_show(&sheet, columns, out);
}
