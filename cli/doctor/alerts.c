/* Checks of the alerts: what the running agent can tell so far, and whether the command can run. */
#include <string.h>

#include "cli/doctor/checks.h"
#include "cli/shared/show.h"
#include "host/launch.h"

static bool has_failed(const json_t *part)
{
    return strcmp(json_get_text(part, "state"), "failed") == 0;
}

static void watch_check(const struct setup *setup, const json_t *running, json_t *report)
{
    const struct config *config = setup->config;
    const json_t *baselines = json_object_get(running, "baselines");
    if (has_failed(baselines))
        report_add(report, "alerts", VERDICT_WARN, "%s", json_get_text(baselines, "reason"));
    else if (baselines)
        report_add(report, "alerts", VERDICT_OK, "%s", show_alerts_summary(running).text);
    else if (config->alerts.watches_workloads && config->jobs.is_enabled)
        report_add(report, "alerts", VERDICT_OK,
                   "the agent will watch each workload, and any rules");
    else
        report_add(report, "alerts", VERDICT_OK, "the agent will watch only rules, as %s are off",
                   config->jobs.is_enabled ? "workloads" : "jobs");
}

static void command_check(const struct hook_options *hook, const json_t *running, json_t *report)
{
    const char *name = "alert command";
    const char *path = hook->argv[0];
    struct login login;
    struct error err;
    if (login_find(hook->user, &login, &err) < 0)
        report_add(report, name, VERDICT_FAIL, "%s; change `command_user`", err.message);
    else if (launch_probe(path, &login, &err) < 0)
        report_add(report, name, VERDICT_FAIL,
                   "%s as %s %s; check the path, its mode and `command_user`", path, login.name,
                   err.message);
    else if (has_failed(running))
        report_add(report, name, VERDICT_WARN, "the last time, %s",
                   json_get_text(running, "reason"));
    else
        report_add(report, name, VERDICT_OK, "%s can run as %s; it was not started", path,
                   login.name);
}

void check_alerts(const struct setup *setup, const json_t *status, json_t *report)
{
    if (!setup->config->alerts.is_enabled) {
        report_add(report, "alerts", VERDICT_OFF, "the config has turned them off");
        return;
    }
    const json_t *running = json_object_get(status, "alerts");
    watch_check(setup, running, report);
    if (setup->config->hook.argv[0])
        command_check(&setup->config->hook, json_object_get(running, "command"), report);
}
