#include "bench/unwind/capture.h"

#include <sys/wait.h>

#include "base/cleanup.h"
#include "host/build_ids.h"
#include "host/clock.h"
#include "host/perf.h"
#include "host/ring.h"

enum {
    RING_BYTES = 16 << 20,
    MAX_RECORDS = 100000,
};

struct source {
    int fd;
    struct ring ring;
};

/* They follow our children from their exec on. */
static int source_open(struct source *source, int cpu, const struct record_format *format,
                       uint32_t stack_bytes)
{
    struct perf_event_attr attr =
        perf_attr_timed(perf_software(PERF_COUNT_SW_TASK_CLOCK), record_sample_type(format));
    attr.sample_period = format->period;
    attr.sample_regs_user = RECORD_REGISTERS;
    attr.sample_stack_user = stack_bytes;
    attr.disabled = attr.inherit = attr.enable_on_exec = attr.exclude_callchain_user = 1;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1;
    attr.build_id = format->has_build_ids;
    source->fd = perf_open(&attr, 0, cpu, -1);
    return source->fd < 0 ? source->fd : ring_map(&source->ring, source->fd, RING_BYTES);
}

static void drain(struct capture *capture, struct ring *ring)
{
    uint64_t scratch[RING_MAX_RECORD_BYTES / sizeof(uint64_t)];
    ring_load(ring);
    for (const struct perf_event_header *header; (header = ring_peek(ring, scratch));) {
        void *copy = capture->count < MAX_RECORDS ? malloc(header->size) : NULL;
        if (copy)
            capture->records[capture->count++] =
                (struct captured){memcpy(copy, header, header->size),
                                  .time_ns = record_decode(header, &capture->format).time_ns};
        ring_advance(ring, header);
    }
    ring_release(ring);
}

static int follow(struct capture *capture, char **command, struct source *sources, int count,
                  struct error *err)
{
    pid_t child = fork();
    if (child == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        execvp(command[0], command);
        _exit(127);
    }
    int result = -1;
    for (bool is_running = child > 0; is_running;) {
        clock_sleep(10 * NS_PER_MS);
        is_running = waitpid(child, &result, WNOHANG) == 0;
        for (int i = 0; i < count; i++)
            drain(capture, &sources[i].ring);
    }
    return result == 0 ? 0 : error_set(err, -ECHILD, "%s failed", command[0]);
}

static struct space *newest_space(const struct capture *capture, pid_t pid)
{
    struct space *space = capture->spaces;
    while (space && space->pid != pid)
        space = space->older;
    return space;
}

static struct space *add_space(struct capture *capture, pid_t pid, const struct space *model)
{
    struct space *space = calloc(1, sizeof *space);
    if (!space)
        abort();
    *space = (struct space){.pid = pid, .older = capture->spaces};
    if (model)
        space->mappings = mappings_copy(&model->mappings, INT64_MAX);
    capture->spaces = space;
    return space;
}

static void place(struct capture *capture, struct captured *captured)
{
    struct record record = record_decode(captured->header, &capture->format);
    struct space *space = newest_space(capture, record.pid);
    if (record.kind == RECORD_EXEC) {
        add_space(capture, record.pid, NULL);
    } else if (record.kind == RECORD_FORK && record.pid != record.parent_pid) {
        add_space(capture, record.pid, newest_space(capture, record.parent_pid));
    } else if (record.kind == RECORD_MAP && space) {
        if (space->is_sampled)
            space = add_space(capture, record.pid, space);
        mappings_put(&space->mappings, &capture->binaries,
                     mapping_from(&capture->binaries, &record.map, record.time_ns));
    } else if (record.kind == RECORD_SAMPLE && record.sample.stacks.registers && space) {
        space->is_sampled = true;
        captured->space = space;
    }
}

static int compare_times(const void *left, const void *right)
{
    int64_t left_ns = ((const struct captured *)left)->time_ns;
    int64_t right_ns = ((const struct captured *)right)->time_ns;
    return (left_ns > right_ns) - (left_ns < right_ns);
}

int capture_run(struct capture *out, char **command, uint64_t rate_hz, uint32_t stack_bytes,
                struct error *err)
{
    *out = (struct capture){
        {NS_PER_SEC / rate_hz, .has_build_ids = build_ids_are_harmless(), .has_stacks = true},
        .records = calloc(MAX_RECORDS, sizeof *out->records)};
    binaries_init(&out->binaries);
    int cpu_count = (int)sysconf(_SC_NPROCESSORS_ONLN);
    CLEANUP(free) struct source *sources = calloc((size_t)cpu_count, sizeof *sources);
    if (!sources || !out->records)
        abort();
    int status = 0;
    int opened = 0;
    for (; status == 0 && opened < cpu_count; opened++)
        status = source_open(&sources[opened], opened, &out->format, stack_bytes);
    status = status < 0 ? perf_explain(status, err) : follow(out, command, sources, opened, err);
    for (int i = 0; i < opened; i++) {
        ring_unmap(&sources[i].ring);
        fd_close(&sources[i].fd);
    }
    qsort(out->records, out->count, sizeof *out->records, compare_times);
    for (size_t i = 0; i < out->count; i++)
        place(out, &out->records[i]);
    return status;
}

void capture_deinit(struct capture *capture)
{
    while (capture->spaces) {
        struct space *space = capture->spaces;
        capture->spaces = space->older;
        mappings_clear(&space->mappings, &capture->binaries);
        free(space);
    }
    binaries_deinit(&capture->binaries);
    for (size_t i = 0; i < capture->count; i++)
        free(capture->records[i].header);
    free(capture->records);
}
