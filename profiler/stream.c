#include "profiler/stream.h"

#include <limits.h>

#include "base/macros.h"
#include "host/clock.h"
#include "host/perf.h"

enum {
    LONGEST_RECORD_BYTES = PATH_MAX + 256,
    PREFETCHED_BYTES = 320,
    PREFETCHED_TAIL_BYTES = 128, /* with the next record's start */
};

/*
 * The kernel reports a loss only with the next record that fits, which may be long in coming.
 * `released_bytes` were given back just now, so the ring was that much fuller.
 */
static void lane_check_room(struct lane *lane, size_t released_bytes)
{
    if (ring_free_bytes(&lane->ring) < LONGEST_RECORD_BYTES + released_bytes)
        lane->may_have_lost = true;
}

static void lane_release(struct lane *lane)
{
    lane_check_room(lane, ring_release(&lane->ring));
    lane->released = lane->ring.position;
}

/* A stack copy can be refused by a ring that has had room for every other record all along. */
static bool lane_has_lost_only_samples(const struct lane *lane)
{
    return lane->is_gap_reported || (lane->format.has_stacks && !lane->may_have_lost);
}

/* Of a sample, which is long and may wrap, nothing else is read yet. */
static int64_t lane_read_time(const struct lane *lane, const struct perf_event_header *header,
                              void *scratch)
{
    int64_t time_ns = lane->last_ns;
    if (header->type == PERF_RECORD_SAMPLE && header->size >= SAMPLE_TIME_OFFSET + sizeof time_ns)
        memcpy(&time_ns, ring_word(&lane->ring, SAMPLE_TIME_OFFSET), sizeof time_ns);
    else if (header->type != PERF_RECORD_LOST)
        time_ns = record_decode(ring_peek(&lane->ring, scratch), &lane->format).time_ns;
    return time_ns > lane->foreign_ns ? lane->last_ns : time_ns;
}

/* The ring is cold. Both ends of the record are fetched while the other lanes have their turns. */
static void lane_look_ahead(struct lane *lane, void *scratch)
{
    const struct perf_event_header *header = ring_header(&lane->ring);
    if (!header) {
        lane->next_ns = lane->may_have_lost ? lane->last_ns : INT64_MAX;
        return;
    }
    ring_prefetch(&lane->ring, header->size - sizeof(uint64_t), PREFETCHED_TAIL_BYTES);
    ring_prefetch(&lane->ring, 0, MIN(header->size, PREFETCHED_BYTES));
    lane->next_ns = lane_read_time(lane, header, scratch);
}

static struct record lane_presume_gap(struct lane *lane)
{
    /* Once the room is given back nothing more is lost, so the gap ends now at the latest. */
    ring_release(&lane->ring);
    lane->may_have_lost = false;
    lane->is_gap_reported = true;
    return (struct record){
        .kind = RECORD_GAP, .time_ns = lane->last_ns, .lost.until_ns = clock_monotonic_ns()};
}

static void lane_count_throttled(struct lane *lane, struct record *record)
{
    uint64_t pause_ns = lane->throttled_ns ? (uint64_t)(record->time_ns - lane->throttled_ns) : 0;
    pause_ns = MIN(pause_ns, (uint64_t)PERF_LONGEST_THROTTLE_NS);
    record->kind = RECORD_LOST_SAMPLES;
    record->lost.count = MAX(lane->sample_gap_ns ? pause_ns / lane->sample_gap_ns : 0, 1);
    lane->throttled_ns = 0;
}

/* The kernel counts records of all kinds, and it takes a flood of the others to fill a ring. */
static void lane_count_lost(const struct lane *lane, struct record *gap)
{
    uint64_t length_ns = (uint64_t)MAX(gap->lost.until_ns - gap->time_ns, 0);
    if (lane->sample_gap_ns)
        gap->lost.count = MIN(gap->lost.count, length_ns / lane->sample_gap_ns + 1);
}

static struct record lane_take(struct lane *lane, void *scratch)
{
    const struct perf_event_header *header = ring_peek(&lane->ring, scratch);
    if (!header)
        return lane_presume_gap(lane);
    struct record record = record_decode(header, &lane->format);
    ring_advance(&lane->ring, header);
    record.time_ns = lane->last_ns = lane->next_ns;
    if (record.kind == RECORD_GAP)
        lane_count_lost(lane, &record);
    if (record.kind == RECORD_GAP && lane_has_lost_only_samples(lane))
        record.kind = RECORD_LOST_SAMPLES;
    else if (record.kind == RECORD_THROTTLE)
        lane->throttled_ns = record.time_ns;
    else if (record.kind == RECORD_UNTHROTTLE)
        lane_count_throttled(lane, &record);
    lane->is_gap_reported = false;
    return record;
}

/* `lanes` is a heap with the earliest next record on top. */
static void sift_down(struct lane **lanes, size_t count, size_t parent)
{
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && lanes[child + 1]->next_ns < lanes[child]->next_ns)
            child++;
        if (lanes[parent]->next_ns <= lanes[child]->next_ns)
            return;
        struct lane *later = lanes[parent];
        lanes[parent] = lanes[child];
        lanes[child] = later;
    }
}

void stream_drain(struct lane **lanes, size_t count, int64_t until_ns, void *scratch,
                  record_fn *deliver, void *context)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t foreign_ns = MAX(now_ns, until_ns) + PERF_FOREIGN_CLOCK_NS;
    for (size_t i = 0; i < count; i++) {
        lanes[i]->foreign_ns = foreign_ns;
        ring_load(&lanes[i]->ring);
        lane_check_room(lanes[i], 0);
        lane_look_ahead(lanes[i], scratch);
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(lanes, count, i);
    while (count > 0 && lanes[0]->next_ns <= until_ns) {
        struct record record = lane_take(lanes[0], scratch);
        deliver(&record, context);
        /* A record can take long, if a file must be read for it, and the ring fills meanwhile. */
        if (lanes[0]->ring.position - lanes[0]->released >= lanes[0]->ring.size_bytes / 4)
            lane_release(lanes[0]);
        lane_look_ahead(lanes[0], scratch);
        sift_down(lanes, count, 0);
    }
    for (size_t i = 0; i < count; i++)
        lane_release(lanes[i]);
}
