#include "alerts/options.h"

static const cfg_opt_t rule_schema[] = {
    SETTING("metric"),     SETTING("job"),      SETTING("direction"),
    SETTING("min_effect"), SETTING("above"),    SETTING("below"),
    SETTING("duration"),   SETTING("severity"), CFG_END(),
};

const cfg_opt_t alerts_schema[] = {
    SETTING("enabled"),
    SETTING("workloads"),
    SETTING("min_effect"),
    SETTING("duration"),
    SETTING("accept_after"),
    SETTING_LIST("ignore", "{}"),
    NAMED_SECTIONS("rule", rule_schema),
    SETTING_LIST("command", "{}"),
    SETTING("command_timeout"),
    SETTING("command_user"),
    CFG_END(),
};

int alerts_options_read(cfg_t *section, struct alerts_options *out, struct error *err)
{
    *out =
        (struct alerts_options){.is_enabled = true, .watches_workloads = true, .section = section};
    int status = settings_bool(section, "enabled", &out->is_enabled, err);
    return status < 0 ? status : settings_bool(section, "workloads", &out->watches_workloads, err);
}
