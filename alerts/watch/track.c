#include "alerts/watch/track.h"

#include <math.h>

#include "base/macros.h"

/* Long enough for what happens once a week. */
#define MEMORY_SECONDS (8 * SEC_PER_DAY)

/* As a share of the shift, how near to a known level is the same level. */
#define NEAR 0.25

static bool remembers(const struct track *series, int64_t now)
{
    return series->worst_at && now - series->worst_at <= MEMORY_SECONDS;
}

void track_remember(struct track *series, double level, bool is_high_bad, int64_t now)
{
    if (remembers(series, now) &&
        (level - series->worst) * (is_high_bad ? 1 : -1) < -0.1 * fabs(series->worst))
        return;
    series->worst = level;
    series->worst_at = now;
}

bool track_has_been_there(const struct track *series, bool or_less, int64_t now)
{
    struct shift shift = detector_shift(&series->detector);
    double beyond = (shift.after - series->worst) / (shift.after - shift.before);
    return remembers(series, now) && beyond <= NEAR && (or_less || beyond >= -NEAR);
}

/* On its way back a finding keeps the level that it is about, unless it stays half way. */
static void level_update(struct track *series, struct finding *finding, double value,
                         unsigned persistence)
{
    double level = detector_shift(&series->detector).after;
    double near = NEAR * fabs(finding->after - finding->before);
    double sign = finding->after > finding->before ? 1 : -1;
    bool has_eased =
        sign * (finding->after - value) > near || sign * (finding->after - level) > near;
    series->eased = has_eased ? series->eased + 1 : 0;
    if (!has_eased || series->eased / 3 > persistence)
        finding->after = level;
}

enum detector_event track_feed(struct track *series, const struct detector_settings *settings,
                               struct point point, struct docket *docket)
{
    if (series->points++ == 0)
        series->usual_from = point.time;
    enum detector_event event = detector_feed(&series->detector, settings, point);
    struct shift shift = detector_shift(&series->detector);
    if (event == DETECTOR_FOLLOWED) {
        track_remember(series, shift.before, shift.before > shift.after, point.time);
        series->usual_from = shift.time;
    }
    struct finding *finding = series->is_lead ? docket_hold(docket, series->finding) : NULL;
    if (event == DETECTOR_NOTHING && detector_state(&series->detector) == DETECTOR_SHIFTED) {
        if (finding)
            level_update(series, finding, point.value, settings->persistence);
    } else if (series->finding) {
        if (finding)
            docket_close(docket, series->finding,
                         event == DETECTOR_ACCEPTED ? FINDING_ACCEPTED : FINDING_RECOVERED);
        series->finding = 0;
        series->is_lead = false;
        series->usual_from = point.time;
    }
    return event;
}

void track_accept(struct track *series, int64_t now)
{
    series->finding = 0;
    series->is_lead = false;
    if (detector_state(&series->detector) != DETECTOR_SHIFTED)
        return;
    struct shift shift = detector_shift(&series->detector);
    track_remember(series, shift.after, shift.after > shift.before, now);
    series->usual_from = shift.time;
    detector_accept(&series->detector);
}

void track_hold(struct track *series, struct docket *docket, int64_t now)
{
    if (series->finding && !docket_hold(docket, series->finding))
        track_accept(series, now);
}

void track_describe(const struct track *series, int64_t most_usual_seconds, struct finding *out)
{
    struct shift shift = detector_shift(&series->detector);
    out->before = shift.before;
    out->after = shift.after;
    out->since = shift.time;
    if (series->usual_from < shift.time) {
        out->usual_from = MAX(series->usual_from, shift.time - most_usual_seconds);
        out->usual_to = shift.time;
    }
}
