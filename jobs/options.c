#include "jobs/options.h"

#include "jobs/identity/layouts.h"

enum {
    DEFAULT_SLOTS = 4,
    MAX_SLOTS = 32,
};

const cfg_opt_t jobs_schema[] = {
    SETTING("enabled"),
    SETTING("environment"),
    SETTING("slots"),
    SETTING_LIST("slot_metrics", "{}"),
    SETTING_LIST("schedulers",
                 "{slurm, htcondor, pbs, lsf, yarn, kubernetes, docker, podman, systemd}"),
    NAMED_SECTIONS("rule", layouts_rule_schema),
    CFG_END(),
};

int jobs_options_read(cfg_t *section, struct jobs_options *out, struct error *err)
{
    *out =
        (struct jobs_options){.is_enabled = true, .reads_environments = true, .section = section};
    uint64_t slots = DEFAULT_SLOTS;
    int status = settings_bool(section, "enabled", &out->is_enabled, err);
    if (status == 0)
        status = settings_bool(section, "environment", &out->reads_environments, err);
    if (status == 0)
        status = settings_integer(section, "slots", 0, MAX_SLOTS, &slots, err);
    out->slots = (int)slots;
    return status;
}
