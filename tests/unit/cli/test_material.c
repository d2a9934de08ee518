#include <string.h>

#include "base/text.h"
#include "cli/shared/material.h"
#include "host/output.h"
#include "reports/recording.h"
#include "tests/unit/unit.h"

static const struct sampled_event cpu_clock = {"cpu-clock", true};

static struct buffer recording_bytes(const struct sampled_event *event, int64_t start,
                                     const char *function, struct tally tally)
{
    CLEANUP(recording_deinit)
    struct recording recording = {
        .host = "node7", .start = start, .seconds = 10, .profile = profile_create()};
    profile_set_event(recording.profile, event);
    struct frame frame = {function, "solver"};
    profile_add(recording.profile, profile_stack(recording.profile, PROFILE_NO_CALLER, frame),
                tally);
    struct buffer bytes = {0};
    ck_assert_int_eq(recording_encode(&recording, &bytes), 0);
    return bytes;
}

static void file_put(const char *path, struct buffer bytes)
{
    ck_assert_int_eq(output_write(path, &bytes, NULL), 0);
    buffer_deinit(&bytes);
}

static int load(size_t count, struct material *out, struct error *err)
{
    struct picking picking = {.files = (char *[]){(char[]){"a"}, (char[]){"b"}},
                              .file_count = count};
    return material_load(NULL, &picking, out, err);
}

static void assert_hottest(const struct material *material, const char *function, double percent)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, material->profile, RANK_BY_FUNCTION, 1), 0);
    ck_assert_str_eq(ranking.rows[0].frame.function, function);
    ck_assert_double_eq_tol(ranking.rows[0].percent, percent, 1e-9);
}

TEST(recordings_at_different_rates_merge_by_time)
{
    file_put("a", recording_bytes(&cpu_clock, 1005, "often", (struct tally){900, 1000}));
    file_put("b", recording_bytes(&(struct sampled_event){"task-clock", true}, 1000, "long",
                                  (struct tally){100, 3000}));
    CLEANUP(material_deinit) struct material material = {0};
    struct error err;
    assert_ok(load(2, &material, &err), &err);
    assert_hottest(&material, "long", 75);
    ck_assert(profile_event(material.profile)->is_time);
    ck_assert_double_eq(json_get_number(material.window, "start"), 1000);
    ck_assert_double_eq(json_get_number(material.window, "seconds"), 15);
    ck_assert_str_eq(json_get_text(json_array_get(material.files, 1), "host"), "node7");
}

TEST(different_events_are_refused)
{
    file_put("a", recording_bytes(&cpu_clock, 1000, "f", (struct tally){1, 1}));
    file_put("b", recording_bytes(&(struct sampled_event){"cycles", false}, 1000, "f",
                                  (struct tally){1, 1}));
    CLEANUP(material_deinit) struct material material = {0};
    struct error err;
    ck_assert_int_eq(load(2, &material, &err), -EINVAL);
    assert_contains(err.message, "a sampled cpu-clock and b sampled cycles");
}

TEST(a_recording_and_folded_stacks_merge_by_samples)
{
    file_put("a", recording_bytes(&cpu_clock, 1000, "recorded", (struct tally){10, 10000000}));
    unit_write_file("b", "folded 30\n");
    CLEANUP(material_deinit) struct material material = {0};
    struct error err;
    assert_ok(load(2, &material, &err), &err);
    assert_hottest(&material, "folded", 75);
    ck_assert_str_eq(profile_event(material.profile)->name, "");
}

TEST(a_frame_that_no_debug_file_names_is_unknown)
{
    file_put("a", recording_bytes(&cpu_clock, 1000, "[unknown 00ff+0x10]", (struct tally){1, 1}));
    CLEANUP(material_deinit) struct material material = {0};
    struct error err;
    assert_ok(load(1, &material, &err), &err);
    assert_hottest(&material, FRAME_UNKNOWN, 100);
}

TEST(a_cut_recording_is_named)
{
    struct buffer bytes = recording_bytes(&cpu_clock, 1000, "f", (struct tally){1, 1});
    buffer_truncate(&bytes, bytes.size / 2);
    file_put("a", bytes);
    CLEANUP(material_deinit) struct material material = {0};
    struct error err;
    ck_assert_int_eq(load(1, &material, &err), -EBADMSG);
    ck_assert_msg(text_starts_with(err.message, "a: ") && strstr(err.message, "recording"), "%s",
                  err.message);
}
