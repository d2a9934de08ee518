/* What happened to a workload when: its runs, phases and builds. */
#include <math.h>

#include "alerts/watch/workload.h"
#include "base/hash.h"

#define LEAST_UNLIKE_SHARE 0.1

static bool trait_note(struct trait *trait, uint64_t value, int64_t now)
{
    bool is_change = value && trait->value && value != trait->value;
    if (is_change)
        trait->changed_at = now;
    if (value)
        trait->value = value;
    return is_change;
}

/* Whether the run that ends was unlike the earlier ones of its build. */
static bool has_run_differed(const struct workload *workload)
{
    struct mix earlier, own;
    int64_t start = (int64_t)workload->job.start;
    workload_split(workload, start, &earlier, &own);
    if (earlier.samples <= 0 || own.samples <= 0 || workload->build.changed_at >= start)
        return false;
    double noise = 1.5 * sqrt(1.0 / earlier.samples + 1.0 / own.samples);
    return mix_overlap(&earlier, &own) < 1 - LEAST_UNLIKE_SHARE - noise;
}

static void run_succeed(struct workload *workload, const struct job *next)
{
    if (job_has_lasting_id(next) && strcmp(next->id, workload->job.id) == 0)
        workload->was_restarted = true;
    /* A run that ended in doubt is still better to compare with than none. */
    bool is_doubtful = workload->uneasy > 0;
    if ((is_doubtful && workload->former.run) || workload->busy_at < (int64_t)workload->job.start)
        return;
    workload->former.run = workload->job.run;
    TEXT_COPY(workload->former.id, workload->job.id);
    workload->former.from = (int64_t)workload->job.start;
    workload->former.to = workload->busy_at;
    if (is_doubtful)
        return;
    if (has_run_differed(workload)) {
        workload->varied_at = workload->busy_at;
        workload->steady_runs = 0;
        return;
    }
    /* The tasks of an array that run side by side are one try, not many. */
    workload->steady_runs +=
        next->start > workload->job.start + 1 && next->start >= (double)workload->busy_at - 1;
}

void workload_meet(struct workload *workload, const struct presence *presence,
                   const struct window *window)
{
    if (run_is_job(workload->job.run) && presence->job->run != workload->job.run)
        run_succeed(workload, presence->job);
    workload->job = *presence->job;
    workload->seen_at = window_end(window);
}

/* Of executables that work side by side, the one that is followed stays while it is not small. */
static struct build program_choose(const struct workload *workload, struct build largest,
                                   const struct profile *profile)
{
    bool is_other = program_key(&largest) != workload->program;
    for (int i = 0; is_other && i < profile_build_count(profile); i++) {
        struct build build = profile_build(profile, i);
        if (build.run == largest.run && build.samples >= largest.samples / 4 &&
            program_key(&build) == workload->program)
            return build;
    }
    return largest;
}

/* A run that turns to another executable, as cron's does, has a new phase and no new build. */
static bool program_note(struct workload *workload, struct build program, bool is_new_run,
                         int64_t now)
{
    uint64_t key = program_key(&program);
    bool is_other = !is_new_run && workload->program && key != workload->program;
    workload->program = key;
    if (is_other) {
        workload->phase.changed_at = now;
        workload->build = (struct trait){0};
    }
    return is_other;
}

bool workload_note_traits(struct workload *workload, const struct presence *presence,
                          const struct window *window)
{
    int64_t now = window->start;
    char build[BUILD_TEXT_SIZE] = "";
    bool is_new_run = trait_note(&workload->runs, presence->runs, now), is_new_program = false;
    if (is_new_run)
        workload->settled = 0;
    if (presence->has_program) {
        struct build program = program_choose(workload, presence->program, window->profile);
        is_new_program = program_note(workload, program, is_new_run, now);
        build_describe(&program, build);
    }
    trait_note(&workload->job_name, hash_text(presence->job->name), now);
    bool is_new_phase = trait_note(&workload->phase, presence->phase, now);
    bool is_new_build = trait_note(&workload->build, build[0] ? hash_text(build) : 0, now);
    if (is_new_build)
        TEXT_COPY(workload->build_before, workload->build_text);
    if (build[0])
        TEXT_COPY(workload->build_text, build);
    return is_new_phase || is_new_build || is_new_program;
}
