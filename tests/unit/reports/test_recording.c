/*
 * A file of each format that was ever released must stay readable. With PERFGAUGE_SAVE_FIXTURE set
 * to a path, the first test saves there what today's code writes.
 */
#include <endian.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>

#include "base/text.h"
#include "host/file.h"
#include "host/output.h"
#include "reports/recording.h"
#include "tests/unit/unit.h"

enum {
    VERSION_OFFSET = 8,
    SIZE_OFFSET = 12,
    MAX_DEPTH = 4,
};

static const struct planted {
    struct frame frames[MAX_DEPTH];
    struct tally tally;
} story[] = {
    {{{"main", "solver"}}, {1, 2004008}},
    {{{"main", "solver"}, {"grid::solve(int)", "solver"}}, {700, UINT64_C(1) << 40}},
    {{{"assemble", BINARY_LABEL}, {"too deep", BINARY_CUT_OFF}, {"größe", "libm.so.6"}}, {9, 18}},
    {{{"main", "solver"}, {"[unknown ab12+0x40]", "libx.so"}, {"fault", BINARY_KERNEL}}, {3, 6}},
    {{{FRAME_OVERFLOW, ""}}, {2, 4}},
};

static const struct build story_build = {0, "/home/a/solver", "ab12", 4096, -5, true, 713};

static int stack_of(struct profile *profile, const struct planted *planted)
{
    int stack = PROFILE_NO_CALLER;
    for (int i = 0; i < MAX_DEPTH && planted->frames[i].function; i++)
        stack = profile_stack(profile, stack, planted->frames[i]);
    return stack;
}

static void story_write(struct buffer *out)
{
    CLEANUP(recording_deinit)
    struct recording recording = {
        "wing", "node7", "solver -n 4", "entry 100 of step", 1766631600, 1.25, 499,
        0,      5,       true,          profile_create()};
    profile_set_event(recording.profile, &(struct sampled_event){"cpu-clock", true});
    for (size_t i = 0; i < ARRAY_SIZE(story); i++)
        profile_add(recording.profile, stack_of(recording.profile, &story[i]), story[i].tally);
    profile_add_build(recording.profile, &story_build);
    ck_assert_int_eq(recording_encode(&recording, out), 0);
}

static void story_check_profile(struct profile *profile)
{
    ck_assert_str_eq(profile_event(profile)->name, "cpu-clock");
    ck_assert(profile_event(profile)->is_time);
    for (size_t i = 0; i < ARRAY_SIZE(story); i++) {
        struct tally tally = profile_stack_tally(profile, stack_of(profile, &story[i]));
        ck_assert_uint_eq(tally.samples, story[i].tally.samples);
        ck_assert_uint_eq(tally.weight, story[i].tally.weight);
    }
    ck_assert_int_eq(profile_stack_count(profile), 8);
    ck_assert_uint_eq(profile_total(profile).samples, 715);
    ck_assert_int_eq(profile_build_count(profile), 1);
    struct build build = profile_build(profile, 0);
    ck_assert_str_eq(build.path, story_build.path);
    ck_assert_str_eq(build.build_id, story_build.build_id);
    ck_assert(build.size_bytes == 4096 && build.modified_ns == -5 && build.is_in_other_root);
    ck_assert_uint_eq(build.samples, 713);
}

static void story_check(const struct buffer *bytes)
{
    CLEANUP(recording_deinit) struct recording recording = {0};
    struct error err;
    assert_ok(recording_decode(bytes->data, bytes->size, &recording, &err), &err);
    ck_assert_str_eq(recording.name, "wing");
    ck_assert_str_eq(recording.host, "node7");
    ck_assert_str_eq(recording.subject, "solver -n 4");
    ck_assert_str_eq(recording.ended_by, "entry 100 of step");
    ck_assert_int_eq(recording.start, 1766631600);
    ck_assert_double_eq(recording.seconds, 1.25);
    ck_assert(recording.frequency_hz == 499 && recording.period == 0);
    ck_assert(recording.lost_samples == 5 && recording.is_user_mode_only);
    story_check_profile(recording.profile);
}

TEST(todays_recording_tells_the_story)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    story_write(&bytes);
    const char *path = getenv("PERFGAUGE_SAVE_FIXTURE");
    ck_assert(!path || output_write(path, &bytes, NULL) == 0);
    story_check(&bytes);
}

TEST_LOOP(each_released_recording_tells_the_story, RECORDING_VERSION)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    buffer_printf(&path, SOURCE_DIR "/tests/unit/reports/format%d.pgr", _i + 1);
    ck_assert_int_eq(file_read(path.data, RECORDING_MAX_BYTES, &bytes), 0);
    ck_assert_int_eq(bytes.data[VERSION_OFFSET], _i + 1);
    story_check(&bytes);
}

/* From a copy of exactly that size, so that ASan sees a read past the end. */
static int decode(const char *bytes, size_t size, struct error *err)
{
    CLEANUP(free) char *copy = malloc(size);
    memcpy(copy, bytes, size);
    CLEANUP(recording_deinit) struct recording recording = {0};
    return recording_decode(copy, size, &recording, err);
}

TEST(a_cut_damaged_or_newer_recording_says_so)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    story_write(&bytes);
    struct error err;
    for (size_t size = 1; size < bytes.size; size++) {
        ck_assert_int_eq(decode(bytes.data, size, &err), -EBADMSG);
        assert_contains(err.message, "cut off");
    }
    for (size_t i = SIZE_OFFSET + 4; i < bytes.size; i++) {
        bytes.data[i] ^= 0x10;
        ck_assert_int_eq(decode(bytes.data, bytes.size, &err), -EBADMSG);
        assert_contains(err.message, "checksum");
        bytes.data[i] ^= 0x10;
    }
    bytes.data[VERSION_OFFSET]++;
    ck_assert_int_eq(decode(bytes.data, bytes.size, &err), -EPROTO);
    assert_contains(err.message, "newer perfgauge");
    ck_assert_int_eq(decode("main;solve 3\n", 13, &err), -EBADMSG);
    assert_contains(err.message, "not a perfgauge recording");
}

static size_t frame_offset_in(const struct buffer *bytes)
{
    return (size_t)((char *)memmem(bytes->data, bytes->size, "\x28\xb5\x2f\xfd", 4) - bytes->data);
}

/* A file with a true size and checksum, as anyone can make one. */
static int decode_forged(const struct buffer *model, const char *tables, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer file = {0};
    buffer_append(&file, model->data, frame_offset_in(model));
    size_t room = ZSTD_compressBound(size);
    buffer_commit(&file, ZSTD_compress(buffer_reserve(&file, room), room, tables, size, 1));
    uint32_t number = htole32((uint32_t)file.size + 4);
    memcpy(file.data + SIZE_OFFSET, &number, 4);
    number = htole32((uint32_t)crc32_z(0, (uint8_t *)file.data, file.size));
    buffer_append(&file, &number, 4);
    return decode(file.data, file.size, NULL);
}

TEST(forged_tables_are_read_or_refused)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    story_write(&bytes);
    size_t offset = frame_offset_in(&bytes);
    char good[1024];
    size_t size = ZSTD_decompress(good, sizeof good, bytes.data + offset, bytes.size - offset - 4);
    ck_assert_int_eq(decode_forged(&bytes, good, size), 0);
    int refused = 0;
    uint64_t seed = 5;
    for (int round = 0; round < 400; round++) {
        char bad[sizeof good];
        memcpy(bad, good, size);
        bad[unit_random(&seed) % size] = (char)unit_random(&seed);
        int status = decode_forged(&bytes, bad, round % 8 ? size : unit_random(&seed) % size);
        ck_assert(status == 0 || status == -EBADMSG);
        refused += status < 0;
    }
    ck_assert_int_gt(refused, 100);
}

TEST(tables_that_expand_past_the_limit_are_refused)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    story_write(&bytes);
    /* No stacks and no builds, after so many names that only their size is wrong. */
    CLEANUP(buffer_deinit) struct buffer tables = {0};
    char name[PROFILE_MAX_NAME + 1] = "";
    memset(name, 'x', PROFILE_MAX_NAME);
    for (int count = 8; count <= 8200; count += 8192) {
        buffer_truncate(&tables, 0);
        buffer_put_varint(&tables, count);
        for (int i = 0; i < count; i++)
            buffer_put_text(&tables, name);
        buffer_append(&tables, "\0", 2);
        ck_assert_int_eq(decode_forged(&bytes, tables.data, tables.size), count > 8 ? -EBADMSG : 0);
    }
}
