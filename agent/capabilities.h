/* Which of root's capabilities a config needs. What the agent gives up, no reload brings back. */
#pragma once

#include "agent/setup.h"
#include "model/json.h"

/* Gives up those that no config needs, for a process that starts agents. */
int capabilities_fit_any(struct error *err);

/* What one setting takes. */
struct capability_need {
    const char *use;    /* in words; NULL if the setting is off */
    const char *folder; /* follows those words, or is NULL. It belongs to the config */
    int folder_length;
    uint64_t set;
};

struct capability_needs {
    struct capability_need each[9];
};

/* What `setup` needs. setup_check_writers() tells the other argument. */
struct capability_needs capabilities_needed(const struct setup *setup,
                                            struct foreign_folders foreign);
uint64_t capabilities_sum(const struct capability_needs *needs);

/*
 * Refuses a new or changed setting that needs some that were dropped. One that is as in `old`
 * passes, even if the node has changed under it: the reload makes that no worse.
 */
int capabilities_check(const struct capability_needs *old, const struct capability_needs *next,
                       uint64_t dropped, struct error *err);

/* The names of those that we hold. */
json_t *capabilities_status(void);
