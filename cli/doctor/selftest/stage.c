#include "cli/doctor/selftest/stage.h"

#include <linux/mempolicy.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "host/file.h"

#define MIB (UINT64_C(1) << 20)
#define LEAST_BYTES (4 * MIB)
#define USUAL_BYTES (64 * MIB)
#define AMPLE_BYTES (1024 * MIB)
/* For a sysfs that lists no cache, and for Arm, where it often leaves out the mesh's. */
#define ASSUMED_CACHE_BYTES (32 * MIB)

enum {
    LEAST_CACHE_MULTIPLE = 4,
    AMPLE_CACHE_MULTIPLE = 8,
    FREE_MEMORY_DIVISOR = 4,
    MAX_CACHES = 8,
};

int thread_confine(const struct cpu_set *cpus)
{
    return sched_setaffinity(0, sizeof cpus->words, (const void *)cpus->words) < 0 ? last_errno()
                                                                                   : 0;
}

int thread_pin(int cpu)
{
    struct cpu_set cpus = {0};
    cpu_set_add(&cpus, cpu);
    return thread_confine(&cpus);
}

int stage_find_cpus(const struct node *node, struct cpu_set *out, struct error *err)
{
    struct cpu_set open = {0};
    if (sched_getaffinity(0, sizeof open.words, (void *)open.words) < 0)
        return error_errno(err, last_errno(), "cannot learn which CPUs this process may use");
    int status = node_usable_cpus(node, out, err);
    if (status < 0)
        return status;
    cpu_set_intersect(out, &open);
    if (cpu_set_count(out) == 0)
        return error_set(err, -ENODEV, "this process may run only on CPUs in exclude_cpus");
    return 0;
}

int stage_enter(struct stage *stage, const struct node *node, const struct cpu_set *cpus,
                int socket)
{
    *stage = (struct stage){.cpu = -1, .other_cpu = -1, .seed = 1};
    cpu_set_for_each(cpu, cpus) {
        if (stage->cpu < 0 && node_socket_of(node, cpu) == socket)
            stage->cpu = cpu;
        else if (stage->other_cpu < 0)
            stage->other_cpu = cpu;
    }
    return stage->cpu < 0 ? -ENODEV : thread_pin(stage->cpu);
}

/* All levels together, as one need not hold copies of another. */
static uint64_t cache_bytes_in(const char *sysfs, int cpu)
{
    uint64_t bytes = 0;
    char size[32];
    for (int index = 0; index < MAX_CACHES; index++)
        if (file_read_line(size, sizeof size, "%s/devices/system/cpu/cpu%d/cache/index%d/size",
                           sysfs, cpu, index) == 0)
            bytes += (uint64_t)strtoull(size, NULL, 10) * (text_ends_with(size, "M") ? MIB : 1024);
    return bytes;
}

static uint64_t cache_bytes_of(const struct node *node, int cpu)
{
    uint64_t bytes = cache_bytes_in(node->sysfs, cpu) ?: cache_bytes_in("/sys", cpu);
    bool is_whole = bytes > 0 && !text_starts_with(node->cpu_model, "arm");
    return is_whole ? bytes : MAX(bytes, ASSUMED_CACHE_BYTES);
}

/* The least room below the limits of a cgroup and its parents. `path` is used up. */
static uint64_t cgroup_room(const char *root, char *path, const char *limit_file,
                            const char *use_file)
{
    uint64_t room = UINT64_MAX;
    for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
        int64_t limit;
        int64_t use;
        *end = '\0';
        if (file_read_integer(&limit, "%s%s/%s", root, path, limit_file) == 0 &&
            file_read_integer(&use, "%s%s/%s", root, path, use_file) == 0)
            room = MIN(room, (uint64_t)MAX(limit - use, 0));
    }
    return room;
}

static uint64_t free_bytes(void)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    file_read("/proc/meminfo", MIB, &text);
    const char *line = strstr(buffer_text(&text), "MemAvailable:");
    uint64_t bytes = line ? (uint64_t)strtoull(strchr(line, ':') + 1, NULL, 10) * 1024 : 0;
    buffer_truncate(&text, 0);
    file_read("/proc/self/cgroup", MIB, &text);
    for (char *rest = text.data, *entry; (entry = strsep(&rest, "\n"));) {
        char *path = strchr(entry, '/');
        uint64_t room = UINT64_MAX;
        if (path && text_starts_with(entry, "0::"))
            room = cgroup_room("/sys/fs/cgroup", path, "memory.max", "memory.current");
        else if (path && strstr(entry, ":memory:"))
            room = cgroup_room("/sys/fs/cgroup/memory", path, "memory.limit_in_bytes",
                               "memory.usage_in_bytes");
        bytes = MIN(bytes, room);
    }
    return bytes;
}

static uint64_t memory_size(uint64_t cache_bytes, uint64_t most_bytes)
{
    uint64_t wanted = MIN(cache_bytes * AMPLE_CACHE_MULTIPLE, AMPLE_BYTES);
    wanted = MAX(MAX(wanted, USUAL_BYTES), cache_bytes * LEAST_CACHE_MULTIPLE);
    uint64_t bytes = LEAST_BYTES;
    while (bytes < wanted && bytes * 2 <= most_bytes)
        bytes *= 2;
    return bytes;
}

int stage_add_memory(struct stage *stage, const struct node *node, struct error *err)
{
    if (stage->memory)
        return 0;
    uint64_t cache_bytes = cache_bytes_of(node, stage->cpu);
    size_t bytes = memory_size(cache_bytes, free_bytes() / FREE_MEMORY_DIVISOR);
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return error_errno(err, last_errno(), "cannot map %zu bytes for the loads", bytes);
    /* Both fail only on a kernel without the feature. Page walks would add misses of their own. */
    (void)syscall(SYS_mbind, memory, bytes, MPOL_LOCAL, NULL, 0, 0);
    (void)madvise(memory, bytes, MADV_HUGEPAGE);
    stage->memory = memory;
    stage->memory_bytes = bytes;
    stage->may_fit_caches = bytes < cache_bytes * LEAST_CACHE_MULTIPLE;
    /* No two pages are alike, or a hypervisor might merge them. */
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i += LINE_BYTES / sizeof(uint64_t))
        stage->memory[i] = i;
    return 0;
}

void stage_deinit(struct stage *stage)
{
    if (stage->memory)
        munmap(stage->memory, stage->memory_bytes);
    *stage = (struct stage){0};
}
