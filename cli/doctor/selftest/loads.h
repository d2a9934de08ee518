/*
 * Work of a known amount. Each step takes a short time on the calling thread, and returns how many
 * of its units it did, or a negative errno.
 */
#pragma once

#include "cli/doctor/selftest/stage.h"

typedef int64_t load_step_fn(struct stage *stage);

/* Turns of a loop. The two figures hold only where the loop is written in assembly. */
int64_t load_loop(struct stage *stage);
bool load_loop_is_counted(const struct stage *stage);
enum {
    LOOP_INSTRUCTIONS = 50,
    LOOP_CYCLES = 32, /* its longest chain of additions, which take one cycle each */
};

/* These need the stage's memory: bytes read, bytes copied, and lines fetched one after another. */
int64_t load_read(struct stage *stage);
int64_t load_copy(struct stage *stage);
int64_t load_chase(struct stage *stage);

/* Branches that go either way at random. */
int64_t load_branches(struct stage *stage);

/* Operations on doubles, singly and in vectors of so many bits. The wide ones need a test first. */
int64_t load_flops_scalar(struct stage *stage);
int64_t load_flops_128(struct stage *stage);
int64_t load_flops_256(struct stage *stage);
int64_t load_flops_512(struct stage *stage);
bool load_has_flops_256(const struct stage *stage);
bool load_has_flops_512(const struct stage *stage);

/* Page faults, context switches and migrations. */
int64_t load_faults(struct stage *stage);
int64_t load_switches(struct stage *stage);
int64_t load_migrations(struct stage *stage);
bool load_can_migrate(const struct stage *stage);

/* A little of most of those, so that any common event moves. It needs the stage's memory. */
int64_t load_mixed(struct stage *stage);
