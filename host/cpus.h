/* Sets of CPU numbers, as plain values, and which CPUs this node has. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    CPU_LIMIT = 8192
}; /* the most that Linux can be built for */

struct cpu_set {
    uint64_t words[CPU_LIMIT / 64];
};

static inline bool cpu_set_has(const struct cpu_set *set, int cpu)
{
    return cpu >= 0 && cpu < CPU_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpu_set_add(struct cpu_set *set, int cpu)
{
    set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline void cpu_set_remove(struct cpu_set *set, int cpu)
{
    set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

/* The lowest member above `cpu`, or -1. */
int cpu_set_next(const struct cpu_set *set, int cpu);

// NOLINTBEGIN(bugprone-macro-parentheses): a declarator cannot have them
#define cpu_set_for_each(cpu, set)                                                                 \
    for (int cpu = cpu_set_next((set), -1); (cpu) >= 0; (cpu) = cpu_set_next((set), (cpu)))
// NOLINTEND(bugprone-macro-parentheses)

int cpu_set_count(const struct cpu_set *set);
bool cpu_set_equal(const struct cpu_set *left, const struct cpu_set *right);
void cpu_set_fill(struct cpu_set *set);
void cpu_set_intersect(struct cpu_set *set, const struct cpu_set *other);
void cpu_set_subtract(struct cpu_set *set, const struct cpu_set *other);

/* The kernel's list form, such as "0-3,8-11". An empty text is the empty set. */
int cpu_set_parse(const char *text, struct cpu_set *out, struct error *err);
void cpu_set_format(const struct cpu_set *set, struct buffer *out);
int cpu_set_read(const char *path, struct cpu_set *out, struct error *err);

/* The online CPUs, from the tree at `sysfs` or, if that does not list them, from /sys. */
int cpus_online(const char *sysfs, struct cpu_set *out, struct error *err);

/* The same, for one who keeps asking. */
struct kept_file;
int cpus_online_again(struct kept_file *file, const char *sysfs, struct cpu_set *out);

/* The CPUs that the kernel was told to leave alone, by isolcpus or nohz_full. */
int cpus_isolated(const char *sysfs, struct cpu_set *out, struct error *err);
