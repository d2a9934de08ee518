/* A shift's life. detector/step.c finds the steps that it is made of. */
#include "alerts/detector.h"

#include <math.h>

#include "alerts/detector/step.h"

enum {
    WARM_UP_POINTS = 12, /* a level that a series starts with and leaves sooner was never usual */
    BRIEF_POINTS = 30,
    OVERSTAY_SECONDS = 30 * 60,
};

static const double MINOR_FACTOR = 2.3;
static const double BURST_FACTOR = 1.5;
static const int64_t LATEST_TIME = INT64_C(1) << 60;

struct detector_settings detector_defaults(void)
{
    return (struct detector_settings){.direction = DIRECTION_BOTH,
                                      .min_effect = 0.02,
                                      .minor_effect = 0.09,
                                      .habit_effect = 0.2,
                                      .persistence = 13};
}

/* The smallest change from `level` that counts. It is never so small that rounding would. */
static double least_change(const struct detector_settings *settings, double level)
{
    return fmax(fmax(settings->min_effect, 1e-6) * fabs(level), fmax(settings->min_change, 1e-18));
}

/* The points that a step must last: more in a series that has long bursts. */
static unsigned span_of(const struct detector *detector, const struct detector_settings *settings)
{
    unsigned asked = MAX(1, MIN(settings->persistence, SERIES_LONGEST_SPAN));
    unsigned bursts = (unsigned)(BURST_FACTOR * (double)detector->series.burst);
    return MAX(asked, MIN(bursts, MIN(2 * asked, SERIES_LONGEST_SPAN)));
}

static bool is_minor(const struct detector_settings *settings, const struct step *step)
{
    return step->is_turbulent ||
           fabs(step->height) + 4 * step->error < settings->minor_effect * fabs(step->before);
}

static void hold(struct detector *detector, const struct step *step, double before)
{
    detector->phase = PHASE_HELD;
    detector->shift = (struct shift){
        .time = MIN(series_time(&detector->series, step->points - 1), detector->series.time),
        .before = before,
        .after = step->after,
    };
    detector->height = step->height;
    detector->points = step->points;
    detector->is_minor = false;
    detector->excused_until = -LATEST_TIME;
}

static enum detector_event end_shift(struct detector *detector, double level)
{
    bool was_open = detector->phase == PHASE_OPEN;
    detector->phase = PHASE_USUAL;
    if (!was_open)
        detector->shift.after = level;
    return was_open ? DETECTOR_RECOVERED : DETECTOR_NOTHING;
}

/* A further step worsens a shift, eases it, ends it, or overshoots into one the other way. */
static enum detector_event add_step(struct detector *detector,
                                    const struct detector_settings *settings,
                                    const struct step *step)
{
    double sign = copysign(1, detector->height);
    double by_steps = sign * (detector->height + step->height);
    double by_level = sign * (step->after - detector->shift.before);
    double least = fmax(least_change(settings, detector->shift.before), 3 * step->error);
    if (sign * step->height > 0 || fmin(by_steps, by_level) >= least) {
        detector->height += step->height;
        detector->is_minor &= is_minor(settings, step);
        if (detector->phase == PHASE_OPEN)
            detector->points = step->points;
        return DETECTOR_NOTHING;
    }
    if (fmax(by_steps, by_level) > -least)
        return end_shift(detector, step->after);
    if (detector->phase == PHASE_HELD) {
        hold(detector, step, detector->shift.before);
        detector->height = -sign * fabs(by_steps);
        return DETECTOR_NOTHING;
    }
    /* This event is about the old shift. The next point starts the new one from what is left. */
    detector->phase = PHASE_TURNED;
    detector->height = -sign * fabs(by_steps);
    detector->points = step->points;
    return DETECTOR_RECOVERED;
}

/* Whether it only goes back from a level that was taken for the usual one a moment ago. */
static bool is_return(const struct detector *detector, const struct step *step)
{
    return detector->phase == PHASE_USUAL && detector->shift.detected_at != 0 &&
           detector->series.level_points < step->points + BRIEF_POINTS &&
           fabs(step->after - detector->shift.before) < fabs(detector->height) / 4;
}

static enum detector_event take_step(struct detector *detector,
                                     const struct detector_settings *settings,
                                     const struct step *step)
{
    struct series *series = &detector->series;
    bool ends_brief_level = is_return(detector, step);
    if (!step->is_gradual)
        series_restart(series, step->points, step->after - step->height, step->after);
    else if (series_ramp(series, step->points, step->after) && detector->phase == PHASE_USUAL)
        return DETECTOR_NOTHING;
    if (series->seen < step->points + WARM_UP_POINTS) {
        series->low = series->high = (float)step->after;
        return DETECTOR_NOTHING;
    }
    int64_t time = series_time(series, step->points - 1);
    double base = fmin(fabs(step->before), fabs(step->after));
    int32_t usual_seconds = 0;
    if (fabs(step->after - step->before) >= settings->habit_effect * base)
        usual_seconds = habits_note(&detector->habits, time, step->before, step->height);
    if (detector->phase == PHASE_HELD && time < detector->excused_until && usual_seconds == 0 &&
        step->height * detector->height > 0)
        detector->phase = PHASE_USUAL; /* news on top of something usual stands by itself */
    if (detector->phase != PHASE_USUAL)
        return add_step(detector, settings, step);
    if (usual_seconds < 0)
        return DETECTOR_NOTHING;
    if (ends_brief_level) {
        hold(detector, step, step->before);
        detector->shift.detected_at = series->time;
        detector->phase = PHASE_USUAL;
        detector->height = 0;
        return DETECTOR_FOLLOWED;
    }
    hold(detector, step, step->before);
    detector->is_minor = is_minor(settings, step);
    if (usual_seconds > 0)
        detector->excused_until = time + usual_seconds + usual_seconds / 2 + OVERSTAY_SECONDS;
    return DETECTOR_NOTHING;
}

static enum detector_event report(struct detector *detector,
                                  const struct detector_settings *settings)
{
    struct shift *shift = &detector->shift;
    unsigned onset = step_onset(&detector->series, detector->points, shift->before, shift->after);
    if (onset != detector->points)
        shift->time = MIN(series_time(&detector->series, onset - 1), detector->series.time);
    shift->detected_at = MAX(detector->series.time, shift->time);
    bool is_finding = settings->direction & (detector->height > 0 ? DIRECTION_UP : DIRECTION_DOWN);
    detector->phase = is_finding && settings->accept_after > 0 ? PHASE_OPEN : PHASE_USUAL;
    detector->points = 0;
    return is_finding ? DETECTOR_OPENED : DETECTOR_FOLLOWED;
}

/* Follows a shift between its steps. It may also fade without one. */
static enum detector_event follow(struct detector *detector,
                                  const struct detector_settings *settings, unsigned span)
{
    struct series *series = &detector->series;
    struct shift *shift = &detector->shift;
    unsigned count = MIN(span, series->level_points);
    double level = series_median(series, 0, count);
    double left = copysign(1, detector->height) * (level - shift->before);
    double least = least_change(settings, shift->before);
    if (left >= least / 2)
        shift->after = level;
    else if (!detector->is_suspecting &&
             step_holds(series, count, shift->before + detector->height, shift->before)) {
        series->level_points = count;
        return end_shift(detector, level);
    }
    if (detector->phase == PHASE_HELD) {
        double needed = settings->persistence * (detector->is_minor ? MINOR_FACTOR : 1);
        bool is_due = detector->points >= needed && series->time >= detector->excused_until &&
                      left >= least / 2 && step_holds(series, count, shift->before, level);
        return is_due ? report(detector, settings) : DETECTOR_NOTHING;
    }
    if (detector->points < settings->accept_after || detector->is_suspecting)
        return DETECTOR_NOTHING;
    detector_accept(detector);
    return DETECTOR_ACCEPTED;
}

static void finish_turn(struct detector *detector)
{
    struct step step = {.points = MAX(1, MIN(detector->points, detector->series.level_points)),
                        .height = detector->height};
    step.after = series_median(&detector->series, 0, step.points);
    hold(detector, &step, detector->shift.before);
}

enum detector_event detector_feed(struct detector *detector,
                                  const struct detector_settings *settings, struct point point)
{
    if (!isfinite(point.value) || point.time <= -LATEST_TIME || point.time >= LATEST_TIME)
        return DETECTOR_NOTHING;
    struct series *series = &detector->series;
    series_add(series, point.time, point.value, point.error);
    detector->points += detector->points < UINT32_MAX;
    if (detector->phase == PHASE_TURNED)
        finish_turn(detector);

    unsigned span = span_of(detector, settings);
    double usual = step_baseline(series, span);
    double least = least_change(settings, usual);
    struct step step;
    enum step_verdict verdict =
        series->seen > SERIES_LEARNING_POINTS ? step_find(series, span, least, &step) : STEP_NONE;
    double noise = fmax(sqrt((double)series->scatter.far), series->errors[0]);
    detector->is_suspecting =
        verdict == STEP_POSSIBLE ||
        (verdict == STEP_NONE && fabs(point.value - usual) > fmax(least, 3 * noise));

    enum detector_event event =
        verdict == STEP_FOUND ? take_step(detector, settings, &step) : DETECTOR_NOTHING;
    series_learn(series, usual, least, !detector->is_suspecting);
    if (event != DETECTOR_NOTHING || detector->phase == PHASE_USUAL)
        return event;
    return follow(detector, settings, span);
}

enum detector_state detector_state(const struct detector *detector)
{
    if (detector->series.seen < SERIES_LEARNING_POINTS)
        return DETECTOR_LEARNING;
    if (detector->phase == PHASE_OPEN)
        return DETECTOR_SHIFTED;
    bool is_waiting =
        detector->phase != PHASE_USUAL && detector->series.time >= detector->excused_until;
    return detector->is_suspecting || is_waiting ? DETECTOR_SUSPECTING : DETECTOR_STEADY;
}

struct shift detector_shift(const struct detector *detector)
{
    return detector->shift;
}

double detector_usual(const struct detector *detector)
{
    if (detector->phase != PHASE_USUAL && detector->series.time >= detector->excused_until)
        return detector->shift.before;
    return step_baseline(&detector->series, detector->is_suspecting ? SERIES_LONGEST_SPAN / 2 : 0);
}

void detector_accept(struct detector *detector)
{
    if (detector->phase == PHASE_OPEN)
        detector->phase = PHASE_USUAL;
}

void detector_set_back(struct detector *detector, int64_t seconds)
{
    for (int age = 0; age < SERIES_POINTS; age++)
        detector->series.times[age] -= (uint32_t)seconds;
    for (int i = 0; i < HABITS; i++)
        detector->habits.steps[i].time -= (uint32_t)seconds;
    detector->series.time -= seconds;
    detector->shift.time -= seconds;
    if (detector->shift.detected_at)
        detector->shift.detected_at -= seconds;
    detector->excused_until = MAX(detector->excused_until - seconds, -LATEST_TIME);
}
