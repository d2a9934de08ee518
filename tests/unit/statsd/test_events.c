#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "statsd/events.h"
#include "tests/unit/statsd/windows.h"
#include "tests/unit/unit.h"

struct event_parts {
    size_t count;
    char title[PACKET_MAX_BYTES];
    char text[PACKET_MAX_BYTES];
    char fields[PACKET_MAX_BYTES];
};

static struct finding news(void)
{
    return (struct finding){.id = 77,
                            .kind = FINDING_FUNCTION,
                            .is_news = true,
                            .metric = "function_pct",
                            .title = "share",
                            .workload = "web.service",
                            .before = 20,
                            .after = 60,
                            .since = 1766631000,
                            .detected_at = 1766631600,
                            .job = {.run = RUN_FIRST_JOB, .id = "web.service", .user = "www"},
                            .function = "render"};
}

/* Takes the line apart by its lengths, as the Datadog agent does. */
static struct event_parts event_of(const char *dialect, struct finding finding)
{
    CLEANUP(window_release) struct window *window = plant_window();
    ck_assert_int_eq(window_add_finding(window, &finding), 0);
    struct queue lines = {0};
    events_format(&(struct syntax){.dialect = dialect_find(dialect, NULL)}, window, &lines);
    ck_assert_int_eq(lines.lost, 0);
    struct event_parts parts = {.count = lines.count};
    if (!lines.first)
        return parts;
    char *next = lines.first->text;
    ck_assert(text_starts_with(next, "_e{"));
    ck_assert_ptr_eq(strchr(next, '\n'), next + lines.first->size - 1);
    size_t title_bytes = strtoul(next + 3, &next, 10);
    size_t text_bytes = strtoul(next + 1, &next, 10);
    ck_assert(text_starts_with(next, "}:"));
    const char *text = next + 2 + title_bytes + 1;
    ck_assert_ptr_eq(strchr(next, '|'), text - 1);
    ck_assert_ptr_eq(strchr(text, '|'), text + text_bytes);
    memcpy(parts.title, next + 2, title_bytes);
    memcpy(parts.text, text, text_bytes);
    TEXT_COPY(parts.fields, text + text_bytes);
    queue_clear(&lines);
    return parts;
}

TEST(an_event_has_the_sentence_the_command_and_tags)
{
    struct finding finding = news();
    struct event_parts event = event_of("dogstatsd", finding);
    assert_contains(event.title, "Regression open on ");
    assert_contains(event.title, ": web.service, share");
    char text[2 * FINDING_TEXT_SIZE + 2];
    snprintf(text, sizeof text, "%s\\n%s", finding_describe(&finding).text,
             finding_command(&finding).text);
    ck_assert_str_eq(event.text, text);
    assert_contains(event.fields,
                    "|d:1766631600|k:perfgauge-77|s:perfgauge|t:warning|#state:open,");
    assert_contains(event.fields, ",metric:function_pct,workload:web.service,job:web.service,"
                                  "user:www,function:render\n");
}

TEST(the_closing_event_has_the_same_key_and_another_type)
{
    struct finding finding = news();
    finding.severity = FINDING_CRITICAL;
    assert_contains(event_of("dogstatsd", finding).fields, "|t:error|");
    finding.state = FINDING_RECOVERED;
    finding.closed_at = 1766639000;
    assert_contains(event_of("dogstatsd", finding).fields,
                    "|d:1766639000|k:perfgauge-77|s:perfgauge|t:success|#state:recovered,");
    finding.state = FINDING_LAPSED;
    assert_contains(event_of("dogstatsd", finding).fields, "|t:info|");
}

TEST(only_news_is_sent_and_only_to_dogstatsd)
{
    struct finding finding = news();
    ck_assert_int_eq(event_of("plain", finding).count, 0);
    ck_assert_int_eq(event_of("graphite", finding).count, 0);
    ck_assert_int_eq(event_of("influx", finding).count, 0);
    finding.is_news = false;
    ck_assert_int_eq(event_of("dogstatsd", finding).count, 0);
}

static void text_scramble(char *out, size_t size, uint64_t *seed)
{
    static const char *const pieces[] = {"|", "\\n", "\n", ",", "#", "é", "計", "a", "|#x:y"};
    out[0] = '\0';
    while (strlen(out) + 6 < size)
        text_copy(out + strlen(out), 6, pieces[unit_random(seed) % ARRAY_SIZE(pieces)]);
}

TEST_LOOP(long_and_awkward_names_stay_one_event_in_one_packet, 20)
{
    uint64_t seed = _i + 1;
    struct finding finding = news();
    text_scramble(finding.workload, sizeof finding.workload, &seed);
    text_scramble(finding.function, sizeof finding.function, &seed);
    text_scramble(finding.job.id, sizeof finding.job.id, &seed);
    text_scramble(finding.job.user, sizeof finding.job.user, &seed);
    text_scramble(finding.rule, sizeof finding.rule, &seed);
    struct event_parts event = event_of("dogstatsd", finding);
    ck_assert_int_eq(event.count, 1);
    ck_assert_int_le(strlen(event.title), 100);
    ck_assert_ptr_null(strstr(event.title, "\\n"));
    json_t *valid = json_pack("[ss]", event.title, event.text); /* it insists on UTF-8 */
    ck_assert_ptr_nonnull(valid);
    json_decref(valid);
    ck_assert_ptr_null(strchr(strchr(event.fields, '#'), '|'));
}
