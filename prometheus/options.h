/* The config's `prometheus` section. */
#pragma once

#include <limits.h>

#include "base/settings.h"
#include "host/socket.h"

enum {
    PROMETHEUS_MAX_TOP = 100
};

/* How many get a series of their own. 0 also takes such names out of regressions. */
struct name_caps {
    size_t jobs;
    size_t frames;
};

/* A plain value. */
struct prometheus_options {
    struct endpoint listen;  /* of size 0 if there is no endpoint */
    char textfile[PATH_MAX]; /* absolute, or empty */
    struct name_caps caps;
    int64_t interval_ns;
};

extern const cfg_opt_t prometheus_schema[];

/* `root` need not have the section. */
int prometheus_options_read(cfg_t *root, int64_t interval_ns, struct prometheus_options *out,
                            struct error *err);

static inline bool prometheus_is_on(const struct prometheus_options *options)
{
    return options->listen.size > 0 || options->textfile[0];
}

/* "ADDRESS:PORT", "[ADDRESS]:PORT", "localhost:PORT", or ":PORT" for every address. */
int prometheus_listen_parse(const char *text, struct endpoint *out, struct error *err);
