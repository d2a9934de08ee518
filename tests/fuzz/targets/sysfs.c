/* Event specs, and what the kernel says of itself: PMUs, lists of CPUs, tracepoints, /proc/stat. */
#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "counters/events/spellings.h"
#include "counters/events/terms.h"
#include "host/busy.h"
#include "host/tracefs.h"
#include "profiler/wall/calls.h"
#include "tests/fuzz/fuzz.h"

#define DEVICES "sys/bus/event_source/devices/"

/* The PMU "box" has the files that an input writes. */
static const struct node *node_get(void)
{
    static const char *const files[][2] = {
        {"sys/devices/system/cpu/online", "0\n"},
        {DEVICES "cpu/type", "4\n"},
        {DEVICES "cpu/format/event", "config:0-7,32-35\n"},
        {DEVICES "cpu/format/inv", "config:23\n"},
        {DEVICES "cpu/events/slots", "event=0xa4\n"},
        {DEVICES "uncore_imc_0/type", "20\n"},
        {DEVICES "uncore_imc_0/cpumask", "0\n"},
        {DEVICES "uncore_imc_0/format/event", "config1:0-7\n"},
        {DEVICES "uncore_imc_0/events/reads", "event=?\n"},
        {DEVICES "box/type", "21\n"},
    };
    static struct node *node;
    for (size_t i = 0; !node && i < ARRAY_SIZE(files); i++)
        fuzz_write_text(files[i][0], files[i][1]);
    if (!node)
        require(node_create("sys", "GenuineIntel-6-F-B", &(struct cpu_set){0}, &node, NULL) == 0);
    return node;
}

static void event_require_sound(const struct node *node, const struct event *event)
{
    require(event->part_count <= node->pmu_count && strlen(event->unit) < sizeof event->unit);
    for (const struct event_part *part = event->parts; part < event->parts + event->part_count;
         part++) {
        require(part->pmu >= node->pmus && part->pmu < node->pmus + node->pmu_count);
        require(isfinite(part->scale) && part->scale > 0);
    }
}

/* Each spelling on its own: event_resolve() would spend all the time on "did you mean". */
static bool spec_run(struct cursor input)
{
    static __typeof__(generic_resolve) *const spellings[] = {generic_resolve, sysfs_resolve,
                                                             oprofile_resolve, alias_resolve};
    size_t choice = cursor_u8(&input) % ARRAY_SIZE(spellings);
    CLEANUP(free) char *spec = fuzz_text(cursor_over(input.next, MIN(input.left, EVENT_MAX_SPEC)));
    CLEANUP(event_deinit) struct event event = {0};
    struct error err = {""};
    int status = spellings[choice](node_get(), text_trim(spec), &event, &err);
    if (status == SPELLING_OTHER || !is_taken(status, &err))
        return false;
    event_require_sound(node_get(), &event);
    return true;
}

/* So only one input in 64 goes the whole way, with libpfm4's names. */
static bool event_run(struct cursor input)
{
    CLEANUP(free) char *spec = fuzz_text(input);
    CLEANUP(event_deinit) struct event event = {0};
    struct error err = {""};
    if (hash_text(spec) % 64 != hash_text("cycles") % 64 ||
        !is_taken(event_resolve(node_get(), spec, &event, &err), &err))
        return false;
    event_require_sound(node_get(), &event);
    return true;
}

/* A line each for a PMU's files, and then the terms. */
static bool pmu_run(struct cursor input)
{
    static const char *const files[] = {DEVICES "box/format/a", DEVICES "box/format/b",
                                        DEVICES "box/events/e", DEVICES "box/events/e.scale",
                                        DEVICES "box/events/e.unit"};
    const struct node *node = node_get();
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        fuzz_write(files[i], fuzz_until(&input, '\n'));
    const struct pmu *pmu = node->pmus;
    while (strcmp(pmu->name, "box") != 0)
        pmu++;
    CLEANUP(free) char *terms = fuzz_text(input);
    struct encoded_terms encoded;
    struct error err = {""};
    if (!is_taken(terms_encode(node, pmu, terms, &encoded, &err), &err))
        return false;
    require(encoded.code.type == pmu->type && isfinite(encoded.scale) && encoded.scale > 0);
    return true;
}

static bool cpus_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    struct cpu_set set, again;
    struct error err = {""};
    if (!is_taken(cpu_set_parse(text, &set, &err), &err))
        return false;
    CLEANUP(buffer_deinit) struct buffer written = {0};
    cpu_set_format(&set, &written);
    require(cpu_set_parse(buffer_text(&written), &again, NULL) == 0 && cpu_set_equal(&set, &again));
    return true;
}

/* Two readings of /proc/stat, with a bar between them. */
static bool stat_run(struct cursor input)
{
    struct busy_meter meter = {0};
    uint64_t ticks = 0;
    for (int i = 0; i < 2; i++) {
        CLEANUP(free) char *text = fuzz_text(fuzz_until(&input, '|'));
        busy_meter_feed(&meter, text, &(struct cpu_set){{3}}, &ticks);
    }
    require(meter.ticks.size <= CPU_LIMIT * sizeof(uint64_t));
    busy_meter_deinit(&meter);
    return ticks > 0;
}

static bool tracepoint_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    struct perf_code code;
    struct trace_field fields[2];
    if (tracefs_parse(text, &code, TEXTS("id", "path"), fields) < 0)
        return false;
    require(trace_field_number(&input, fields[0]) == 0 || !input.failed);
    require(strlen(trace_field_text(&input, fields[1])) <= input.left);
    return true;
}

static bool call_run(struct cursor input)
{
    CLEANUP(free) char *text = fuzz_text(input);
    struct call call;
    if (!call_parse(text, &call))
        return false;
    require(wait_kind_word(call_wait_kind(&call, 'S'), call_is_32_bit(&call))[0]);
    return true;
}

static const struct fuzz_parser parsers[] = {
    {"spec", spec_run,
     TEXTS("0cycles:uk", "0L1-dcache-load-misses", "0r412e:G", "1cpu/event=0x1c0,inv,period=9/u",
           "1imc/reads,event=4/", "1uncore_*/reads,event=1/", "1cpu/r1a,name=x/",
           "2CPU_CLK_UNHALTED:100000:0x01:1:0", "2L2_RQSTS:500:0x4f", "2INST_RETIRED:6000:any_p",
           "3slots:k")},
    {"event", event_run, TEXTS("cycles")},
    {"pmu", pmu_run, TEXTS("config:0-7,32-35\nconfig2:3\na=0x1ff,b\n6.1e-5\nMiB\ne,config1=7")},
    {"cpus", cpus_run, TEXTS("0-3,8,10-11", "8191")},
    {"stat", stat_run,
     TEXTS("cpu  1 2 3 4 5 6 7 8 9 0\ncpu0 1 2 3 4 5 6 7 8 9 0\nintr 1\n|"
           "cpu  9 2 3 4 5 6 7 8 9 0\ncpu0 9 2 3 4 5 6 7 8 9 0\n")},
    {"tracepoint", tracepoint_run,
     TEXTS("name: a\nID: 7\n\tfield:u64 id;\toffset:16;\tsize:8;\n"
           "\tfield:__data_loc char[] path;\toffset:24;\tsize:4;\n")},
    {"system call", call_run,
     TEXTS("202 0x10 0x80 0x0 0x0 0x0 0x0 0x7ffc0 0x401000\n", "-1 0x7ffc0 0x401000\n")},
};
FUZZ_TARGET(sysfs, parsers);
