#include "host/cpus.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "host/file.h"

int cpu_set_next(const struct cpu_set *set, int cpu)
{
    for (cpu++; cpu < CPU_LIMIT; cpu = (cpu | 63) + 1) {
        uint64_t rest = set->words[cpu / 64] >> (cpu % 64);
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

int cpu_set_count(const struct cpu_set *set)
{
    int count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

bool cpu_set_equal(const struct cpu_set *left, const struct cpu_set *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}

void cpu_set_fill(struct cpu_set *set)
{
    memset(set, 0xff, sizeof *set);
}

void cpu_set_intersect(struct cpu_set *set, const struct cpu_set *other)
{
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] &= other->words[i];
}

void cpu_set_subtract(struct cpu_set *set, const struct cpu_set *other)
{
    for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
        set->words[i] &= ~other->words[i];
}

/* Reads one CPU number and the space around it; negative if there is none. */
static long cpu_number_take(const char **next)
{
    *next += strspn(*next, " \t");
    if (!isdigit((unsigned char)**next))
        return -1;
    char *end;
    long number = strtol(*next, &end, 10);
    *next = end + strspn(end, " \t\r\n");
    return number;
}

int cpu_set_parse(const char *text, struct cpu_set *out, struct error *err)
{
    *out = (struct cpu_set){0};
    for (const char *next = text + strspn(text, " \t\r\n"); *next; next += *next == ',') {
        long first = cpu_number_take(&next);
        long last = first;
        if (*next == '-') {
            next++;
            last = cpu_number_take(&next);
        }
        if (first < 0 || last < first)
            return error_set(err, -EINVAL, "\"%.60s\" is not a CPU list such as \"0-3,8\"", text);
        if (last >= CPU_LIMIT)
            return error_set(err, -ERANGE, "CPU %ld is past the limit of %d", last, CPU_LIMIT - 1);
        for (long cpu = first; cpu <= last; cpu++)
            cpu_set_add(out, (int)cpu);
    }
    return 0;
}

void cpu_set_format(const struct cpu_set *set, struct buffer *out)
{
    const char *separator = "";
    cpu_set_for_each(cpu, set) {
        if (!cpu_set_has(set, cpu - 1))
            buffer_printf(out, "%s%d", separator, cpu);
        else if (!cpu_set_has(set, cpu + 1))
            buffer_printf(out, "-%d", cpu);
        separator = ",";
    }
}

int cpu_set_read(const char *path, struct cpu_set *out, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    int status = file_read(path, (size_t)CPU_LIMIT * 5, &text);
    if (status < 0)
        return error_errno(err, status, "cannot read %s", path);
    status = cpu_set_parse(buffer_text(&text), out, err);
    return status < 0 ? error_wrap(err, status, "%s", path) : 0;
}

int cpus_online(const char *sysfs, struct cpu_set *out, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/devices/system/cpu/online", sysfs);
    int status = cpu_set_read(path, out, err);
    return status == -ENOENT ? cpu_set_read("/sys/devices/system/cpu/online", out, err) : status;
}

int cpus_online_again(struct kept_file *file, const char *sysfs, struct cpu_set *out)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    return kept_file_read(file, sysfs, "devices/system/cpu/online", &text) < 0
               ? cpus_online(sysfs, out, NULL)
               : cpu_set_parse(buffer_text(&text), out, NULL);
}

int cpus_isolated(const char *sysfs, struct cpu_set *out, struct error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/devices/system/cpu/isolated", sysfs);
    int status = cpu_set_read(path, out, err);
    /* This file is absent, or says "(null)", on a kernel that was not asked for it. */
    struct cpu_set tickless;
    snprintf(path, sizeof path, "%s/devices/system/cpu/nohz_full", sysfs);
    if (status == 0 && cpu_set_read(path, &tickless, NULL) == 0)
        cpu_set_for_each(cpu, &tickless)
            cpu_set_add(out, cpu);
    return status;
}
