#include "gmond_module/wording.h"

#include <stdio.h>
#include <string.h>

#include "model/label.h"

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
