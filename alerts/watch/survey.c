#include "alerts/watch/survey.h"

#include <math.h>

#include "alerts/watch/blame.h"
#include "base/hash.h"
#include "base/map.h"
#include "model/cores.h"
#include "model/frame.h"

#define MOST_LOST_PERCENT 25
#define MAIN_PHASE_SHARE 0.6

enum {
    MAX_RUNS = 1 << 15,
    MAX_OUTSIDERS = 1 << 12, /* in a window; past it, new functions wait for another */
    MOST_REFUSALS = 32,      /* of users in a window; past it, newcomers wait */
};

struct run_note {
    int program; /* its main build's number plus 1, or 0 */
    int place;   /* its workload's place plus 1 if its samples count, or 0 */
};

/* A function that its workload does not follow, or a phase. */
struct outsider {
    int place;
    struct hot_function hot;
};

struct surveyor {
    struct survey *survey;
    const struct profile *profile;
    struct workload_register *table;
    const struct policy *policy;
    struct map runs;      /* struct run_note */
    struct map outsiders; /* struct outsider */
    uid_t refused[MOST_REFUSALS];
    size_t refusal_count;
};

static void programs_note(struct surveyor *s)
{
    for (int i = 0; s->profile && i < profile_build_count(s->profile); i++) {
        struct build build = profile_build(s->profile, i);
        struct run_note *note = run_is_job(build.run) ? map_add(&s->runs, build.run) : NULL;
        if (note && (!note->program ||
                     build.samples > profile_build(s->profile, note->program - 1).samples))
            note->program = i + 1;
    }
}

static bool program_get(const struct surveyor *s, uint64_t run, struct build *out)
{
    const struct run_note *note = map_find(&s->runs, run);
    if (note && note->program)
        *out = profile_build(s->profile, note->program - 1);
    return note && note->program;
}

static double cpu_seconds_of(const struct usage *usage)
{
    return window_get(usage->window, "cpu_seconds").number;
}

static bool is_busy(const struct usage *usage)
{
    return usage->window->seconds > 0 &&
           cpu_seconds_of(usage) >= USAGE_IDLE_CORES * fmax(usage->window->seconds, 1);
}

/* Starting and ending are not like the rest of a run, unless they are most of it. */
static bool is_typical(const struct usage *usage, const struct window *window)
{
    const struct job *job = &usage->job;
    if (job->end > 0)
        return usage->window->seconds >= (job->end - job->start) / 2;
    return usage->window->seconds >= 0.9 * window->seconds;
}

/* The place of a known workload, or -1. `*identity` has a key of 0 if the run cannot be told. */
static int place_find(const struct surveyor *s, const struct job *job, struct identity *identity)
{
    struct build program;
    if (identity_find(job, program_get(s, job->run, &program) ? &program : NULL, identity))
        return register_find(s->table, identity->key);
    int place = register_find_run(s->table, job->run);
    if (place < 0 && !s->profile && job->name[0])
        return register_find(s->table, identity->key);
    identity->key = 0;
    return place;
}

static bool was_refused(const struct surveyor *s, uid_t uid)
{
    for (size_t i = 0; i < s->refusal_count; i++)
        if (s->refused[i] == uid)
            return true;
    return s->refusal_count == MOST_REFUSALS;
}

static void place_vacate(struct survey *survey, int place)
{
    for (size_t i = 0; survey->presences[place].job && i < survey->window->usage_count; i++)
        if (survey->places[i] == place)
            survey->places[i] = -1;
    survey->presences[place].job = NULL;
}

static int place_make(struct surveyor *s, const struct job *job, const struct identity *identity)
{
    struct survey *survey = s->survey;
    int place = register_find_predecessor(s->table, job);
    if (place >= 0 && (!survey->presences[place].job || survey->presences[place].job->end > 0)) {
        s->table->places[place]->identity = *identity;
        return place;
    }
    bool may_ask = identity->is_service || !was_refused(s, job->uid);
    place = may_ask
                ? register_add(s->table, identity, job, survey->presences, survey->window->start)
                : -1;
    if (place >= 0)
        place_vacate(survey, place);
    else if (may_ask && !identity->is_service)
        s->refused[s->refusal_count++] = job->uid;
    /* A run that stays outside is counted once. */
    if (place < 0 && job->start >= (double)survey->window->start - 1)
        s->table->dropped++;
    return place;
}

/* The known workloads claim their places first, so that no newcomer takes one for vacant. */
static void places_assign(struct surveyor *s, bool admits)
{
    struct survey *survey = s->survey;
    for (size_t i = 0; i < survey->window->usage_count; i++) {
        const struct usage *usage = &survey->window->usages[i];
        if (!run_is_job(usage->job.run) || survey->places[i] >= 0 || (admits && !is_busy(usage)))
            continue;
        struct identity identity;
        int place = place_find(s, &usage->job, &identity);
        if (place < 0 && admits && identity.key &&
            policy_wants(s->policy, identity.name, &usage->job))
            place = place_make(s, &usage->job, &identity);
        survey->places[i] = place;
        if (place >= 0 && !survey->presences[place].job)
            survey->presences[place].job = &usage->job;
    }
}

static void usage_add(struct surveyor *s, const struct usage *usage, int place)
{
    struct presence *presence = &s->survey->presences[place];
    if (!presence->runs) {
        presence->job = &usage->job;
        presence->has_program = program_get(s, usage->job.run, &presence->program);
    }
    presence->runs += hash_mix(usage->job.run) << 16 | 1;
    presence->seconds = fmax(presence->seconds, usage->window->seconds);
    presence->cpu_seconds += cpu_seconds_of(usage);
    presence->instructions += window_get(usage->window, "instructions").number;
    for (enum efficiency i = 0; i < EFFICIENCIES; i++)
        efficiency_add(i, usage->window, &presence->ratios[i]);
    struct run_note *note = map_add(&s->runs, usage->job.run);
    if (note)
        note->place = place + 1;
}

static void outsider_add(struct surveyor *s, int place, struct hot_function hot)
{
    uint64_t key = hash_mix(hot.key + 2 * (uint64_t)place + frame_is_label(hot.frame));
    struct outsider *outsider = map_add(&s->outsiders, key);
    if (!outsider)
        return;
    tally_add(&hot.tally, outsider->hot.tally);
    *outsider = (struct outsider){place, hot};
}

static void portion_add(struct surveyor *s, struct portion portion, int place)
{
    struct presence *presence = &s->survey->presences[place];
    struct frame frame = blame_stack(s->profile, portion.stack);
    /* After lost records the mappings are unknown for a while. That is no change in the mix. */
    if (!frame_has_name(frame) && strcmp(frame.binary, FRAME_UNKNOWN) == 0) {
        tally_add(&presence->unmapped, portion.tally);
        return;
    }
    tally_add(&presence->tally, portion.tally);
    if (!frame_has_name(frame)) {
        tally_add(&presence->unnamed, portion.tally);
        return;
    }
    uint64_t key = function_key(frame);
    for (int i = 0; i < MIX_FUNCTIONS; i++)
        if (s->table->places[place]->functions[i].key == key) {
            tally_add(&presence->followed[i], portion.tally);
            presence->frames[i] = frame;
            return;
        }
    outsider_add(s, place, (struct hot_function){key, frame, portion.tally});
}

static bool outsider_rank(uint64_t key UNUSED, void *value, void *context)
{
    const struct outsider *outsider = value;
    struct presence *presence = &((struct survey *)context)->presences[outsider->place];
    struct hot_function hot = outsider->hot;
    if (frame_is_label(hot.frame)) {
        if ((double)hot.tally.weight >= MAIN_PHASE_SHARE * (double)presence->tally.weight)
            presence->phase = hot.key;
        return true;
    }
    for (int i = 0; i < MIX_FUNCTIONS && hot.key && presence->new[i].key != hot.key; i++)
        if (hot.tally.weight > presence->new[i].tally.weight) {
            struct hot_function colder = presence->new[i];
            presence->new[i] = hot;
            hot = colder;
        }
    return true;
}

/* For each stack, its root. Stacks come after their callers. */
static int *roots_find(const struct profile *profile)
{
    int *roots = calloc((size_t)profile_stack_count(profile) + 1, sizeof *roots);
    for (int i = 0; roots && i < profile_stack_count(profile); i++) {
        int caller = profile_stack_caller(profile, i);
        roots[i] = caller == PROFILE_NO_CALLER ? i : roots[caller];
    }
    return roots;
}

static void samples_sort(struct surveyor *s)
{
    CLEANUP(free) int *roots = roots_find(s->profile);
    for (int i = 0; roots && i < profile_portion_count(s->profile); i++) {
        struct portion portion = profile_portion(s->profile, i);
        const struct run_note *note = map_find(&s->runs, portion.run);
        if (!note || !note->place)
            continue;
        portion_add(s, portion, note->place - 1);
        struct frame root = profile_stack_frame(s->profile, roots[portion.stack]);
        if (frame_is_label(root))
            outsider_add(s, note->place - 1,
                         (struct hot_function){function_key(root), root, portion.tally});
    }
    map_sweep(&s->outsiders, outsider_rank, s->survey);
}

static void survey_fill(struct surveyor *s)
{
    const struct window *window = s->survey->window;
    programs_note(s);
    places_assign(s, false);
    places_assign(s, true);
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct usage *usage = &window->usages[i];
        if (s->survey->places[i] >= 0 && is_busy(usage) && is_typical(usage, window))
            usage_add(s, usage, s->survey->places[i]);
    }
    if (s->profile && s->policy->watches_workloads &&
        window_get(window, "agent_lost_pct").number <= MOST_LOST_PERCENT)
        samples_sort(s);
}

struct survey *survey_create(const struct window *window, struct workload_register *table,
                             const struct policy *policy)
{
    CLEANUP(survey_destroy) struct survey *survey = calloc(1, sizeof *survey);
    if (!survey || !(survey->places = calloc(window->usage_count + 1, sizeof(int))))
        return NULL;
    memset(survey->places, -1, window->usage_count * sizeof(int));
    survey->window = window;
    struct surveyor surveyor = {
        .survey = survey,
        .profile = window->profile,
        .table = table,
        .policy = policy,
        .runs = MAP_OF(struct run_note, MAX_RUNS),
        .outsiders = MAP_OF(struct outsider, MAX_OUTSIDERS),
    };
    survey_fill(&surveyor);
    map_deinit(&surveyor.runs);
    map_deinit(&surveyor.outsiders);
    return TAKE(survey);
}

void survey_destroy(struct survey *survey)
{
    if (survey)
        free(survey->places);
    free(survey);
}
