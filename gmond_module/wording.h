/* A metric as Ganglia names and describes it, in text that is safe in its XML. */
#pragma once

#include "model/metric.h"

#define WORDING_PREFIX "perf_"

/* Together these stay well within one of gmond's datagrams. */
struct wording {
    char name[sizeof WORDING_PREFIX + METRIC_MAX_NAME];
    char group[64];
    char title[128];
    char units[48];
    char description[400];
};

struct wording wording_of(const struct metric *metric);
