#include "cli/job/job_report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/moment.h"
#include "cli/shared/alerts_show.h"
#include "cli/shared/job_table.h"
#include "host/clock.h"
#include "host/node_name.h"

enum {
    LABEL_WIDTH = 12,
    MOST_OTHER_RUNS = 5,
    MOST_BUILDS = 3,
    MOST_CONTAINERS = 10,
    SHORT_ID_DIGITS = 12,
};

struct report {
    const json_t *json;
    struct job job;
    int columns;
    struct buffer *out;
};

#define row_show(report, label, ...)                                                               \
    show_labelled((report)->out, "  " label, LABEL_WIDTH, (report)->columns, __VA_ARGS__)

static void who_show(const struct report *report, bool is_ending)
{
    const struct job *job = &report->job;
    bool has_alias = job->alias[0] && strcmp(job->alias, job->id) != 0;
    show_labelled(report->out, "", 0, report->columns, "%s %s (%s%s%s) on %s",
                  is_ending ? "perfgauge report for job" : "Job", job->id, job->scheduler,
                  has_alias ? ", also " : "", has_alias ? job->alias : "", node_name_read().text);
    if (job->name[0])
        row_show(report, "Name", "%s", job->name);
    row_show(report, "User", "%s", job->user[0] ? job->user : "not known");
}

static void when_show(const struct report *report, bool is_agent_down, bool is_ending)
{
    const struct job *job = &report->job;
    double elapsed = job_elapsed_seconds(report->json);
    int64_t start = (int64_t)job->start;
    int64_t end = job->end > 0 ? (int64_t)job->end : start + lround(elapsed);
    bool is_open = job->end == 0;
    if (is_open && is_agent_down)
        row_show(report, "State", "running as of %s; the agent is down, so it may have ended since",
                 moment_format(end, "%F %T").text);
    else if (!is_ending)
        row_show(report, "State", "%s", is_open ? "running" : "ended");
    if (is_open && (is_agent_down || !is_ending))
        row_show(report, "Started", "%s", moment_format(start, "%F %T %Z").text);
    else
        row_show(report, "Ran", "%s", show_period(start, end).text);
    const char *until = is_ending && !is_agent_down ? ", up to this report" : " so far";
    double containers = json_get_number(report->json, "container_count");
    row_show(report, "Elapsed", "%s%s%s", show_time_spent(elapsed).text, is_open ? until : "",
             containers > 1 ? ", counting the time in which any of its containers ran" : "");
}

static void cpu_show(const struct report *report)
{
    struct value cpu = show_metric_of(report->json, "cpu_seconds");
    double seconds = json_get_number(report->json, "seconds");
    const char *about = cpu.state == VALUE_EXACT ? "" : "about ";
    if (!value_is_present(cpu))
        row_show(report, "CPU time", "not known (%s)", value_state_name(cpu.state));
    else if (seconds <= 0)
        row_show(report, "CPU time", "%s%s", about, show_time_spent(cpu.number).text);
    else
        row_show(report, "CPU time", "%s%s, or %.2f cores on average", about,
                 show_time_spent(cpu.number).text, cpu.number / seconds);
}

static void caveats_show(const struct report *report)
{
    double gap = json_get_number(report->json, "gap_seconds");
    if (gap > 0)
        row_show(report, "Gap", "%s of its life was not watched; the figures cover the other %s",
                 show_time_spent(gap).text,
                 show_time_spent(json_get_number(report->json, "seconds")).text);
    if (report->job.is_by_environment)
        row_show(report, "Found by",
                 "its processes' environment and their children, as it has no cgroup; a process "
                 "that left both is not counted");
}

static void build_identify(const json_t *build, struct buffer *text)
{
    const char *id = json_get_text(build, "build_id");
    int64_t modified_ns = json_get_integer(build, "modified_ns");
    if (id[0])
        buffer_printf(text, ", build %.*s", SHORT_ID_DIGITS, id);
    else if (modified_ns)
        buffer_printf(text, ", written %s", moment_format(modified_ns / NS_PER_SEC, "%F %T").text);
}

static void build_compare(const json_t *build, struct buffer *text)
{
    const char *state = json_get_text(build, "on_disk");
    const char *new_id = json_get_text(build, "on_disk_build_id");
    if (strcmp(state, "changed") == 0)
        buffer_append_text(text, "; the file on disk has changed since");
    else if (strcmp(state, "gone") == 0)
        buffer_append_text(text, "; the file is gone");
    else if (strcmp(state, "unknown") == 0)
        buffer_printf(text, "; not compared with the file on disk: %s",
                      json_get_text(build, "on_disk_reason"));
    if (new_id[0])
        buffer_printf(text, ", and is now build %.*s", SHORT_ID_DIGITS, new_id);
}

static void builds_show(const struct report *report)
{
    const json_t *builds = json_object_get(report->json, "builds");
    size_t count = json_array_size(builds);
    for (size_t i = 0; i < MIN(count, MOST_BUILDS); i++) {
        const json_t *build = json_array_get(builds, i);
        CLEANUP(buffer_deinit) struct buffer text = {0};
        build_identify(build, &text);
        build_compare(build, &text);
        row_show(report, "Program", "%s%s", json_get_text(build, "path"), buffer_text(&text));
    }
    if (count > MOST_BUILDS)
        row_show(report, "", "and %zu more with fewer samples, which --json lists",
                 count - MOST_BUILDS);
}

static void other_runs_show(const json_t *runs, int columns, struct buffer *out)
{
    size_t count = json_array_size(runs);
    if (count == 0)
        return;
    buffer_append_text(out, "\n");
    show_labelled(out, "", 0, columns,
                  "This id has %zu other run%s; add the option to see %s:", count,
                  count == 1 ? "" : "s", count == 1 ? "it" : "one");
    for (size_t i = 0; i < MIN(count, MOST_OTHER_RUNS); i++) {
        struct job run = job_from_json(json_array_get(runs, i));
        buffer_printf(out, "  --run %-16" PRIu64 "  %s  %s  %s\n", run.run,
                      moment_format((int64_t)run.start, "%F %T").text, run.scheduler, run.user);
    }
    if (count > MOST_OTHER_RUNS)
        buffer_append_text(out, "  The rest are in `perfgauge jobs --json`.\n");
}

static void containers_show(const struct report *report, bool is_agent_down)
{
    CLEANUP(json_decref) json_t *busiest = json_copy(json_object_get(report->json, "containers"));
    if (json_array_size(busiest) == 0)
        return;
    while (json_array_size(busiest) > MOST_CONTAINERS)
        json_array_remove(busiest, MOST_CONTAINERS);
    buffer_append_text(report->out, "\n");
    job_table_show(busiest, is_agent_down, clock_wall_ns() / NS_PER_SEC, report->columns,
                   report->out);
    double more = json_get_number(report->json, "container_count") - MOST_CONTAINERS;
    if (more > 0)
        buffer_printf(report->out,
                      "%.0f more used less; `perfgauge jobs --containers` lists all.\n", more);
}

void job_report_show(const struct answer *answer, const struct view *view, bool is_ending,
                     struct buffer *out)
{
    const json_t *json = answer_get(answer, "job");
    struct report report = {json, job_from_json(json), view->columns, out};
    who_show(&report, is_ending);
    when_show(&report, answer->is_from_file, is_ending);
    cpu_show(&report);
    builds_show(&report);
    caveats_show(&report);
    buffer_append_text(out, "\n");
    show_counters(json, answer->catalogue, view->columns, out);
    show_hot(json, true, view, out);
    containers_show(&report, answer->is_from_file);
    findings_show(json_object_get(json, "findings"), view, out);
    if (json_get_number(json, "more_findings") > 0)
        buffer_printf(out,
                      "\nIt has %.0f earlier findings, which `perfgauge alerts --job` lists.\n",
                      json_get_number(json, "more_findings"));
    if (!is_ending)
        other_runs_show(answer_get(answer, "other_runs"), view->columns, out);
}
