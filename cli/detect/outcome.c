#include "cli/detect/outcome.h"

#include "alerts/detector.h"
#include "model/json.h"

static int shift_add(json_t *shifts, struct shift shift)
{
    return json_array_append_new(shifts, json_pack("{sI sI so so}", "time", (json_int_t)shift.time,
                                                   "detected_at", (json_int_t)shift.detected_at,
                                                   "before", json_from_number(shift.before),
                                                   "after", json_from_number(shift.after)));
}

int outcome_find(const struct trace *trace, struct outcome *out, struct error *err)
{
    struct detector detector = {0};
    struct detector_settings settings = detector_defaults();
    for (size_t i = 0; i < trace->count; i++) {
        struct point point = {.time = (int64_t)trace->rows[i].time, .value = trace->rows[i].value};
        out->judged += detector_state(&detector) != DETECTOR_LEARNING;
        if (detector_feed(&detector, &settings, point) == DETECTOR_OPENED &&
            shift_add(out->shifts, detector_shift(&detector)) < 0)
            return error_no_memory(err);
    }
    out->is_suspecting = detector_state(&detector) == DETECTOR_SUSPECTING;
    if (json_array_size(out->shifts) > 0 || out->judged >= settings.persistence)
        return 0;
    return error_set(err, -ENODATA,
                     "too little data: %zu rows with a value and %zu gaps are not enough to learn "
                     "the usual level and then see a shift last %u rows",
                     trace->count, trace->gaps, settings.persistence);
}
