#include "agent/troubles.h"

#include <math.h>
#include <string.h>

#include "agent/state.h"
#include "base/log.h"
#include "host/clock.h"

/* Slewing moves both clocks alike. */
#define LEAST_STEP_NS (NS_PER_SEC / 4)
#define LEAST_STALL_NS (3 * NS_PER_SEC)

void troubles_start(struct agent *agent)
{
    agent->troubles = (struct troubles){.keeper = agent->options->gmond_user ? getppid() : 0};
}

static void incident_note(struct incident *incident, int64_t now_ns, int64_t size_ns)
{
    *incident = (struct incident){incident->count + 1, now_ns, (double)size_ns / NS_PER_SEC};
}

void troubles_tick(struct troubles *troubles, int64_t due_ns)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t offset_ns = clock_wall_ns() - now_ns;
    /* Or a stop between the two readings would pass for a step. */
    if (clock_monotonic_ns() - now_ns > LEAST_STEP_NS / 2)
        return;
    int64_t step_ns = offset_ns - troubles->wall_offset_ns;
    if (troubles->ticked_ns && llabs(step_ns) >= LEAST_STEP_NS) {
        incident_note(&troubles->clock_step, now_ns, step_ns);
        troubles->unreported++;
        log_warning("the clock has stepped by %+.1f s", troubles->clock_step.seconds);
    }
    /* A rest is no stall. */
    int64_t still_ns = now_ns - MAX(troubles->ticked_ns, due_ns - NS_PER_SEC);
    if (troubles->ticked_ns && still_ns >= LEAST_STALL_NS) {
        incident_note(&troubles->stall, now_ns, still_ns);
        troubles->unreported++;
        log_warning("the agent did not get to run for %.0f s", troubles->stall.seconds);
    }
    troubles->ticked_ns = now_ns;
    troubles->wall_offset_ns = offset_ns;
}

bool troubles_lack_keeper(const struct troubles *troubles)
{
    return troubles->keeper && getppid() != troubles->keeper;
}

static void failure_add(json_t *lasting, const char *name)
{
    json_array_append_new(lasting, json_sprintf("%s has failed", name));
}

/* Takes the part's status, which may be NULL. */
static void part_judge(json_t *lasting, const char *name, json_t *status)
{
    const char *state = json_get_text(status, "state");
    if (strcmp(state, "failed") == 0)
        failure_add(lasting, name);
    else if (strcmp(state, "stalled") == 0)
        json_array_append_new(lasting, json_sprintf("%s does not answer", name));
    else if (json_get_number(json_object_get(status, "tables"), "stuck_readers") > 0)
        json_array_append_new(lasting, json_sprintf("%s waits for a file system that hangs", name));
    json_decref(status);
}

static void complaint_judge(json_t *lasting, const struct complaint *complaint)
{
    if (complaint->message[0])
        json_array_append_new(lasting, json_from_text(complaint->message));
}

/*
 * Only what an operator should mend. A lowered rate is the budget at work. A missing seccomp filter
 * is how the node is, and a count that never returns to 0 would hide each new trouble.
 */
static json_t *lasting_list(const struct agent *agent)
{
    json_t *lasting = json_array();
    if (troubles_lack_keeper(&agent->troubles))
        json_array_append_new(lasting, json_string("the keeper has gone, so this agent may not be "
                                                   "replaced if it dies; restart gmond"));
    complaint_judge(lasting, &agent->lost_socket);
    if (agent->profiler)
        part_judge(lasting, "the profiler", profiler_link_status(agent->profiler));
    if (agent->wall.link)
        part_judge(lasting, "the wall-clock profiler", profiler_link_status(agent->wall.link));
    complaint_judge(lasting, &agent->thrift.stuck);
    if (!agent->jobs && agent->config->jobs.is_enabled)
        failure_add(lasting, "counting for jobs");
    if (archive_has_failed(recall_archive(agent->recall)))
        failure_add(lasting, "history");
    if (agent->spool)
        part_judge(lasting, "the spool", spool_status(agent->spool));
    if (agent->statsd)
        part_judge(lasting, "sending to statsd", statsd_status(agent->statsd));
    if (agent->prometheus)
        part_judge(lasting, "the output for Prometheus", prometheus_status(agent->prometheus));
    return lasting;
}

struct value troubles_take_count(struct agent *agent)
{
    struct troubles *troubles = &agent->troubles;
    CLEANUP(json_decref) json_t *lasting = lasting_list(agent);
    if (!lasting)
        return value_missing(VALUE_UNAVAILABLE);
    size_t count = json_array_size(lasting) + troubles->unreported;
    troubles->unreported = 0;
    return value_exact((double)count);
}

static json_t *incident_to_json(const struct incident *incident)
{
    if (incident->count == 0)
        return json_pack("{si sn sn}", "count", 0, "seconds", "age_sec");
    return json_pack("{sI sf sf}", "count", (json_int_t)incident->count, "seconds",
                     round(incident->seconds * 1000) / 1000, "age_sec",
                     requests_seconds_since(incident->at_ns));
}

json_t *troubles_status(const struct agent *agent)
{
    return json_pack("{so so so}", "lasting", lasting_list(agent), "clock_steps",
                     incident_to_json(&agent->troubles.clock_step), "stalls",
                     incident_to_json(&agent->troubles.stall));
}
