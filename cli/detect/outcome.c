#include "cli/detect/outcome.h"

#include "alerts/threshold.h"
#include "model/json.h"

static int shift_add(json_t *shifts, struct shift shift)
{
    return json_array_append_new(shifts, json_pack("{sI sI so so}", "time", (json_int_t)shift.time,
                                                   "detected_at", (json_int_t)shift.detected_at,
                                                   "before", json_from_number(shift.before),
                                                   "after", json_from_number(shift.after)));
}

static struct point point_of(const struct trace_row *row)
{
    return (struct point){.time = (int64_t)row->time, .value = row->value};
}

static int shifts_find(const struct trace *trace, const struct recipe *recipe, struct outcome *out,
                       struct error *err)
{
    struct detector detector = {0};
    struct detector_settings settings = detector_defaults();
    settings.direction = (enum direction)recipe->direction;
    settings.min_effect = recipe->min_effect;
    settings.persistence = recipe_persistence(recipe, trace->step_sec);
    size_t judged = 0;
    for (size_t i = 0; i < trace->count; i++) {
        judged += detector_state(&detector) != DETECTOR_LEARNING;
        if (detector_feed(&detector, &settings, point_of(&trace->rows[i])) == DETECTOR_OPENED &&
            shift_add(out->shifts, detector_shift(&detector)) < 0)
            return error_no_memory(err);
    }
    out->is_suspecting = detector_state(&detector) == DETECTOR_SUSPECTING;
    if (json_array_size(out->shifts) > 0 || judged >= settings.persistence)
        return 0;
    return error_set(err, -ENODATA,
                     "too little data: %zu rows with a value and %zu gaps are not enough to learn "
                     "the usual level and then see a shift last %u rows",
                     trace->count, trace->gaps, settings.persistence);
}

static int breaches_find(const struct trace *trace, const struct recipe *recipe,
                         struct outcome *out, struct error *err)
{
    struct threshold threshold = {0};
    struct threshold_settings settings = {
        .is_upper = recipe->is_upper,
        .limit = recipe->limit,
        .persistence = recipe_persistence(recipe, trace->step_sec),
    };
    if (trace->count < settings.persistence)
        return error_set(err, -ENODATA,
                         "too little data: %zu rows have a value, and %u must be past the limit",
                         trace->count, settings.persistence);
    for (size_t i = 0; i < trace->count; i++)
        if (threshold_feed(&threshold, &settings, point_of(&trace->rows[i])) == DETECTOR_OPENED &&
            shift_add(out->shifts, threshold.shift) < 0)
            return error_no_memory(err);
    out->is_suspecting = threshold_state(&threshold) == DETECTOR_SUSPECTING;
    return 0;
}

int outcome_find(const struct trace *trace, const struct recipe *recipe, struct outcome *out,
                 struct error *err)
{
    return (recipe->is_threshold ? breaches_find : shifts_find)(trace, recipe, out, err);
}
