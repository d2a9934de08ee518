/* Which of root's capabilities a config needs. What the agent gives up, no reload brings back. */
#pragma once

#include "agent/setup.h"
#include "model/json.h"

/* Gives up those that no config needs, for a process that starts agents. */
int capabilities_fit_any(struct error *err);

/* What `setup` needs. setup_check_writers() tells the other argument. */
uint64_t capabilities_needed(const struct setup *setup, bool has_foreign_folder);

/* Refuses a config that needs some that were dropped. */
int capabilities_check(uint64_t needed, uint64_t dropped, struct error *err);

/* The names of those that we hold. */
json_t *capabilities_status(void);
