#include "alerts/threshold.h"

#include <math.h>

#define HYSTERESIS 0.05

enum {
    MEAN_POINTS = 8
};

static enum detector_event open_follow(struct threshold *threshold,
                                       const struct threshold_settings *settings, double excess,
                                       double value)
{
    if (excess > 0)
        threshold->shift.after += (value - threshold->shift.after) / MEAN_POINTS;
    bool is_back = excess <= -HYSTERESIS * fabs(settings->limit);
    threshold->streak = is_back ? threshold->streak + 1 : 0;
    if (threshold->streak < MAX(1, MIN(settings->persistence, THRESHOLD_DEFAULT_PERSISTENCE)))
        return DETECTOR_NOTHING;
    threshold->is_open = false;
    threshold->streak = 0;
    return DETECTOR_RECOVERED;
}

enum detector_event threshold_feed(struct threshold *threshold,
                                   const struct threshold_settings *settings, struct point point)
{
    double excess = (point.value - settings->limit) * (settings->is_upper ? 1 : -1);
    if (threshold->is_open)
        return open_follow(threshold, settings, excess, point.value);
    if (excess <= 0) {
        threshold->streak = 0;
        return DETECTOR_NOTHING;
    }
    struct shift *shift = &threshold->shift;
    if (threshold->streak++ == 0)
        *shift = (struct shift){.time = point.time, .before = settings->limit};
    shift->after += (point.value - shift->after) / MIN(threshold->streak, MEAN_POINTS);
    if (threshold->streak < settings->persistence)
        return DETECTOR_NOTHING;
    shift->detected_at = point.time;
    threshold->is_open = true;
    threshold->streak = 0;
    return DETECTOR_OPENED;
}

enum detector_state threshold_state(const struct threshold *threshold)
{
    if (threshold->is_open)
        return DETECTOR_SHIFTED;
    return threshold->streak ? DETECTOR_SUSPECTING : DETECTOR_STEADY;
}
