/* A detector's byte form: each field in turn, as little-endian words. */
#include <endian.h>
#include <float.h>
#include <math.h>

#include "alerts/detector.h"

/* One walk over the fields both writes and reads them, so the two cannot differ. */
struct coder {
    struct buffer *out;
    struct cursor *in; /* NULL when writing */
};

static const int64_t LATEST_TIME = INT64_C(1) << 61;

static void require(struct coder *coder, bool is_sound)
{
    if (coder->in && !is_sound)
        cursor_fail(coder->in);
}

static void code_word(struct coder *coder, void *field)
{
    uint32_t word;
    if (!coder->in) {
        memcpy(&word, field, sizeof word);
        word = htole32(word);
        buffer_append(coder->out, &word, sizeof word);
    } else {
        word = le32toh(cursor_u32(coder->in));
        memcpy(field, &word, sizeof word);
    }
}

static void code_long_word(struct coder *coder, void *field)
{
    uint64_t whole;
    memcpy(&whole, field, sizeof whole);
    uint32_t low = (uint32_t)whole;
    uint32_t high = (uint32_t)(whole >> 32);
    code_word(coder, &low);
    code_word(coder, &high);
    whole = (uint64_t)high << 32 | low;
    memcpy(field, &whole, sizeof whole);
}

static uint32_t code_count(struct coder *coder, uint32_t count, uint32_t most)
{
    code_word(coder, &count);
    require(coder, count <= most);
    return MIN(count, most);
}

static void code_float(struct coder *coder, float *field, double least, double most)
{
    code_word(coder, field);
    require(coder, (double)*field >= least && (double)*field <= most);
}

static void code_level(struct coder *coder, float *field)
{
    code_float(coder, field, -1e6 * SERIES_LARGEST, 1e6 * SERIES_LARGEST);
}

static void code_double(struct coder *coder, double *field)
{
    code_long_word(coder, field);
    require(coder, isfinite(*field));
}

static void code_time(struct coder *coder, int64_t *field)
{
    code_long_word(coder, field);
    require(coder, *field > -LATEST_TIME && *field < LATEST_TIME);
}

static void code_series(struct coder *coder, struct series *series)
{
    code_word(coder, &series->seen);
    unsigned count = MIN(series->seen, SERIES_POINTS);
    series->level_points = code_count(coder, series->level_points, count);
    for (unsigned age = 0; age < count; age++) {
        code_float(coder, &series->values[age], -2 * SERIES_LARGEST, 2 * SERIES_LARGEST);
        code_float(coder, &series->errors[age], 0, 2 * SERIES_LARGEST);
        code_word(coder, &series->times[age]);
    }
    code_time(coder, &series->time);
    code_word(coder, &series->watched_seconds);
    series->scatter_points = code_count(coder, series->scatter_points, UINT16_MAX);
    code_float(coder, &series->scatter.near, 0, FLT_MAX);
    code_float(coder, &series->scatter.far, 0, FLT_MAX);
    code_level(coder, &series->low);
    code_level(coder, &series->high);
    code_float(coder, &series->burst, 0, SERIES_POINTS);
}

static void code_habits(struct coder *coder, struct habits *habits)
{
    uint32_t count = HABITS;
    while (count > 0 && habits->steps[count - 1].height == 0)
        count--;
    count = code_count(coder, count, HABITS);
    for (struct habit *habit = habits->steps; habit < habits->steps + count; habit++) {
        code_word(coder, &habit->time);
        code_level(coder, &habit->before);
        code_level(coder, &habit->height);
        code_word(coder, &habit->lasts_seconds);
    }
}

static void code_detector(struct coder *coder, struct detector *detector)
{
    code_series(coder, &detector->series);
    code_habits(coder, &detector->habits);
    code_time(coder, &detector->shift.time);
    code_time(coder, &detector->shift.detected_at);
    code_double(coder, &detector->shift.before);
    code_double(coder, &detector->shift.after);
    detector->phase = (enum detector_phase)code_count(coder, detector->phase, PHASE_TURNED);
    code_word(coder, &detector->points);
    code_time(coder, &detector->excused_until);
    code_double(coder, &detector->height);
    uint32_t flags = (uint32_t)detector->is_suspecting | (uint32_t)detector->is_minor << 1;
    flags = code_count(coder, flags, 3);
    detector->is_suspecting = flags & 1;
    detector->is_minor = flags & 2;
}

void detector_encode(const struct detector *detector, struct buffer *out)
{
    struct detector copy = *detector;
    code_detector(&(struct coder){.out = out}, &copy);
}

int detector_decode(struct cursor *in, struct detector *out)
{
    struct detector detector = {0};
    code_detector(&(struct coder){.in = in}, &detector);
    if (in->failed)
        return -EBADMSG;
    *out = detector;
    return 0;
}
