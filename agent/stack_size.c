#include "agent/stack_size.h"

#include <inttypes.h>

#include "base/text.h"

enum {
    KB = 1024,
    LEAST_BYTES = KB,
    USUAL_BYTES = 16 * KB,
    MOST_BYTES = 64 * KB,
    SAMPLE_EXTRA_BYTES = 512, /* registers, the kernel's chain and the rest */
    /* How long a ring must last while the profiler reads a file. */
    USUAL_RING_MS = 250,
    SHORTEST_RING_MS = 100,
};

/* In whole KB, so it can be 0. */
static int64_t most_bytes_at(int64_t rate_hz, int64_t ring_ms)
{
    int64_t sample_bytes = PROFILER_LARGE_RING_BYTES * INT64_C(1000) / MAX(rate_hz * ring_ms, 1);
    return MAX(sample_bytes - SAMPLE_EXTRA_BYTES, 0) / KB * KB;
}

static int size_check(const char *text, int64_t rate_hz, int64_t *bytes, struct error *err)
{
    if (text_parse_size(text, bytes) < 0 || (*bytes && *bytes < LEAST_BYTES) || *bytes > MOST_BYTES)
        return error_set(err, -EINVAL,
                         "must be 0, or a size from 1K to 64K such as 16K, not \"%.80s\"", text);
    int64_t most_bytes = most_bytes_at(rate_hz, SHORTEST_RING_MS);
    if (*bytes <= most_bytes)
        return 0;
    return error_set(err, -EINVAL,
                     "a CPU's ring of %d KB cannot carry %" PRId64
                     " samples a second with %.80s each; sample less often, or set it to %" PRId64
                     "%s",
                     PROFILER_LARGE_RING_BYTES / KB, rate_hz, text, most_bytes / KB,
                     most_bytes ? "K or less" : "");
}

int stack_size_read(cfg_t *section, struct profiler_options *options, struct error *err)
{
    int64_t rate_hz = (int64_t)profiler_options_rate_hz(options);
    int64_t bytes = most_bytes_at(rate_hz, USUAL_RING_MS);
    bytes = MIN(bytes, USUAL_BYTES);
    const char *text = settings_text(section, "stack_size", NULL);
    if (text && size_check(text, rate_hz, &bytes, err) < 0)
        return settings_blame(section, "stack_size", -EINVAL, err);
    /* The kernel takes whole words. */
    options->stack_bytes = (uint64_t)MIN(bytes, PROFILER_MAX_STACK_BYTES) / 8 * 8;
    int64_t java_bytes = text || !rate_hz ? 0 : most_bytes_at(rate_hz, USUAL_RING_MS);
    options->java_stack_bytes =
        java_bytes > bytes ? (uint64_t)MIN(java_bytes, PROFILER_MAX_STACK_BYTES) : 0;
    return 0;
}
