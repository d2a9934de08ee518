/*
 * What the kernel tells us through a ring, decoded. Records are all that the engine sees of the
 * sampling, so a test or a benchmark can replay them. Pointers in one last as long as its bytes.
 */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "model/profile.h"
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

/* The user registers that a sample has, in perf's order: all that an unwind rule can name. */
#if defined(__x86_64__)
#define RECORD_REGISTERS UINT64_C(0xff01ff) /* ax to ip, and r8 to r15 */
#define RECORD_REGISTER_OF_ADDRESS 8
#elif defined(__aarch64__)
#define RECORD_REGISTERS ((UINT64_C(1) << 33) - 1) /* x0 to x30, sp and pc */
#define RECORD_REGISTER_OF_ADDRESS 32
#else
#define RECORD_REGISTERS 0
#define RECORD_REGISTER_OF_ADDRESS 0
#endif

/* All zeros unless the event was asked for stacks. */
struct record_stacks {
    const uint64_t *kernel; /* the kernel's call chain, the leaf first, without context marks */
    size_t kernel_count;
    const uint64_t *registers;  /* as the thread left user mode; NULL in a kernel thread */
    uint64_t unknown_registers; /* a bit for each of those that was not to be had */
    bool is_32_bit;
    const uint8_t *copy; /* from the stack pointer up */
    size_t copy_bytes;
    bool is_copy_full; /* so the stack may go on beyond it */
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
            struct record_stacks stacks;
            struct frame topping; /* to go on top of the leaf, unless its function is NULL */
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
    bool has_stacks;
};

enum {
    SAMPLE_TIME_OFFSET = 24 /* in every format: after the header, the address, and pid and tid */
};

uint64_t record_sample_type(const struct record_format *format);

/* A malformed record comes out as RECORD_OTHER. */
struct record record_decode(const struct perf_event_header *header,
                            const struct record_format *format);
