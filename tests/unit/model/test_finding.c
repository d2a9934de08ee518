#include <stdio.h>
#include <time.h>

#include "base/text.h"
#include "model/finding.h"
#include "model/json.h"
#include "tests/unit/unit.h"

enum {
    SINCE = 1766585100, /* 2025-12-24 14:05 UTC */
    NOW = SINCE + 3600,
};

static struct finding example(void)
{
    setenv("TZ", "UTC", 1);
    tzset();
    return (struct finding){
        .id = 7,
        .metric = "page_faults",
        .title = "Page faults",
        .units = "faults/sec",
        .before = 12000,
        .after = 410200,
        .usual_from = SINCE - 900,
        .usual_to = SINCE,
        .since = SINCE,
        .detected_at = SINCE + 600,
        .job = {.run = 9, .id = "4_1", .uid = 1000, .start = SINCE - 5000},
        .job_percent = 88.2,
        .function = "checkpoint",
        .build_before = "1e2e00112233445566778899",
        .build_after = "780600112233445566778899",
    };
}

#define assert_described(f, wanted) ck_assert_str_eq(finding_describe_at(&(f), NOW).text, (wanted))
#define assert_command(f, wanted) ck_assert_str_eq(finding_command(&(f)).text, (wanted))

TEST(a_shift_says_what_when_who_and_where)
{
    struct finding f = example();
    assert_described(f, "page faults 410k/s since 14:05, usually 12k/s; job 4_1 causes 88%, "
                        "mostly in checkpoint; build changed 1e2e to 7806");
    assert_contains(finding_describe_at(&f, NOW + 86400).text, "since 2025-12-24 14:05,");
    TEXT_COPY(f.build_after, "1e2e0f112233445566778899");
    assert_contains(finding_describe_at(&f, NOW).text, "1e2e00 to 1e2e0f");
}

TEST(each_kind_and_state_has_its_words)
{
    struct finding f = example();
    f.build_before[0] = f.build_after[0] = '\0';
    f.job_percent = 0;
    f.kind = FINDING_FUNCTION;
    f.before = 12.04;
    f.after = 34;
    TEXT_COPY(f.workload, "ann solver");
    assert_described(f, "ann solver: checkpoint takes 34% of the time since 14:05, usually 12%; "
                        "job 4_1");
    f.state = FINDING_RECOVERED;
    f.closed_at = SINCE + 1500;
    finding_hide(&f);
    assert_described(f, "[hidden]: a function took 34% of the time from 14:05, usually 12%; "
                        "names hidden; recovered at 14:30");
    assert_command(f, "");
    f = (struct finding){.kind = FINDING_THRESHOLD, .rule = "full", .metric = "mem_bw"};
    TEXT_COPY(f.units, "bytes/sec");
    f.before = 90e9;
    f.after = 90.04e9;
    f.since = SINCE;
    assert_described(f, "mem_bw at 90.04GB/s since 14:05, above its limit 90GB/s; rule full");
    f.after = 2e9;
    assert_described(f, "mem_bw at 2GB/s since 14:05, below its limit 90GB/s; rule full");
    ck_assert_str_eq(finding_command_with(&f, "my conf").text,
                     "perfgauge history mem_bw --since 1766581500 -c 'my conf'");
    assert_command(f, "perfgauge history mem_bw --since 1766581500");
}

TEST(units_are_said_once)
{
    struct finding f = example();
    f.after = 999900;
    f.before = 0.8123;
    TEXT_COPY(f.title, "IPC");
    TEXT_COPY(f.units, "instructions/cycle");
    assert_contains(finding_describe_at(&f, NOW).text,
                    "IPC 1M instructions/cycle since 14:05, usually 0.812;");
    TEXT_COPY(f.title, "Instructions per cycle");
    assert_contains(finding_describe_at(&f, NOW).text, "instructions per cycle 1M since");
    TEXT_COPY(f.title, "CPU time");
    TEXT_COPY(f.units, "seconds/sec");
    assert_contains(finding_describe_at(&f, NOW).text, "CPU time 1M cores since");
}

#define FILL(array, letter) memset((array), (letter), sizeof(array) - 1)

TEST(the_job_and_the_function_come_early_whatever_their_length)
{
    struct finding f = example();
    FILL(f.title, 't');
    FILL(f.units, 'u');
    FILL(f.workload, 'w');
    FILL(f.job.id, 'J');
    FILL(f.function, 'F');
    f.before = -123456;
    f.after = -123457;
    f.job_percent = 140;
    struct finding_text text = finding_describe_at(&f, NOW + 86400);
    assert_contains(text.text, "JJJ causes 100%, mostly in FFF");
    ck_assert_int_le(strstr(text.text, "; build changed") - text.text, 200);
}

TEST(the_command_compares_like_with_like)
{
    struct finding f = example();
    assert_command(f, "perfgauge diff job:4_1@1766584200..1766585100 "
                      "job:4_1@1766585100..1766585700");
    f.job.start = SINCE;
    assert_command(f, "perfgauge diff 1766584200..1766585100 1766585100..1766585700");
    TEXT_COPY(f.usual_job, "3");
    assert_contains(finding_command(&f).text, "diff job:3@1766584200..1766585100 job:4_1@");
    f.usual_from = f.usual_to = 0;
    assert_command(f, "perfgauge top --job 4_1 --run 9 --since 1766585100 --until 1766585700");
}

static const char *const odd_ids[] = {"a b", "$(echo x)`echo y`", "it's", "a\\x2db", "*;#!~\"", ""};

TEST_LOOP(a_shell_reads_the_id_back, ARRAY_SIZE(odd_ids))
{
    struct finding f = example();
    TEXT_COPY(f.job.id, odd_ids[_i]);
    if (!f.job.id[0])
        FILL(f.job.id, '\'');
    char script[1024], word[256] = "";
    snprintf(script, sizeof script, "perfgauge() { printf %%s \"$3\"; }; %s",
             finding_command(&f).text);
    FILE *shell = popen(script, "r"); // NOLINT(cert-env33-c): the shell is what is tested
    ck_assert_ptr_nonnull(fgets(word, sizeof word, shell));
    ck_assert_int_eq(pclose(shell), 0);
    assert_contains(word, f.job.id);
}

TEST(a_summary_has_the_whole_command_or_none)
{
    struct finding f = example();
    char out[256];
    finding_summarize(&f, NOW, out, sizeof out);
    ck_assert(text_ends_with(out, "7806; see perfgauge diff job:4_1@1766584200..1766585100 "
                                  "job:4_1@1766585100..1766585700"));
    finding_summarize(&f, NOW, out, 150);
    ck_assert(text_ends_with(out, "7806"));
    finding_summarize(&f, NOW, out, 100);
    ck_assert(text_ends_with(out, "mostly in checkpoint"));
    TEXT_COPY(f.job.id, "<a&b>");
    finding_summarize(&f, NOW, out, sizeof out);
    ck_assert(!strpbrk(out, "<>&\"'") && !strstr(out, "see"));
}

TEST(foreign_names_do_not_push_the_job_or_the_function_out_of_a_summary)
{
    struct finding f = example();
    TEXT_COPY(f.workload, "计计计计计计计计计计计计计计计计计计计计计计计计计计计计计计");
    char out[256];
    finding_summarize(&f, NOW, out, sizeof out);
    assert_contains(out, "job 4_1 causes 88%, mostly in checkpoint");
}

TEST(json_carries_a_finding_whole)
{
    struct finding f = example();
    CLEANUP(json_decref) json_t *json = finding_to_json(&f);
    struct finding back = finding_from_json(json);
    CLEANUP(json_decref) json_t *again = finding_to_json(&back);
    ck_assert(json_equal(json, again));
    ck_assert_str_eq(back.function, "checkpoint");
}
