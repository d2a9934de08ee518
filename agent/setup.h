/*
 * A config applied to this node: every event looked up, and the catalogue made. It opens no
 * counter, so it is harmless beside a running agent and needs no privilege.
 */
#pragma once

#include "agent/config.h"
#include "agent/folders.h"
#include "counters/plan.h"
#include "jobs/identity/layouts.h"
#include "profiler/options.h"

struct setup {
    const struct config *config; /* not owned */
    char presets[PATH_MAX];      /* their folder */
    struct node *node;
    struct catalogue *catalogue;
    struct plan *plan;
    struct catalogue *usage_catalogue; /* of what is counted for each job */
    struct layouts *layouts;

    enum {
        PROFILE_OFF,
        PROFILE_ON,
        PROFILE_UNSUPPORTED
    } profile;
    struct error profile_problem; /* why it is unsupported */
    struct event sampled;
    struct profiler_options profiler;
    struct profiler_options wall; /* all zeros without a wall section */
};

int setup_create(const struct config *config, bool wants_all_presets, struct setup **out,
                 struct error *err);
void setup_destroy(struct setup *setup);
DEFINE_CLEANUP(setup_destroy, struct setup *)

/*
 * Refuses, for root, a config, preset, state folder or socket that an untrusted user can change.
 * `foreign` is as for folders_check(), and may be NULL.
 */
int setup_check_writers(const struct setup *setup, struct foreign_folders *foreign,
                        struct error *err);

/* Whether the profile takes one of the cores' hardware counters. */
bool setup_samples_on_pmu(const struct setup *setup);

/* The node alone, for commands that need no plan. */
int setup_node(const struct config *config, struct node **out, struct error *err);

/* Fills in where to sample `event`, whose name `options` has. */
int setup_targets(const struct node *node, const struct event *event,
                  struct profiler_options *options, struct error *err);
