/*
 * Keeps a node with many sockets from filling gmetad's disk: each name there is a file for ever.
 * The NAME_socketN of one NAME go to Ganglia all or none, in catalogue order while they fit.
 */
#pragma once

#include <stdbool.h>

#include "model/metric.h"

enum {
    SOCKETS_DEFAULT_METRICS = 7, /* keeps the default set within 48 RRD files */
};

/* True of every metric that is not a socket's. `most` counts the names of all sockets together. */
bool sockets_admit(const struct catalogue *catalogue, size_t index, size_t most);
