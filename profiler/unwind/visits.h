/*
 * The latest lookups, one for each file, which may keep their files open until they are let go and
 * their indexes and images for longer. They run on the readers' threads. It starts as zeros but for
 * the first two fields, and belongs to one thread.
 */
#pragma once

#include "profiler/symbols/readers.h"
#include "profiler/unwind/lookup.h"

enum {
    VISITS_MAX = 12,
    VISITS_MAX_IMAGE_BYTES = 768 << 10, /* all together */
};

struct visit {
    uint64_t key;
    uint64_t turn;
    int64_t image_until_ns;
    struct rule_lookup *lookup; /* NULL in a free slot */
};

struct visits {
    const struct machine *machine;
    struct readers *readers;
    struct visit slots[VISITS_MAX];
    uint64_t turn; /* how many have run */
    uint64_t turn_at_let_go;
};

void visits_deinit(struct visits *visits);

/* The visit to the file that `key` stands for, set to go through that witness; or NULL. */
struct visit *visits_prepare(struct visits *visits, uint64_t key, const struct wanted_file *wanted,
                             int64_t deadline_ns);

/* What the images leave of their budget. */
size_t visits_image_room_bytes(const struct visits *visits);

/* The lookup's status, or the readers' refusal. After -ETIMEDOUT the slot is free. */
int visits_run(struct visits *visits, struct visit *visit, int64_t deadline_ns);

void visits_let_go(struct visits *visits);
