/*
 * From windows to findings: it follows each workload's efficiency and function shares, and the
 * config's rules. It reads no clock and no file, so days of windows run in a moment. Every table
 * in it is capped. One thread at a time.
 */
#pragma once

#include "alerts/options.h"
#include "model/json.h"

struct watch_request {
    const struct alerts_options *options;
    const struct catalogue *catalogue;       /* the node's */
    const struct catalogue *usage_catalogue; /* what is counted for each job */
    int64_t interval_ns;
    uint64_t seed; /* for the findings' ids */
};

/* Adds `regressions` and `regression_text`. */
int watch_add_metrics(struct catalogue *catalogue, struct error *err);

struct watch;

/* Fails with the place of a bad rule. It copies what it needs, and is cheap enough for a check. */
int watch_create(const struct watch_request *request, struct watch **out, struct error *err);
void watch_destroy(struct watch *watch);
DEFINE_CLEANUP(watch_destroy, struct watch *)

/* Takes a window that is complete but for its findings and the two metrics, and fills those in. */
void watch_observe(struct watch *watch, struct window *window);

/* Adds the open findings and the two metrics, and learns nothing: for a scrap of a window. */
void watch_show(const struct watch *watch, struct window *window);

/* The open findings, the worst first. They last until the watch next changes. */
size_t watch_open_count(const struct watch *watch);
const struct finding *watch_open(const struct watch *watch, size_t index);

/* Takes the finding's level for the usual one, and closes it in the next window. Or -ENOENT. */
int watch_accept(struct watch *watch, uint64_t id);

/*
 * What is watched, as [{"workload", "rule", "metric", "function", "state", "usual", "limit",
 * "windows"}]. The state is "learning", "steady", "suspecting", "open" or "idle"; for a rule also
 * "missing" if it gets no values, and "accepted" if it is past its limit by consent. `uid` limits
 * it to the node's series and that user's workloads, unless it is JOB_NO_UID.
 */
json_t *watch_list(const struct watch *watch, uid_t uid);

struct watch_counts {
    size_t workloads;
    size_t series;    /* that can tell a change now */
    size_t learning;  /* that have too little data */
    uint64_t dropped; /* workloads and findings that found no room, since the start */
};

struct watch_counts watch_count(const struct watch *watch);

/* Baselines and open findings in a versioned byte form, of bounded size. */
void watch_encode(const struct watch *watch, struct buffer *out);

/*
 * Into a new watch, whose config may differ: what is no longer watched lapses in the next window.
 * It trusts nothing, and changes nothing if it fails: -EBADMSG, or -EPROTO for a newer format.
 */
int watch_restore(struct watch *watch, const void *bytes, size_t size, struct error *err);
