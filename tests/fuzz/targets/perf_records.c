/* The records in perf's rings: samples, mappings, cgroups' tracepoints and jobs' readings. */
#include <math.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/ring.h"
#include "jobs/counting/timeline.h"
#include "jobs/finding/tracepoints.h"
#include "profiler/engine.h"
#include "tests/fuzz/fuzz.h"

enum {
    RING_BYTES = 1 << 15,
    PIDS = 4,
    CODE = 0x400000,
    STACK = 0x7f000000,
    ALL_FORMATS = 14,
};

/* Called with each record in a block of its own size. Returns whether it was a good one. */
typedef bool header_fn(const struct perf_event_header *header, void *context);

/* The input lies across the end of a ring. The kernel pads each record to 8 bytes. */
static bool ring_replay(struct cursor input, header_fn *visit, void *context)
{
    static uint64_t data[RING_BYTES / 8], scratch[RING_MAX_RECORD_BYTES / 8];
    size_t size = MIN(input.left, RING_BYTES), first = MIN(size, 64);
    struct ring ring = {.data = (uint8_t *)data, .size_bytes = RING_BYTES};
    ring.position = RING_BYTES - 64;
    ring.head = ring.position + size;
    cursor_copy(&input, (uint8_t *)data + ring.position, first);
    cursor_copy(&input, data, size - first);
    bool is_good = false;
    for (const struct perf_event_header *header;
         (header = ring_peek(&ring, scratch)) && header->size % 8 == 0;) {
        CLEANUP(free) void *exact = malloc(header->size);
        is_good |= visit(memcpy(exact, header, header->size), context);
        ring_advance(&ring, header);
    }
    return is_good;
}

static struct record_format format_take(struct cursor *input)
{
    uint8_t bits = cursor_u8(input);
    return (struct record_format){.period = bits & 1,
                                  .has_build_ids = bits & 2,
                                  .has_cgroups = bits & 4,
                                  .has_stacks = bits & 8};
}

static bool lies_in(const struct perf_event_header *header, const void *start, size_t size)
{
    size_t offset = (uintptr_t)start - (uintptr_t)header;
    return !start || (offset <= header->size && size <= header->size - offset);
}

static bool record_check(const struct perf_event_header *header, void *format)
{
    struct record record = record_decode(header, format);
    const struct record_stacks *stacks = &record.sample.stacks;
    if (record.kind == RECORD_SAMPLE) {
        require(lies_in(header, stacks->kernel, stacks->kernel_count * sizeof(uint64_t)));
        require(lies_in(header, stacks->registers, 8 * __builtin_popcountll(RECORD_REGISTERS)));
        require(lies_in(header, stacks->copy, stacks->copy_bytes));
    } else if (record.kind == RECORD_MAP) {
        require(record.map.start < record.map.end);
        require(lies_in(header, record.map.path, strlen(record.map.path) + 1));
    } else if (record.kind == RECORD_KERNEL_SYMBOL) {
        require(lies_in(header, record.symbol.name, strlen(record.symbol.name) + 1));
    }
    return record.kind != RECORD_OTHER;
}

/* A byte for the format, and records. */
static bool decode_run(struct cursor input)
{
    struct record_format format = format_take(&input);
    return ring_replay(input, record_check, &format);
}

struct replay {
    struct record_format format;
    struct engine *engine;
    uint64_t samples;
};

/* The times are the clock's, and no pid or path leads to anything on this machine. */
static bool record_consume(const struct perf_event_header *header, void *context)
{
    struct replay *replay = context;
    struct record record = record_decode(header, &replay->format);
    record.time_ns = clock_monotonic_ns();
    record.pid = FUZZ_PID + 1 + (record.pid & (PIDS - 1));
    record.tid = FUZZ_PID + 1 + (record.tid & (2 * PIDS - 1));
    if (record.kind == RECORD_FORK || record.kind == RECORD_EXIT)
        record.parent_pid = FUZZ_PID + 1 + (record.parent_pid & (PIDS - 1));
    if (record.kind == RECORD_GAP)
        record.lost.until_ns = record.time_ns;
    if (record.kind == RECORD_MAP && !text_starts_with(record.map.path, "/memfd:") &&
        strchr(record.map.path, '/') && strcmp(record.map.path, "//anon") != 0)
        record.map.path = "/nonexistent/binary";
    if (record.kind == RECORD_SAMPLE)
        record.sample.weight &= UINT32_MAX;
    replay->samples += record.kind == RECORD_SAMPLE;
    engine_consume(&record, replay->engine);
    return record.kind == RECORD_SAMPLE;
}

static bool engine_run(struct cursor input)
{
    struct replay replay = {.format = format_take(&input)};
    CLEANUP(engine_destroy) struct engine *engine = replay.engine = engine_create("nowhere");
    engine_scan_only(engine, NULL, 0, &(struct error){""});
    ring_replay(input, record_consume, &replay);
    struct engine_window window;
    require(engine_cut(engine, clock_monotonic_ns(), INT64_MAX, &window) == 0);
    CLEANUP(profile_destroy) struct profile *profile = window.profile;
    profile_require_sound(profile);
    require(profile_total(profile).samples <= replay.samples);
    return profile_total(profile).samples > 0;
}

static void record_put(struct buffer *out, uint32_t type, uint16_t misc, const void *body,
                       size_t size)
{
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + size)};
    buffer_append(out, &header, sizeof header);
    buffer_append(out, body, size);
}

#define PUT(out, type, misc, ...)                                                                  \
    record_put(out, PERF_RECORD_##type, misc, (uint64_t[]){__VA_ARGS__},                           \
               sizeof((uint64_t[]){__VA_ARGS__}))

static void map_put(struct buffer *out, uint16_t misc, uint64_t start, const char *path)
{
    uint64_t body[16] = {0, start, 0x1000, 0, 20, 1};
    text_copy((char *)&body[8], 48, path);
    record_put(out, PERF_RECORD_MMAP2, misc, body, sizeof body);
}

static void sample_put(struct buffer *out, uint16_t mode, uint64_t address)
{
    uint64_t body[64] = {
        address, 0, 0, 1000, 2, PERF_CONTEXT_KERNEL, address, PERF_SAMPLE_REGS_ABI_64};
    uint64_t *next = body + 8;
    for (int i = 0; i < __builtin_popcountll(RECORD_REGISTERS); i++)
        *next++ = i == RECORD_REGISTER_OF_ADDRESS ? CODE + 1 : STACK;
    const uint64_t rest[] = {32, STACK + 16, CODE + 9, 0, CODE + 0x1009, 32, 5};
    memcpy(next, rest, sizeof rest);
    record_put(out, PERF_RECORD_SAMPLE, mode, body, (size_t)(next - body) * 8 + sizeof rest);
}

static void profiler_sow(struct seeds *seeds)
{
    struct buffer seed = {0};
    buffer_append(&seed, &(uint8_t){ALL_FORMATS}, 1);
    PUT(&seed, COMM, PERF_RECORD_MISC_COMM_EXEC, 0, 'a', 0, 0);
    map_put(&seed, 0, CODE, "//anon");
    map_put(&seed, PERF_RECORD_MISC_MMAP_BUILD_ID, CODE + 0x1000, "/bin/app");
    map_put(&seed, 0, CODE + 0x2000, "/memfd:perfgauge:label:load (deleted)");
    PUT(&seed, KSYMBOL, 0, 0xffff0000, 64 | (uint64_t)PERF_RECORD_KSYMBOL_TYPE_BPF << 32, 'b', 0,
        0);
    sample_put(&seed, PERF_RECORD_MISC_USER, CODE + 1);
    PUT(&seed, FORK, 0, 1, 1, 0, 0, 0);
    sample_put(&seed, PERF_RECORD_MISC_KERNEL, 0xffff0001);
    PUT(&seed, EXIT, 0, 1, 1, 0, 0, 0);
    PUT(&seed, LOST, 0, 0, 3, 0, 0);
    seeds_take(seeds, &seed);
}

static bool notice_check(const struct perf_event_header *header, UNUSED void *context)
{
    struct tracepoints tracepoints;
    for (uint64_t i = 0; i < TRACEPOINT_COUNT; i++)
        tracepoints.list[i] =
            (struct tracepoint){{.config = i}, {{4, 4}, {12, 8}, {20, 4}, {24, 4}, {28, 4}}};
    struct notice notice = notice_decode(header, &tracepoints);
    require(!notice.path || lies_in(header, notice.path, strlen(notice.path) + 1));
    require(!notice.command || lies_in(header, notice.command, strlen(notice.command) + 1));
    return notice.kind != NOTICE_OTHER;
}

static bool notices_run(struct cursor input)
{
    return ring_replay(input, notice_check, NULL);
}

static void notices_sow(struct seeds *seeds)
{
    struct buffer seed = {0};
    PUT(&seed, SAMPLE, 0, 1, 2, (uint64_t)TRACEPOINT_ATTACH << 32, 0, 9, 36, 36, '/');
    PUT(&seed, FORK, 0, 1, 1, 2);
    PUT(&seed, COMM, PERF_RECORD_MISC_COMM_EXEC, 1, 'a', 2);
    seeds_take(seeds, &seed);
}

static struct holders holders_of(const struct stretch *stretch, void *context)
{
    struct account *accounts = context;
    require(stretch->from_ns <= stretch->to_ns);
    int64_t half_ns = stretch->pid & 2 ? (stretch->to_ns - stretch->from_ns) / 2 : 0;
    return (struct holders){accounts, accounts + (stretch->pid & 1), stretch->from_ns + half_ns};
}

#define UNTIL_NS (1000 * NS_PER_SEC)

static bool reading_consume(const struct perf_event_header *header, void *timeline)
{
    return timeline_consume(timeline, header, UNTIL_NS);
}

/* No more time is charged than has passed, and no count is false. */
static bool readings_run(struct cursor input)
{
    struct meter meters[2][2] = {0};
    struct account accounts[] = {{.meters = meters[0]}, {.meters = meters[1]}};
    struct tracked_group groups[] = {
        {.members = {.size = 1, .events = {0}, .scales = {1}}, .last.id = 1},
        {.members = {.size = 2, .events = {1, -1}, .scales = {1}}, .last.id = 2}};
    struct timeline timeline = {holders_of, accounts, true, groups, ARRAY_SIZE(groups)};
    ring_replay(input, reading_consume, &timeline);
    require(accounts[0].time_ns + accounts[1].time_ns + timeline.lost_ns <= UNTIL_NS);
    for (size_t i = 0; i < 4; i++) {
        const struct meter *meter = &meters[i / 2][i % 2];
        require(isfinite(meter->count) && meter->count >= 0);
        require(meter->measured_ns >= 0 && meter->measured_ns <= UNTIL_NS);
    }
    return accounts[0].time_ns > 0;
}

static void readings_sow(struct seeds *seeds)
{
    struct buffer seed = {0};
    PUT(&seed, SAMPLE, 0, 2, NS_PER_SEC, 2, 50, 1, NS_PER_SEC, 3, 0);
    PUT(&seed, SAMPLE, 0, 2, NS_PER_SEC, 3, 70, 2, 80, 4, NS_PER_MS, 5, 0);
    PUT(&seed, LOST, 0, 0, 1);
    PUT(&seed, EXIT, 0, 3);
    PUT(&seed, SAMPLE, 0, 1, 2 * NS_PER_SEC, 2, 90, 1, 2 * NS_PER_SEC, 3, 0);
    seeds_take(seeds, &seed);
}

static const struct fuzz_parser parsers[] = {
    {"decode", decode_run, NULL, profiler_sow},
    {"engine", engine_run, NULL, profiler_sow},
    {"notices", notices_run, NULL, notices_sow},
    {"readings", readings_run, NULL, readings_sow},
};
FUZZ_TARGET(perf_records, parsers);
