#include "gmond_module/wording.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "model/label.h"

#define LEAST_DECIMALS "0000"

struct wording wording_of(const struct metric *metric)
{
    struct wording wording = {.group = "perf "};
    size_t used = strlen(wording.group);
    const char *group = strcmp(metric->group, GROUP_HOT) == 0 ? "hot frames" : metric->group;
    const char *title = *metric->title ? metric->title : metric->name;
    snprintf(wording.name, sizeof wording.name, WORDING_PREFIX "%s", metric->name);
    label_text(*group ? group : "other", wording.group + used, sizeof wording.group - used);
    label_text(title, wording.title, sizeof wording.title);
    label_text(metric->units, wording.units, sizeof wording.units);
    label_text(*metric->description ? metric->description : title, wording.description,
               sizeof wording.description);
    return wording;
}

static bool is_whole(const struct metric *metric)
{
    if (metric->kind == METRIC_COUNT)
        return strcmp(metric->units, "seconds") != 0;
    return strcmp(metric->units, "jobs") == 0 || strcmp(metric->units, "findings") == 0 ||
           strcmp(metric->units, "windows") == 0;
}

struct number_text wording_pad_number(const struct metric *metric, const char *number)
{
    const char *point = strchr(number, '.');
    const char *padding = "." LEAST_DECIMALS;
    size_t present = is_whole(metric) ? SIZE_MAX : point ? strlen(point) : 0;
    struct number_text out;
    snprintf(out.text, sizeof out.text, "%s%s", number, padding + MIN(present, strlen(padding)));
    return out;
}
