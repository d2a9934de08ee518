#include "host/rotation.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "host/lines.h"

struct survey {
    uint8_t *timers;
    unsigned long cpu;
};

/* "cpu: 3" starts a CPU's part, and " #0: <address>, perf_mux_hrtimer_handler, S:01" is a timer. */
static void line_visit(char *line, void *context)
{
    struct survey *survey = context;
    if (text_starts_with(line, "cpu: "))
        survey->cpu = strtoul(line + strlen("cpu: "), NULL, 10);
    else if (survey->cpu < CPU_LIMIT && strstr(line, " perf_mux_hrtimer_handler"))
        survey->timers[survey->cpu]++;
}

int rotation_read(const char *path, uint8_t timers[CPU_LIMIT])
{
    memset(timers, 0, CPU_LIMIT);
    struct survey survey = {timers, CPU_LIMIT};
    int status = lines_read(path, line_visit, &survey);
    /* Containers put an empty file in its place. */
    return status == 0 && survey.cpu == CPU_LIMIT ? -ENODATA : status;
}
