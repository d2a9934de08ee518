#include "cli/doctor/selftest/loads.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "host/clock.h"

#define LINGER_NS (80 * NS_PER_US)

enum {
    STEP_TURNS = 100000,
    STEP_PAGES = 512,
    STEP_ROUND_TRIPS = 1000,
    STEP_MOVES = 20,
    LINE_WORDS = LINE_BYTES / sizeof(uint64_t),
    FLOPS_PER_LANE_AND_TURN = 8,
};

#if defined(__x86_64__)
#define LOOP_CODE "1: .rept 16; add %3, %1; add %3, %2; add %3, %1; .endr; sub $1, %0; jnz 1b"
#define FLOAT_REGISTER "+x"
#define WITH_ISA(name) __attribute__((target(name)))
#define HAS_ISA(name) __builtin_cpu_supports(name)
#define WIDE_REGISTER "+x"
#else
#define WITH_ISA(name)
#define HAS_ISA(name) false
#define WIDE_REGISTER "+m"
#if defined(__aarch64__)
#define LOOP_CODE                                                                                  \
    "1: .rept 16\n add %1, %1, %3\n add %2, %2, %3\n add %1, %1, %3\n .endr\n"                     \
    "subs %0, %0, #1\n b.ne 1b"
#define FLOAT_REGISTER "+w"
#else
#define FLOAT_REGISTER "+m"
#endif
#endif

/* It adds registers, because some cores add constants while renaming, in no time. */
int64_t load_loop(struct stage *stage)
{
    uint64_t turns = STEP_TURNS;
#ifdef LOOP_CODE
    uint64_t long_chain = 0;
    uint64_t short_chain = 0;
    __asm__ volatile(LOOP_CODE
                     : "+&r"(turns), "+&r"(long_chain), "+&r"(short_chain)
                     : "r"(stage->seed)
                     : "cc");
#else
    while (turns-- > 0)
        __asm__ volatile("" : : "r"(stage));
#endif
    return STEP_TURNS;
}

bool load_loop_is_counted(const struct stage *stage UNUSED)
{
#ifdef LOOP_CODE
    return true;
#else
    return false;
#endif
}

int64_t load_read(struct stage *stage)
{
    const volatile uint64_t *words = stage->memory;
    size_t count = stage->memory_bytes / sizeof *words;
    for (size_t i = 0; i < count; i += LINE_WORDS)
        (void)words[i];
    return (int64_t)stage->memory_bytes;
}

/* Plain stores, where memcpy() would choose a way of its own on each CPU. */
int64_t load_copy(struct stage *stage)
{
    volatile uint64_t *words = stage->memory;
    size_t half = stage->memory_bytes / sizeof *words / 2;
    for (size_t i = 0; i < half; i++)
        words[half + i] = words[i];
    return (int64_t)(half * sizeof *words);
}

/* The generator visits every line before it repeats one, and waits for each: no word is huge. */
int64_t load_chase(struct stage *stage)
{
    const volatile uint64_t *words = stage->memory;
    uint64_t mask = stage->memory_bytes / LINE_BYTES - 1;
    uint64_t state = stage->seed;
    for (int i = 0; i < STEP_TURNS; i++) {
        uint64_t line = state & mask;
        line ^= line >> 9;
        state = state * UINT64_C(6364136223846793005) + 1 + (words[line * LINE_WORDS] >> 63);
    }
    stage->seed = state;
    return STEP_TURNS;
}

int64_t load_branches(struct stage *stage)
{
    uint64_t state = stage->seed | 1;
    for (int i = 0; i < STEP_TURNS; i++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        /* The compiler cannot turn a branch around this into a conditional move. */
        if (state >> 63)
            __asm__ volatile("nop");
    }
    stage->seed = state;
    return STEP_TURNS;
}

/* The empty assembly hides each value from the compiler, so every operation is done as written. */
#define FLOPS_STEP(type, place)                                                                    \
    ({                                                                                             \
        __typeof__(type) a = {0}, b = {0}, c = {0}, d = {0};                                       \
        for (int i = 0; i < STEP_TURNS; i++) {                                                     \
            __asm__ volatile("" : place(a), place(b), place(c), place(d));                         \
            a = a * 0.75 + 1;                                                                      \
            b = b * 0.75 + 1;                                                                      \
            c = c * 0.75 + 1;                                                                      \
            d = d * 0.75 + 1;                                                                      \
        }                                                                                          \
        (int64_t)(sizeof(type) / sizeof(double)) * FLOPS_PER_LANE_AND_TURN *STEP_TURNS;            \
    })

typedef double vector_128 __attribute__((vector_size(16)));
typedef double vector_256 __attribute__((vector_size(32)));
typedef double vector_512 __attribute__((vector_size(64)));

int64_t load_flops_scalar(struct stage *stage UNUSED)
{
    // NOLINTNEXTLINE(bugprone-sizeof-expression): one lane
    return FLOPS_STEP(double, FLOAT_REGISTER);
}

int64_t load_flops_128(struct stage *stage UNUSED)
{
    return FLOPS_STEP(vector_128, FLOAT_REGISTER);
}

WITH_ISA("avx") int64_t load_flops_256(struct stage *stage UNUSED)
{
    return FLOPS_STEP(vector_256, WIDE_REGISTER);
}

WITH_ISA("avx512f") int64_t load_flops_512(struct stage *stage UNUSED)
{
    return FLOPS_STEP(vector_512, WIDE_REGISTER);
}

bool load_has_flops_256(const struct stage *stage UNUSED)
{
    return HAS_ISA("avx");
}

bool load_has_flops_512(const struct stage *stage UNUSED)
{
    return HAS_ISA("avx512f");
}

int64_t load_faults(struct stage *stage UNUSED)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = STEP_PAGES * page_bytes;
    char *area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return last_errno();
    /* This fails only on a kernel that has no huge pages to turn off. */
    (void)madvise(area, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += page_bytes)
        ((volatile char *)area)[at] = 1;
    munmap(area, bytes);
    return STEP_PAGES;
}

struct rally {
    int serve_fd;
    int return_fd;
};

static void *rally_return(void *context)
{
    const struct rally *rally = context;
    eventfd_t ball;
    for (int i = 0; i < STEP_ROUND_TRIPS; i++) {
        eventfd_read(rally->serve_fd, &ball);
        eventfd_write(rally->return_fd, 1);
    }
    return NULL;
}

/* The partner inherits our one CPU, so each round trip is exactly two switches. */
int64_t load_switches(struct stage *stage UNUSED)
{
    CLEANUP(close) int serve_fd = eventfd(0, EFD_CLOEXEC);
    CLEANUP(close) int return_fd = eventfd(0, EFD_CLOEXEC);
    if (serve_fd < 0 || return_fd < 0)
        return last_errno();
    struct rally rally = {serve_fd, return_fd};
    pthread_t partner;
    int code = pthread_create(&partner, NULL, rally_return, &rally);
    if (code != 0)
        return -code;
    eventfd_t ball;
    for (int i = 0; i < STEP_ROUND_TRIPS; i++) {
        eventfd_write(serve_fd, 1);
        eventfd_read(return_fd, &ball);
    }
    pthread_join(partner, NULL);
    return 2 * STEP_ROUND_TRIPS;
}

/* It lingers on each CPU, or the kernel's migration threads would look like other work. */
int64_t load_migrations(struct stage *stage)
{
    int status = 0;
    for (int i = 0; i < STEP_MOVES && status == 0; i++) {
        status = thread_pin(i % 2 ? stage->cpu : stage->other_cpu);
        for (int64_t until_ns = clock_monotonic_ns() + LINGER_NS;
             clock_monotonic_ns() < until_ns;) {
        }
    }
    return status < 0 ? status : STEP_MOVES;
}

bool load_can_migrate(const struct stage *stage)
{
    return stage->other_cpu >= 0;
}

int64_t load_mixed(struct stage *stage)
{
    load_loop(stage);
    load_copy(stage);
    load_chase(stage);
    load_branches(stage);
    load_flops_scalar(stage);
    load_flops_128(stage);
    return load_faults(stage);
}
