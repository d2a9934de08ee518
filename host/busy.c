#include "host/busy.h"

#include <ctype.h>
#include <string.h>

/* The fields are user, nice, system, idle, iowait, irq and softirq. Guests are part of user. */
static uint64_t busy_ticks(char *fields)
{
    uint64_t sum = 0;
    for (int field = 0; field < 7; field++) {
        uint64_t ticks = strtoull(fields, &fields, 10);
        sum += field == 3 || field == 4 ? 0 : ticks;
    }
    return sum;
}

/* The eighth field of the first line, which sums up the CPUs. */
static uint64_t stolen_ticks(const char *stat)
{
    char *fields = (char *)stat + strcspn(stat, " ");
    uint64_t ticks = 0;
    for (int field = 0; field < 8; field++)
        ticks = strtoull(fields, &fields, 10);
    return ticks;
}

int busy_meter_feed(struct busy_meter *meter, const char *stat, const struct cpu_set *cpus,
                    uint64_t *ticks)
{
    *ticks = 0;
    meter->stolen_ticks = stolen_ticks(stat);
    for (const char *line = stat; (line = strstr(line, "\ncpu"));) {
        char *fields;
        line += strlen("\ncpu");
        long cpu = strtol(line, &fields, 10);
        if (!isdigit((unsigned char)*line) || cpu >= CPU_LIMIT || !cpu_set_has(cpus, (int)cpu))
            continue;
        while (meter->ticks.size <= (size_t)cpu * sizeof(uint64_t) && !meter->ticks.failed)
            buffer_append(&meter->ticks, &(uint64_t){0}, sizeof(uint64_t));
        if (meter->ticks.failed) {
            busy_meter_deinit(meter);
            return -ENOMEM;
        }
        uint64_t *last = &((uint64_t *)meter->ticks.data)[cpu];
        uint64_t now = busy_ticks(fields) + 1;
        *ticks += *last && now > *last ? now - *last : 0;
        *last = now;
    }
    return 0;
}

int busy_meter_read(struct busy_meter *meter, const char *procfs, const struct cpu_set *cpus,
                    double *seconds)
{
    CLEANUP(buffer_deinit) struct buffer stat = {0};
    bool has_baseline = meter->ticks.size > 0;
    uint64_t ticks = 0;
    int status = kept_file_read(&meter->stat, procfs, "stat", &stat);
    if (status == 0)
        status = busy_meter_feed(meter, buffer_text(&stat), cpus, &ticks);
    if (status < 0)
        busy_meter_deinit(meter); /* or the next reading would span two windows */
    *seconds = (double)ticks / (double)sysconf(_SC_CLK_TCK);
    return status == 0 && !has_baseline ? -ENODATA : status;
}

double busy_meter_stolen_seconds(const struct busy_meter *meter)
{
    return (double)meter->stolen_ticks / (double)sysconf(_SC_CLK_TCK);
}

void busy_meter_deinit(struct busy_meter *meter)
{
    buffer_deinit(&meter->ticks);
    kept_file_deinit(&meter->stat);
}
