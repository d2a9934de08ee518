/* perfgauge.conf, read and checked. Commands that only talk to the agent stop at this step. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "agent/hook_options.h"
#include "agent/hot.h"
#include "agent/wall_settings.h"
#include "alerts/options.h"
#include "base/settings.h"
#include "history/options.h"
#include "jobs/options.h"
#include "prometheus/prometheus.h"
#include "reports/spool_options.h"
#include "statsd/statsd.h"

#define CONFIG_DEFAULT_PATH "/etc/perfgauge/perfgauge.conf"
#define CPU_BUDGET_AUTO (-1.0)

struct config {
    char path[PATH_MAX];   /* absolute; empty if there is no file */
    char source[PATH_MAX]; /* what to read next time: absolute, but with its links as they are */
    uint64_t digest;       /* of the content */
    cfg_t *root;           /* owns the strings below */
    int64_t interval_ns;
    const char *socket;
    const char *state_dir;
    const char *sysfs;
    bool should_share;
    int64_t max_pause_ns;
    double cpu_budget_pct; /* of one core; 0 if it is off, or CPU_BUDGET_AUTO */
    int top;
    struct hot_options hot;
    struct jobs_options jobs;
    struct wall_settings wall;
    struct history_options history;
    struct alerts_options alerts;
    struct hook_options hook;
    struct spool_options spool;
    struct statsd_options statsd; /* off if it has no address */
    struct prometheus_options prometheus;
};

/* A NULL path is the default one, which need not exist. */
int config_load(const char *path, struct config **out, struct error *err);
void config_destroy(struct config *config);
DEFINE_CLEANUP(config_destroy, struct config *)

/* The socket that a config names, though it may have errors elsewhere. `out` has PATH_MAX bytes. */
int config_find_socket(const char *path, char *out);
