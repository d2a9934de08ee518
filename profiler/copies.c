#include "profiler/copies.h"

#include <stdbool.h>

#include "base/macros.h"

enum {
    KB = 1024,
    FEWEST_WALKS = 500,
    MOST_DOUBLINGS = 9,
};

#define FIRST_PERIOD_NS (8 * NS_PER_SEC)

void copies_note(struct copies *copies, uint64_t needed_bytes)
{
    copies->most_bytes = MAX(copies->most_bytes, needed_bytes);
    copies->walks++;
}

static void period_end(struct copies *copies, int64_t now_ns)
{
    uint64_t most_bytes = copies->most_bytes;
    uint64_t roomy_bytes = (most_bytes + most_bytes / 2) / KB * KB + KB;
    *copies = (struct copies){.fitted_bytes = most_bytes == COPY_UNLIMITED ? 0 : roomy_bytes,
                              .since_ns = now_ns,
                              .doublings = MIN(copies->doublings + 1, MOST_DOUBLINGS)};
}

uint64_t copies_fit(struct copies *copies, int64_t now_ns)
{
    if (!copies->since_ns)
        copies->since_ns = now_ns;
    bool is_tight = copies->fitted_bytes && copies->most_bytes > copies->fitted_bytes / 8 * 7;
    bool is_over = now_ns - copies->since_ns >= FIRST_PERIOD_NS << copies->doublings &&
                   copies->walks >= FEWEST_WALKS;
    if (is_tight || is_over)
        period_end(copies, now_ns);
    return copies->fitted_bytes ? copies->fitted_bytes : COPY_UNLIMITED;
}
