#include "base/settings_text.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/plain_text.h"
#include "base/text.h"

#define UNSET_VARIABLE                                                                             \
    "this ${VARIABLE} is not in the environment; give it a default, as in ${NAME:-text}, or use "  \
    "%h for the host name in a statsd prefix"

struct scan {
    const char *start;
    const char *next;
    struct buffer *out;
    int depth;
    const char *outer_brace; /* the open one at the top level */
};

static bool is_at_word_start(const struct scan *scan)
{
    return scan->next == scan->start || strchr(" \t\n\"'={}(),", scan->next[-1]);
}

static void skip_comment(struct scan *scan, const char *end)
{
    for (; scan->next < end; scan->next++)
        if (*scan->next == '\n')
            buffer_append_text(scan->out, "\n");
    buffer_append_text(scan->out, " ");
}

static void keep(struct scan *scan, const char *end)
{
    buffer_append(scan->out, scan->next, (size_t)(end - scan->next));
    scan->next = end;
}

/* libconfuse would put nothing in its place, and "perf.${HOSTNAME}" would merge all hosts. */
static bool has_unset_variable(const char *text, const char *end)
{
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), "${", 2)); at += 2) {
        char name[128] = "";
        size_t length = strcspn(at + 2, "}:\n");
        memcpy(name, at + 2, MIN(length, sizeof name - 1));
        bool is_escaped = at > text && at[-1] == '\\';
        if (!is_escaped && at[2 + length] == '}' && !getenv(name))
            return true;
    }
    return false;
}

/* libconfuse would read the expression "a\.b\d" as a.bd, and end the text at a \0. */
static void keep_with_backslashes(struct scan *scan, const char *end)
{
    while (scan->next < end) {
        bool is_escape = *scan->next == '\\';
        if (is_escape && !strchr("\\\"$nt\n", scan->next[1]))
            buffer_append_text(scan->out, "\\");
        keep(scan, scan->next + 1 + is_escape);
    }
}

/* Returns what is wrong at `scan->next`, or NULL; so do the next three. */
static const char *scan_string(struct scan *scan)
{
    const char *end = scan->next + 1;
    while (*end && *end != *scan->next && *end != '\n')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (*end != *scan->next)
        return "a quote is not closed on this line";
    if (*end == '"' && has_unset_variable(scan->next, end))
        return UNSET_VARIABLE;
    if (*end == '"')
        keep_with_backslashes(scan, end + 1);
    else
        keep(scan, end + 1);
    return NULL;
}

static const char *scan_equals(struct scan *scan)
{
    const char *value = scan->next + 1;
    while (*(value += strspn(value, " \t\n")) == '#')
        value = strchrnul(value, '\n');
    bool is_on_later_line = value > strchrnul(scan->next, '\n');
    /* libconfuse would take the next line's key for the value. */
    if (!*value || *value == '}' || (is_on_later_line && isalpha((unsigned char)*value)))
        return "there is no value after the =; give one, or take the line out";
    if (*value == '[' && strchr("\"' \n]", value[1]))
        return "a list goes in braces, as in { \"a\", \"b\" }";
    keep(scan, scan->next + 1);
    return NULL;
}

static const char *scan_brace(struct scan *scan)
{
    if (*scan->next == '{' && scan->depth++ == 0)
        scan->outer_brace = scan->next;
    if (*scan->next == '}' && scan->depth-- == 0)
        return "this } closes nothing";
    keep(scan, scan->next + 1);
    return NULL;
}

static const char *scan_token(struct scan *scan)
{
    const char *next = scan->next;
    size_t plain_size = strcspn(next, "\"'{}#/*;=$\xe2\xc2");
    if (plain_size > 0) {
        keep(scan, next + plain_size);
        return NULL;
    }
    if (*next == '"' || *next == '\'')
        return scan_string(scan);
    if (text_starts_with(next, "${") && has_unset_variable(next, next + 2))
        return UNSET_VARIABLE;
    if (*next == '=')
        return scan_equals(scan);
    if (*next == '{' || *next == '}')
        return scan_brace(scan);
    if (text_starts_with(next, "\xe2\x80") && next[2] && strchr("\x98\x99\x9c\x9d", next[2]))
        return "typographic quotes do not work here; use plain \" quotes";
    if (*next == '#' || (text_starts_with(next, "//") && is_at_word_start(scan))) {
        skip_comment(scan, strchrnul(next, '\n'));
    } else if (text_starts_with(next, "/*") && is_at_word_start(scan)) {
        const char *end = strstr(next + 2, "*/");
        if (!end)
            return "this comment is never closed";
        skip_comment(scan, end + 2);
    } else if (text_starts_with(next, "\xc2\xa0")) {
        skip_comment(scan, next + 2); /* a no-break space, as pasted from a web page */
    } else if (*next == '*' || *next == ';') {
        /* libconfuse would drop the first without a word, and make the second part of a value. */
        return *next == '*' ? "a value with * needs quotes" : "unexpected ;";
    } else {
        keep(scan, next + 1);
    }
    return NULL;
}

static int line_at(const char *start, const char *place)
{
    int line = 1;
    for (; start < place; start++)
        line += *start == '\n';
    return line;
}

int settings_text_clean(const char *path, const struct buffer *content, struct buffer *out,
                        struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append(&text, buffer_text(content), content->size);
    int status = plain_text_decode(&text);
    if (status == -ENOMEM)
        return error_no_memory(err);
    if (status < 0)
        return error_set(err, -EINVAL, "%s: not a text file; save it as UTF-8", path);

    struct scan scan = {.start = buffer_text(&text), .next = buffer_text(&text), .out = out};
    const char *problem = NULL;
    while (*scan.next && !problem)
        problem = scan_token(&scan);
    if (!problem && scan.depth > 0) {
        problem = "this { is never closed";
        scan.next = scan.outer_brace;
    }
    if (problem)
        return error_set(err, -EINVAL, "%s:%d: %s", path, line_at(scan.start, scan.next), problem);
    buffer_append_text(out, " ");
    return out->failed ? error_no_memory(err) : 0;
}
