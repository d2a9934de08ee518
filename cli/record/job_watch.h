/* One running job, found and followed as the agent does it, but in this process. */
#pragma once

#include "agent/config.h"
#include "base/cleanup.h"
#include "host/node.h"
#include "host/process.h"

struct job_watch;

/* `id` is as for `perfgauge job`. It borrows all three. -ENODATA if no such job is running. */
int job_watch_create(const struct config *config, const struct node *node, const char *id,
                     struct job_watch **out, struct error *err);
void job_watch_destroy(struct job_watch *watch);
DEFINE_CLEANUP(job_watch_destroy, struct job_watch *)

/* Call it several times a second, and before asking about what has happened since the last time. */
void job_watch_catch_up(struct job_watch *watch);

/* `cgroup_id` is 0 if it is not known. */
bool job_watch_has(const struct job_watch *watch, pid_t pid, uint64_t cgroup_id, int64_t time_ns);

/* Not this process and its scribe, which are in a job that has itself recorded. */
void job_watch_visit_processes(const struct job_watch *watch, pid_visit_fn *visit, void *context);

/* On the monotonic clock; 0 while it runs. */
int64_t job_watch_ended_ns(const struct job_watch *watch);
