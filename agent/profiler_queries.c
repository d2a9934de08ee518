/* Cuts and peeks: each gets one answer in time, whatever becomes of the profiler. */
#include "agent/loop.h"
#include "agent/profiler_state.h"
#include "profiler/protocol.h"

/* A profiler that is still reading the kernel's symbols may miss short windows and yet be well. */
#define START_PATIENCE_NS (10 * NS_PER_SEC)
/* A cut may take longer and still be in time, but by then a question has gone without frames. */
#define LATE_CUT_NS NS_PER_SEC

static void request_peek(struct profiler_link *link)
{
    link->is_peek_owed = link->is_peek_sent = true;
    link_request(link,
                 json_pack("{ss sI}", "request", "peek", "end_ns", (json_int_t)link->peek.end_ns));
}

static void query_finish(struct query *query, struct profiler_result result)
{
    evtimer_del(query->timer);
    profiler_done_fn *done = TAKE(query->done);
    done(result, query->context);
}

static enum value_state reason_for_nothing(const struct profiler_link *link)
{
    if (link->is_paused)
        return VALUE_PAUSED;
    return link->state == LINK_FAILED ? link->failure : VALUE_UNAVAILABLE;
}

static struct profiler_result no_result(const struct profiler_link *link)
{
    return (struct profiler_result){.trust = value_missing(reason_for_nothing(link))};
}

static void finish_cut(struct profiler_link *link, struct profiler_result result)
{
    if (link->peek.done && link->is_peek_before_cut)
        query_finish(&link->peek, no_result(link));
    result.was_replaced = link->state != LINK_FAILED && link->spawns > MAX(link->spawns_at_cut, 1);
    link->spawns_at_cut = link->spawns;
    link->lost_samples += result.lost_samples;
    query_finish(&link->cut, result);
}

static struct profiler_result result_of(const struct profiler_link *link, const struct query *query,
                                        struct message *answer)
{
    struct profiler_result result = {
        .lost_samples = (uint64_t)protocol_integer(answer->body, "lost_samples"),
        .dropped = (uint64_t)protocol_integer(answer->body, "dropped"),
        .sampled_ns = protocol_integer(answer->body, "sampled_ns"),
    };
    double sampled_ns = (double)result.sampled_ns;
    double coverage = json_get_number(answer->body, "coverage");
    if (!answer->profile || sampled_ns <= 0) {
        result.trust = value_missing(reason_for_nothing(link));
    } else if (coverage <= 0) {
        result.trust = value_missing(VALUE_STARVED);
    } else {
        coverage *= MIN(sampled_ns / (double)query->window_ns, 1);
        result.trust = value_make(VALUE_ESTIMATED, 0, MIN(coverage, 1));
        result.profile = TAKE(answer->profile);
    }
    return result;
}

void queries_take_profile(struct profiler_link *link, struct message *answer)
{
    json_object_set(link->facts, "tables", json_object_get(answer->body, "tables"));
    json_object_set(link->facts, "cpus", json_object_get(answer->body, "cpus"));
    json_object_set(link->facts, "looks", json_object_get(answer->body, "looks"));
    if (link->owed_answers == 0 || --link->owed_answers > 0 || !link->cut.done)
        return;
    link_note_health(link);
    finish_cut(link, result_of(link, &link->cut, answer));
}

void queries_take_peek(struct profiler_link *link, struct message *answer)
{
    bool was_owed = link->is_peek_owed;
    link->is_peek_owed = false;
    if (!was_owed || !link->peek.done)
        return;
    if (link->is_peek_sent)
        query_finish(&link->peek, result_of(link, &link->peek, answer));
    else if (!link->is_peek_before_cut)
        request_peek(link);
}

static void on_cut_timeout(UNUSED evutil_socket_t fd, UNUSED short events, void *context)
{
    struct profiler_link *link = context;
    bool is_warming_up =
        !link->has_answered && clock_monotonic_ns() - link->spawned_ns < START_PATIENCE_NS;
    /* After a stop of the whole agent, the answer may have been waiting for us. */
    if (link->brood.pid)
        link_receive(link);
    if (!link->cut.done || evtimer_pending(link->cut.timer, NULL))
        return;
    if (link->owed_answers > 0 && !is_warming_up)
        link_replace_hung(link);
    finish_cut(link, no_result(link));
}

static void on_peek_timeout(UNUSED evutil_socket_t fd, UNUSED short events, void *context)
{
    struct profiler_link *link = context;
    if (link->is_peek_owed && !link->unanswered_ns)
        link->unanswered_ns = link->peek.asked_ns;
    query_finish(&link->peek, no_result(link));
}

int64_t queries_silence_ns(const struct profiler_link *link)
{
    int64_t now_ns = clock_monotonic_ns();
    if (!link->has_answered)
        return 0; /* it is starting */
    if (link->unanswered_ns)
        return now_ns - link->unanswered_ns;
    int64_t waited_ns = link->cut.done && link->owed_answers > 0 ? now_ns - link->cut.asked_ns : 0;
    return waited_ns >= LATE_CUT_NS ? waited_ns : 0;
}

int queries_init(struct profiler_link *link)
{
    link->cut.end_ns = clock_monotonic_ns();
    link->cut.timer = evtimer_new(link->loop, on_cut_timeout, link);
    link->peek.timer = evtimer_new(link->loop, on_peek_timeout, link);
    return link->cut.timer && link->peek.timer ? 0 : -ENOMEM;
}

void queries_deinit(struct profiler_link *link)
{
    event_discard(link->cut.timer);
    event_discard(link->peek.timer);
}

void queries_give_up(struct profiler_link *link)
{
    link->owed_answers = 0;
    link->is_peek_owed = false;
    link->unanswered_ns = 0;
    if (link->peek.done)
        timer_start(link->peek.timer, 0);
    if (link->cut.done)
        timer_start(link->cut.timer, 0);
}

static void query_start(struct profiler_link *link, struct query *query, int64_t end_ns,
                        int64_t patience_ns, profiler_done_fn *done, void *context)
{
    int64_t window_ns = MAX(end_ns - link->cut.end_ns, 1);
    *query = (struct query){done, context, query->timer, end_ns, window_ns, clock_monotonic_ns()};
    timer_start(query->timer, link->brood.pid ? patience_ns : 0);
}

void profiler_link_cut(struct profiler_link *link, int64_t end_ns, int64_t patience_ns,
                       profiler_done_fn *done, void *context)
{
    brood_reap(&link->brood);
    link->is_peek_before_cut = true;
    query_start(link, &link->cut, end_ns, patience_ns, done, context);
    if (!link->brood.pid)
        return;
    link->owed_answers++;
    /* Half of the time may go on reading files; the rest is for the answer. */
    int64_t deadline_ns = clock_monotonic_ns() + patience_ns / 2;
    link_request(link, json_pack("{ss sI sI}", "request", "cut", "end_ns", (json_int_t)end_ns,
                                 "deadline_ns", (json_int_t)deadline_ns));
}

void profiler_link_peek(struct profiler_link *link, int64_t end_ns, int64_t patience_ns,
                        profiler_done_fn *done, void *context)
{
    link->is_peek_sent = link->is_peek_before_cut = false;
    query_start(link, &link->peek, end_ns, patience_ns, done, context);
    if (link->brood.pid && !link->is_peek_owed)
        request_peek(link);
}
