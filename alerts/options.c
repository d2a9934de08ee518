#include "alerts/options.h"

const cfg_opt_t alerts_schema[] = {
    SETTING("enabled"),
    SETTING("workloads"),
    SETTING_LIST("command", "{}"),
    SETTING("command_timeout"),
    CFG_END(),
};

int alerts_options_read(cfg_t *section, struct alerts_options *out, struct error *err)
{
    *out =
        (struct alerts_options){.is_enabled = true, .watches_workloads = true, .section = section};
    int status = settings_bool(section, "enabled", &out->is_enabled, err);
    return status < 0 ? status : settings_bool(section, "workloads", &out->watches_workloads, err);
}
