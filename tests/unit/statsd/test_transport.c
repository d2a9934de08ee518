#include <stdio.h>
#include <string.h>

#include "host/clock.h"
#include "statsd/transport.h"
#include "tests/unit/statsd/server.h"
#include "tests/unit/unit.h"

#define FOR_EVER_NS (3600 * NS_PER_SEC)
#define LINE_FORMAT "a.counter.with.a.long.name.%07d:1|c\n"

enum {
    LINE_BYTES = sizeof "a.counter.with.a.long.name.0000000:1|c"
};

static const char *const schemes[] = {"udp", "tcp", "unixgram", "unixstream"};

struct link {
    struct server server;
    struct transport transport;
    int submitted;
};

static void link_init(struct link *link, const char *scheme)
{
    struct address address;
    server_init(&link->server, scheme);
    ck_assert_int_eq(address_parse(link->server.address, &address, NULL), 0);
    transport_init(&link->transport, &address, FOR_EVER_NS);
    link->submitted = 0;
}

static void link_deinit_at_exit(struct link *link)
{
    transport_deinit(&link->transport);
    server_deinit_at_exit(&link->server);
}

static void link_submit(struct link *link, int count, bool *if_lost)
{
    struct queue lines = {0};
    for (int i = 0; i < count; i++) {
        char text[64];
        snprintf(text, sizeof text, LINE_FORMAT, link->submitted++);
        queue_add(&lines, text, if_lost);
    }
    transport_submit(&link->transport, &lines);
}

/* Runs both ends until all is sent or the transport has backed off. */
static void link_settle(struct link *link)
{
    const struct transport *transport = &link->transport;
    do {
        transport_flush(&link->transport, clock_monotonic_ns() + 20 * NS_PER_MS);
        server_read(&link->server);
    } while ((transport->waiting.first || transport->in_flight.first) && !transport->retry_ns);
}

/* The server has the lines from `first` to the last one submitted, once each, and no others. */
static void assert_received_from(struct link *link, int first)
{
    CLEANUP(buffer_deinit) struct buffer expected = {0};
    for (int i = first; i < link->submitted; i++)
        buffer_printf(&expected, LINE_FORMAT, i);
    const char *received = server_read(&link->server);
    ck_assert_msg(strcmp(received, buffer_text(&expected)) == 0, "%zu bytes for %zu: %.200s",
                  strlen(received), expected.size, received);
}

TEST_LOOP(many_lines_arrive_whole_and_in_order, ARRAY_SIZE(schemes))
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, schemes[_i]);
    link.transport.frames_unix_streams = strcmp(schemes[_i], "unixstream") != 0;
    link_submit(&link, 1000, NULL);
    link_settle(&link);
    assert_received_from(&link, 0);
    ck_assert_int_eq(link.transport.lines_sent, 1000);
}

TEST(a_framed_stream_has_the_length_before_each_line)
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, "unixstream");
    link.transport.frames_unix_streams = true;
    link_submit(&link, 1000, NULL);
    link_settle(&link);
    CLEANUP(buffer_deinit) struct buffer expected = {0};
    for (int i = 0; i < 1000; i++) {
        buffer_append(&expected, (char[]){LINE_BYTES, 0, 0, 0}, 4);
        buffer_printf(&expected, LINE_FORMAT, i);
    }
    ck_assert_uint_eq(link.server.received.size, expected.size);
    ck_assert_int_eq(memcmp(link.server.received.data, expected.data, expected.size), 0);
}

TEST_LOOP(an_outage_loses_nothing_and_repeats_nothing, ARRAY_SIZE(schemes))
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, schemes[_i]);
    link_submit(&link, 50, NULL);
    link_settle(&link);
    server_stop(&link.server);
    link_submit(&link, 50, NULL);
    link_settle(&link);
    assert_contains(link.transport.complaint.message, "start the server");

    server_start(&link.server);
    link_submit(&link, 50, NULL);
    link_settle(&link);
    assert_received_from(&link, 0);
    ck_assert_str_eq(link.transport.complaint.message, "");
    ck_assert_int_eq(transport_lines_lost(&link.transport), 0);
}

TEST_LOOP(a_restart_between_windows_needs_no_retry, ARRAY_SIZE(schemes))
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, schemes[_i]);
    for (int i = 0; i < 3; i++) {
        link_submit(&link, 1, NULL);
        link_settle(&link);
        assert_received_from(&link, 0);
        server_stop(&link.server);
        server_start(&link.server);
    }
}

TEST_LOOP(the_next_endpoint_gets_what_the_first_refused, 2)
{
    CLEANUP(server_deinit) struct server dead;
    CLEANUP(link_deinit) struct link link;
    server_init(&dead, schemes[_i]);
    link_init(&link, schemes[_i]);
    server_stop(&dead);
    link.transport.dialer.endpoints = (struct endpoints){{dead.endpoint, link.server.endpoint}, 2};
    link_submit(&link, 100, NULL);
    link_settle(&link);
    assert_received_from(&link, 0);
}

TEST(old_lines_are_given_up_and_their_owner_is_told)
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, "udp");
    bool is_old_lost = false;
    bool is_new_lost = false;
    link.transport.max_age_ns = 0;
    link_submit(&link, 3, &is_old_lost);
    link.transport.max_age_ns = FOR_EVER_NS;
    link_submit(&link, 2, &is_new_lost);
    link_settle(&link);
    assert_received_from(&link, 3);
    ck_assert(is_old_lost && !is_new_lost);
    ck_assert_int_eq(transport_lines_lost(&link.transport), 3);
}

/* Submits to a server that does not read until the queue overflows. */
static void link_flood(struct link *link)
{
    while (transport_lines_lost(&link->transport) == 0) {
        link_submit(link, 2000, NULL);
        transport_flush(&link->transport, clock_monotonic_ns() + 2 * NS_PER_MS);
        ck_assert_int_le(link->transport.waiting.bytes, TRANSPORT_MAX_QUEUE_BYTES);
        ck_assert_int_le(link->transport.in_flight.bytes, TRANSPORT_MAX_QUEUE_BYTES);
    }
    assert_contains(link->transport.complaint.message, "not reading");
}

TEST_LOOP(a_server_that_stalls_gets_whole_lines_once, 3)
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, schemes[_i + 1]);
    link_flood(&link);
    link_settle(&link);
    const char *received = server_read(&link.server);
    ck_assert_int_eq(strlen(received), link.transport.lines_sent * LINE_BYTES);
    ck_assert_int_eq(link.transport.lines_sent + transport_lines_lost(&link.transport),
                     link.submitted);
    bool is_rising = true;
    for (const char *line = received + LINE_BYTES; *line; line += LINE_BYTES)
        is_rising &= line[-1] == '\n' && memcmp(line - LINE_BYTES, line, LINE_BYTES) < 0;
    ck_assert(is_rising);
    ck_assert_str_eq(link.transport.complaint.message, "");
}

TEST(a_new_connection_starts_after_the_line_that_was_cut)
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, "tcp");
    link_submit(&link, 1, NULL);
    link_settle(&link);
    bool is_lost = false;
    link_submit(&link, 3, &is_lost);
    /* Where the kernel cuts a write cannot be arranged, so the cut is planted. */
    link.transport.written_bytes = 5;
    server_stop(&link.server);
    server_start(&link.server);
    buffer_truncate(&link.server.received, 0);
    link_settle(&link);
    assert_received_from(&link, 2);
    ck_assert(is_lost);
}

TEST(lines_in_flight_are_not_repeated_on_a_new_connection)
{
    CLEANUP(link_deinit) struct link link;
    link_init(&link, "tcp");
    link_submit(&link, 1, NULL);
    link_settle(&link);
    buffer_truncate(&link.server.received, 0);
    link_flood(&link);
    int first_unwritten = link.submitted - (int)link.transport.waiting.count;
    first_unwritten += link.transport.written_bytes > 0;
    server_stop(&link.server);
    server_start(&link.server);
    link_settle(&link);
    assert_received_from(&link, first_unwritten);
}
