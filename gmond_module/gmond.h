/* What the module learns from the gmond that loaded it, and its way into gmond's log. */
#pragma once

#include <gm_metric.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/macros.h"

/* The strings belong to gmond and last as long as it does. */
struct gmond {
    const char *config;    /* `param config`, or NULL */
    const char *program;   /* `param agent`, or NULL */
    const char *user;      /* whom gmond becomes after init, or NULL */
    uid_t uid;             /* its uid from then on */
    size_t socket_metrics; /* `param socket_metrics`, or its default */
    int64_t spread_ns;     /* `param spread`, else wide for a deaf gmond, else 0 */
    bool is_listing;       /* -m or -b: it prints and exits */
    bool is_daemon;
    bool is_mute;
    bool is_deaf;
    bool is_unicast; /* a send channel names a host */
    char hostname[256];
    char spoof_host[512]; /* "IP:NAME" under override_hostname, else empty */
};

/* Only during init. */
void gmond_inspect(const mmodule *module, struct gmond *out);

/* Keeps metrics that expire from setting off a fault in gmond. Only during init. */
void gmond_guard_override(const struct gmond *gmond);

/* Has a gmond that would send its metadata only once send it this often. Only during init. */
void gmond_repeat_metadata(const struct gmond *gmond, int interval_sec);

/* Any thread may log. */
void gmond_log(const char *format, ...) PRINTF_LIKE(1, 2);
