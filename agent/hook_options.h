/* The keys of the config's `alerts` section that say what to run for a finding. */
#pragma once

#include "base/settings.h"
#include "host/launch.h"

enum {
    HOOK_MAX_WORDS = 64
};

/* The texts belong to the config. */
struct hook_options {
    const char *argv[HOOK_MAX_WORDS + 1]; /* ends in NULL, and is empty if there is no command */
    const char *user;                     /* NULL for the default */
    int64_t timeout_ns;
    struct login login;         /* of `user`, once that has been looked up */
    struct error login_problem; /* empty if `login` is good */
};

int hook_options_read(cfg_t *section, struct hook_options *out, struct error *err);

/* Fills `login` or `login_problem`, if there is a command. It may wait for the name service. */
void hook_options_look_up(struct hook_options *options);

bool hook_options_equal(const struct hook_options *left, const struct hook_options *right);
