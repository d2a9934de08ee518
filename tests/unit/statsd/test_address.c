#include <string.h>

#include "statsd/address.h"
#include "statsd/options.h"
#include "tests/unit/unit.h"

static const struct {
    const char *given;
    const char *in_full;
    int type;
} good[] = {
    {"udp://127.0.0.1:8125", "udp://127.0.0.1:8125", SOCK_DGRAM},
    {"TCP://Stats.example:9/", "tcp://Stats.example:9", SOCK_STREAM},
    {" stats ", "udp://stats:8125", SOCK_DGRAM},
    {"tcp:65535", "udp://tcp:65535", SOCK_DGRAM},
    {"[::1]", "udp://[::1]:8125", SOCK_DGRAM},
    {"tcp://[fe80::1%ib0]:1", "tcp://[fe80::1%ib0]:1", SOCK_STREAM},
    {"/run/a:/b", "unix:///run/a:/b", 0},
    {"Unix:/run/s", "unix:///run/s", 0},
    {"unixgram:///run/S", "unixgram:///run/S", SOCK_DGRAM},
    {"unixstream:///run/s", "unixstream:///run/s", SOCK_STREAM},
};

TEST_LOOP(addresses_are_spelt_out, ARRAY_SIZE(good))
{
    struct error err;
    struct address address;
    assert_ok(address_parse(good[_i].given, &address, &err), &err);
    ck_assert_str_eq(address.text, good[_i].in_full);
    ck_assert_int_eq(address.type, good[_i].type);
}

static const struct {
    int (*check)(const char *, struct error *);
    const char *given;
    const char *cause;
} bad[] = {
    {statsd_check_address, "", "host is missing"},
    {statsd_check_address, "udp://:8125", "host is missing"},
    {statsd_check_address, "http://stats", "\"http://stats\": unknown scheme"},
    {statsd_check_address, "stats:", "1 to 65535"},
    {statsd_check_address, "stats:0", "1 to 65535"},
    {statsd_check_address, "stats:65536", "1 to 65535"},
    {statsd_check_address, "stats:0x10", "1 to 65535"},
    {statsd_check_address, "udp://stats/path", "may follow the host"},
    {statsd_check_address, "udp://::1:8125", "in brackets"},
    {statsd_check_address, "[::1", "closing"},
    {statsd_check_address, "[stats]:1", "not an IPv6 address"},
    {statsd_check_address, "8125", "neither"},
    {statsd_check_address, "127.0.0.256", "neither"},
    {statsd_check_address, "two words", "only letters"},
    {statsd_check_address, "unix://run/s", "absolute"},
    {statsd_check_dialect, "dogstats", "did you mean \"dogstatsd\""},
    {statsd_check_dialect, "", "use plain"},
    {statsd_check_prefix, "a:b", "only letters"},
    {statsd_check_prefix, "a\nb", "only letters"},
    {statsd_check_prefix, "perf.%H", "%h (the host name)"},
    {statsd_check_prefix, "perf%", "%h (the host name)"},
    {statsd_check_prefix, "a..b", "before each dot"},
    {statsd_check_prefix, "%h%h%h%h", "255 bytes"},
};

TEST_LOOP(bad_settings_name_the_cause, ARRAY_SIZE(bad))
{
    struct error err;
    ck_assert_int_eq(bad[_i].check(bad[_i].given, &err), -EINVAL);
    assert_contains(err.message, bad[_i].cause);
}

TEST(long_addresses_are_refused_rather_than_cut)
{
    struct error err;
    char text[600] = {0};
    memset(text, 'a', sizeof text - 1);
    ck_assert_int_eq(statsd_check_address(text, &err), -EINVAL);
    assert_contains(err.message, "253 bytes");
    text[0] = '/';
    text[108] = '\0';
    ck_assert_int_eq(statsd_check_address(text, &err), -EINVAL);
    text[107] = '\0';
    assert_ok(statsd_check_address(text, &err), &err);
}
