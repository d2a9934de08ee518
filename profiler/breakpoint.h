/* Perf events on the CPU's breakpoints, which sample each entry of a function in user mode. */
#pragma once

#include "host/perf.h"

struct perf_event_attr breakpoint_attr_for(uint64_t address, uint64_t sample_type);

/* Puts the cause of a failure to set one in a process, and its remedy, in `err`. */
int breakpoint_explain(int status, pid_t pid, struct error *err);
