/* Whose each sample is: the engine's questions, and both ends of their socket. */
#include <pthread.h>

#include "host/clock.h"
#include "host/socket.h"
#include "profiler/engine.h"
#include "tests/unit/unit.h"

#define PATIENCE_NS (30 * NS_PER_SEC)

struct rig {
    struct asker asker;
    int agent_fd;
    int questions;
    int origins;
};

static void count_question(void *context)
{
    ((struct rig *)context)->questions++;
}

static uint64_t mix(pid_t pid, uint64_t cgroup_id, int64_t time_ns, void *context)
{
    ((struct rig *)context)->origins++;
    return cgroup_id * 1000000 + time_ns * 1000 + pid;
}

static struct rig rig_open(void)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    return (struct rig){.asker.fd = ends[0], .agent_fd = ends[1]};
}

static int answer(struct rig *rig)
{
    return owners_answer(rig->agent_fd, &(struct owners){count_question, mix, rig});
}

/* Answers late once more, as an agent would whose answer crossed the next question. */
static void *answer_when_asked(void *context)
{
    struct rig *rig = context;
    socket_wait((struct socket_wait){rig->agent_fd, POLLIN, NO_DEADLINE},
                clock_monotonic_ns() + PATIENCE_NS);
    send(rig->agent_fd, (uint64_t[]){0, 666}, 16, 0);
    answer(rig);
    return NULL;
}

static int ask(struct rig *rig, const struct origin *origins, size_t count, uint64_t *runs)
{
    pthread_t agent;
    ck_assert_int_eq(pthread_create(&agent, NULL, answer_when_asked, rig), 0);
    int status = owners_ask(&rig->asker, origins, count, runs, PATIENCE_NS);
    pthread_join(agent, NULL);
    return status;
}

TEST(the_largest_question_is_answered_in_order_after_one_catching_up)
{
    struct rig rig = rig_open();
    struct origin origins[OWNERS_MAX_ORIGINS];
    uint64_t runs[OWNERS_MAX_ORIGINS];
    for (int i = 0; i < OWNERS_MAX_ORIGINS; i++)
        origins[i] = (struct origin){5, i, i % 100 - 1};
    ck_assert_int_eq(ask(&rig, origins, OWNERS_MAX_ORIGINS, runs), 0);
    ck_assert_int_eq(rig.questions, 1);
    for (int i = 0; i < OWNERS_MAX_ORIGINS; i++)
        if (runs[i] != i * UINT64_C(1000000) + 5000 + i % 100 - 1)
            ck_abort_msg("run %d is wrong", i);
}

TEST(a_late_answer_is_never_taken_for_a_later_question)
{
    struct rig rig = rig_open();
    uint64_t run = 9;
    ck_assert_int_eq(owners_ask(&rig.asker, &(struct origin){1, 1, 1}, 1, &run, 0), -ETIMEDOUT);
    ck_assert_uint_eq(run, RUN_UNATTRIBUTED);
    rig.asker.silent_until_ns += PATIENCE_NS;
    ck_assert_int_eq(owners_ask(&rig.asker, &(struct origin){2, 2, 2}, 1, &run, 0), -EBUSY);
    ck_assert_int_eq(answer(&rig), 0);
    ck_assert_int_eq(answer(&rig), -EAGAIN);
    ck_assert_int_eq(ask(&rig, &(struct origin){3, 3, 3}, 1, &run), 0);
    ck_assert_uint_eq(run, 3003003);
}

TEST(impossible_origins_are_not_passed_on)
{
    struct rig rig = rig_open();
    struct origin origins[] = {{-1, 1, 1}, {INT64_MAX, 1, 1}, {1, 1, -2}, {1, 1, INT64_MAX}};
    uint64_t runs[] = {9, 9, 9, 9};
    ck_assert_int_eq(ask(&rig, origins, 4, runs), 0);
    ck_assert_uint_eq(runs[0] | runs[1] | runs[2] | runs[3], RUN_UNATTRIBUTED);
    ck_assert_int_eq(rig.origins, 0);
}

TEST(packets_that_are_no_questions_are_refused)
{
    static const char zeros[8 + (OWNERS_MAX_ORIGINS + 1) * sizeof(struct origin)];
    static const size_t sizes[] = {3, 8 + sizeof(struct origin) + 1, sizeof zeros};
    struct rig rig = rig_open();
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        ck_assert_int_eq(send(rig.asker.fd, zeros, sizes[i], 0), sizes[i]);
        ck_assert_int_eq(answer(&rig), -EBADMSG);
    }
    ck_assert_int_eq(rig.questions, 0);
    close(rig.asker.fd);
    ck_assert_int_eq(answer(&rig), -EPIPE);
}

TEST(a_profiler_that_takes_no_answers_does_not_block_the_agent)
{
    struct rig rig = rig_open();
    for (uint64_t serial = 0; serial < 2000; serial++)
        if (send(rig.asker.fd, (uint64_t[]){serial, 1, 1, 1}, 32, 0) != 32 || answer(&rig) != 0)
            ck_abort_msg("question %lu failed", serial);
    ck_assert_int_eq(rig.origins, 2000);
}

struct oracle {
    size_t asked;
    bool is_ignorant;
};

/* A sample's run is its cgroup, plus 100 if its task has lost its pid. */
static void tell(const struct origin *origins, size_t count, uint64_t *runs, void *context)
{
    struct oracle *oracle = context;
    oracle->asked += count;
    for (size_t i = 0; i < count; i++)
        runs[i] = oracle->is_ignorant ? RUN_UNATTRIBUTED
                                      : origins[i].cgroup_id + (origins[i].pid == -1 ? 100 : 0);
}

static int64_t sample(struct engine *engine, pid_t pid, uint64_t cgroup_id)
{
    int64_t now_ns = clock_monotonic_ns();
    engine_consume(&(struct record){RECORD_SAMPLE, now_ns, pid, pid,
                                    .sample = {SAMPLE_GUEST, 1, 1, cgroup_id}},
                   engine);
    return now_ns;
}

static uint64_t samples_of(const struct profile *profile, uint64_t run)
{
    CLEANUP(profile_destroy) struct profile *own = profile_of_run(profile, run);
    return profile_total(own).samples;
}

TEST(each_sample_is_asked_about_once_and_lands_in_its_run)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    struct oracle oracle = {0};
    engine_set_asker(engine, tell, &oracle);
    for (int i = 0; i < 9999; i++)
        sample(engine, 7, 10 + i % 3);
    struct engine_window window;
    ck_assert_int_eq(engine_cut(engine, sample(engine, -1, 10), INT64_MAX, &window), 0);
    CLEANUP(profile_destroy) struct profile *profile = window.profile;
    for (uint64_t run = 10; run < 13; run++)
        ck_assert_uint_eq(samples_of(profile, run), 3333);
    ck_assert_uint_eq(samples_of(profile, 110), 1);
    ck_assert_uint_eq(oracle.asked, 10000);
}

TEST_LOOP(the_agent_is_asked_at_each_visit_only_about_new_processes, 2)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    struct oracle oracle = {0};
    engine_set_asker(engine, tell, &oracle);
    int64_t start_ns = clock_monotonic_ns();
    engine_catch_up(engine, start_ns);
    if (_i)
        engine_consume(&(struct record){RECORD_EXEC, start_ns, 7, 7, {{0}}}, engine);
    sample(engine, 7, 10);
    engine_catch_up(engine, start_ns + 2 * NS_PER_SEC);
    ck_assert_uint_eq(oracle.asked, _i);
    engine_catch_up(engine, start_ns + 6 * NS_PER_SEC);
    ck_assert_uint_eq(oracle.asked, 1);
}

TEST(a_peek_at_a_process_that_is_not_known_yet_does_not_cost_it_its_samples)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    struct oracle oracle = {.is_ignorant = true};
    engine_set_asker(engine, tell, &oracle);
    int64_t end_ns = sample(engine, 7, 10);
    struct engine_window window;
    ck_assert_int_eq(engine_peek(engine, end_ns, &window), 0);
    CLEANUP(profile_destroy) struct profile *early = window.profile;
    ck_assert_uint_eq(samples_of(early, RUN_UNATTRIBUTED), 1);
    oracle.is_ignorant = false;
    ck_assert_int_eq(engine_cut(engine, end_ns, INT64_MAX, &window), 0);
    CLEANUP(profile_destroy) struct profile *whole = window.profile;
    ck_assert_uint_eq(samples_of(whole, 10), 1);
    ck_assert_uint_eq(profile_total(whole).samples, 1);
}
