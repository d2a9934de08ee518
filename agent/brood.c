#include "agent/brood.h"

#include <signal.h>
#include <sys/wait.h>

#include "host/clock.h"

int brood_count_unreaped(const struct brood *brood)
{
    int count = 0;
    for (size_t i = 0; i < BROOD_MAX_UNREAPED; i++)
        count += brood->unreaped[i] != 0;
    return count;
}

bool brood_reap(struct brood *brood)
{
    for (size_t i = 0; i < BROOD_MAX_UNREAPED; i++)
        if (brood->unreaped[i] && waitpid(brood->unreaped[i], NULL, WNOHANG) != 0)
            brood->unreaped[i] = 0;
    return brood_count_unreaped(brood) < BROOD_MAX_UNREAPED;
}

struct process_usage brood_usage(struct brood *brood)
{
    struct process_usage usage = {0};
    if (brood->pid && process_usage_read(brood->pid, &usage) == 0)
        brood->cpu_ns = MAX(brood->cpu_ns, usage.cpu_ns);
    usage.cpu_ns = brood->ended_cpu_ns + brood->cpu_ns;
    return usage;
}

void brood_kill(struct brood *brood)
{
    if (!brood->pid)
        return;
    brood->ended_cpu_ns = brood_usage(brood).cpu_ns;
    brood->cpu_ns = 0;
    kill(brood->pid, SIGKILL);
    brood_reap(brood);
    /* There is a place, or this child would not have been started. */
    for (size_t i = 0; i < BROOD_MAX_UNREAPED; i++) {
        if (!brood->unreaped[i]) {
            brood->unreaped[i] = brood->pid;
            break;
        }
    }
    brood->pid = 0;
}

void brood_await(struct brood *brood, int64_t deadline_ns)
{
    for (; brood_count_unreaped(brood) > 0 && clock_monotonic_ns() < deadline_ns; brood_reap(brood))
        clock_sleep(2 * NS_PER_MS);
}
