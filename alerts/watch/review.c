#include "alerts/watch/review.h"

#include <math.h>

#include "alerts/watch/blame.h"
#include "base/macros.h"

#define DEFAULT_SLOWDOWN 0.08
#define VARIED_SECONDS (30 * SEC_PER_DAY)

enum {
    SLACK_POINTS = 4, /* by which a detector may miss the start of a shift */
    SETTLING_POINTS = 16,
    STEADY_RUNS = 5, /* alike, before one that differs is more than another input */
};

/* The shifts that wait for a verdict, and their circumstances. */
struct inquiry {
    int64_t since;
    int64_t now;
    struct mix usual, recent;
    bool has_mixes;
    double overlap;
    struct mix_verdict verdict;
    bool is_service, is_new_build, is_new_run, is_new_phase;
};

void finding_locate(struct finding *finding, struct frame frame)
{
    TEXT_COPY(finding->function, frame.function);
    TEXT_COPY(finding->binary, frame.binary);
    /* A cut may have split a letter. */
    text_make_printable(finding->function);
    text_make_printable(finding->binary);
}

/* The time of the point that is so many after the one at `moment`, as far as they are kept. */
static int64_t point_time(const struct workload *workload, int64_t moment, int after)
{
    int at = 0, count = (int)workload->recent_count;
    while (at < count && workload->recent[at].time > moment)
        at++;
    if (at == count)
        return moment;
    return at - after < 0 ? workload->seen_at : workload->recent[MIN(at - after, count - 1)].time;
}

static bool is_near(const struct workload *workload, const struct policy *policy, int64_t event,
                    int64_t since)
{
    int64_t slack = llround(SLACK_POINTS * policy->interval_seconds);
    return event && event >= MIN(point_time(workload, since, -SLACK_POINTS), since - slack) &&
           event <= MAX(point_time(workload, since, SLACK_POINTS), since + slack);
}

void workload_testify(const struct workload *workload, const struct policy *policy,
                      struct finding *finding)
{
    if (!run_is_job(finding->job.run))
        finding->job = workload->job;
    if (is_near(workload, policy, workload->build.changed_at, finding->since)) {
        TEXT_COPY(finding->build_before, workload->build_before);
        TEXT_COPY(finding->build_after, workload->build_text);
    }
    if (!finding->usual_to || !finding->workload[0])
        return;
    int64_t enough = llround(SLACK_POINTS * policy->interval_seconds);
    if (finding->job.start <= (double)(finding->usual_to - enough)) {
        finding->usual_from = MAX(finding->usual_from, (int64_t)finding->job.start);
    } else if (workload->former.run && workload->former.run != finding->job.run &&
               workload->former.from < finding->since) {
        finding->usual_run = workload->former.run;
        TEXT_COPY(finding->usual_job, workload->former.id);
        finding->usual_to = MIN(workload->former.to, finding->since);
        finding->usual_from =
            MAX(workload->former.from, finding->usual_to - policy_lapse_seconds(policy));
    }
}

static int64_t shift_time(const struct track *series)
{
    return detector_shift(&series->detector).time;
}

/* A shift that began before a finding opened has the same cause. */
static void finding_extend(const struct review *review, struct track *series)
{
    for (int i = 0; i < WORKLOAD_SERIES && !series->finding; i++) {
        const struct track *lead = &review->workload->series[i];
        struct finding *finding = lead->is_lead ? docket_hold(review->docket, lead->finding) : NULL;
        if (finding && shift_time(series) < finding->detected_at)
            series->finding = finding->id;
    }
}

/* The start of the earliest shift that needs a verdict, or INT64_MAX. */
static int64_t pending_since(const struct review *review)
{
    struct workload *workload = review->workload;
    int64_t since = INT64_MAX;
    for (int i = 0; i < WORKLOAD_SERIES; i++) {
        struct track *series = &workload->series[i];
        if (track_is_pending(series))
            finding_extend(review, series);
        if (track_is_pending(series) && shift_time(series) <= workload->recovered_at)
            track_accept(series, workload->seen_at);
        if (track_is_pending(series))
            since = MIN(since, shift_time(series));
    }
    return since;
}

static struct inquiry inquiry_open(const struct review *review, int64_t since)
{
    const struct workload *workload = review->workload;
    struct inquiry q = {.since = since, .now = workload->seen_at};
    workload_split(workload, since, &q.usual, &q.recent);
    q.has_mixes = q.usual.samples > 0 && q.recent.samples > 0;
    q.overlap = q.has_mixes ? mix_overlap(&q.usual, &q.recent) : 0;
    q.verdict = mix_judge(&q.usual, &q.recent);
    int64_t from = point_time(workload, since, -SLACK_POINTS);
    q.is_service = workload->identity.is_service || workload->was_restarted;
    q.is_new_build = is_near(workload, review->policy, workload->build.changed_at, since);
    /* A run must have shown a level of its own before it can be said to have left it. */
    q.is_new_run =
        workload->runs.changed_at >= from ||
        (workload->runs.changed_at && (float)workload->settled < q.recent.points + SETTLING_POINTS);
    q.is_new_phase = workload->phase.changed_at >= from;
    return q;
}

/* Whether the workload can be taken to be doing what it did before. */
static bool is_same_work(const struct workload *workload, const struct inquiry *q)
{
    if (q->is_new_phase)
        return false;
    if (q->is_service)
        return true;
    /* Without a profile, nothing tells a job's next phase from a slowdown. */
    if (!q->has_mixes)
        return false;
    if (!q->is_new_run)
        return true;
    bool is_varied = workload->varied_at && q->now - workload->varied_at < VARIED_SECONDS;
    bool is_steady = workload->steady_runs >= STEADY_RUNS;
    if (q->is_new_build)
        return !is_varied || is_steady;
    int64_t from = MIN(point_time(workload, q->since, -SLACK_POINTS), workload->runs.changed_at);
    return !is_varied && is_steady && workload->job_name.changed_at < from;
}

static bool is_known_level(const struct track *series, const struct inquiry *q)
{
    return !q->is_new_build && track_has_been_there(series, !q->is_service, q->now);
}

/* With one other function and no more CPU time, "slower" may as well be "the other got faster". */
static bool is_other_recovering(struct workload *workload, const struct inquiry *q)
{
    if (q->verdict.witness == MIX_NONE || q->recent.cores > 1.05 * q->usual.cores)
        return false;
    return workload_function(workload, q->verdict.witness)->finding ||
           track_has_been_there(workload_function(workload, q->verdict.slower), false, q->now);
}

/* Whether one function has new cost, while the rest of the work is what it was. */
static bool has_slower_function(const struct review *review, const struct inquiry *q)
{
    const struct mix_verdict *verdict = &q->verdict;
    double least = review->policy->min_effect > 0 ? review->policy->min_effect : DEFAULT_SLOWDOWN;
    if (verdict->slower == MIX_NONE || verdict->slowdown < least)
        return false;
    if (q->is_service || q->is_new_build)
        return verdict->kept >= 0.4;
    /* A batch job that spends most of its time on something else is in another phase. */
    return verdict->kept >= 0.8 && q->overlap >= 0.5;
}

/* A ratio also worsens when its divisor shrinks, and caches run colder or hotter with the load. */
static bool is_by_load(enum efficiency which, const struct workload *workload,
                       const struct inquiry *q)
{
    if (q->usual.cores <= 0)
        return false;
    double cores = q->recent.cores / q->usual.cores;
    double work =
        q->usual.instructions > 0 ? q->recent.instructions / q->usual.instructions : cores;
    if (!efficiency_is_faults(which))
        return cores < 0.85 || (cores > 1.25 && work > 1.25 && !q->is_new_build);
    struct shift shift = detector_shift(&workload->series[which].detector);
    return shift.after * (workload->is_per_cpu_second[which] ? cores : work) < 1.25 * shift.before;
}

static bool is_efficiency_lost(const struct review *review, const struct inquiry *q,
                               enum efficiency which)
{
    const struct track *series = &review->workload->series[which];
    if (!track_is_pending(series) || is_known_level(series, q) ||
        is_by_load(which, review->workload, q))
        return false;
    double least_overlap = q->is_service ? 0.2 : q->is_new_build ? 0.5 : 0.85;
    return !q->has_mixes || q->overlap >= least_overlap || has_slower_function(review, q);
}

/* The series that is to lead the finding, or -1. */
static int lead_find(const struct review *review, const struct inquiry *q)
{
    struct workload *workload = review->workload;
    int function = -1;
    if (has_slower_function(review, q) && q->verdict.is_certain) {
        const struct track *series = workload_function(workload, q->verdict.slower);
        if (track_is_pending(series) && !is_known_level(series, q) &&
            !is_other_recovering(workload, q))
            function = EFFICIENCIES + q->verdict.slower;
    }
    for (enum efficiency i = 0; i < EFFICIENCIES; i++)
        if ((function < 0 || efficiency_is_faults(i)) && is_efficiency_lost(review, q, i))
            return (int)i;
    return function;
}

static void function_name(const struct review *review, const struct inquiry *q, int lead,
                          struct finding *finding)
{
    struct frame frame;
    int slower = q->verdict.slower;
    bool is_faults = lead < EFFICIENCIES && efficiency_is_faults((enum efficiency)lead);
    if (lead >= EFFICIENCIES || (has_slower_function(review, q) && q->verdict.is_certain)) {
        frame = review->presence->frames[slower];
        finding_locate(
            finding,
            frame.function ? frame : (struct frame){review->workload->functions[slower].label, ""});
    } else if (is_faults && blame_run(review->window->profile, finding->job.run, true, &frame)) {
        finding_locate(finding, frame);
    }
}

static bool finding_raise(const struct review *review, const struct inquiry *q, int lead)
{
    struct workload *workload = review->workload;
    struct finding finding = {
        .kind = FINDING_FUNCTION,
        .metric = "function_share",
        .title = "share of the time",
        .units = "%",
        .detected_at = q->now,
    };
    if (lead < EFFICIENCIES)
        efficiency_describe((enum efficiency)lead, workload->is_per_cpu_second[lead], &finding);
    TEXT_COPY(finding.workload, workload->identity.name);
    track_describe(&workload->series[lead], policy_lapse_seconds(review->policy), &finding);
    workload_testify(workload, review->policy, &finding);
    function_name(review, q, lead, &finding);
    uint64_t id = docket_open(review->docket, &finding, !workload->identity.is_service);
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        if (track_is_pending(&workload->series[i]))
            workload->series[i].finding = id;
    workload->series[lead].is_lead = id != 0;
    return id != 0;
}

/* Takes what has not become a finding for the usual. */
static void inquiry_close(struct workload *workload, const struct inquiry *q, bool is_explained)
{
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        if (track_is_pending(&workload->series[i]))
            track_accept(&workload->series[i], q->now);
    if (is_explained && q->is_new_run && !q->is_new_build) {
        workload->varied_at = q->now;
        workload->steady_runs = 0;
    }
    /* A series that is slow to notice a new phase must not report it later. */
    if (is_explained)
        workload->settled = 0;
    workload_rebase(workload, q->since);
    workload->pending = workload->uneasy = 0;
}

/* More points may settle it: the evidence is thin, or the function's own series is yet to open. */
static bool is_worth_waiting(const struct review *review, const struct inquiry *q)
{
    struct workload *workload = review->workload;
    if (++workload->pending >= WORKLOAD_RECENT_POINTS / 2 || !has_slower_function(review, q))
        return false;
    const struct track *series = workload_function(workload, q->verdict.slower);
    return !q->verdict.is_certain || detector_state(&series->detector) == DETECTOR_SUSPECTING;
}

bool workload_review(const struct review *review)
{
    struct workload *workload = review->workload;
    if (workload->resting > 0) {
        workload->resting--;
        return true;
    }
    int64_t since = pending_since(review);
    if (since == INT64_MAX) {
        workload->pending = 0;
        return true;
    }
    struct inquiry q = inquiry_open(review, since);
    bool is_comparable = is_same_work(workload, &q);
    int lead = is_comparable ? lead_find(review, &q) : -1;
    if (lead < 0 && is_comparable && is_worth_waiting(review, &q))
        return true;
    bool has_room = lead < 0 || finding_raise(review, &q, lead);
    inquiry_close(workload, &q, lead < 0);
    return has_room;
}
