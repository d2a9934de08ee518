/* A finding in words. */
#include <stdio.h>

#include "model/finding.h"

struct finding_text finding_describe(const struct finding *finding)
{
    struct finding_text out;
    snprintf(out.text, sizeof out.text, "%s %g, usually %g; job %s, in %s", finding->title,
             finding->after, finding->before, finding->job.id, finding->function);
    return out;
}

struct finding_text finding_command(const struct finding *finding)
{
    struct finding_text out;
    snprintf(out.text, sizeof out.text, "perfgauge top --since %lld", (long long)finding->since);
    return out;
}
