#include <math.h>
#include <stdio.h>

#include "model/message.h"
#include "tests/unit/unit.h"

static int add_metric(struct catalogue *catalogue, const char *name, enum metric_kind kind)
{
    return catalogue_add(catalogue, &(struct metric){name, kind, "g", "t", "u", "d"}, NULL);
}

TEST(no_value_is_nan_infinite_or_minus_zero)
{
    ck_assert_int_eq(value_exact(NAN).state, VALUE_UNDEFINED);
    ck_assert_int_eq(value_exact(INFINITY).state, VALUE_UNDEFINED);
    ck_assert(!signbit(value_exact(-0.0).number));
}

TEST(a_derived_value_is_as_good_as_its_worst_input)
{
    struct value value = value_derive(2, value_exact(1), value_make(VALUE_SCALED, 1, 0.25));
    ck_assert(value.state == VALUE_SCALED && value.coverage == 0.25 && value.number == 2);
    value = value_derive(2, value_missing(VALUE_STARVED), value_exact(1));
    ck_assert(value.state == VALUE_STARVED && value.number == 0);
}

static const struct {
    double number;
    const char *text;
} numbers[] = {
    {0, "0"},           {-1e-300, "0"},        {100, "100"},      {1.5e-7, "0.00000015"},
    {-2.5, "-2.5"},     {1.0 / 3, "0.333333"}, {9.9999999, "10"}, {0x1p53 - 1, "9007199254740991"},
    {120000, "120000"},
};

TEST_LOOP(numbers_print_in_fixed_point, ARRAY_SIZE(numbers))
{
    struct number_text text = metric_format_number(numbers[_i].number);
    ck_assert_str_eq(text.text, numbers[_i].text);
}

TEST(the_catalogue_refuses_bad_and_taken_names)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    ck_assert_int_eq(add_metric(catalogue, "ipc", METRIC_GAUGE), 0);
    ck_assert_int_eq(add_metric(catalogue, "IPC", METRIC_GAUGE), -EEXIST);
    ck_assert_int_eq(add_metric(catalogue, "../x", METRIC_GAUGE), -EINVAL);
    ck_assert_int_eq(add_metric(catalogue, "", METRIC_GAUGE), -EINVAL);
}

TEST(doubt_reaches_the_usages_and_spares_what_is_missing)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    add_metric(catalogue, "faults", METRIC_COUNT);
    add_metric(catalogue, "ipc", METRIC_GAUGE);
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    struct window *own = window_add_usage(window, &(struct job){.run = 9}, catalogue)->window;
    window_set(window, "faults", value_exact(7));
    window_set(own, "faults", value_make(VALUE_SCALED, 3, 0.5));
    window_doubt(window, 0.9);
    struct value value = window_get(window, "faults");
    ck_assert(value.state == VALUE_ESTIMATED && value.number == 7 && value.coverage == 0.9);
    value = window_get(own, "faults");
    ck_assert(value.state == VALUE_ESTIMATED && value.number == 3 && value.coverage == 0.5);
    ck_assert_int_eq(window_get(window, "ipc").state, VALUE_UNAVAILABLE);
}

TEST(a_window_crosses_a_stream_byte_by_byte)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    add_metric(catalogue, "faults", METRIC_COUNT);
    add_metric(catalogue, "ipc", METRIC_GAUGE);
    add_metric(catalogue, "frame", METRIC_TEXT);
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    window->start = 1766631600;
    window->seconds = 60;
    window->profile = profile_create();
    profile_add(window->profile, 0, (struct tally){10, 10});
    window_set(window, "faults", value_make(VALUE_SCALED, 0x1p53 - 1, 0.5));
    window_set(window, "ipc", value_missing(VALUE_STARVED));
    window_set_text(window, "frame", "a\n\xff", value_exact(0));

    CLEANUP(buffer_deinit) struct buffer sent = {0};
    json_t *body = window_to_json(window, RANK_BY_FUNCTION, 0);
    ck_assert_int_eq(message_write(body, window->profile, &sent), 0);
    CLEANUP(buffer_deinit) struct buffer received = {0};
    CLEANUP(message_deinit) struct message message = {0};
    for (size_t i = 0; i < sent.size; i++) {
        buffer_append(&received, &sent.data[i], 1);
        ck_assert_int_eq(message_read(&received, &message, NULL), i + 1 < sent.size ? -EAGAIN : 0);
    }

    CLEANUP(window_release) struct window *copy = NULL;
    ck_assert_int_eq(window_from_json(message.body, catalogue, &copy, NULL), 0);
    ck_assert_int_eq(copy->start, 1766631600);
    ck_assert_double_eq(window_get(copy, "faults").number, 0x1p53 - 1);
    ck_assert_double_eq(window_get(copy, "faults").coverage, 0.5);
    ck_assert_int_eq(window_get(copy, "ipc").state, VALUE_STARVED);
    ck_assert_str_eq(copy->readings[2].text, "a??");
    ck_assert_uint_eq(profile_total(message.profile).samples, 10);
}

TEST(a_wide_spread_is_even_and_ends_before_the_next_window)
{
    int per_five_seconds[11] = {0};
    for (int node = 0; node < 2000; node++) {
        char name[32];
        snprintf(name, sizeof name, "node%04d", node);
        int64_t offset_ns = window_spread_offset_ns(name, 60 * NS_PER_SEC, 600 * NS_PER_SEC);
        ck_assert_int_lt(offset_ns, 55 * NS_PER_SEC);
        per_five_seconds[offset_ns / (5 * NS_PER_SEC)]++;
        ck_assert_int_eq(window_spread_offset_ns(name, NS_PER_SEC, WINDOW_WIDE_SPREAD_NS),
                         window_send_offset_ns(name, NS_PER_SEC));
    }
    for (size_t i = 0; i < ARRAY_SIZE(per_five_seconds); i++)
        ck_assert(per_five_seconds[i] > 135 && per_five_seconds[i] < 230);
}

TEST(hosts_spread_evenly_over_ten_seconds)
{
    int per_second[10] = {0};
    for (int node = 0; node < 2000; node++) {
        char name[32];
        snprintf(name, sizeof name, "node%04d", node);
        per_second[window_send_offset_ns(name, 60 * NS_PER_SEC) / NS_PER_SEC]++;
    }
    for (size_t i = 0; i < ARRAY_SIZE(per_second); i++)
        ck_assert(per_second[i] > 150 && per_second[i] < 250);
}
