/* What a JVM's own threads are for, by the names that it gives them. One thread at a time. */
#pragma once

#include "base/map.h"
#include "profiler/record.h"

#define ROLE_GC "[GC]"
#define ROLE_COMPILER "[JIT compiler]"
#define ROLE_VM "[VM]"

/* NULL for any other thread. */
const char *role_of_name(const char *thread_name);

/* A cache by thread, which starts afresh when it is full. */
struct map roles_empty(void);
const char *roles_find(struct map *roles, const struct record *sample);
