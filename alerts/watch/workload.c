#include "alerts/watch/workload.h"

#include <limits.h>
#include <math.h>

#define LEAST_RISE_PERCENT 2.0
#define LEAST_FOLLOWED_SHARE 0.01

enum {
    POINT_SAMPLES = 32,
    MOST_POOLED_WINDOWS = 30,
    USUAL_POINTS = 48,
    MOST_PRIMING_POINTS = 40,
};

static struct detector_settings share_settings(const struct policy *policy)
{
    /* The effect is judged on the whole mix: from 90% to 95% is twice the cost. */
    struct detector_settings settings = policy->detector;
    settings.direction = DIRECTION_UP;
    settings.min_effect = 0;
    settings.min_change = LEAST_RISE_PERCENT;
    return settings;
}

static struct point share_point(int64_t time, double share, double samples)
{
    /* Even a share of none of a few samples is uncertain. */
    double likely = (share * samples + 0.5) / (samples + 1);
    return (struct point){time, 100 * share, 100 * sqrt(fabs(likely * (1 - likely)) / samples)};
}

/* A free place, or else that of the coldest function if it is much colder than `share`. */
static int place_find(struct workload *workload, const struct presence *presence, double share)
{
    struct mix usual, all;
    workload_split(workload, INT64_MAX, &all, &usual);
    int coldest = MIX_NONE;
    double least = (share - LEAST_FOLLOWED_SHARE) / 2;
    for (int i = 0; i < MIX_FUNCTIONS; i++) {
        if (!workload->functions[i].key)
            return i;
        double now = (double)presence->followed[i].weight / (double)presence->tally.weight;
        double heat = fmax(now, all.shares[i]);
        if (heat < least && !workload_function(workload, i)->finding) {
            coldest = i;
            least = heat;
        }
    }
    return coldest;
}

/* The function's own, or else the coldest. */
static struct reserve *reserve_find(struct workload *workload, uint64_t key)
{
    struct reserve *coldest = workload->reserves;
    for (struct reserve *at = workload->reserves; at < workload->reserves + MIX_FUNCTIONS; at++) {
        if (at->key == key)
            return at;
        coldest = at->share < coldest->share ? at : coldest;
    }
    return coldest;
}

static void reserve_credit(struct workload *workload, uint64_t key, float share)
{
    struct reserve *reserve = reserve_find(workload, key);
    if (reserve->key == key)
        reserve->share += share;
    else if (share > reserve->share)
        *reserve = (struct reserve){key, share};
}

/* Gives a function the past that it is known to have had, which is none unless it is a reserve. */
static void function_backfill(struct workload *workload, int place, uint64_t key,
                              const struct policy *policy, struct docket *docket)
{
    struct mix all, none;
    workload_split(workload, INT64_MAX, &all, &none);
    struct reserve *reserve = reserve_find(workload, key);
    float share = reserve->key == key ? reserve->share : 0;
    if (reserve->key == key)
        *reserve = (struct reserve){0};
    reserve_credit(workload, workload->functions[place].key, all.shares[place]);
    workload->usual.shares[place] = share;
    workload->pool.weights[place] = share * workload->pool.weight;
    for (size_t i = 0; i < workload->recent_count; i++)
        workload->recent[i].mix.shares[place] = share;
    const struct track *eldest = workload_function(workload, place);
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        if (workload_function(workload, i)->points > eldest->points)
            eldest = workload_function(workload, i);
    struct track series = {0};
    struct detector_settings settings = share_settings(policy);
    int64_t count = all.samples > 0 ? (int64_t)MIN(eldest->points, MOST_PRIMING_POINTS) : 0;
    for (; count > 0; count--) {
        int64_t time = workload->busy_at - llround((double)count * policy->interval_seconds);
        track_feed(&series, &settings, share_point(time, share, all.samples / all.points), docket);
    }
    *workload_function(workload, place) = series;
}

static void functions_admit(struct workload *workload, struct presence *presence,
                            const struct policy *policy, struct docket *docket)
{
    double pace = 1 / (double)MIN(workload->points + 1, USUAL_POINTS);
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        workload->reserves[i].share *= (float)(1 - pace);
    for (int i = 0; i < MIX_FUNCTIONS && presence->new[i].key; i++) {
        const struct hot_function *hot = &presence->new[i];
        double share = (double)hot->tally.weight / (double)presence->tally.weight;
        /* A place that is taken goes only to a function whose share is more than chance. */
        double doubt = 1.5 / sqrt((double)hot->tally.samples + 1);
        int place = place_find(workload, presence, share * (1 - doubt));
        if (place == MIX_NONE || share < LEAST_FOLLOWED_SHARE) {
            reserve_credit(workload, hot->key, (float)(pace * share));
            continue;
        }
        function_backfill(workload, place, hot->key, policy, docket);
        workload->functions[place].key = hot->key;
        label_function(hot->frame.function, workload->functions[place].label, LABEL_SIZE);
        presence->followed[place] = hot->tally;
        presence->frames[place] = hot->frame;
    }
}

/* Where most names are missing, the few that are left say nothing of the mix. */
static bool has_names(const struct presence *presence)
{
    return presence->tally.weight > presence->unmapped.weight &&
           presence->unnamed.weight <= presence->tally.weight / 4 * 3;
}

static void pool_add(struct workload *workload, struct presence *presence,
                     const struct policy *policy, struct docket *docket)
{
    struct pool *pool = &workload->pool;
    pool->seconds += presence->seconds;
    pool->cpu_seconds += presence->cpu_seconds;
    pool->instructions += presence->instructions;
    for (int i = 0; i < EFFICIENCIES; i++) {
        const struct ratio *ratio = &presence->ratios[i];
        if (ratio->work <= 0)
            continue;
        if (ratio->is_per_cpu_second != pool->ratios[i].is_per_cpu_second)
            pool->ratios[i] = (struct ratio){.is_per_cpu_second = ratio->is_per_cpu_second};
        pool->ratios[i].events += ratio->events;
        pool->ratios[i].work += ratio->work;
    }
    if (!has_names(presence))
        return;
    functions_admit(workload, presence, policy, docket);
    pool->samples += (double)presence->tally.samples;
    pool->weight += (double)presence->tally.weight;
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        pool->weights[i] += (double)presence->followed[i].weight;
}

static struct mix pool_mix(const struct pool *pool)
{
    struct mix mix = {
        .samples = pool->weight > 0 ? (float)pool->samples : 0,
        .points = 1,
        .cores = (float)(pool->cpu_seconds / pool->seconds),
        .instructions = (float)(pool->instructions / pool->seconds),
    };
    for (int i = 0; pool->weight > 0 && i < MIX_FUNCTIONS; i++)
        mix.shares[i] = (float)(pool->weights[i] / pool->weight);
    return mix;
}

static void recent_push(struct workload *workload, struct dated_mix point)
{
    /* Under a long `duration`, the oldest points may be part of a shift that is yet to open. */
    if (workload->recent_count < WORKLOAD_RECENT_POINTS)
        workload->recent_count++;
    else if (workload->uneasy < WORKLOAD_RECENT_POINTS)
        mix_add(&workload->usual, &workload->recent[WORKLOAD_RECENT_POINTS - 1].mix);
    mix_limit(&workload->usual, USUAL_POINTS);
    memmove(workload->recent + 1, workload->recent, sizeof workload->recent - sizeof point);
    workload->recent[0] = point;
}

static void recovery_note(struct workload *workload, struct track *series, struct shift shift,
                          uint64_t finding, unsigned persistence)
{
    int64_t now = workload->recent[0].time;
    /* What came and went with no new build was a phase, and will be back. */
    if (!workload->identity.is_service && !workload->was_restarted &&
        workload->build.changed_at < series->usual_from && workload->build.changed_at < shift.time)
        track_remember(series, shift.after, shift.after > shift.before, now);
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        if (workload->series[i].finding == finding)
            workload->series[i].finding = 0;
    workload->recovered_at = now;
    workload->resting = persistence;
    workload_rebase(workload, now);
}

static void point_feed(struct workload *workload, struct track *series,
                       const struct detector_settings *settings, struct point point,
                       struct docket *docket)
{
    const struct finding *led = series->is_lead ? docket_hold(docket, series->finding) : NULL;
    track_feed(series, settings, point, docket);
    if (led && led->state == FINDING_RECOVERED)
        recovery_note(workload, series, (struct shift){led->since, 0, led->before, led->after},
                      led->id, settings->persistence);
}

static void efficiencies_feed(struct workload *workload, const struct policy *policy,
                              struct docket *docket)
{
    for (enum efficiency i = 0; i < EFFICIENCIES; i++) {
        const struct ratio *ratio = &workload->pool.ratios[i];
        struct point point = efficiency_point(i, ratio, workload->pool.from);
        if (ratio->work <= 0 || !isfinite(point.value) || !isfinite(point.error))
            continue;
        if (workload->is_per_cpu_second[i] != ratio->is_per_cpu_second)
            workload->series[i] = (struct track){0};
        workload->is_per_cpu_second[i] = ratio->is_per_cpu_second;
        struct detector_settings settings =
            efficiency_settings(i, ratio->is_per_cpu_second, policy);
        point_feed(workload, &workload->series[i], &settings, point, docket);
    }
}

static bool is_any_off(const struct workload *workload)
{
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        if (detector_state(&workload->series[i].detector) == DETECTOR_SUSPECTING ||
            track_is_pending(&workload->series[i]))
            return true;
    return false;
}

static void pool_drain(struct workload *workload, const struct policy *policy,
                       struct docket *docket)
{
    const struct pool *pool = &workload->pool;
    struct mix mix = pool_mix(pool);
    struct detector_settings settings = share_settings(policy);
    recent_push(workload, (struct dated_mix){pool->from, mix});
    workload->points++;
    workload->settled += workload->settled < UINT_MAX;
    efficiencies_feed(workload, policy, docket);
    for (int i = 0; mix.samples > 0 && i < MIX_FUNCTIONS; i++)
        if (workload->functions[i].key)
            point_feed(workload, workload_function(workload, i), &settings,
                       share_point(pool->from, mix.shares[i], mix.samples), docket);
    workload->uneasy = is_any_off(workload) ? workload->uneasy + 1 : 0;
    workload->pool = (struct pool){0};
}

bool workload_learn(struct workload *workload, struct presence *presence,
                    const struct window *window, const struct policy *policy, struct docket *docket)
{
    if (!presence->runs)
        return false;
    struct pool *pool = &workload->pool;
    if (workload_note_traits(workload, presence, window))
        *pool = (struct pool){0};
    if (!pool->from || window->start - workload->busy_at > policy_lapse_seconds(policy))
        pool->from = window->start;
    pool_add(workload, presence, policy, docket);
    workload->busy_at = window_end(window);
    bool expects_samples = window->profile && (has_names(presence) || !presence->tally.samples);
    if (expects_samples && pool->samples < POINT_SAMPLES &&
        pool->seconds < MOST_POOLED_WINDOWS * policy->interval_seconds)
        return false;
    pool_drain(workload, policy, docket);
    return true;
}

void workload_hold(struct workload *workload, bool is_gone, struct docket *docket, int64_t now)
{
    for (int i = 0; i < WORKLOAD_SERIES; i++) {
        struct track *series = &workload->series[i];
        if (is_gone && series->finding)
            track_accept(series, now);
        track_hold(series, docket, now);
    }
}

bool workload_has_finding(const struct workload *workload)
{
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        if (workload->series[i].is_lead)
            return true;
    return workload->has_rule_finding;
}

void workload_forget_functions(struct workload *workload)
{
    memset(workload->functions, 0, sizeof workload->functions);
    memset(workload_function(workload, 0), 0, MIX_FUNCTIONS * sizeof(struct track));
    workload->pool = (struct pool){0};
    workload->usual = (struct mix){0};
    workload->recent_count = 0;
    memset(workload->reserves, 0, sizeof workload->reserves);
}

void workload_split(const struct workload *workload, int64_t moment, struct mix *usual,
                    struct mix *recent)
{
    *usual = workload->usual;
    *recent = (struct mix){0};
    for (size_t i = 0; i < workload->recent_count; i++)
        mix_add(workload->recent[i].time < moment ? usual : recent, &workload->recent[i].mix);
}

void workload_rebase(struct workload *workload, int64_t moment)
{
    workload->usual = (struct mix){0};
    while (workload->recent_count > 0 && workload->recent[workload->recent_count - 1].time < moment)
        workload->recent_count--;
}
