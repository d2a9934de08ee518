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

/*
 * gmetad rounds a cluster's sum to the decimals of one host's value, so an idle host's "0" would
 * make it whole. This pads the number of a metric that can have a fraction.
 */
struct number_text wording_pad_number(const struct metric *metric, const char *number);
