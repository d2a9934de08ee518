#include "alerts/detector.h"

#include <math.h>

enum { LEARNING_POINTS = 20 };

struct detector_settings detector_defaults(void)
{
    return (struct detector_settings){
        .direction = DIRECTION_BOTH, .min_effect = 0.05, .persistence = 10};
}

static double recent_median(const struct detector *detector, unsigned count)
{
    double sorted[LEARNING_POINTS] = {0};
    count = MAX(1, MIN(count, LEARNING_POINTS));
    for (unsigned i = 0; i < count; i++) {
        unsigned at = i;
        for (; at > 0 && sorted[at - 1] > detector->recent[i]; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = detector->recent[i];
    }
    return sorted[count / 2];
}

static enum detector_event follow_open(struct detector *detector,
                                       const struct detector_settings *settings, bool is_off)
{
    detector->back = is_off ? 0 : detector->back + 1;
    if (detector->back >= settings->persistence) {
        detector->is_open = false;
        detector->off = 0;
        return DETECTOR_RECOVERED;
    }
    if (++detector->off < settings->accept_after)
        return DETECTOR_NOTHING;
    detector_accept(detector);
    return DETECTOR_ACCEPTED;
}

enum detector_event detector_feed(struct detector *detector,
                                  const struct detector_settings *settings, struct point point)
{
    memmove(detector->recent + 1, detector->recent, sizeof detector->recent - sizeof(double));
    detector->recent[0] = point.value;
    if (detector->seen < LEARNING_POINTS) {
        detector->level = recent_median(detector, ++detector->seen);
        return DETECTOR_NOTHING;
    }
    double least = fmax(settings->min_effect * fabs(detector->level), settings->min_change);
    bool is_off = fabs(point.value - detector->level) > fmax(least, 2 * point.error);
    if (detector->is_open)
        return follow_open(detector, settings, is_off);
    if (!is_off) {
        detector->off = 0;
        detector->level += (point.value - detector->level) / 16;
        return DETECTOR_NOTHING;
    }
    if (detector->off++ == 0)
        detector->shift.time = point.time;
    if (detector->off < settings->persistence)
        return DETECTOR_NOTHING;
    detector->shift.detected_at = point.time;
    detector->shift.before = detector->level;
    detector->shift.after = recent_median(detector, settings->persistence);
    detector->is_open = true;
    detector->off = detector->back = 0;
    bool is_finding = settings->direction &
                      (detector->shift.after > detector->level ? DIRECTION_UP : DIRECTION_DOWN);
    if (!is_finding || settings->accept_after == 0)
        detector_accept(detector);
    return is_finding ? DETECTOR_OPENED : DETECTOR_FOLLOWED;
}

enum detector_state detector_state(const struct detector *detector)
{
    if (detector->seen < LEARNING_POINTS)
        return DETECTOR_LEARNING;
    if (detector->is_open)
        return DETECTOR_SHIFTED;
    return detector->off ? DETECTOR_SUSPECTING : DETECTOR_STEADY;
}

struct shift detector_shift(const struct detector *detector)
{
    return detector->shift;
}

double detector_usual(const struct detector *detector)
{
    return detector->level;
}

void detector_accept(struct detector *detector)
{
    if (!detector->is_open)
        return;
    detector->level = detector->shift.after;
    detector->is_open = false;
    detector->off = 0;
}

void detector_encode(const struct detector *detector, struct buffer *out)
{
    buffer_append(out, detector, sizeof *detector);
}

int detector_decode(struct cursor *in, struct detector *out)
{
    cursor_copy(in, out, sizeof *out);
    return in->failed ? -EBADMSG : 0;
}
