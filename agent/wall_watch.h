/*
 * Keeps wall-clock profiling on for the jobs that the config chooses. That is the work of a second
 * profiler process, which is there only while such a job is. So its samples cannot get into the CPU
 * profile, and nothing that holds it up costs that a frame. It belongs to the loop's thread.
 */
#pragma once

#include "agent/profiler_link.h"

/* Starts as {0}. */
struct wall_watch {
    struct profiler_link *link; /* NULL while no job is chosen */
    size_t job_count;
    size_t process_count;
    size_t unfollowed_count; /* processes past the cap */
    int64_t wanted_ns;       /* when a chosen job last had a process */
    uint64_t dropped;        /* since the start */
};

struct agent;

/* Tells the profiler which processes are chosen. To be called about once a second. */
void wall_watch_tick(struct agent *agent);

/* Ends a profiler that has had no work for a while. To be called before a window is cut. */
void wall_watch_retire(struct agent *agent);

/* Follows a new config. No cut or peek may be pending. */
void wall_watch_follow(struct agent *agent);

/* Gives the window what is the chosen jobs' of a cut or peek, and takes the result's profile. */
void wall_watch_fill(struct agent *agent, struct window *window, struct profiler_result result);

/* The `wall` object of `perfgauge status --json`. */
json_t *wall_watch_status(const struct agent *agent, bool is_trusted);
