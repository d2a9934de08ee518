#include "jobs/identity/inquirer.h"

#include "base/log.h"
#include "host/clock.h"
#include "jobs/identity/crew.h"
#include "jobs/identity/hazards.h"

struct inquirer {
    struct crew *crew;
    bool has_claimants;
    struct event *answers;
    struct event *watchdog; /* pending only while the crew has work */
    finding_fn *on_finding;
    void *context;
    struct complaint stuck;
};

DEFINE_CLEANUP(inquirer_destroy, struct inquirer *)

/* The callback may ask again, so there has to be a limit for the loop to get its turn. */
static void on_answers(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct inquirer *inquirer = context;
    struct inquiry_finding finding;
    for (int i = 0; i < CREW_MAX_INQUIRIES && crew_take(inquirer->crew, &finding); i++)
        inquirer->on_finding(&finding, inquirer->context);
}

static void watchdog_arm(struct inquirer *inquirer)
{
    struct timeval patience = clock_timeval(HAZARD_PATIENCE_NS);
    if (!evtimer_pending(inquirer->watchdog, NULL))
        evtimer_add(inquirer->watchdog, &patience);
}

static void on_watchdog(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct inquirer *inquirer = context;
    struct inquiry_finding finding;
    while (crew_salvage(inquirer->crew, &finding))
        inquirer->on_finding(&finding, inquirer->context);
    enum crew_state state = crew_tend(inquirer->crew);
    if (state == CREW_STUCK)
        complaint_raise(&inquirer->stuck,
                        "new jobs get no user or name, because reading their processes hangs; "
                        "look for a file system or a name service that does not answer");
    else
        complaint_clear(&inquirer->stuck, "new jobs get their users and names again");
    if (state != CREW_IDLE)
        watchdog_arm(inquirer);
}

int inquirer_create(struct event_base *loop, const struct layouts *layouts, const char *pod_logs,
                    finding_fn *on_finding, void *context, struct inquirer **out, struct error *err)
{
    CLEANUP(inquirer_destroy) struct inquirer *inquirer = calloc(1, sizeof *inquirer);
    if (!inquirer)
        return error_no_memory(err);
    claimants included = claimants_included(layouts);
    inquirer->has_claimants = included != 0;
    inquirer->on_finding = on_finding;
    inquirer->context = context;
    int status = crew_create(included, pod_logs, &inquirer->crew);
    if (status < 0)
        return error_errno(err, status, "cannot prepare to read the jobs' processes");
    inquirer->answers =
        event_new(loop, crew_fd(inquirer->crew), EV_READ | EV_PERSIST, on_answers, inquirer);
    inquirer->watchdog = evtimer_new(loop, on_watchdog, inquirer);
    if (!inquirer->answers || !inquirer->watchdog || event_add(inquirer->answers, NULL) < 0)
        return error_no_memory(err);
    *out = TAKE(inquirer);
    return 0;
}

void inquirer_destroy(struct inquirer *inquirer)
{
    if (!inquirer)
        return;
    if (inquirer->answers)
        event_free(inquirer->answers);
    if (inquirer->watchdog)
        event_free(inquirer->watchdog);
    crew_abandon(inquirer->crew);
    free(inquirer);
}

int inquirer_ask(struct inquirer *inquirer, const struct inquiry *inquiry)
{
    if (inquiry->kind == INQUIRY_PROCESS && !inquirer->has_claimants)
        return 0;
    watchdog_arm(inquirer);
    return crew_ask(inquirer->crew, inquiry);
}
