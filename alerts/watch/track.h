/* What is kept of one series: its detector, its finding and its earlier levels. Starts as {0}. */
#pragma once

#include "alerts/detector.h"
#include "alerts/watch/docket.h"

struct track {
    struct detector detector;
    uint64_t points;
    int64_t usual_from; /* since when the usual level has held */
    uint64_t finding;   /* the id of the one that covers its shift, or 0 */
    bool is_lead;       /* the finding's numbers are this series' */
    unsigned eased;     /* points in a row that fall well short of those numbers */
    double worst;       /* the worst level that was once usual */
    int64_t worst_at;   /* 0 if there is none */
};

/* Keeps the finding current, and closes it on recovery. */
enum detector_event track_feed(struct track *series, const struct detector_settings *settings,
                               struct point point, struct docket *docket);

/* Holds the finding for this window. If it was accepted, so is the shift. */
void track_hold(struct track *series, struct docket *docket, int64_t now);

/* Takes the open shift for the usual level, and leaves the finding, if any, to lapse. */
void track_accept(struct track *series, int64_t now);

/* Notes a level as one that has been normal. */
void track_remember(struct track *series, double level, bool is_high_bad, int64_t now);

/* Whether the open shift has come to about the worst level; or to any better one, if `or_less`. */
bool track_has_been_there(const struct track *series, bool or_less, int64_t now);

/* It has a shift that is neither explained nor in a finding. */
static inline bool track_is_pending(const struct track *series)
{
    return !series->finding && detector_state(&series->detector) == DETECTOR_SHIFTED;
}

/* Fills in the shift's levels and times, and the usual stretch before it. */
void track_describe(const struct track *series, int64_t most_usual_seconds, struct finding *out);
