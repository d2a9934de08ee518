#include "reports/folded_reader.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/thread_state.h"
#include "reports/folded.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BINARY_NOT_TOLD "[unknown]"

enum {
    QUOTED_BYTES = 40
};

/* If `text` is `lead`, something and `tail`, it cuts off the tail and returns the something. */
static char *between(char *text, const char *lead, const char *tail)
{
    if (!text_starts_with(text, lead) || !text_ends_with(text, tail) ||
        strlen(text) <= strlen(lead) + strlen(tail))
        return NULL;
    text[strlen(text) - strlen(tail)] = '\0';
    return text + strlen(lead);
}

static struct frame frame_parse(char *text, bool is_root)
{
    /* The digits are async-profiler's, for Java that is interpreted or compiled quickly. */
    static const struct {
        const char *suffix;
        const char *binary;
    } marks[] = {{"_[k]", BINARY_KERNEL},
                 {"_[j]", BINARY_JIT},
                 {"_[i]", BINARY_INLINED},
                 {"_[0]", BINARY_JIT},
                 {"_[1]", BINARY_JIT}};
    if (text[0] != '[' && !text_ends_with(text, "]"))
        return (struct frame){text[0] ? text : FRAME_UNKNOWN, BINARY_NOT_TOLD};
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        if (between(text, "", marks[i].suffix))
            return (struct frame){text, marks[i].binary};
    const char *inner;
    if (is_root && (inner = between(text, FOLDED_LABEL, "]")))
        return (struct frame){inner, BINARY_LABEL};
    if ((inner = between(text, FOLDED_CUT_OFF, "]")))
        return (struct frame){inner, BINARY_CUT_OFF};
    if ((inner = between(text, FOLDED_STATE, "]")))
        return (struct frame){inner, BINARY_STATE};
    if ((inner = between(text, FOLDED_ALLOCATED, "]")))
        return (struct frame){inner, BINARY_ALLOCATED};
    if ((inner = between(text, FOLDED_UNKNOWN, ")")))
        return (struct frame){FRAME_UNKNOWN, inner};
    bool is_remainder = strcmp(text, FRAME_OVERFLOW) == 0 || strcmp(text, FRAME_HIDDEN) == 0;
    return (struct frame){text, is_remainder ? "" : BINARY_NOT_TOLD};
}

/* async-profiler writes a method as java/util/HashMap.put, and marks it only when asked to. */
static struct frame allocating_frame_parse(char *text, bool is_root)
{
    struct frame frame = frame_parse(text, is_root);
    if (frame.function != text || text[0] == '[' || text[0] == '/' || !strchr(text, '.') ||
        strstr(text, "::") || text_ends_with(text, ".so"))
        return frame;
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '.';
    return (struct frame){text, BINARY_JAVA};
}

/* Its mark says whether the object was in a TLAB. Unlike a method, it is written with dots. */
static int class_parse(char *text, struct frame *out, struct error *err)
{
    char *own = between(text, FOLDED_ALLOCATED, "]");
    text = own ? own : text;
    if (!own && !between(text, "", "_[i]") && !between(text, "", "_[k]") &&
        (text_ends_with(text, "_[j]") || (strchr(text, '/') && !strstr(text, "/0x"))))
        return error_set(err, -EBADMSG,
                         "the last frame is no class, so this is no allocation profile; leave out "
                         "--folded-event");
    *out = (struct frame){text[0] ? text : FRAME_UNKNOWN, BINARY_ALLOCATED};
    return 0;
}

static int stack_add(struct folded_reader *reader, char *frames, double count, struct error *err)
{
    int stack = PROFILE_NO_CALLER;
    for (char *text; (text = strsep(&frames, ";"));) {
        text = text_trim(text);
        /* Some tools put a semicolon after the last frame too. */
        if (!text[0] && !frames && stack != PROFILE_NO_CALLER)
            break;
        bool is_root = stack == PROFILE_NO_CALLER;
        struct frame frame;
        if (!reader->is_alloc)
            frame = frame_parse(text, is_root);
        else if (frames && frames[strspn(frames, " \t")])
            frame = allocating_frame_parse(text, is_root);
        else if (class_parse(text, &frame, err) < 0)
            return -EBADMSG;
        if (strcmp(frame.binary, BINARY_STATE) == 0)
            reader->event = EVENT_WALL;
        else if (strcmp(frame.binary, BINARY_ALLOCATED) == 0)
            reader->event = EVENT_ALLOC;
        stack = pile_stack(reader->pile, stack, frame, err);
        if (stack < 0)
            return stack;
    }
    reader->samples += count;
    return pile_add(reader->pile, stack, (struct amount){count, count}, err);
}

static bool count_parse(const char *text, double *count)
{
    char *end;
    *count = strtod(text, &end);
    return end > text && *end == '\0' && strspn(text, "0123456789.eE+-") == strlen(text);
}

static int count_refuse(const char *word, struct error *err)
{
    char quoted[QUOTED_BYTES + 1];
    TEXT_COPY(quoted, word + strlen(word) - MIN(strlen(word), QUOTED_BYTES));
    text_make_printable(quoted);
    return error_set(err, -EBADMSG,
                     "it ends in \"%s\", not in a count of 0 or more; folded stacks look like "
                     "\"main;solve 12\"",
                     quoted);
}

static int line_parse(struct folded_reader *reader, char *line, struct error *err)
{
    /* Files that were joined with cat have the mark in the middle too. */
    if (text_starts_with(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    char *text = text_trim(line);
    char *word = text + strlen(text);
    while (word > line && !isspace((unsigned char)word[-1]))
        word--;
    double count;
    bool has_count = word > line && count_parse(word, &count) && !signbit(count);
    bool is_comment =
        text[0] == '#' && (!has_count || isspace((unsigned char)text[strspn(text, "#")]));
    if (!text[0] || is_comment)
        return 0;
    if (!has_count)
        return count_refuse(word, err);
    word[-1] = '\0';
    return count > 0 ? stack_add(reader, line, count, err) : 0;
}

static int blame(const struct folded_reader *reader, int status, struct error *err)
{
    return error_wrap(err, status, "%s:%" PRIu64, reader->name, reader->lines_read + 1);
}

static int line_extend(struct folded_reader *reader, const char *bytes, size_t size,
                       struct error *err)
{
    if (memchr(bytes, '\0', size))
        return error_set(err, -EBADMSG,
                         "this is binary data, and neither a recording nor folded stacks in UTF-8");
    if (reader->line.size + size > FOLDED_MAX_LINE_BYTES)
        return error_set(err, -EBADMSG, "the line is longer than %d MiB",
                         FOLDED_MAX_LINE_BYTES >> 20);
    buffer_append(&reader->line, bytes, size);
    return reader->line.failed ? error_no_memory(err) : 0;
}

static int line_take(struct folded_reader *reader, struct error *err)
{
    int status = reader->line.size > 0 ? line_parse(reader, reader->line.data, err) : 0;
    buffer_truncate(&reader->line, 0);
    return status;
}

int folded_read(struct folded_reader *reader, const char *bytes, size_t size, struct error *err)
{
    /* A binary file may well have a line end before its first NUL. */
    bool is_binary = reader->lines_read == 0 && memchr(bytes, '\0', MIN(size, 512));
    while (size > 0) {
        const char *end = is_binary ? NULL : memchr(bytes, '\n', size);
        size_t length = end ? (size_t)(end - bytes) + 1 : size;
        int status = line_extend(reader, bytes, length, err);
        if (status == 0 && end)
            status = line_take(reader, err);
        if (status < 0)
            return blame(reader, status, err);
        reader->lines_read += end != NULL;
        bytes += length;
        size -= length;
    }
    return 0;
}

int folded_read_end(struct folded_reader *reader, struct error *err)
{
    int status = line_take(reader, err);
    if (status == -EBADMSG && reader->lines_read > 0)
        error_prepend(err, "the file seems cut short");
    return status < 0 ? blame(reader, status, err) : 0;
}
