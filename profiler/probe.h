/* What the profiler can do on this node, found out by doing it. */
#pragma once

#include "profiler/options.h"

struct probe_result {
    bool ok;
    struct error note; /* what was found, or the cause and the remedy */
};

struct profiler_probe {
    struct probe_result sampling;
    struct probe_result user_names;
    struct probe_result kernel_names;
    struct probe_result other_processes;
    struct probe_result debug_files;
};

/* Runs in the calling process, with its privileges, and takes less than a second. */
void profiler_probe(const struct profiler_options *options, struct profiler_probe *out);
