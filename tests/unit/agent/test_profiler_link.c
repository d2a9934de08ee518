/* The link starts this very program as its profiler, so a made-up one stands in here. */
#include <signal.h>
#include <string.h>

#include "agent/profiler_link.h"
#include "host/clock.h"
#include "host/stream.h"
#include "model/message.h"
#include "tests/unit/unit.h"

#define PATIENCE_NS (30 * NS_PER_SEC)

enum {
    SAMPLED_PID = 77
};

struct fake {
    struct asker asker;
    bool wants_owners;
    uint64_t answers;
};

/* The Nth answer has N samples. */
static void fake_answer(struct fake *fake, const char *type)
{
    struct portion portion = {.tally = {++fake->answers, 1}};
    if (fake->wants_owners)
        owners_ask(&fake->asker, &(struct origin){1, 5, SAMPLED_PID}, 1, &portion.run, PATIENCE_NS);
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    portion.stack = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){"f", "b"});
    profile_add_portion(profile, portion);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    message_write(json_pack("{ss sI sf}", "type", type, "sampled_ns", (json_int_t)(60 * NS_PER_SEC),
                            "coverage", 1.0),
                  profile, &bytes);
    stream_send(STDIN_FILENO, bytes.data, bytes.size, clock_monotonic_ns() + PATIENCE_NS);
}

static void fake_handle(struct fake *fake, const json_t *request)
{
    const char *name = json_get_text(request, "request");
    if (strcmp(name, "owners") == 0)
        fake->wants_owners = json_is_true(json_object_get(request, "wanted"));
    else if (strcmp(name, "start") != 0)
        fake_answer(fake, strcmp(name, "cut") == 0 ? "profile" : "peek");
}

__attribute__((constructor)) static void fake_serve(int argc, char **argv)
{
    if (argc != 2 || strcmp(argv[1], "profiler") != 0)
        return;
    struct fake fake = {.asker.fd = STDOUT_FILENO};
    struct buffer input = {0};
    while (stream_receive(STDIN_FILENO, &input, clock_monotonic_ns() + PATIENCE_NS) == 0)
        for (struct message in; message_read(&input, &in, NULL) == 0; message_deinit(&in))
            fake_handle(&fake, in.body);
    _exit(0);
}

struct rig {
    struct event_base *loop;
    struct profiler_link *link;
    int64_t start_ns;
    int pending;
    int questions;
    struct buffer results;
    double coverage;
};

static void rig_init(struct rig *rig)
{
    *rig = (struct rig){.loop = event_base_new()};
    struct error err;
    assert_ok(profiler_link_create(rig->loop, &(struct profiler_options){0}, &rig->link, &err),
              &err);
    rig->start_ns = clock_monotonic_ns();
}

static void rig_deinit_at_exit(struct rig *rig)
{
    profiler_link_destroy(rig->link);
    event_base_free(rig->loop);
    buffer_deinit(&rig->results);
}

#define RIG(name)                                                                                  \
    CLEANUP(rig_deinit) struct rig name;                                                           \
    rig_init(&(name))

static void note(struct rig *rig, const char *what, struct profiler_result result)
{
    CLEANUP(profile_destroy) struct profile *profile = result.profile;
    rig->pending--;
    rig->coverage = result.trust.coverage;
    if (!profile) {
        buffer_printf(&rig->results, "%s %s;", what, value_state_name(result.trust.state));
        return;
    }
    struct portion last = profile_portion(profile, profile_portion_count(profile) - 1);
    buffer_printf(&rig->results, "%s %lu of %lu;", what, last.tally.samples, last.run);
}

static void on_cut(struct profiler_result result, void *rig)
{
    note(rig, "cut", result);
}

static void on_peek(struct profiler_result result, void *rig)
{
    note(rig, "peek", result);
}

static void cut(struct rig *rig, int64_t at_seconds, int64_t patience_ns)
{
    rig->pending++;
    profiler_link_cut(rig->link, rig->start_ns + at_seconds * NS_PER_SEC, patience_ns, on_cut, rig);
}

static void peek(struct rig *rig, int64_t at_seconds, int64_t patience_ns)
{
    rig->pending++;
    profiler_link_peek(rig->link, rig->start_ns + at_seconds * NS_PER_SEC, patience_ns, on_peek,
                       rig);
}

static void assert_results(struct rig *rig, const char *expected)
{
    while (rig->pending > 0)
        event_base_loop(rig->loop, EVLOOP_ONCE);
    ck_assert_str_eq(buffer_text(&rig->results), expected);
    buffer_truncate(&rig->results, 0);
}

static pid_t profiler_pid(const struct rig *rig)
{
    CLEANUP(json_decref) json_t *status = profiler_link_status(rig->link);
    return (pid_t)json_get_number(status, "pid");
}

static void signal_profiler(const struct rig *rig, int number)
{
    ck_assert_int_gt(profiler_pid(rig), 0);
    ck_assert_int_eq(kill(profiler_pid(rig), number), 0);
}

static void count_question(void *rig)
{
    ((struct rig *)rig)->questions++;
}

static uint64_t add_up(pid_t pid, uint64_t cgroup_id, UNUSED int64_t time_ns, UNUSED void *rig)
{
    return pid + cgroup_id;
}

TEST(owners_are_asked_only_once_set_and_by_every_later_profiler)
{
    RIG(rig);
    cut(&rig, 1, PATIENCE_NS);
    assert_results(&rig, "cut 1 of 0;");
    profiler_link_set_owners(rig.link, count_question, add_up, &rig);
    cut(&rig, 2, PATIENCE_NS);
    assert_results(&rig, "cut 2 of 82;");
    ck_assert_int_eq(rig.questions, 1);

    pid_t first = profiler_pid(&rig);
    signal_profiler(&rig, SIGKILL);
    while (profiler_pid(&rig) == first || profiler_pid(&rig) == 0)
        event_base_loop(rig.loop, EVLOOP_ONCE);
    peek(&rig, 3, PATIENCE_NS);
    assert_results(&rig, "peek 1 of 82;");
}

TEST(a_peek_comes_before_its_cut_and_leaves_the_window_its_length)
{
    RIG(rig);
    peek(&rig, 120, PATIENCE_NS);
    assert_results(&rig, "peek 1 of 0;");
    ck_assert_double_eq_tol(rig.coverage, 0.5, 0.05);
    peek(&rig, 180, PATIENCE_NS);
    cut(&rig, 240, PATIENCE_NS);
    assert_results(&rig, "peek 2 of 0;cut 3 of 0;");
    ck_assert_double_eq_tol(rig.coverage, 0.25, 0.02);
}

TEST(peeks_that_time_out_cost_neither_the_profiler_nor_a_later_peek_its_answer)
{
    RIG(rig);
    cut(&rig, 1, PATIENCE_NS);
    assert_results(&rig, "cut 1 of 0;");
    pid_t first = profiler_pid(&rig);
    signal_profiler(&rig, SIGSTOP);
    for (int i = 0; i < 1000; i++) {
        peek(&rig, 2, 0);
        assert_results(&rig, "peek unavailable;");
    }
    peek(&rig, 3, PATIENCE_NS);
    signal_profiler(&rig, SIGCONT);
    assert_results(&rig, "peek 3 of 0;");
    ck_assert_int_eq(profiler_pid(&rig), first);
}

static bool is_silent(const struct rig *rig)
{
    CLEANUP(json_decref) json_t *status = profiler_link_status(rig->link);
    return strcmp(json_get_text(status, "state"), "stalled") == 0 &&
           strstr(json_get_text(status, "reason"), "has not answered for");
}

TEST(a_peek_that_times_out_shows_until_the_profiler_answers)
{
    RIG(rig);
    cut(&rig, 1, PATIENCE_NS);
    assert_results(&rig, "cut 1 of 0;");
    ck_assert(!is_silent(&rig));
    signal_profiler(&rig, SIGSTOP);
    peek(&rig, 2, 0);
    assert_results(&rig, "peek unavailable;");
    /* It runs again, but its answer is unread until the loop does. */
    signal_profiler(&rig, SIGCONT);
    ck_assert(is_silent(&rig));
    cut(&rig, 3, PATIENCE_NS);
    assert_results(&rig, "cut 3 of 0;");
    ck_assert(!is_silent(&rig));
}

TEST(a_peek_that_was_held_up_never_sees_the_next_window)
{
    RIG(rig);
    signal_profiler(&rig, SIGSTOP);
    peek(&rig, 1, 0);
    assert_results(&rig, "peek unavailable;");
    peek(&rig, 2, PATIENCE_NS);
    cut(&rig, 3, PATIENCE_NS);
    signal_profiler(&rig, SIGCONT);
    assert_results(&rig, "peek unavailable;cut 2 of 0;");
}

TEST_LOOP(the_peek_is_first_too_if_the_profiler_hangs_or_dies, 2)
{
    RIG(rig);
    signal_profiler(&rig, SIGSTOP);
    peek(&rig, 1, PATIENCE_NS);
    cut(&rig, 2, _i ? PATIENCE_NS : 0);
    if (_i)
        signal_profiler(&rig, SIGKILL);
    assert_results(&rig, "peek unavailable;cut unavailable;");
}
