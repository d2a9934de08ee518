#include "host/node.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/file.h"

static const char *cpuinfo_field(const char *cpuinfo, const char *key)
{
    const char *line = strstr(cpuinfo, key);
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static unsigned long cpuinfo_number(const char *cpuinfo, const char *key)
{
    return strtoul(cpuinfo_field(cpuinfo, key), NULL, 0);
}

static void cpu_model_read(char *out, size_t size)
{
    /* Only the first CPU's entry: on x86 the kernel may wake each CPU that it describes. */
    char info[3072] = "";
    CLEANUP(close) int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, info, sizeof info - 1) < 0)
        info[0] = '\0';
    const char *vendor = cpuinfo_field(info, "\nvendor_id");
    if (*vendor)
        snprintf(out, size, "%.*s-%lX-%lX-%lX", (int)strcspn(vendor, "\n"), vendor,
                 cpuinfo_number(info, "\ncpu family"), cpuinfo_number(info, "\nmodel\t"),
                 cpuinfo_number(info, "\nstepping"));
    else if (*cpuinfo_field(info, "\nCPU implementer"))
        snprintf(out, size, "arm-%lX-%lX", cpuinfo_number(info, "\nCPU implementer"),
                 cpuinfo_number(info, "\nCPU part"));
    else
        text_copy(out, size, "unknown");
}

static int64_t package_id_of(const struct node *node, int cpu)
{
    const char *roots[] = {node->sysfs, "/sys"};
    int64_t id = 0;
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        if (file_read_integer(&id, "%s/devices/system/cpu/cpu%d/topology/physical_package_id",
                              roots[i], cpu) == 0)
            break;
    return id;
}

static void socket_insert(struct node *node, int64_t id)
{
    int at = 0;
    while (at < node->socket_count && node->package_ids[at] < id)
        at++;
    bool is_known = at < node->socket_count && node->package_ids[at] == id;
    if (is_known || node->socket_count == NODE_MAX_SOCKETS)
        return;
    memmove(&node->package_ids[at + 1], &node->package_ids[at],
            (size_t)(node->socket_count++ - at) * sizeof id);
    node->package_ids[at] = id;
}

int node_socket_of(const struct node *node, int cpu)
{
    int64_t id = package_id_of(node, cpu);
    for (int socket = 0; socket < node->socket_count; socket++)
        if (node->package_ids[socket] == id)
            return socket;
    return -1;
}

struct pmu_path node_pmu_path(const struct node *node, const struct pmu *pmu, const char *file)
{
    struct pmu_path path;
    snprintf(path.text, sizeof path.text, "%s/bus/event_source/devices/%s/%s", node->sysfs,
             pmu ? pmu->name : "", file);
    return path;
}

static bool pmu_has_file(const struct node *node, const struct pmu *pmu, const char *file)
{
    return access(node_pmu_path(node, pmu, file).text, F_OK) == 0;
}

static int pmu_add(struct node *node, struct pmu pmu)
{
    struct pmu *slot = ARRAY_PUSH(node->pmus, node->pmu_count);
    if (!slot)
        return -ENOMEM;
    *slot = pmu;
    return 0;
}

static int pmu_discover(struct node *node, const char *name)
{
    struct pmu pmu = {.kind = PMU_OTHER};
    int64_t type;
    if (!TEXT_COPY(pmu.name, name) || strcmp(name, "software") == 0 ||
        file_read_integer(&type, "%s", node_pmu_path(node, &pmu, "type").text) < 0)
        return 0;
    pmu.type = (uint32_t)type;
    pmu.has_cpu_list = pmu_has_file(node, &pmu, "cpus");
    if (pmu.has_cpu_list || strcmp(name, "cpu") == 0)
        pmu.kind = PMU_CORE;
    else if (pmu_has_file(node, &pmu, "cpumask"))
        pmu.kind = PMU_UNCORE;
    node->core_pmu_count += pmu.kind == PMU_CORE;
    return pmu_add(node, pmu);
}

static int pmus_discover(struct node *node)
{
    CLEANUP(name_list_deinit) struct name_list names = {0};
    if (file_list(node_pmu_path(node, NULL, "").text, "*", &names) == -ENOMEM)
        return -ENOMEM;
    int status = pmu_add(node, (struct pmu){"software", PMU_SOFTWARE, PERF_TYPE_SOFTWARE, false});
    for (size_t i = 0; i < names.count && status == 0; i++)
        status = pmu_discover(node, names.names[i]);
    /* A container may hide sysfs, so only the kernel's answer to an open settles that. */
    if (status == 0 && node->core_pmu_count == 0)
        status = pmu_add(node, (struct pmu){"cpu", PMU_CORE, PERF_TYPE_RAW, false});
    return status;
}

int node_create(const char *sysfs, const char *cpu_model, const struct cpu_set *excluded,
                struct node **out, struct error *err)
{
    CLEANUP(node_destroy) struct node *node = calloc(1, sizeof *node);
    if (!node)
        return error_no_memory(err);
    if (!TEXT_COPY(node->sysfs, sysfs))
        return error_set(err, -ENAMETOOLONG, "the path of sysfs is too long");
    node->mounts = MOUNTS_USUAL;
    if (cpu_model)
        TEXT_COPY(node->cpu_model, cpu_model);
    else
        cpu_model_read(node->cpu_model, sizeof node->cpu_model);
    cpu_set_fill(&node->allowed);
    cpu_set_subtract(&node->allowed, excluded);

    struct cpu_set online;
    int status = cpus_online(sysfs, &online, err);
    if (status < 0)
        return status;
    cpu_set_for_each(cpu, &online)
        socket_insert(node, package_id_of(node, cpu));
    if (pmus_discover(node) < 0)
        return error_no_memory(err);
    *out = TAKE(node);
    return 0;
}

void node_destroy(struct node *node)
{
    if (node)
        free(node->pmus);
    free(node);
}

int node_usable_cpus(const struct node *node, struct cpu_set *out, struct error *err)
{
    int status = cpus_online(node->sysfs, out, err);
    cpu_set_intersect(out, &node->allowed);
    return status;
}

int node_pmu_cpus(const struct node *node, const struct pmu *pmu, struct cpu_set *out,
                  struct error *err)
{
    if (pmu->kind == PMU_UNCORE)
        return cpu_set_read(node_pmu_path(node, pmu, "cpumask").text, out, err);
    if (pmu->has_cpu_list)
        return cpu_set_read(node_pmu_path(node, pmu, "cpus").text, out, err);
    cpu_set_fill(out);
    return 0;
}

int node_pmu_usable_cpus(const struct node *node, const struct pmu *pmu, struct cpu_set *out,
                         struct error *err)
{
    struct cpu_set usable;
    int status = node_pmu_cpus(node, pmu, out, err);
    if (status == 0)
        status = node_usable_cpus(node, &usable, err);
    if (status == 0)
        cpu_set_intersect(out, &usable);
    return status;
}

int64_t node_pmu_turn_ns(const struct node *node, const struct pmu *pmu)
{
    int64_t turn_ms = 10; /* one tick of the slowest usual kernel */
    file_read_integer(&turn_ms, "%s", node_pmu_path(node, pmu, "perf_event_mux_interval_ms").text);
    return MIN(MAX(turn_ms, 1), 1000) * NS_PER_MS;
}

bool node_has_watchdog(void)
{
    int64_t is_on = 0;
    file_read_integer(&is_on, "/proc/sys/kernel/nmi_watchdog");
    return is_on != 0;
}
