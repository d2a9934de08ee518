/* Names for kernel addresses, kept true while modules and BPF programs come and go. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "profiler/record.h"

struct kernel_names;

/* Reads kallsyms and modules from the folder `proc`. NULL if memory runs out. */
struct kernel_names *kernel_names_create(const char *proc);
void kernel_names_destroy(struct kernel_names *names);
DEFINE_CLEANUP(kernel_names_destroy, struct kernel_names *)

/* How many functions have names; or a negative errno, with the cause and the remedy. */
int kernel_names_check(const struct kernel_names *names, struct error *err);

/* Follows a kernel symbol's coming or going, or a gap. */
void kernel_names_apply(struct kernel_names *names, const struct record *record);

/* The frame of a sample, valid until the next call. Samples must come in order of time. */
struct frame kernel_names_find(struct kernel_names *names, uint64_t address, int64_t time_ns);

uint64_t kernel_names_take_dropped(struct kernel_names *names);
