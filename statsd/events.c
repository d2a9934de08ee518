#include "statsd/events.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/node_name.h"

enum {
    MAX_TITLE_BYTES = 100, /* Datadog cuts a longer one */
    MAX_HEAD_BYTES = sizeof "_e{100,1000}:|",
    TAG_WORD_SIZE = 48,
};

#define CUT_MARK "..."

/*
 * Appends `room` bytes at most, in whole characters. Datadog goes by the lengths, but other servers
 * split at bars; and all take a backslash and an n for a line end, with no way to escape that.
 */
static void text_append(struct buffer *out, const char *text, size_t room)
{
    size_t end = out->size + room;
    size_t cut = out->size;
    while (*text && out->size <= end) {
        if (out->size + strlen(CUT_MARK) <= end)
            cut = out->size;
        uint32_t letter;
        size_t length = text_decode_utf8(text, &letter);
        if (length == 0 || letter < ' ')
            buffer_append_text(out, "?");
        else if (letter == '|')
            buffer_append_text(out, "\u00a6");
        else if (letter == '\\' && text[1] == 'n')
            buffer_append_text(out, "/");
        else
            buffer_append(out, text, length);
        text += MAX(length, 1);
    }
    if (out->size > end) {
        buffer_truncate(out, cut);
        buffer_append_text(out, CUT_MARK);
    }
}

static void title_write(const struct finding *finding, const char *host, struct buffer *out)
{
    const char *who = finding->workload[0] ? finding->workload : finding->job.id;
    char title[FINDING_TEXT_SIZE];
    snprintf(title, sizeof title, "Regression %s on %.*s: %s%s%s",
             finding_state_name(finding->state), (int)strcspn(host, "."), host, who,
             who[0] ? ", " : "", finding->title);
    text_append(out, title, MAX_TITLE_BYTES);
}

/* A command that has been cut or respelt would be another command, so it goes whole or not at all.
 */
static void body_write(const struct finding *finding, size_t room, struct buffer *out)
{
    text_append(out, finding_describe(finding).text, room);
    struct finding_text command = finding_command(finding);
    bool is_plain = command.text[0] && !strchr(command.text, '|') && !strstr(command.text, "\\n");
    if (is_plain && out->size + strlen("\\n") + strlen(command.text) <= room)
        buffer_printf(out, "\\n%s", command.text);
}

static const char *alert_type(const struct finding *finding)
{
    if (finding->state == FINDING_OPEN)
        return finding->severity == FINDING_CRITICAL ? "error" : "warning";
    return finding->state == FINDING_RECOVERED ? "success" : "info";
}

static void fields_write(const struct finding *finding, const char *host, struct buffer *out)
{
    buffer_printf(out, "|d:%" PRId64 "|k:perfgauge-%" PRIu64 "|s:perfgauge|t:%s|#state:%s",
                  finding->state == FINDING_OPEN ? finding->detected_at : finding->closed_at,
                  finding->id, alert_type(finding), finding_state_name(finding->state));
    const struct tag tags[] = {
        {"node", host},
        {"metric", finding->metric},
        {"rule", finding->rule},
        {"workload", finding->workload},
        {"job", finding->job.id},
        {"user", finding->job.user},
        {"function", finding->function},
    };
    for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
        char word[TAG_WORD_SIZE];
        syntax_make_tag(tags[i].value, word, sizeof word);
        if (tags[i].value[0])
            buffer_printf(out, ",%s:%s", tags[i].key, word);
    }
    buffer_append_text(out, "\n");
}

static void event_format(const struct finding *finding, struct queue *out)
{
    struct node_name host = node_name_read();
    CLEANUP(buffer_deinit) struct buffer title = {0};
    CLEANUP(buffer_deinit) struct buffer body = {0};
    CLEANUP(buffer_deinit) struct buffer fields = {0};
    CLEANUP(buffer_deinit) struct buffer line = {0};
    title_write(finding, host.text, &title);
    fields_write(finding, host.text, &fields);
    body_write(finding, PACKET_MAX_BYTES - MAX_HEAD_BYTES - title.size - fields.size, &body);
    buffer_printf(&line, "_e{%zu,%zu}:%s|%s%s", title.size, body.size, buffer_text(&title),
                  buffer_text(&body), buffer_text(&fields));
    if (title.failed || body.failed || fields.failed || line.failed)
        out->lost++;
    else
        queue_add(out, line.data, NULL);
}

void events_format(const struct syntax *syntax, const struct window *window, struct queue *out)
{
    for (size_t i = 0; i < window->finding_count && syntax->dialect->has_events; i++)
        if (window->findings[i].is_news)
            event_format(&window->findings[i], out);
}
