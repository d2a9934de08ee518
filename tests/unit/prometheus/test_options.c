#include "prometheus/options.h"
#include "tests/unit/unit.h"

static const char *const good[][2] = {
    {"127.0.0.1:9779", "127.0.0.1:9779"}, {"LocalHost:1", "127.0.0.1:1"},
    {"[::1]:65535", "[::1]:65535"},       {":9779", "[::]:9779"},
    {"0.0.0.0:80", "0.0.0.0:80"},
};

TEST_LOOP(an_address_is_read, ARRAY_SIZE(good))
{
    struct endpoint endpoint;
    struct error err;
    assert_ok(prometheus_listen_parse(good[_i][0], &endpoint, &err), &err);
    struct endpoint_text text = endpoint_describe(&endpoint);
    ck_assert_str_eq(text.text, good[_i][1]);
}

static const char *const bad[][2] = {
    {"9779", "not ADDRESS:PORT"},     {"[::1]", "not ADDRESS:PORT"},
    {"::1:9779", "needs brackets"},   {"http://127.0.0.1:9779", "no scheme"},
    {"127.0.0.1:0", "1 to 65535"},    {"127.0.0.1:65536", "1 to 65535"},
    {"127.0.0.1:", "1 to 65535"},     {"10.1:9779", "not an IP address"},
    {"[]:9779", "not an IP address"}, {"[:9779", "not an IP address"},
};

TEST_LOOP(a_bad_address_is_explained, ARRAY_SIZE(bad))
{
    struct endpoint endpoint;
    struct error err;
    ck_assert_int_eq(prometheus_listen_parse(bad[_i][0], &endpoint, &err), -EINVAL);
    assert_contains(err.message, bad[_i][1]);
}
