/* `alerts --nagios`: the open findings as a plugin for Nagios, Icinga and their kin. */
#pragma once

#include <stdbool.h>

/* Whether the verb's arguments ask for it. This is known first, because bad usage is UNKNOWN. */
bool nagios_is_wanted(int argc, char **argv);

/* Returns the plugin's exit status. All that it prints goes to standard output. */
int nagios_run(int argc, char **argv);
