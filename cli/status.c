#include <string.h>

#include "agent/edition.h"
#include "agent/remote.h"
#include "base/moment.h"
#include "cli/shared/layout.h"
#include "cli/shared/show.h"
#include "cli/shared/verb.h"

enum {
    LABEL_WIDTH = 11
};

static const struct argp parser = {
    .doc = "Show the running agent's state and cost, and why any metric is missing.\v"
           "It exits 3 if no agent is running.",
};

#define row_show(out, label, ...)                                                                  \
    show_labelled((out), (label), LABEL_WIDTH, show_columns(), __VA_ARGS__)

static void reload_show(const json_t *reload, struct buffer *out)
{
    const char *state = json_get_text(reload, "state");
    const char *reason = json_get_text(reload, "reason");
    double age_sec = json_get_number(reload, "age_sec");
    CLEANUP(buffer_deinit) struct buffer changes = {0};
    changes_describe(json_object_get(reload, "changed"), &changes);
    if (strcmp(state, "refused") == 0)
        row_show(out, "  refused", "%s ago, so the old one stays: %s", show_duration(age_sec).text,
                 reason);
    else if (strcmp(state, "pending") == 0)
        row_show(out, "", "it is being reloaded");
    else if (json_get_number(reload, "count") > 0)
        row_show(out, "  reloaded", "%s ago; %s%s%s", show_duration(age_sec).text,
                 buffer_text(&changes), reason[0] ? "; " : "", reason);
}

static void agent_show(const json_t *status, struct buffer *out)
{
    const char *config = json_get_text(status, "config");
    bool is_gmonds = strcmp(json_get_text(status, "started_by"), "gmond") == 0;
    row_show(out, "Agent", "version %s, pid %.0f, up %s%s", json_get_text(status, "version"),
             json_get_number(status, "pid"),
             show_duration(json_get_number(status, "uptime_sec")).text,
             is_gmonds ? ", started by gmond" : "");
    row_show(out, "Config", "%s", config[0] ? config : "none, so the defaults");
    reload_show(json_object_get(status, "reload"), out);
    const char *capabilities = json_get_text(status, "capabilities");
    row_show(out, "Privileges", "%s", capabilities[0] ? capabilities : "no capabilities");
    row_show(out, "Windows", "%s so far, one every %s; the next ends in %s",
             show_number(json_get_number(status, "windows")).text,
             show_duration(json_get_number(status, "interval")).text,
             show_duration(json_get_number(status, "next_window_sec")).text);
    row_show(out, "Cost", "%.3f%% of one core, %s resident", json_get_number(status, "cpu_pct"),
             show_bytes(json_get_number(status, "rss_bytes")).text);
}

static void incident_show(const json_t *incident, const char *what, struct buffer *out)
{
    if (json_get_number(incident, "count") > 0)
        row_show(out, "  earlier", "%s %.1f s, %s ago (%.0f in all)", what,
                 json_get_number(incident, "seconds"),
                 show_duration(json_get_number(incident, "age_sec")).text,
                 json_get_number(incident, "count"));
}

static void troubles_show(const json_t *troubles, struct buffer *out)
{
    const json_t *lasting = json_object_get(troubles, "lasting");
    if (lasting && json_array_size(lasting) == 0)
        row_show(out, "Troubles", "none now");
    for (size_t i = 0; i < json_array_size(lasting); i++)
        row_show(out, i ? "" : "Troubles", "%s", json_string_value(json_array_get(lasting, i)));
    incident_show(json_object_get(troubles, "clock_steps"), "the clock stepped by", out);
    incident_show(json_object_get(troubles, "stalls"), "the agent stood still for", out);
}

/* Neighbours with one cause share a row. */
static void missing_show(const json_t *missing, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < json_array_size(missing); i++) {
        const json_t *entry = json_array_get(missing, i);
        const char *reason = json_get_text(entry, "reason");
        buffer_printf(&names, "%s%s", names.size ? ", " : "", json_get_text(entry, "name"));
        if (strcmp(reason, json_get_text(json_array_get(missing, i + 1), "reason")) == 0)
            continue;
        row_show(out, "  missing", "%.1000s (%s): %s", buffer_text(&names),
                 json_get_text(entry, "state"), reason);
        buffer_truncate(&names, 0);
    }
}

static void counters_show(const json_t *counters, struct buffer *out)
{
    row_show(out, "Counters", "%.0f descriptors on %.0f CPUs",
             json_get_number(counters, "descriptors"), json_get_number(counters, "cpus"));
    if (json_get_number(counters, "split_cpus") > 0)
        row_show(out, "  split", "on %.0f CPUs a group never got to run, so it was split",
                 json_get_number(counters, "split_cpus"));
    if (json_is_true(json_object_get(counters, "backed_off")))
        row_show(out, "  shared", "another tool wants the counters, so we count in short slices");
    missing_show(json_object_get(counters, "missing"), out);
}

static void pauses_show(const json_t *pauses, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(pauses); i++) {
        const json_t *pause = json_array_get(pauses, i);
        row_show(out, "  paused", "by uid %.0f, for %s more at most", json_get_number(pause, "uid"),
                 show_duration(json_get_number(pause, "seconds")).text);
    }
}

static void state_show(const char *label, const json_t *part, struct buffer *out)
{
    const char *reason = json_get_text(part, "reason");
    row_show(out, label, "%s%s%s", json_get_text(part, "state"), reason[0] ? ": " : "", reason);
}

static void budget_show(const json_t *budget, struct buffer *out)
{
    if (budget)
        state_show("CPU budget", budget, out);
    if (json_get_number(budget, "cpu_pct") > 0)
        row_show(out, "", "%g%% of a core; sampling at %.3g%% of the full rate",
                 json_get_number(budget, "cpu_pct"), json_get_number(budget, "sampling_pct"));
}

static void jobs_show(const json_t *jobs, struct buffer *out)
{
    if (!jobs)
        return;
    state_show("Jobs", jobs, out);
    if (!json_get_text(jobs, "counting")[0])
        return;
    row_show(out, "", "%s running, counted %s; %s dropped",
             show_number(json_get_number(jobs, "running")).text, json_get_text(jobs, "counting"),
             show_number(json_get_number(jobs, "dropped")).text);
    if (json_get_number(jobs, "storms") > 0)
        row_show(out, "  storms", "%s times, there were too many switches to count each",
                 show_number(json_get_number(jobs, "storms")).text);
}

static void wall_show(const json_t *wall, struct buffer *out)
{
    if (wall)
        state_show("Wall-clock", wall, out);
    if (json_get_number(wall, "jobs") <= 0)
        return;
    const json_t *looks = json_object_get(wall, "looks");
    row_show(out, "",
             "jobs %.0f, processes %.0f, threads %.0f; up to %.0f threads %.0f times a "
             "second; %s dropped",
             json_get_number(wall, "jobs"), json_get_number(wall, "processes"),
             json_get_number(looks, "threads"), json_get_number(wall, "threads_per_tick"),
             json_get_number(wall, "frequency"),
             show_number(json_get_number(wall, "dropped")).text);
    const json_t *ids = json_object_get(wall, "job_ids");
    CLEANUP(buffer_deinit) struct buffer list = {0};
    for (size_t i = 0; i < json_array_size(ids); i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", json_string_value(json_array_get(ids, i)));
    if (list.size > 0)
        row_show(out, "  chosen", "%.1000s%s", buffer_text(&list),
                 json_get_number(wall, "jobs") > (double)json_array_size(ids) ? " and more" : "");
}

static void history_show(const json_t *history, struct buffer *out)
{
    if (!history)
        return;
    state_show("History", history, out);
    const char *path = json_get_text(history, "path");
    int64_t first = (int64_t)json_get_number(history, "first");
    if (json_get_number(history, "max_bytes") > 0)
        row_show(out, "", "%.1f of %.0f MiB in %s", json_get_number(history, "bytes") / 0x1p20,
                 json_get_number(history, "max_bytes") / 0x1p20, path[0] ? path : "memory");
    row_show(out, "", "%s%s; %s queued, %s dropped", first ? "since " : "nothing stored yet",
             first ? moment_format(first, "%F %T").text : "",
             show_number(json_get_number(history, "queued")).text,
             show_number(json_get_number(history, "dropped")).text);
}

static void alerting_show(const json_t *alerts, struct buffer *out)
{
    const json_t *baselines = json_object_get(alerts, "baselines");
    const json_t *command = json_object_get(alerts, "command");
    if (alerts)
        state_show("Alerts", alerts, out);
    if (!baselines)
        return;
    row_show(out, "", "%s", show_alerts_summary(alerts).text);
    int64_t saved_at = (int64_t)json_get_number(baselines, "saved_at");
    if (strcmp(json_get_text(baselines, "state"), "active") != 0)
        state_show("  saving", baselines, out);
    else if (saved_at)
        row_show(out, "  saved", "at %s in %s", moment_format(saved_at, "%T").text,
                 json_get_text(baselines, "path"));
    if (!json_object_get(command, "path"))
        return;
    state_show("  command", command, out);
    row_show(out, "", "%.0f succeeded, %.0f failed, %.0f queued, %.0f dropped",
             json_get_number(command, "succeeded"), json_get_number(command, "failed"),
             json_get_number(command, "queued"), json_get_number(command, "dropped"));
}

/* Its state, its reason if it has one, and then whatever else it tells. */
static void part_show(const char *label, json_t *part, struct buffer *out)
{
    state_show(label, part, out);
    CLEANUP(buffer_deinit) struct buffer details = {0};
    const char *key;
    json_t *value;
    json_object_foreach(part, key, value) {
        bool is_plain = json_is_number(value) || json_string_length(value) > 0;
        if (is_plain && strcmp(key, "state") != 0 && strcmp(key, "reason") != 0)
            buffer_printf(&details, "%s%s=%s", details.size ? " " : "", key,
                          json_is_string(value)
                              ? json_string_value(value)
                              : metric_format_number(json_number_value(value)).text);
    }
    if (details.size > 0)
        row_show(out, "", "%s", buffer_text(&details));
}

int verb_status(int argc, char **argv)
{
    struct common_options common = verb_parse(&parser, argc, argv, NULL);
    char socket[PATH_MAX];
    int exit_status = verb_find_agent(&common, socket);
    if (exit_status != STATUS_FINE)
        return exit_status;
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    int status = remote_ask(socket, json_pack("{ss}", "request", "status"), &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);

    json_object_del(answer.body, "type");
    if (common.is_json)
        return verb_finish(verb_print_json(TAKE(answer.body)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    agent_show(answer.body, &text);
    troubles_show(json_object_get(answer.body, "troubles"), &text);
    counters_show(json_object_get(answer.body, "counters"), &text);
    pauses_show(json_object_get(answer.body, "pauses"), &text);
    part_show("Profiler", json_object_get(answer.body, "profiler"), &text);
    budget_show(json_object_get(answer.body, "budget"), &text);
    jobs_show(json_object_get(answer.body, "jobs"), &text);
    wall_show(json_object_get(answer.body, "wall"), &text);
    history_show(json_object_get(answer.body, "history"), &text);
    alerting_show(json_object_get(answer.body, "alerts"), &text);
    part_show("Spool", json_object_get(answer.body, "spool"), &text);
    part_show("gmond", json_object_get(answer.body, "gmond"), &text);
    part_show("statsd", json_object_get(answer.body, "statsd"), &text);
    part_show("Prometheus", json_object_get(answer.body, "prometheus"), &text);
    return verb_finish(verb_print(&text));
}
