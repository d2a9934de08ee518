#include <string.h>

#include "host/clock.h"
#include "host/node_name.h"
#include "statsd/statsd.h"
#include "tests/unit/statsd/server.h"
#include "tests/unit/statsd/windows.h"
#include "tests/unit/unit.h"

DEFINE_CLEANUP(event_base_free, struct event_base *)

static const char *const schemes[] = {"udp", "tcp", "unixgram", "unixstream"};

static struct statsd *start(struct event_base *loop, const char *address, int64_t interval_ns)
{
    struct error err;
    struct statsd *statsd = NULL;
    struct statsd_options options = {address, "plain", "p", 9, 5, .interval_ns = interval_ns};
    assert_ok(statsd_create(loop, &options, &statsd, &err), &err);
    return statsd;
}

static void publish(struct statsd *statsd, double faults)
{
    CLEANUP(window_release) struct window *window = plant_window();
    window_set(window, "faults", value_exact(faults));
    plant_frame(window, "f", "x", 1);
    statsd_publish(statsd, window);
}

static bool has_state(const struct statsd *statsd, const char *state)
{
    CLEANUP(json_decref) json_t *status = statsd_status(statsd);
    return strcmp(json_get_text(status, "state"), state) == 0;
}

TEST_LOOP(destroying_sends_what_the_offset_held_back, ARRAY_SIZE(schemes))
{
    CLEANUP(server_deinit) struct server server;
    server_init(&server, schemes[_i]);
    CLEANUP(event_base_free) struct event_base *loop = event_base_new();
    struct statsd *statsd = start(loop, server.address, 60 * NS_PER_SEC);
    publish(statsd, 8);
    ck_assert_str_eq(server_read(&server), "");
    statsd_destroy(statsd);
    ck_assert_str_eq(server_read(&server),
                     "p.faults:8|c\np.faults_per_sec:4|g\np.hot.x.f:100|g\np.hot.x.f:0|g\n");
}

TEST(the_loop_sends_after_the_offset_and_reports_the_state)
{
    CLEANUP(server_deinit) struct server server;
    server_init(&server, "udp");
    CLEANUP(event_base_free) struct event_base *loop = event_base_new();
    CLEANUP(statsd_destroy) struct statsd *statsd = start(loop, server.address, NS_PER_SEC);
    ck_assert(has_state(statsd, "starting"));
    int64_t due_ns =
        clock_monotonic_ns() + window_send_offset_ns(node_name_read().text, NS_PER_SEC);
    publish(statsd, 8);
    /* This returns only if nothing is left to wake an idle agent. */
    event_base_dispatch(loop);
    ck_assert_int_ge(clock_monotonic_ns(), due_ns);
    ck_assert(has_state(statsd, "active"));
    assert_contains(server_read(&server), "p.faults:8|c\n");

    server_stop(&server);
    publish(statsd, 10);
    while (!has_state(statsd, "failed"))
        event_base_loop(loop, EVLOOP_ONCE);
    server_start(&server);
    publish(statsd, 12);
    event_base_dispatch(loop);
    ck_assert(has_state(statsd, "active"));
    assert_contains(server_read(&server), "p.faults:10|c\n");
    ck_assert_int_eq(statsd_dropped(statsd), 0);
}

TEST_LOOP(the_probe_finds_a_server_and_sends_no_metric, ARRAY_SIZE(schemes))
{
    static const char *const findings[] = {"did not refuse", "over TCP", "datagram", "stream"};
    CLEANUP(server_deinit) struct server server;
    server_init(&server, schemes[_i]);
    struct error report;
    assert_ok(statsd_probe(server.address, &report), &report);
    assert_contains(report.message, findings[_i]);
    ck_assert_str_eq(server_read(&server), "");
    server_stop(&server);
    ck_assert_int_lt(statsd_probe(server.address, &report), 0);
    assert_contains(report.message, "start the server");
}
