/* The subscription, vitals and publisher together, against a scripted agent in virtual time. */
#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "gmond_module/subscription.h"
#include "host/stream.h"
#include "tests/unit/unit.h"

#define METRIC(name, kind) "{\"name\":\"" name "\",\"kind\":\"" kind "\",\"group\":\"g\"}"
#define CATALOGUE                                                                                  \
    METRIC("faults", "count")                                                                      \
    "," METRIC("ipc", "gauge") "," METRIC("frame", "text") "," METRIC(                             \
        "agent_coverage_pct", "gauge") "," METRIC("future", "histogram")
#define READING(name, value) "\"" name "\":{\"state\":\"exact\",\"coverage\":1,\"value\":" value "}"
#define MISSING(name) "\"" name "\":{\"state\":\"starved\",\"value\":null}"

/* Check runs each test in a process of its own. */
static struct {
    struct subscription subscription;
    int listener;
    int agent;
    int64_t now_ns;
    int64_t wake_ns;
    bool is_outlet_shut;
    struct buffer sent;
    struct buffer log;
} rig;

static bool record(void *context UNUSED, const struct sending *sending)
{
    if (!rig.is_outlet_shut)
        buffer_printf(&rig.sent, "%s=%s/%u ", sending->metric->name,
                      sending->value ? sending->value : "(retracted)", sending->dmax_sec);
    return !rig.is_outlet_shut;
}

PRINTF_LIKE(1, 2) static void keep_log(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    buffer_printf(&rig.log, "%s\n", line);
}

/* Steps as the worker would: now, and whenever the subscription asks to be woken. */
static void pass(double seconds)
{
    int64_t end_ns = rig.now_ns + (int64_t)(seconds * NS_PER_SEC);
    while ((rig.wake_ns = subscription_step(&rig.subscription, rig.now_ns)) <= end_ns) {
        ck_assert_int_gt(rig.wake_ns, rig.now_ns);
        rig.now_ns = rig.wake_ns;
    }
    rig.now_ns = end_ns;
}

PRINTF_LIKE(1, 2) static void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    ck_assert_int_gt(vdprintf(rig.agent, format, arguments), 0);
    va_end(arguments);
    for (int reads = 0; reads < 4; reads++)
        pass(0);
}

static void say_hello(const char *catalogue, const char *more)
{
    rig.agent = accept(rig.listener, NULL, NULL);
    ck_assert_int_ge(rig.agent, 0);
    say("{\"type\":\"hello\",\"interval\":60,\"rss_bytes\":4096,\"catalogue\":[%s]%s}\n", catalogue,
        more);
}

static void say_window(double seconds, double age, const char *readings)
{
    say("{\"type\":\"window\",\"age\":%g,\"window\":{\"seconds\":%g,\"metrics\":{%s}}}\n", age,
        seconds, readings);
}

static void start_listening(void)
{
    struct sockaddr_un address;
    stream_address("control", &address);
    rig.listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(rig.listener, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(listen(rig.listener, 8), 0);
}

static void start_subscription(void)
{
    struct subscription_options options = {.socket = "control",
                                           .hostname = "node7",
                                           .uid = geteuid(),
                                           .outlet = {record, NULL},
                                           .log = keep_log};
    rig.now_ns = 1000 * NS_PER_SEC;
    subscription_init(&rig.subscription, &options, rig.now_ns);
    pass(0);
}

static void start(const char *catalogue, const char *more)
{
    start_listening();
    start_subscription();
    say_hello(catalogue, more);
}

static void assert_sent(const char *expected)
{
    ck_assert_str_eq(buffer_text(&rig.sent), expected);
    buffer_truncate(&rig.sent, 0);
}

static size_t count_of(char letter, const struct buffer *text)
{
    size_t count = 0;
    for (size_t i = 0; i < text->size; i++)
        count += text->data[i] == letter;
    return count;
}

static double vital(enum vital which)
{
    return vitals_read(&rig.subscription.vitals, which, rig.now_ns);
}

TEST(it_subscribes_as_gmond_and_is_up_after_the_hello)
{
    start(CATALOGUE, "");
    char request[200] = "";
    ck_assert_int_gt(read(rig.agent, request, sizeof request - 1), 0);
    assert_contains(request, "{\"request\":\"subscribe\",\"client\":\"gmond\",\"trust_uid\":");
    ck_assert(vital(VITAL_UP) == 1 && vital(VITAL_RSS_BYTES) == 4096);
    ck_assert(vital(VITAL_LOST_PCT) == 0);
}

TEST(a_window_goes_out_at_the_hosts_offset_without_its_vitals)
{
    start(CATALOGUE, "");
    say_window(60, 0,
               READING("faults", "123456789012") "," READING("ipc", "1.5e-7") "," READING(
                   "frame", "\"a<b>&\\u00e9\"") "," READING("agent_coverage_pct", "50"));
    ck_assert_int_eq(rig.wake_ns - rig.now_ns, window_send_offset_ns("node7", 60 * NS_PER_SEC));
    assert_sent("");
    pass(11);
    assert_sent("faults=123456789012/122 ipc=0.00000015/122 frame=a{b}@e/122 ");
    ck_assert(vital(VITAL_COVERAGE_PCT) == 50 && vital(VITAL_AGE_SEC) == 11);
}

TEST(a_wide_spread_delays_the_window)
{
    start(CATALOGUE, "");
    rig.subscription.publisher.spread_ns = WINDOW_WIDE_SPREAD_NS;
    say_window(60, 0, READING("faults", "7"));
    ck_assert_int_eq(rig.wake_ns - rig.now_ns,
                     window_spread_offset_ns("node7", 60 * NS_PER_SEC, WINDOW_WIDE_SPREAD_NS));
    pass(56);
    assert_sent("faults=7/122 ");
}

TEST(a_value_that_turns_missing_is_retracted_once)
{
    start(CATALOGUE, "");
    const char *const steps[][2] = {
        {READING("faults", "0") "," MISSING("ipc"), "faults=0/122 "},
        {MISSING("faults") "," READING("ipc", "2"), "faults=(retracted)/1 ipc=2/122 "},
        {MISSING("faults") "," READING("ipc", "2"), "ipc=2/122 "},
    };
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        say_window(60, 0, steps[i][0]);
        pass(60);
        assert_sent(steps[i][1]);
    }
}

TEST(the_counts_of_a_long_stop_are_withheld)
{
    start(CATALOGUE, "");
    say_window(600, 0, READING("faults", "9000") "," READING("ipc", "2"));
    pass(11);
    assert_sent("ipc=2/122 ");
}

TEST(a_replayed_window_goes_out_only_while_it_is_fresh)
{
    start(CATALOGUE, "");
    say_window(60, 61, READING("faults", "1"));
    pass(11);
    assert_sent("");
    say_window(60, 30, READING("faults", "2"));
    assert_sent("faults=2/122 ");
    ck_assert(vital(VITAL_AGE_SEC) == 30);
}

TEST(a_lost_agent_is_retracted_and_stays_down_until_its_next_window)
{
    start(CATALOGUE, "");
    say_window(60, 20, READING("faults", "1") "," READING("agent_coverage_pct", "100"));
    assert_sent("faults=1/122 ");
    close(rig.agent);
    pass(0);
    assert_sent("faults=(retracted)/1 ");
    ck_assert(vital(VITAL_UP) == 0 && vital(VITAL_RSS_BYTES) == 0);
    ck_assert(vital(VITAL_COVERAGE_PCT) == 0 && vital(VITAL_LOST_PCT) == 100);
    pass(1);
    say_hello(METRIC("other", "count"), "");
    ck_assert(vital(VITAL_UP) == 0);
    say_window(60, 20, READING("other", "3") "," READING("faults", "4"));
    assert_sent("other=3/122 ");
    ck_assert(vital(VITAL_UP) == 1);
    ck_assert_str_eq(buffer_text(&rig.log), "no measurements from control: the agent has gone\n"
                                            "measurements arrive from control\n");
}

TEST(a_silent_agent_is_down_after_two_intervals)
{
    start(CATALOGUE, "");
    say_window(60, 0, READING("faults", "1"));
    pass(120);
    assert_sent("faults=1/122 ");
    ck_assert(vital(VITAL_UP) == 1);
    pass(2);
    assert_sent("faults=(retracted)/1 ");
    ck_assert(vital(VITAL_UP) == 0 && vital(VITAL_RSS_BYTES) == 4096);
    say_window(60, 0, READING("faults", "2"));
    ck_assert(vital(VITAL_UP) == 1);
}

TEST(an_absent_agent_is_logged_once_and_tried_every_second)
{
    start_subscription();
    pass(5);
    ck_assert_uint_eq(rig.log.size, 0);
    pass(3600);
    assert_contains(buffer_text(&rig.log), "perfgauge doctor");
    ck_assert_uint_eq(count_of('\n', &rig.log), 1);
    start_listening();
    pass(1);
    say_hello(CATALOGUE, "");
    ck_assert(vital(VITAL_UP) == 1);
}

TEST(hidden_names_are_logged_once_with_the_remedy)
{
    start(CATALOGUE, ",\"names_hidden\":true");
    say("{\"type\":\"hello\",\"interval\":60,\"catalogue\":[],\"names_hidden\":true}\n");
    assert_contains(buffer_text(&rig.log), "trusted_users");
    ck_assert_uint_eq(count_of('\n', &rig.log), 1);
}

TEST(a_newer_agents_messages_are_passed_over)
{
    start(CATALOGUE, ",\"novelty\":[1]");
    say("{\"type\":\"novelty\"}\n");
    say_window(60, 20, READING("future", "[1,2]") "," READING("faults", "1"));
    assert_sent("faults=1/122 ");
}

static const char *const nonsense[][2] = {
    {"hello\n", "not a JSON object"},
    {"{\"type\":\"hello\",\"interval\":0,\"catalogue\":[]}\n", "interval"},
    {"{\"type\":\"hello\",\"interval\":1,\"catalogue\":[" METRIC("../x", "count") "]}\n", "../x"},
    {"{\"type\":\"window\",\"window\":{}}\n", "before its hello"},
    {"{\"type\":\"error\",\"error\":\"busy\",\"message\":\"too many\"}\n", "refused: too many"},
};

TEST_LOOP(nonsense_ends_the_connection_with_its_cause, ARRAY_SIZE(nonsense))
{
    start_listening();
    start_subscription();
    rig.agent = accept(rig.listener, NULL, NULL);
    say("%s", nonsense[_i][0]);
    ck_assert_int_eq(rig.subscription.fd, -1);
    ck_assert(vital(VITAL_UP) == 0);
    assert_contains(buffer_text(&rig.log), nonsense[_i][1]);
}

TEST(a_window_waits_until_gmond_has_its_channels)
{
    start(CATALOGUE, "");
    rig.is_outlet_shut = true;
    say_window(60, 20, READING("faults", "1"));
    pass(1);
    rig.is_outlet_shut = false;
    pass(1);
    assert_sent("faults=1/122 ");
}

TEST(a_full_catalogue_is_paced_and_done_within_a_second)
{
    CLEANUP(buffer_deinit) struct buffer metrics = {0};
    CLEANUP(buffer_deinit) struct buffer readings = {0};
    for (int i = 0; i < CATALOGUE_MAX_METRICS; i++) {
        buffer_printf(&metrics, "%s" METRIC("m%d", "count"), i ? "," : "", i);
        buffer_printf(&readings, "%s" READING("m%d", "1"), i ? "," : "", i);
    }
    start(metrics.data, "");
    say_window(60, 20, readings.data);
    ck_assert_uint_le(count_of('=', &rig.sent), 16);
    pass(1);
    ck_assert_uint_eq(count_of('=', &rig.sent), CATALOGUE_MAX_METRICS);
}
