/*
 * libpfm4, loaded only while it is needed. Relocating its tables for every CPU ever made takes
 * 2.3 MB that no other process shares, and only the making of a plan has a use for them. The
 * library has no locks, so one thread at a time.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

/* After the kernel's header, or libpfm4 would declare its own older copy of it. */
#include <perfmon/pfmlib_perf_event.h>

struct libpfm {
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_get_pmu_info) *get_pmu_info;
    __typeof__(pfm_get_event_next) *get_event_next;
    __typeof__(pfm_get_event_info) *get_event_info;
    __typeof__(pfm_get_event_attr_info) *get_event_attr_info;
    __typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
    __typeof__(pfm_strerror) *strerror;
};

/* Loads the library unless it is loaded. `out` holds until libpfm_unload(). */
int libpfm_load(struct libpfm *out, struct error *err);
void libpfm_unload(void);
