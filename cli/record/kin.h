/*
 * Which processes descend from one, at the point that a stream of the whole node's records has
 * reached. It takes one bit for each pid that there can be. One thread at a time.
 */
#pragma once

#include "host/family.h"
#include "profiler/record.h"

enum {
    KIN_PID_LIMIT = 1 << 22 /* the kernel's own */
};

struct kin {
    pid_t root;
    bool awaits_exec; /* until then the root is no member, as it still runs our code */
    uint64_t members[KIN_PID_LIMIT / 64];
};

void kin_add(struct kin *kin, const struct family *family);
void kin_apply(struct kin *kin, const struct record *record);
bool kin_has(const struct kin *kin, pid_t pid);
