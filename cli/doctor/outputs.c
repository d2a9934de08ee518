/* Checks of where the windows go: the socket, gmond, statsd and Prometheus. */
#include <string.h>
#include <sys/stat.h>

#include "agent/listener.h"
#include "agent/remote.h"
#include "cli/doctor/checks.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/process.h"

#define GMOND_UNIT "/lib/systemd/system/ganglia-monitor.service"
#define GMOND_SNIPPET "/etc/ganglia/conf.d/perfgauge.conf"
#define DROP_IN "systemd/ganglia-monitor.service.d/perfgauge.conf"

/* The other checks try the config as it is now, which the agent may never have read. */
static void check_running_agent(const struct config *config, const json_t *status, json_t *report)
{
    double pid = json_get_number(status, "pid");
    const char *its_path = json_get_text(status, "config");
    const json_t *reload = json_object_get(status, "reload");
    double age_sec = json_get_number(status, reload ? "config_age_sec" : "uptime_sec");
    int64_t read_ns = clock_wall_ns() - (int64_t)(age_sec * NS_PER_SEC);
    bool is_its_source = strcmp(json_get_text(status, "config_source"), config->source) == 0;
    struct stat info;
    if (strcmp(its_path, config->path) != 0 && !is_its_source)
        report_add(report, "agent", VERDICT_WARN,
                   "running as pid %.0f, but on %s; to apply this config, restart it or gmond", pid,
                   its_path[0] ? its_path : "the defaults");
    else if (strcmp(json_get_text(reload, "state"), "refused") == 0)
        report_add(report, "agent", VERDICT_WARN,
                   "running as pid %.0f on an older config, since it refused the last reload: %s",
                   pid, json_get_text(reload, "reason"));
    else if (stat(config->path, &info) == 0 &&
             info.st_mtim.tv_sec * NS_PER_SEC + info.st_mtim.tv_nsec > read_ns)
        /* No warning: gmond keeps its agent over a restart if the text is the same. */
        report_add(report, "agent", VERDICT_OK,
                   "running as pid %.0f; %s was written after it was read, so if the text changed, "
                   "run `perfgauge reload`",
                   pid, config->path);
    else
        report_add(report, "agent", VERDICT_OK, "running as pid %.0f on %s", pid, config->socket);
}

static void check_agent(const struct config *config, struct message *status, json_t *report)
{
    struct error err;
    struct stat info;
    int result = remote_ask(config->socket, json_pack("{ss}", "request", "status"), status, &err);
    if (result == 0)
        check_running_agent(config, status->body, report);
    else if (lstat(config->socket, &info) == 0 && !S_ISSOCK(info.st_mode))
        report_add(report, "agent", VERDICT_FAIL,
                   "%s exists and is not a socket; set `socket` elsewhere", config->socket);
    else if (result != -ECONNREFUSED)
        report_add(report, "agent", VERDICT_FAIL, "%s; restart it", err.message);
    else if (listener_could_open(config->socket, &err) < 0)
        report_add(report, "agent", VERDICT_WARN, "not running, and it %s", err.message);
    else
        report_add(report, "agent", VERDICT_OFF,
                   "not running; start `perfgauge agent`, or gmond with the module");
}

static void check_troubles(const json_t *status, json_t *report)
{
    const json_t *lasting = json_object_get(json_object_get(status, "troubles"), "lasting");
    for (size_t i = 0; i < json_array_size(lasting); i++) {
        const char *sentence = json_string_value(json_array_get(lasting, i));
        report_add(report, "trouble", VERDICT_WARN, "%s; see `perfgauge status`",
                   sentence ? sentence : "?");
    }
}

static bool gmond_unit_lacks_drop_in(void)
{
    CLEANUP(buffer_deinit) struct buffer unit = {0};
    return access("/run/systemd/system", F_OK) == 0 && file_read(GMOND_UNIT, 1 << 16, &unit) == 0 &&
           strstr(buffer_text(&unit), "CAP_SYS_PTRACE") &&
           access("/etc/systemd/system/ganglia-monitor.service.d/perfgauge.conf", F_OK) < 0 &&
           access(GMOND_UNIT ".d/perfgauge.conf", F_OK) < 0;
}

static void check_gmond(const json_t *status, json_t *report)
{
    char module[PATH_MAX] = "";
    char data[PATH_MAX] = "";
    process_prefix_path("lib/ganglia/modperfgauge.so", module, sizeof module);
    process_prefix_path("share/perfgauge", data, sizeof data);
    if (strcmp(json_get_text(json_object_get(status, "gmond"), "state"), "active") == 0)
        report_add(report, "gmond", VERDICT_OK, "joined to the agent");
    else if (access(module, R_OK) < 0)
        report_add(report, "gmond", VERDICT_OFF, "there is no module at %s", module);
    else if (access(GMOND_SNIPPET, R_OK) == 0)
        report_add(report, "gmond", VERDICT_OFF,
                   "none has joined; install or restart gmond, which reads " GMOND_SNIPPET);
    else
        report_add(report, "gmond", VERDICT_OFF,
                   "none has joined; add %s/ganglia/perfgauge.conf to gmond's config with "
                   "path = \"%s\", and restart gmond",
                   data, module);
    if (gmond_unit_lacks_drop_in())
        report_add(report, "gmond's unit", VERDICT_WARN,
                   "it takes away CAP_SYS_PTRACE, which names need; copy %s/" DROP_IN
                   " to /etc/systemd/system/ganglia-monitor.service.d/",
                   data);
}

static void check_statsd(const struct config *config, json_t *report)
{
    struct error found = {"the config has no statsd section"};
    enum verdict verdict = VERDICT_OFF;
    if (config->statsd.address)
        verdict = statsd_probe(config->statsd.address, &found) < 0 ? VERDICT_FAIL : VERDICT_OK;
    report_add(report, "statsd", verdict, "%s", found.message);
}

/* The running agent has the port, so a trial of it would fail. */
static void check_prometheus(const struct config *config, const json_t *status, json_t *report)
{
    const struct prometheus_options *options = &config->prometheus;
    const json_t *running = json_object_get(status, "prometheus");
    struct endpoint_text address = {""};
    if (options->listen.size > 0)
        address = endpoint_describe(&options->listen);
    struct prometheus_options untried = *options;
    if (strcmp(json_get_text(running, "listen"), address.text) == 0)
        untried.listen.size = 0;
    if (strcmp(json_get_text(running, "textfile"), options->textfile) == 0)
        untried.textfile[0] = '\0';
    struct error err;
    if (!prometheus_is_on(options))
        report_add(report, "prometheus", VERDICT_OFF, "the config has no `listen` or `textfile`");
    else if (prometheus_probe(&untried, &err) < 0)
        report_add(report, "prometheus", VERDICT_FAIL, "%s", err.message);
    else if (!prometheus_is_on(&untried) && json_get_text(running, "reason")[0])
        report_add(report, "prometheus", VERDICT_FAIL, "%s", json_get_text(running, "reason"));
    else
        report_add(report, "prometheus", VERDICT_OK, "%s %s%s%s",
                   prometheus_is_on(&untried) ? "can publish at" : "publishing at", address.text,
                   address.text[0] && options->textfile[0] ? " and " : "", options->textfile);
}

void check_outputs(const struct setup *setup, json_t *report)
{
    CLEANUP(message_deinit) struct message status = {0};
    check_agent(setup->config, &status, report);
    check_troubles(status.body, report);
    check_alerts(setup, status.body, report);
    check_gmond(status.body, report);
    check_statsd(setup->config, report);
    check_prometheus(setup->config, status.body, report);
}
