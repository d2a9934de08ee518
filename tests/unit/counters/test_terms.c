#include <stdio.h>
#include <string.h>

#include "counters/events/terms.h"
#include "tests/unit/unit.h"

TEST(a_value_is_scattered_over_a_split_field)
{
    struct perf_code code = {0};
    ck_assert_int_eq(format_apply("config:0-7,32-37", 0x2df, &code), 0);
    ck_assert_int_eq(format_apply("config:8-15,24-27", 0x7fe, &code), 0);
    ck_assert_uint_eq(code.config, 0x20700fedf);
    ck_assert_int_eq(format_apply("config2:0-63", UINT64_MAX, &code), 0);
    ck_assert_uint_eq(code.config2, UINT64_MAX);
    ck_assert_uint_eq(code.config1, 0);
    ck_assert_int_eq(format_apply("config:0-7", 0x100, &code), -ERANGE);
}

TEST_LOOP(a_field_changes_only_its_own_bits_and_gives_its_value_back, 20)
{
    uint64_t seed = (uint64_t)_i + 1;
    uint64_t mask = unit_random(&seed) | 1;
    uint64_t before = unit_random(&seed);
    uint64_t value = unit_random(&seed) >> (64 - __builtin_popcountll(mask));
    char format[256] = "config1:0";
    for (int bit = 1; bit < 64; bit++)
        if (mask >> bit & 1)
            snprintf(format + strlen(format), sizeof format - strlen(format), ",%d", bit);
    struct perf_code code = {.config1 = before};
    ck_assert_int_eq(format_apply(format, value, &code), 0);
    ck_assert_uint_eq(code.config1 & ~mask, before & ~mask);
    uint64_t gathered = 0;
    for (int bit = 63; bit >= 0; bit--)
        if (mask >> bit & 1)
            gathered = gathered << 1 | (code.config1 >> bit & 1);
    ck_assert_uint_eq(gathered, value);
}

static const char *const bad_formats[] = {
    "",           "config",      "config:",
    "config:7-0", "config:0-64", "config:-1",
    "config:0-",  "config:a",    "config9:0-7",
    ":0-7",       "config:0,,1", "config:0-4294967303",
    "config:0:1", "config:0-7x", "config:99999999999999999999999",
};

TEST_LOOP(a_malformed_format_is_refused, ARRAY_SIZE(bad_formats))
{
    ck_assert_int_eq(format_apply(bad_formats[_i], 0, &(struct perf_code){0}), -EINVAL);
}
