#include "jobs/identity/layouts.h"

const cfg_opt_t layouts_rule_schema[] = {SETTING("cgroup"), CFG_END()};
