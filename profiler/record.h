/*
 * What the kernel tells us through a ring, decoded. Records are all that the engine sees of the
 * sampling, so a test or a benchmark can replay them. Pointers in one last as long as its bytes.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "profiler/identity.h"

enum record_kind {
    RECORD_OTHER,
    RECORD_SAMPLE,
    RECORD_MAP,
    RECORD_EXEC,
    RECORD_FORK,
    RECORD_EXIT,
    RECORD_KERNEL_SYMBOL,
    RECORD_GAP,          /* records are missing from here on, so mappings may be stale */
    RECORD_LOST_SAMPLES, /* samples alone are missing */
    RECORD_THROTTLE,
    RECORD_UNTHROTTLE,
};

enum sample_mode {
    SAMPLE_USER,
    SAMPLE_KERNEL,
    SAMPLE_GUEST,
    SAMPLE_ELSEWHERE, /* a hypervisor or firmware */
};

struct record_map {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    struct file_identity identity;
    const char *path;
};

struct record_symbol {
    uint64_t start;
    uint32_t size;
    bool is_removed;
    const char *name;
};

struct record {
    enum record_kind kind;
    int64_t time_ns;
    pid_t pid;
    pid_t tid;
    union {
        struct {
            enum sample_mode mode;
            uint64_t address;
            uint64_t weight;
            uint64_t cgroup_id; /* 0 if the kernel does not tell */
        } sample;
        struct record_map map;
        pid_t parent_pid;
        struct record_symbol symbol;
        struct {
            uint64_t count;
            int64_t until_ns; /* when the gap was over */
        } lost;
    };
};

/* What an event was asked for, which decides how its records are laid out. */
struct record_format {
    uint64_t period; /* the weight of every sample; 0 if each carries its own */
    bool has_build_ids;
    bool has_cgroups;
};

uint64_t record_sample_type(const struct record_format *format);

/* A malformed record comes out as RECORD_OTHER. */
struct record record_decode(const struct perf_event_header *header,
                            const struct record_format *format);
