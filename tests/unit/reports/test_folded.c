#include <stdio.h>
#include <string.h>

#include "reports/exports.h"
#include "reports/folded_reader.h"
#include "tests/unit/unit.h"

#define PLANT(profile, samples, ...)                                                               \
    plant((profile), (samples), (const struct frame[]){__VA_ARGS__, {0}})

static void plant(struct profile *profile, uint64_t samples, const struct frame *frames)
{
    int stack = PROFILE_NO_CALLER;
    for (; frames->function; frames++)
        stack = profile_stack(profile, stack, *frames);
    profile_add(profile, stack, (struct tally){samples, samples * 1000});
}

static void assert_folded(struct export_subject subject, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    ck_assert_int_eq(export_write(EXPORT_FOLDED, &subject, &out), 0);
    ck_assert_str_eq(buffer_text(&out), expected);
}

static int parse(const char *text, size_t size, size_t piece, struct profile **out,
                 struct error *err)
{
    CLEANUP(pile_destroy) struct pile *pile = pile_create();
    CLEANUP(folded_reader_deinit) struct folded_reader reader = {pile, .name = "in.folded"};
    int status = 0;
    for (size_t done = 0; done < size && status == 0; done += piece)
        status = folded_read(&reader, text + done, MIN(piece, size - done), err);
    if (status == 0)
        status = folded_read_end(&reader, err);
    if (status == 0)
        *out = pile_to_profile(pile, &(struct pile_fit){0});
    return status;
}

static void assert_reads_as(const char *text, size_t piece, const char *expected)
{
    CLEANUP(profile_destroy) struct profile *profile = NULL;
    struct error err;
    assert_ok(parse(text, strlen(text), piece, &profile, &err), &err);
    assert_folded((struct export_subject){.profile = profile}, expected);
}

TEST(lines_are_merged_and_sorted_and_come_back_the_same)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    PLANT(profile, 1, {"main", "b"}, {"solve", "b"});
    PLANT(profile, 2, {"main", "a"}, {"solve", "a"});
    PLANT(profile, 4, {"main", "a"}, {"read", "libc.so.6"}, {"vfs_read", BINARY_KERNEL},
          {"xfs_read", "[xfs]"});
    PLANT(profile, 5, {"step 2", BINARY_LABEL}, {"copy ended", BINARY_CUT_OFF},
          {FRAME_UNKNOWN, "libm.so.6"}, {"time", "[vdso]"}, {"py::f", "[jit]"});
    PLANT(profile, 6, {FRAME_OVERFLOW, ""});
    const char *expected =
        "[label: step 2];[cut off: copy ended];[unknown] (libm.so.6);time;py::f_[j] 5\n"
        "[overflow] 6\n"
        "main;read;vfs_read_[k];xfs_read_[k] 4\n"
        "main;solve 3\n";
    assert_folded((struct export_subject){.profile = profile}, expected);
    assert_reads_as(expected, SIZE_MAX / 2, expected);
}

TEST(weights_are_counted_on_request)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    PLANT(profile, 7, {"main", "a"});
    assert_folded((struct export_subject){profile, .is_by_weight = true}, "main 7000\n");
}

TEST(a_name_stays_one_frame_of_one_line)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    PLANT(profile, 1, {"# root", "a"}, {"a;b", "a"}, {"x 9\nforged", "a"}, {"worker 12", "a"});
    PLANT(profile, 2, {"#", "a"});
    const char *expected = "#_root;a:b;x 9?forged;worker_12 1\n_ 2\n";
    assert_folded((struct export_subject){.profile = profile}, expected);
    assert_reads_as(expected, 3, expected);
}

TEST_LOOP(deep_stacks_do_not_make_a_file_without_bound, 2)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    for (int stack = PROFILE_NO_CALLER; stack < 2000;) {
        stack = profile_stack(profile, stack, (struct frame){"recurse", "a"});
        profile_add(profile, stack, (struct tally){1, 1});
    }
    CLEANUP(buffer_deinit) struct buffer out = {0};
    struct export_subject subject = {profile, .max_bytes = 10000};
    ck_assert_int_eq(export_write((enum export_format)_i, &subject, &out), -EFBIG);
    ck_assert_uint_eq(out.size, 0);
}

static const char *const dialects[][2] = {
    {"\xef\xbb\xbf"
     "a;b 1\r\n\r\n\xef\xbb\xbf"
     "a;b 2\r\n",
     "a;b 3\n"},
    {"# made at 10\n#\n#note\n  \n#private;b 4", "#private;b 4\n"},
    {"process 7:\"python x.py\";<module> (x.py:3);f (x.py:12) 8\n 2\n",
     "[unknown] 2\nprocess 7:\"python x.py\";<module> (x.py:3);f (x.py:12) 8\n"},
    {"[main tid=5];A.run_[0];A.f_[1];A.g_[j];A.h_[i];do_exit_[k] 3\n",
     "[main tid=5];A.run_[j];A.f_[j];A.g_[j];A.h_[i];do_exit_[k] 3\n"},
    {"a; b;\t5\na;;b   6  \nnever 0\n", "a;[unknown];b 6\na;b 5\n"},
    {"a 0.25\nb 1.5\nc 2e1\n", "a 25\nb 150\nc 2000\n"},
    {"a 0.1\na 0.2\na 0.7\nb 2.0\n", "a 1\nb 2\n"},
    {"a 9007199254740992\n", "a 9007199254740992\n"},
    {"\x1b[2J\xff 1\n", "?[2J? 1\n"},
};

TEST_LOOP(other_tools_files_are_read_in_pieces_of_any_size, ARRAY_SIZE(dialects))
{
    assert_reads_as(dialects[_i][0], 1, dialects[_i][1]);
    assert_reads_as(dialects[_i][0], 4096, dialects[_i][1]);
}

static const char *const refusals[][2] = {
    {"a 1\n\nmain;solve\nb 2\n", "in.folded:3: it ends in \"main;solve\", not in a count"},
    {"a 1\nmain;sol", "in.folded:2: the file seems cut short"},
    {"a -1\n", "in.folded:1: it ends in \"-1\""},
    {"a nan\n", "\"nan\""},
    {"a 0x10\n", "\"0x10\""},
    {"12\n", "\"12\""},
    {"a \x1b[2J\n", "\"?[2J\""},
    {"a 1e999\n", "in.folded:1: the counts add up to more"},
    {"a 4e18\nb 4e18\n", "in.folded:2: the counts add up to more"},
};

TEST_LOOP(a_bad_line_is_named, ARRAY_SIZE(refusals))
{
    struct profile *profile;
    struct error err;
    ck_assert_int_lt(parse(refusals[_i][0], strlen(refusals[_i][0]), 5, &profile, &err), 0);
    assert_contains(err.message, refusals[_i][1]);
}

TEST(binary_data_and_endless_lines_are_refused)
{
    struct profile *profile;
    struct error err;
    ck_assert_int_eq(parse("PERF\nILE2\0\0", 11, 11, &profile, &err), -EBADMSG);
    assert_contains(err.message, "in.folded:1: this is binary data");
    CLEANUP(free) char *line = malloc(FOLDED_MAX_LINE_BYTES + 1);
    memset(line, 'a', FOLDED_MAX_LINE_BYTES + 1);
    ck_assert_int_eq(parse(line, FOLDED_MAX_LINE_BYTES + 1, 1 << 24, &profile, &err), -EBADMSG);
    assert_contains(err.message, "longer than 16 MiB");
}

/* Whatever is accepted must survive being written and read again. */
TEST(corrupt_input_is_refused_or_keeps_its_samples)
{
    static const char whole[] = "[label: a];[cut off: b];[unknown] (c);d_[k] 12\r\n# e 1\n"
                                "f (g.py:1);h_[j] 3.5\n[overflow] 7\n";
    static const char letters[] = ";; \n\r#[]()_.0123e-\xef\xff";
    uint64_t seed = 5;
    int accepted = 0;
    for (int round = 0; round < 1000; round++) {
        char text[sizeof whole];
        memcpy(text, whole, sizeof whole);
        for (int changes = 1 + round % 4; changes > 0; changes--) {
            size_t place = unit_random(&seed) % sizeof text;
            text[place] = letters[unit_random(&seed) % sizeof letters];
        }
        size_t size = round % 3 ? sizeof text - 1 : unit_random(&seed) % sizeof text;
        CLEANUP(profile_destroy) struct profile *first = NULL;
        struct error err;
        if (parse(text, size, 1 + unit_random(&seed) % 40, &first, &err) < 0) {
            assert_contains(err.message, "in.folded:");
            continue;
        }
        accepted++;
        CLEANUP(buffer_deinit) struct buffer out = {0};
        export_write(EXPORT_FOLDED, &(struct export_subject){.profile = first}, &out);
        CLEANUP(profile_destroy) struct profile *second = NULL;
        assert_ok(parse(buffer_text(&out), out.size, 64, &second, &err), &err);
        ck_assert_uint_eq(profile_total(second).samples, profile_total(first).samples);
    }
    ck_assert(accepted > 100 && accepted < 900);
}
