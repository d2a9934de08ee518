#include <string.h>

#include "base/text.h"
#include "tests/unit/unit.h"

TEST(printable_text_keeps_utf8_and_loses_controls)
{
    char text[] = "gr\xc3\xb6\xc3\x9f"
                  "e\x1b[2J\n\xff\xc2\x9b\xed\xa0\x80\xc0\xaf.\xe2\x82";
    text_make_printable(text);
    ck_assert_str_eq(text, "gr\xc3\xb6\xc3\x9f"
                           "e?[2J?????????.??");
}

TEST(numbers_are_whole_and_unsigned)
{
    uint64_t number;
    ck_assert(text_parse_u64("010", &number) == 0 && number == 10);
    ck_assert(text_parse_u64("0X6f", &number) == 0 && number == 0x6f);
    ck_assert_int_eq(text_parse_u64("-1", &number), -EINVAL);
    ck_assert_int_eq(text_parse_u64("1k", &number), -EINVAL);
    ck_assert_int_eq(text_parse_u64("18446744073709551616", &number), -ERANGE);
}

static const struct {
    const char *text;
    double seconds; /* negative if it is refused */
} durations[] = {
    {"90", 90},  {"90s", 90}, {"5M", 300},  {"1h30m", 5400},  {"1.5 h", 5400}, {"250ms", 0.25},
    {"", -1},    {"-5", -1},  {"5x", -1},   {"1h30", -1},     {"1e3", -1},     {"inf", -1},
    {"1 2", -1}, {"m", -1},   {"0x10", -1}, {"9999999w", -1},
};

TEST_LOOP(durations_parse_or_are_refused, ARRAY_SIZE(durations))
{
    int64_t duration_ns = 0;
    int status = text_parse_duration(durations[_i].text, &duration_ns);
    ck_assert_int_eq(status < 0, durations[_i].seconds < 0);
    if (status == 0)
        ck_assert_int_eq(duration_ns, (int64_t)(durations[_i].seconds * 1e9));
}

static const struct {
    const char *text;
    int64_t bytes; /* negative if it is refused */
} sizes[] = {
    {"0", 0},   {"16K", 16384}, {"1.5 MiB", 3 << 19}, {"512b", 512}, {"", -1},
    {"-1", -1}, {"16X", -1},    {"0.5", -1},          {"9e9T", -1},
};

TEST_LOOP(sizes_are_in_powers_of_1024, ARRAY_SIZE(sizes))
{
    int64_t bytes = -1;
    ck_assert_int_eq(text_parse_size(sizes[_i].text, &bytes) < 0, sizes[_i].bytes < 0);
    ck_assert_int_eq(bytes, sizes[_i].bytes);
}

static const char *const typos[][2] = {
    {"intervall", "interval"}, {"itnerval", "interval"}, {"STATE-DIR", "state_dir"},
    {"freq", "frequency"},     {"tpo", "top"},           {"colour", ""},
};

TEST_LOOP(the_nearest_name_is_suggested, ARRAY_SIZE(typos))
{
    static const char *const keys[] = {"interval", "state_dir", "frequency", "top", "socket"};
    struct suggestion suggestion = {.wanted = typos[_i][0]};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        suggestion_offer(&suggestion, keys[i]);
    ck_assert_str_eq(suggestion.best, typos[_i][1]);
}
