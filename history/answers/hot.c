#include "history/answers/hot.h"

#include "base/map.h"
#include "base/text.h"
#include "history/tables/run_profiles.h"
#include "model/frame.h"

enum {
    MAX_HOT_BYTES = MESSAGE_MAX_LINE_BYTES / 4,
    MAX_HOT_FUNCTIONS = 4096,
};

#define FRAME_OTHER_JOBS "[other jobs]"

enum stacks_choice hot_choice(const struct request *request)
{
    if (request->is_by_job)
        return STACKS_TAKE_NAMELESS;
    return request->wants_profile ? STACKS_TAKE : STACKS_TAKE_LEAVES;
}

/* A profile that is being made, and the names that were read for it. */
struct naming {
    struct answer *answer;
    struct profile *profile;
    struct map offsets; /* into `texts`, by name */
    struct buffer texts;
};

static size_t name_offset(struct naming *naming, uint64_t id)
{
    const size_t *known = map_find(&naming->offsets, id);
    if (known)
        return *known;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    names_get(&naming->answer->store->names, id, &text);
    size_t offset = naming->texts.size;
    buffer_put_text(&naming->texts, buffer_text(&text));
    if (!db_check(naming->answer->db, buffer_status(&naming->texts)))
        return 0;
    size_t *place = map_add(&naming->offsets, id);
    if (place)
        *place = offset;
    return offset;
}

/* Its number in the profile, or -ENOSPC. */
static int stack_name(struct naming *naming, const struct stack *stack, int caller)
{
    if (stack->function == NAME_NONE) {
        bool is_hidden =
            !naming->answer->request->viewer.is_trusted && !run_is_single_job(stack->run);
        return profile_stack(naming->profile, caller,
                             (struct frame){is_hidden ? FRAME_HIDDEN : FRAME_OVERFLOW, ""});
    }
    size_t function = name_offset(naming, stack->function);
    size_t binary = name_offset(naming, stack->binary);
    const char *texts = buffer_text(&naming->texts);
    int number =
        profile_stack(naming->profile, caller, (struct frame){texts + function, texts + binary});
    return frame_is_overflow(profile_stack_frame(naming->profile, number)) ? -ENOSPC : number;
}

static void portion_add(struct profile *profile, const struct stack *stack, int number)
{
    uint64_t run = MIN(stack->run, RUN_OTHERS);
    if (stack->tally.samples > 0)
        profile_add_portion(profile, (struct portion){run, number, stack->tally});
}

/* -ENOSPC if their names are more than a profile holds. */
static int stacks_name(struct answer *answer, const struct stacks *stacks, struct profile **out)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    CLEANUP(free) int *copies = calloc(stacks->count + 1, sizeof *copies);
    if (!profile || !copies || stacks->failed)
        return -ENOMEM;
    struct naming naming = {answer, profile, .offsets = MAP_OF(size_t, SIZE_MAX)};
    int status = 0;
    for (size_t i = 0; i < stacks->count && status >= 0; i++) {
        const struct stack *stack = &stacks->all[i];
        int caller = stack->caller == PROFILE_NO_CALLER ? stack->caller : copies[stack->caller];
        status = copies[i] = stack_name(&naming, stack, caller);
        if (status >= 0)
            portion_add(profile, stack, copies[i]);
    }
    map_deinit(&naming.offsets);
    buffer_deinit(&naming.texts);
    *out = status < 0 ? NULL : TAKE(profile);
    return MIN(status, 0);
}

static struct profile *profile_by_function(struct answer *answer, struct stacks *stacks)
{
    struct profile *profile = NULL;
    size_t limit = answer->request->wants_profile ? HOT_MAX_STACKS : MAX_HOT_FUNCTIONS;
    for (int status = -ENOSPC; status == -ENOSPC && answer->db->status == 0;) {
        stacks_trim(stacks, limit);
        limit = MIN(limit, stacks->count) / 2;
        status = stacks_name(answer, stacks, &profile);
    }
    return profile;
}

static int frame_of_run(struct answer *answer, uint64_t number, struct profile *profile)
{
    CLEANUP(run_deinit) struct run run = {.job = job_stand_in(number)};
    if (run_is_job(number) && !runs_load(answer->store, runs_key_of(answer->store, number), &run))
        TEXT_COPY(run.job.id, FRAME_OTHER_JOBS);
    const char *id = job_is_container(&run.job) ? run.job.alias : run.job.id;
    /* Any user can claim an id, and must not add to the job that has its cgroup. */
    char scheduler[sizeof run.job.scheduler + 1];
    snprintf(scheduler, sizeof scheduler, "%s%s", run.job.scheduler,
             run.job.is_by_environment ? "*" : "");
    return profile_stack(profile, PROFILE_NO_CALLER, (struct frame){id, scheduler});
}

/* Each of the stacks is a run's nameless total. */
static struct profile *profile_by_job(struct answer *answer, const struct stacks *totals)
{
    struct profile *profile = totals->failed ? NULL : profile_create();
    for (size_t i = 0; profile && i < totals->count; i++)
        portion_add(profile, &totals->all[i], frame_of_run(answer, totals->all[i].run, profile));
    return profile;
}

/* Names may be long, so the limit on rows alone does not make them fit. */
static json_t *hot_rows(const struct request *request, const struct profile *profile)
{
    json_t *rows = profile ? hot_to_json(profile, request->by, request->limit) : NULL;
    size_t fitting = 0;
    for (size_t bytes = 0; fitting < json_array_size(rows); fitting++)
        if ((bytes += answer_json_bytes(json_array_get(rows, fitting))) > MAX_HOT_BYTES)
            break;
    while (json_array_size(rows) > fitting)
        json_array_remove(rows, json_array_size(rows) - 1);
    return rows;
}

static bool has_own_samples(const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->count; i++)
        if (run_is_single_job(stacks->all[i].run))
            return true;
    return false;
}

void hot_present(struct answer *answer, struct stacks *stacks, json_t *window)
{
    const struct request *request = answer->request;
    db_check(answer->db, stacks->failed ? -ENOMEM : 0);
    if (!request->viewer.is_trusted && !request->is_by_job && !has_own_samples(stacks))
        stacks_deinit(stacks);
    CLEANUP(profile_destroy)
    struct profile *profile =
        request->is_by_job ? profile_by_job(answer, stacks) : profile_by_function(answer, stacks);
    answer_set(answer, window, "hot", hot_rows(request, profile));
    if (strcmp(stacks->event.name, EVENT_MIXED) == 0)
        answer_set(answer, window, "mixed_events", json_true());
    if (profile && request->wants_profile && stacks->count > 0) {
        profile_set_event(profile, &stacks->event);
        answer->message->profile = TAKE(profile);
    }
}

static json_t *build_to_json(const struct build *build)
{
    return json_pack("{so so sI sI sb sI}", "path", json_from_text(build->path), "build_id",
                     json_from_text(build->build_id), "size_bytes", (json_int_t)build->size_bytes,
                     "modified_ns", (json_int_t)build->modified_ns, "in_other_root",
                     build->is_in_other_root, "samples", (json_int_t)build->samples);
}

void hot_present_job(struct answer *answer, const struct selection *selection,
                     struct stacks *stacks, json_t *window)
{
    hot_present(answer, stacks, window);
    struct builds builds = {0};
    for (size_t i = 0; i < selection->count; i++) {
        struct builds own = {0};
        run_profiles_load_builds(answer->store, selection->members[i].key, i ? &own : &builds);
        builds_merge(&builds, &own);
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    json_t *list = json_array();
    for (size_t i = 0; i < builds.count; i++) {
        struct build build = builds_get(&builds, i, &answer->store->names, &text);
        build.run = selection->job.run;
        answer_append(answer, list, build_to_json(&build));
        if (answer->message->profile)
            profile_add_build(answer->message->profile, &build);
    }
    answer_set(answer, window, "builds", list);
    answer_set(answer, window, "other_builds_samples",
               json_integer((json_int_t)builds.other_samples));
}

struct ownership {
    uint64_t run;
    enum stacks_choice choice;
};

static enum stacks_choice choose_as_owned(uint64_t *run, const void *context)
{
    const struct ownership *ownership = context;
    *run = ownership->run;
    return ownership->choice;
}

static void run_add(struct answer *answer, int64_t key, const struct ownership *ownership,
                    struct span *out)
{
    if (answer->request->is_wall) {
        wall_rows_add(answer->store, wall_row_id_of_run(key), choose_as_owned, ownership,
                      &out->wall.times, &out->stacks);
        return;
    }
    CLEANUP(run_profile_deinit) struct run_profile stored = {0};
    run_profiles_load(answer->store, key, &stored);
    stacks_merge(&out->stacks, &stored.stacks, choose_as_owned, ownership);
}

void hot_load_runs(struct answer *answer, const struct selection *selection, struct span *out)
{
    struct ownership ownership = {selection->job.run, hot_choice(answer->request)};
    for (size_t i = 0; i < selection->count; i++) {
        run_add(answer, selection->members[i].key, &ownership, out);
        if (out->stacks.count > 2 * HOT_MAX_STACKS)
            stacks_trim(&out->stacks, HOT_MAX_STACKS);
    }
}
