#include "bench/replay/identities.h"

#include <stdio.h>

#include "bench/replay/meter.h"
#include "bench/replay/programs.h"
#include "jobs/identity/inquirer.h"

enum {
    USERS = 50
};

static struct {
    finding_fn *on_finding;
    void *finding_context;
    struct buffer findings;
} own;

WRAP(int, inquirer_create, struct event_base *loop, const struct layouts *layouts,
     const char *pod_logs, finding_fn *on_finding, void *context, struct inquirer **out,
     struct error *err)
{
    own.on_finding = on_finding;
    own.finding_context = context;
    return real_inquirer_create(loop, layouts, pod_logs, on_finding, context, out, err);
}

WRAP(int, inquirer_ask, struct inquirer *inquirer UNUSED, const struct inquiry *inquiry)
{
    struct inquiry_finding finding = {inquiry->kind, .job = inquiry->job, .is_complete = true};
    int number = (int)strtol(inquiry->job.id, NULL, 10);
    finding.job.uid = (uid_t)(1000 + number % USERS);
    snprintf(finding.job.user, sizeof finding.job.user, "user%d", number % USERS);
    snprintf(finding.job.name, sizeof finding.job.name, "program%c", 'a' + number % PROGRAMS);
    buffer_append(&own.findings, &finding, sizeof finding);
    return 0;
}

void identities_deliver(void)
{
    for (size_t at = 0; at < own.findings.size; at += sizeof(struct inquiry_finding))
        own.on_finding((const void *)(own.findings.data + at), own.finding_context);
    buffer_truncate(&own.findings, 0);
}
