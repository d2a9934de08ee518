#include <math.h>
#include <string.h>
#include <time.h>

#include "alerts/detector.h"
#include "base/moment.h"
#include "base/text.h"
#include "cli/verb.h"
#include "host/file.h"

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    const char **path = state->input;
    if (key == ARGP_KEY_ARG && !*path)
        *path = strcmp(argument, "-") == 0 ? "/dev/stdin" : argument;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a CSV file, or - for standard input");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .parser = option_parse,
    .args_doc = "FILE.csv",
    .doc = "Find lasting shifts in a series of times and values.",
};

static bool row_parse(char *line, struct point *out)
{
    const char *time = strsep(&line, ",;");
    struct tm date = {.tm_isdst = -1};
    char *end = NULL;
    *out = (struct point){.value = line ? strtod(line, &end) : NAN};
    if (end == line || !isfinite(out->value))
        return false;
    if (!strptime(time, "%d/%m/%Y %H:%M", &date))
        return moment_parse(time, INT64_MAX / 2, &out->time, NULL) == 0;
    out->time = mktime(&date);
    return true;
}

int verb_detect(int argc, char **argv)
{
    const char *path = NULL;
    verb_parse(&parser, argc, argv, (void *)&path);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct error err;
    int status = file_read(path, 256 << 20, &text);
    if (status < 0)
        return verb_fail(error_errno(&err, status, "cannot read %s", path), &err);
    struct detector detector = {0};
    struct detector_settings settings = detector_defaults();
    json_t *shifts = json_array();
    struct point point;
    for (char *rest = text.data; rest;) {
        if (!row_parse(strsep(&rest, "\n"), &point) ||
            detector_feed(&detector, &settings, point) != DETECTOR_OPENED)
            continue;
        struct shift shift = detector_shift(&detector);
        json_array_append_new(shifts, json_pack("{sI sI sf sf}", "time", (json_int_t)shift.time,
                                                "detected_at", (json_int_t)shift.detected_at,
                                                "before", shift.before, "after", shift.after));
    }
    return verb_finish(verb_print_json(shifts));
}
