#include "profiler/options.h"

#include "base/macros.h"

uint64_t profiler_options_rate_hz(const struct profiler_options *options)
{
    if (!options->period)
        return options->frequency_hz;
    bool is_clock = options->target_count > 0 && perf_code_is_clock(&options->targets[0].code);
    return is_clock ? NS_PER_SEC / options->period : 0;
}

static uint64_t count_near(double number)
{
    return (uint64_t)MIN(MAX(number + 0.5, 1), 0x1p62);
}

struct profiler_options profiler_options_slowed(struct profiler_options options, double pace)
{
    if (pace <= 0 || pace >= 1)
        return options;
    if (options.period) {
        options.period = count_near((double)options.period / pace);
        return options;
    }
    double wanted_hz = (double)options.frequency_hz * pace;
    options.frequency_hz = count_near(wanted_hz);
    /* Ticks are few to begin with, so each also looks at fewer threads. */
    if (options.threads_per_tick && wanted_hz < (double)options.frequency_hz)
        options.threads_per_tick =
            count_near((double)options.threads_per_tick * wanted_hz / (double)options.frequency_hz);
    return options;
}
