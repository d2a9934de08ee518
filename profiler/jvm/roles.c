#include "profiler/jvm/roles.h"

#include "base/text.h"
#include "host/file.h"

enum {
    ROLES_MAX = 4096,
};

/* A thread begins with its creator's name, so the first reading is soon checked. */
#define FIRST_TRUST_NS (20 * NS_PER_MS)
#define TRUST_NS (30 * NS_PER_SEC)

struct known_role {
    const char *role;
    int64_t until_ns;
};

/* The kernel keeps 15 characters of a name. */
static const struct {
    const char *prefix;
    const char *role;
} prefixes[] = {
    {"GC Thread#", ROLE_GC},
    {"G1 ", ROLE_GC},
    {"ZDirector", ROLE_GC},
    {"ZDriver", ROLE_GC},
    {"ZStat", ROLE_GC},
    {"ZUncommitter", ROLE_GC},
    {"ZUnmapper", ROLE_GC},
    {"ZWorker", ROLE_GC},
    {"XDirector", ROLE_GC},
    {"XDriver", ROLE_GC},
    {"XStat", ROLE_GC},
    {"XUncommitter", ROLE_GC},
    {"XUnmapper", ROLE_GC},
    {"XWorker", ROLE_GC},
    {"RuntimeWorker#", ROLE_GC},
    {"Shenandoah ", ROLE_GC},
    {"StringDedup", ROLE_GC},
    {"C1 CompilerThre", ROLE_COMPILER},
    {"C2 CompilerThre", ROLE_COMPILER},
    {"JVMCI", ROLE_COMPILER},
    {"Sweeper thread", ROLE_COMPILER},
    {"VM Thread", ROLE_VM},
    {"VM Periodic Tas", ROLE_VM},
    {"Service Thread", ROLE_VM},
    {"Monitor Deflati", ROLE_VM},
    {"Notification Th", ROLE_VM},
    {"Signal Dispatch", ROLE_VM},
    {"Attach Listener", ROLE_VM},
    {"ArchiveWorkerTh", ROLE_VM},
    {"JFR Recorder Th", ROLE_VM},
    {"JFR Sampler Thr", ROLE_VM},
    {"JFR Thread Samp", ROLE_VM},
};

const char *role_of_name(const char *thread_name)
{
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(thread_name, prefixes[i].prefix))
            return prefixes[i].role;
    return NULL;
}

struct map roles_empty(void)
{
    return MAP_OF(struct known_role, ROLES_MAX);
}

const char *roles_find(struct map *roles, const struct record *sample)
{
    if (roles->count == ROLES_MAX)
        map_deinit(roles);
    struct known_role *known = map_add(roles, (uint64_t)sample->tid);
    if (!known || sample->time_ns < known->until_ns)
        return known ? known->role : NULL;
    char name[32];
    if (file_read_line(name, sizeof name, "/proc/%d/task/%d/comm", sample->pid, sample->tid) >= 0)
        known->role = role_of_name(name);
    known->until_ns = sample->time_ns + (known->until_ns ? TRUST_NS : FIRST_TRUST_NS);
    return known->role;
}
