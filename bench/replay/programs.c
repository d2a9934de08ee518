#include "bench/replay/programs.h"

enum {
    CAPTURE_HZ = 1999,
    FEWEST_SAMPLES = 100,
};

static const char *const commands[PROGRAMS] = {
    "/usr/bin/python3 " SOURCE_DIR "/bench/unwind/work.py 0.8",
    "cc -O3 -g -D_GNU_SOURCE -I" SOURCE_DIR " -S -o /dev/null " SOURCE_DIR "/model/profile.c",
    "head -c 700000 /usr/bin/python3 | xz >/dev/null",
    "perl -e 'for (1..1000000) { $seen{$_ % 5000} .= sprintf \"%x\", $_ if /7.?3/ }'",
    "seq 60000 | sort -R --parallel=1 >/dev/null",
    "bash -c 'for ((i = 0; i < 150000; i++)); do text=${i/1/x}; done'",
};

static pid_t most_sampled(const struct capture *capture)
{
    pid_t best = 0;
    size_t best_count = 0;
    for (const struct space *space = capture->spaces; space; space = space->older) {
        size_t count = 0;
        for (size_t i = 0; i < capture->count; i++)
            count += capture->records[i].space == space;
        if (count > best_count) {
            best = space->pid;
            best_count = count;
        }
    }
    return best;
}

static void records_pick(struct program *program)
{
    const struct capture *capture = &program->capture;
    pid_t pid = most_sampled(capture);
    for (size_t i = 0; i < capture->count; i++) {
        const struct perf_event_header *header = capture->records[i].header;
        struct record record = record_decode(header, &capture->format);
        if (record.pid != pid)
            continue;
        if (record.kind == RECORD_EXEC)
            program->map_count = program->sample_count = 0;
        else if (record.kind == RECORD_MAP && program->map_count < PROGRAM_MAX_MAPS)
            program->maps[program->map_count++] = header;
        else if (capture->records[i].space)
            program->samples[program->sample_count++] = (struct model_sample){header, record};
    }
}

int programs_capture(struct program *programs, uint32_t stack_bytes, struct error *err)
{
    for (size_t i = 0; i < PROGRAMS; i++) {
        struct program *program = &programs[i];
        *program = (struct program){0};
        const char *command[] = {"sh", "-c", commands[i], NULL};
        int status = capture_run(&program->capture, (char **)command, CAPTURE_HZ, stack_bytes, err);
        if (status < 0)
            return error_wrap(err, status, "%s", commands[i]);
        if (!(program->samples = calloc(program->capture.count, sizeof *program->samples)))
            return error_no_memory(err);
        records_pick(program);
        if (program->sample_count < FEWEST_SAMPLES)
            return error_set(err, -ENODATA, "%s gave too few samples", commands[i]);
    }
    return 0;
}
