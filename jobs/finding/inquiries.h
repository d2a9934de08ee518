/*
 * When to ask the inquirer, and what to make of its findings: a job's user and name, and the jobs
 * that have no cgroup and are known only by their processes' environment. It belongs to the loop's
 * thread.
 */
#pragma once

#include "jobs/finding/census.h"

struct inquiries;

/* `on_change` is called from the loop when processes change hands, so that counting can follow. */
int inquiries_create(struct event_base *loop, struct census *census, bool reads_environments,
                     void (*on_change)(void *context), void *context, struct inquiries **out,
                     struct error *err);
void inquiries_destroy(struct inquiries *inquiries);

/* Follows the census's new layouts, and looks at all processes again. */
void inquiries_renew(struct inquiries *inquiries, bool reads_environments);

/* A process has come into a job, or begun a program there. `pid` may be 0. */
void inquiries_note_arrival(struct inquiries *inquiries, struct entry *entry, pid_t pid);

void inquiries_note_exec(struct inquiries *inquiries, pid_t pid, int64_t time_ns);

/* Some execs went unseen, so all processes need a look. */
void inquiries_note_loss(struct inquiries *inquiries);

/* To be called once a second. */
void inquiries_tick(struct inquiries *inquiries);

/* Whether a tick would do nothing. */
bool inquiries_may_rest(const struct inquiries *inquiries);
