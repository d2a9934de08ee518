/*
 * The module's one thread. It runs the subscription and keeps a copy of the vitals for gmond's
 * handlers, which therefore never wait for the agent.
 */
#pragma once

#include "gmond_module/subscription.h"

struct worker;

/*
 * Gives the agent a moment to answer before it returns. That subscribes while gmond is still root,
 * and keeps gmond's first collection from reporting a healthy agent as down.
 */
int worker_start(const struct subscription_options *options, struct worker **out,
                 struct error *err);

/* Returns at once, as gmond crashes after a slow cleanup. Accepts NULL. */
void worker_stop(struct worker *worker);
DEFINE_CLEANUP(worker_stop, struct worker *)

struct vitals worker_vitals(struct worker *worker);
