#include "bench/replay/meter.h"

#include <stdbool.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/macros.h"

/* So that a wait for a real thread, whose deadline the kernel judges, never ends early. */
#define HEAD_START_NS (3600 * NS_PER_SEC)

/* The fakes of a replay stand in for functions that take no context. */
static struct {
    int64_t now_ns; /* 0 while time is real */
    int64_t epoch_ns;
    enum payer payer;
    int64_t switched_ns;
    int64_t spent_ns[PAYERS];
} meter;

static int64_t real_ns(clockid_t clock)
{
    struct timespec now;
    syscall(SYS_clock_gettime, clock, &now);
    return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

int simulated_clock(clockid_t clock, struct timespec *out) __asm__("clock_gettime");

__attribute__((visibility("default"))) int simulated_clock(clockid_t clock, struct timespec *out)
{
    bool is_monotonic = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE;
    if (!meter.now_ns || (!is_monotonic && clock != CLOCK_REALTIME))
        return (int)syscall(SYS_clock_gettime, clock, out);
    int64_t now_ns = meter.now_ns + (is_monotonic ? 0 : meter.epoch_ns);
    *out = (struct timespec){now_ns / NS_PER_SEC, now_ns % NS_PER_SEC};
    return 0;
}

void meter_advance(int64_t duration_ns)
{
    if (!meter.now_ns) {
        meter.epoch_ns = real_ns(CLOCK_REALTIME) - real_ns(CLOCK_MONOTONIC);
        meter.now_ns = real_ns(CLOCK_MONOTONIC) + HEAD_START_NS;
    }
    meter.now_ns += duration_ns;
}

enum payer meter_switch(enum payer payer)
{
    int64_t cpu_ns = real_ns(CLOCK_PROCESS_CPUTIME_ID);
    enum payer last = meter.payer;
    meter.spent_ns[last] += cpu_ns - meter.switched_ns;
    meter.switched_ns = cpu_ns;
    meter.payer = payer;
    return last;
}

int64_t meter_spent_ns(enum payer payer)
{
    return meter.spent_ns[payer];
}
