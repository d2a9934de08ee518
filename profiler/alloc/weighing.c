#include "profiler/alloc/weighing.h"

#include <string.h>

#include "base/macros.h"

/* More than any thread can clear. The count of one that has ended may be anything. */
#define MOST_BYTES_PER_NS 256.0
#define MOST_UNCLEARED_BYTES 0x1p34 /* an array is counted before it is cleared */

void gaps_note(struct gaps *gaps, const bool has_gap[PROBE_KINDS])
{
    for (int kind = 0; kind < PROBE_KINDS; kind++)
        gaps->serial[kind] += has_gap[kind];
}

static bool count_follows(const struct weighing *weighing, int64_t count_bytes, int64_t now_ns)
{
    return weighing->has_count && count_bytes >= 0 &&
           (uint64_t)count_bytes >= weighing->count_bytes &&
           (double)((uint64_t)count_bytes - weighing->count_bytes) <=
               MOST_BYTES_PER_NS * (double)(now_ns - weighing->settled_ns) + MOST_UNCLEARED_BYTES;
}

/* Returns the scale at which samples of `among_bytes` bring the charges up to the count. */
static double rest_charge(struct weighing *weighing, uint64_t among_bytes, bool has_gap)
{
    if (among_bytes == 0 || weighing->count_bytes <= weighing->charged_bytes)
        return 0;
    uint64_t rest_bytes = weighing->count_bytes - weighing->charged_bytes;
    /* Much more than that is an array whose sample has yet to come. */
    if (!has_gap)
        rest_bytes = MIN(rest_bytes, 2 * among_bytes);
    weighing->charged_bytes += rest_bytes;
    return (double)rest_bytes / (double)among_bytes;
}

static bool has_gap(const struct weighing *weighing, const struct gaps *gaps, int kind)
{
    return weighing->gap_serial[kind] != gaps->serial[kind];
}

/* Returns whether there were samples to answer for the gaps. */
static bool scale_by_count(struct weighing *weighing, const struct gaps *gaps)
{
    bool is_outside_exact = !has_gap(weighing, gaps, PROBE_OUTSIDE_TLAB);
    uint64_t among_bytes = weighing->seen_bytes[PROBE_NEW_TLAB];
    if (is_outside_exact)
        weighing->charged_bytes += weighing->seen_bytes[PROBE_OUTSIDE_TLAB];
    else
        among_bytes += weighing->seen_bytes[PROBE_OUTSIDE_TLAB];
    double scale = rest_charge(weighing, among_bytes, has_gap(weighing, gaps, PROBE_NEW_TLAB));
    weighing->scale[PROBE_NEW_TLAB] = scale;
    weighing->scale[PROBE_OUTSIDE_TLAB] = is_outside_exact ? 1 : scale;
    return among_bytes > 0;
}

static void scale_by_time(struct weighing *weighing, const struct gaps *gaps)
{
    for (int kind = 0; kind < PROBE_KINDS; kind++)
        weighing->scale[kind] = has_gap(weighing, gaps, kind) ? gaps->stretch : 1;
    weighing->charged_bytes = weighing->count_bytes;
}

void weighing_settle(struct weighing *weighing, const struct gaps *gaps, int64_t count_bytes,
                     int64_t now_ns)
{
    bool is_counted = count_follows(weighing, count_bytes, now_ns);
    weighing->has_count = count_bytes >= 0;
    weighing->count_bytes = (uint64_t)count_bytes;
    weighing->settled_ns = now_ns;
    if (!is_counted)
        scale_by_time(weighing, gaps);
    if (!is_counted || scale_by_count(weighing, gaps))
        memcpy(weighing->gap_serial, gaps->serial, sizeof weighing->gap_serial);
    memset(weighing->seen_bytes, 0, sizeof weighing->seen_bytes);
}
