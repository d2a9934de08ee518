#include "profiler/jvm/jvms.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/maps.h"
#include "profiler/binaries.h"
#include "profiler/jvm/roles.h"

#define FIRST_RETRY_NS (5 * NS_PER_MS)
/* A library that has only just been loaded may lack what it will soon have. */
#define DOUBTED_PAUSE_NS (50 * NS_PER_MS)
#define LONGEST_RETRY_NS (10 * NS_PER_SEC)
/* A JVM's last samples are lost to its exit, and all of them if it ends before it is noticed. */
#define BUSY_PATIENCE_NS (100 * NS_PER_MS)
#define BUSY_FOR_NS (2 * NS_PER_SEC)
#define YOUNG_FOR_NS (20 * NS_PER_SEC)
#define ALERT_PATIENCE_NS (400 * NS_PER_MS)
#define ALERT_FOR_NS (300 * NS_PER_SEC)

struct followed {
    struct hotspot *jvm;
    uint64_t code_address;
    int64_t sampled_ns;
    int64_t found_ns;
    int64_t retry_ns; /* when to try to open it */
    int64_t pause_ns;
};

static int read_live(void *context UNUSED, pid_t pid, const struct memory_piece *pieces,
                     size_t count)
{
    ssize_t size = memory_read(pid, pieces, count);
    if (size < 0)
        return (int)size;
    for (size_t i = 0; i < count; i++)
        size -= (ssize_t)pieces[i].size;
    return size == 0 ? 0 : -EFAULT;
}

struct jvm_memory jvm_memory_live(void)
{
    return (struct jvm_memory){.read = read_live};
}

bool jvm_is_library(const char *path)
{
    return text_ends_with(path, "/" JVM_LIBRARY) ||
           text_ends_with(path, "/" JVM_LIBRARY DELETED_MARK);
}

struct library_search {
    uint64_t candidate;
    uint64_t start;
};

/* The file may also be mapped as plain data, so it is the start before its code that counts. */
static void note_library(const struct map_entry *entry, void *context)
{
    struct library_search *search = context;
    if (search->start || !jvm_is_library(entry->path))
        return;
    if (entry->offset == 0)
        search->candidate = entry->start;
    if (entry->is_executable)
        search->start = search->candidate;
}

int jvm_find_library(pid_t pid, uint64_t *start)
{
    struct library_search search = {0};
    int status = maps_read(pid, note_library, &search);
    *start = search.start;
    return status;
}

static int jvm_open(struct hotspots *all, pid_t pid, struct hotspot **out, struct error *err)
{
    uint64_t library;
    int status = jvm_find_library(pid, &library);
    if (status < 0)
        return error_set(err, status, "cannot read its mappings");
    if (!library)
        return error_set(err, -ENOENT, "it has not loaded " JVM_LIBRARY);
#if defined(__x86_64__)
    return hotspot_open(all, pid, library, out, err);
#else
    (void)all, (void)out;
    return error_set(err, -ENOTSUP, "Java frames are walked only on x86-64");
#endif
}

int jvm_check(pid_t pid, struct error *err)
{
    struct hotspots *all = hotspots_create(jvm_memory_live());
    if (!all)
        return error_no_memory(err);
    struct hotspot *jvm = NULL;
    int status = jvm_open(all, pid, &jvm, err);
    if (status == 0)
        hotspot_close(jvm);
    hotspots_destroy(all);
    return status;
}

static bool close_each(uint64_t pid UNUSED, void *value, void *context UNUSED)
{
    struct followed *followed = value;
    if (followed->jvm)
        hotspot_close(TAKE(followed->jvm));
    return false;
}

static void forget(struct jvms *jvms, uint64_t pid)
{
    struct followed *followed = map_find(&jvms->by_pid, pid);
    if (!followed)
        return;
    close_each(pid, followed, NULL);
    map_remove(&jvms->by_pid, pid);
}

static void forget_all(struct jvms *jvms)
{
    map_sweep(&jvms->by_pid, close_each, NULL);
    map_deinit(&jvms->by_pid);
    map_deinit(&jvms->roles);
}

uint64_t jvms_dropped(const struct jvms *jvms)
{
    return jvms->dropped + (jvms->hotspots ? hotspots_dropped(jvms->hotspots) : 0);
}

void jvms_deinit(struct jvms *jvms)
{
    forget_all(jvms);
    jvms->dropped = jvms_dropped(jvms);
    if (jvms->hotspots)
        hotspots_destroy(TAKE(jvms->hotspots));
}

struct stalest {
    uint64_t pid;
    int64_t sampled_ns;
};

static bool note_stalest(uint64_t pid, void *value, void *context)
{
    const struct followed *followed = value;
    struct stalest *stalest = context;
    if (followed->sampled_ns < stalest->sampled_ns)
        *stalest = (struct stalest){pid, followed->sampled_ns};
    return true;
}

static struct followed *follow(struct jvms *jvms, pid_t pid, uint64_t code_address)
{
    struct followed *followed = map_find(&jvms->by_pid, (uint64_t)pid);
    if (followed && followed->code_address == code_address)
        return followed;
    forget(jvms, (uint64_t)pid);
    if (jvms->by_pid.count == JVMS_MAX) {
        struct stalest stalest = {.sampled_ns = INT64_MAX};
        map_sweep(&jvms->by_pid, note_stalest, &stalest);
        forget(jvms, stalest.pid);
        jvms->dropped++;
    }
    followed = map_add(&jvms->by_pid, (uint64_t)pid);
    if (followed)
        *followed = (struct followed){.code_address = code_address, .pause_ns = FIRST_RETRY_NS};
    return followed;
}

static pid_t *shunned_find(struct jvms *jvms, pid_t pid)
{
    for (size_t i = 0; i < jvms->shunned_count; i++)
        if (jvms->shunned[i] == pid)
            return &jvms->shunned[i];
    return NULL;
}

void jvms_shun(struct jvms *jvms, pid_t pid)
{
    if (!shunned_find(jvms, pid) && jvms->shunned_count < ARRAY_SIZE(jvms->shunned))
        jvms->shunned[jvms->shunned_count++] = pid;
}

static void try_to_open(struct jvms *jvms, struct followed *followed, pid_t pid)
{
    if (shunned_find(jvms, pid)) {
        followed->retry_ns = INT64_MAX;
        return;
    }
    struct error err;
    int status = jvm_open(jvms->hotspots, pid, &followed->jvm, &err);
    bool may_pass = status == -EAGAIN || status == -ENOMEM || status == -EMFILE ||
                    followed->pause_ns < DOUBTED_PAUSE_NS;
    followed->retry_ns =
        may_pass || status == 0 ? clock_monotonic_ns() + followed->pause_ns : INT64_MAX;
    followed->pause_ns = MIN(followed->pause_ns * 3 / 2, LONGEST_RETRY_NS);
}

static bool prepare(struct jvms *jvms)
{
    if (!jvms->hotspots) {
        jvms->by_pid = MAP_OF(struct followed, JVMS_MAX);
        jvms->roles = roles_empty();
        jvms->hotspots = hotspots_create(jvm_memory_live());
    }
    if (jvms->hotspots && !jvms->is_aged)
        hotspots_age(jvms->hotspots, clock_monotonic_ns());
    jvms->is_aged = true;
    return jvms->hotspots;
}

struct hotspot *jvms_find(struct jvms *jvms, const struct record *sample, uint64_t code_address)
{
    struct followed *followed = prepare(jvms) ? follow(jvms, sample->pid, code_address) : NULL;
    if (!followed)
        return NULL;
    followed->sampled_ns = sample->time_ns;
    if (!followed->found_ns)
        followed->found_ns = sample->time_ns;
    if (sample->time_ns - followed->found_ns < YOUNG_FOR_NS && followed->retry_ns != INT64_MAX)
        jvms->young_ns = sample->time_ns;
    if (!followed->jvm && clock_monotonic_ns() >= followed->retry_ns)
        try_to_open(jvms, followed, sample->pid);
    if (followed->jvm)
        jvms->seen_ns = jvms->sampled_ns = sample->time_ns;
    return followed->jvm;
}

void jvms_apply(struct jvms *jvms, const struct record *record)
{
    enum record_kind kind = record->kind;
    if (kind == RECORD_MAP && jvm_is_library(record->map.path))
        jvms->seen_ns = jvms->young_ns = record->time_ns;
    pid_t *shunned = kind == RECORD_EXIT ? shunned_find(jvms, record->tid) : NULL;
    if (shunned)
        *shunned = jvms->shunned[--jvms->shunned_count];
    if (!jvms->hotspots)
        return;
    if (kind == RECORD_GAP)
        forget_all(jvms);
    if (kind != RECORD_EXEC && kind != RECORD_FORK && kind != RECORD_EXIT)
        return;
    map_remove(&jvms->roles, (uint64_t)record->tid);
    if (record->pid == record->tid)
        forget(jvms, (uint64_t)record->pid);
}

void jvms_let_go(struct jvms *jvms)
{
    jvms->is_aged = false;
    bool is_long_unused = jvms->hotspots && jvms->by_pid.count == 0 &&
                          clock_monotonic_ns() - jvms->seen_ns > ALERT_FOR_NS;
    if (is_long_unused)
        jvms_deinit(jvms);
    if (jvms->cut_ns && !jvms_want_deep_copies(jvms, clock_monotonic_ns()))
        jvms->cut_ns = 0;
}

bool jvms_want_deep_copies(const struct jvms *jvms, int64_t now_ns)
{
    return jvms->cut_ns && now_ns - jvms->sampled_ns < ALERT_FOR_NS;
}

static bool has_launcher_library(const char *program)
{
    char path[PATH_MAX + 32];
    if (!realpath(program, path))
        return false;
    char *name = strrchr(path, '/');
    text_copy(name, sizeof path - (size_t)(name - path), "/../lib/libjli.so");
    return access(path, F_OK) == 0;
}

bool jvm_is_launcher(const char *program)
{
    if (strchr(program, '/'))
        return has_launcher_library(program);
    for (const char *next = getenv("PATH"); next && *next; next += *next == ':') {
        int length = (int)strcspn(next, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", length, next, program);
        if (access(path, X_OK) == 0)
            return has_launcher_library(path);
        next += length;
    }
    return false;
}

int64_t jvms_patience_ns(const struct jvms *jvms, int64_t now_ns)
{
    if (jvms->young_ns && now_ns - jvms->young_ns < BUSY_FOR_NS)
        return BUSY_PATIENCE_NS;
    return jvms->seen_ns && now_ns - jvms->seen_ns < ALERT_FOR_NS ? ALERT_PATIENCE_NS : INT64_MAX;
}
