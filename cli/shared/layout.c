#include "cli/shared/layout.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"

int show_columns(void)
{
    return show_columns_of(STDOUT_FILENO);
}

int show_columns_of(int fd)
{
    struct winsize size;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

bool show_has_unicode(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
    if (!locale)
        return false;
    bool is_utf8 = strcmp(nl_langinfo_l(CODESET, locale), "UTF-8") == 0;
    freelocale(locale);
    return is_utf8;
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

int show_width(const char *text)
{
    int length = 0;
    for (const char *next = text; *next; next++)
        length += starts_character(*next);
    return length;
}

void show_line_end(struct buffer *out)
{
    while (!out->failed && out->size > 0 && out->data[out->size - 1] == ' ')
        buffer_truncate(out, out->size - 1);
    buffer_append_text(out, "\n");
}

void show_fitted(struct buffer *out, const char *text, int width, bool should_pad)
{
    int length = show_width(text);
    bool is_cut = width > 3 && length > width;
    const char *end = text;
    for (int kept = 0; *end && (!is_cut || kept < width - 3 || !starts_character(*end)); end++)
        kept += starts_character(*end);
    buffer_printf(out, "%.*s%s%*s", (int)(end - text), text, is_cut ? "..." : "",
                  should_pad ? MAX(width - length, 0) : 0, "");
}

void show_wrapped(struct buffer *out, const char *text, int indent, int columns)
{
    size_t room = columns > 0 ? (size_t)MAX(columns - indent, 30) : SIZE_MAX;
    while (strlen(text) > room) {
        const char *space = memrchr(text, ' ', room + 1);
        if (!space && !(space = strchr(text, ' ')))
            break;
        buffer_printf(out, "%.*s\n%*s", (int)(space - text), text, indent, "");
        text = space + 1;
    }
    buffer_printf(out, "%s\n", text);
}

void show_labelled(struct buffer *out, const char *label, int indent, int columns,
                   const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    buffer_printf(out, "%-*s", indent, label);
    show_wrapped(out, text, indent, columns);
}

struct phrase show_number(double number)
{
    struct phrase out = {""};
    if (fabs(number) >= 1e18 || (fabs(number) < 100 && number != floor(number))) {
        snprintf(out.text, sizeof out.text, "%.3g", number);
        return out;
    }
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%.0f", fabs(number));
    char *next = stpcpy(out.text, number < 0 ? "-" : "");
    for (int i = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0)
            *next++ = ',';
        *next++ = digits[i];
    }
    return out;
}

struct phrase show_short_number(double number)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t prefix = 0;
    for (; fabs(number) >= 999.5 && prefix + 1 < ARRAY_SIZE(prefixes); prefix++)
        number /= 1000;
    struct phrase out;
    snprintf(out.text, sizeof out.text, "%.3g%s", number, prefixes[prefix]);
    return out;
}

struct phrase show_bytes(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1000;
    struct phrase out;
    snprintf(out.text, sizeof out.text, "%.3g %s", bytes, units[unit]);
    return out;
}

struct phrase show_duration(double seconds)
{
    struct phrase out;
    long whole = lround(seconds);
    if (whole < 120)
        snprintf(out.text, sizeof out.text, "%ld s", whole);
    else if (whole < 7200)
        snprintf(out.text, sizeof out.text, "%ld min", whole / 60);
    else if (whole < 172800 && whole / 60 % 60 == 0)
        snprintf(out.text, sizeof out.text, "%ld h", whole / 3600);
    else if (whole < 172800)
        snprintf(out.text, sizeof out.text, "%ld h %ld min", whole / 3600, whole / 60 % 60);
    else if (whole / 3600 % 24 == 0)
        snprintf(out.text, sizeof out.text, "%ld d", whole / 86400);
    else
        snprintf(out.text, sizeof out.text, "%ld d %ld h", whole / 86400, whole / 3600 % 24);
    return out;
}

struct phrase show_time_spent(double seconds)
{
    struct phrase out;
    long whole = lround(seconds);
    if (seconds > 0 && seconds < 0.01)
        snprintf(out.text, sizeof out.text, "%.3fs", seconds);
    else if (whole < 60)
        snprintf(out.text, sizeof out.text, "%.*fs", whole < 10 ? 2 : 1, seconds);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%ldm%02lds", whole / 60, whole % 60);
    else if (whole < 172800)
        snprintf(out.text, sizeof out.text, "%ldh%02ldm", whole / 3600, whole / 60 % 60);
    else
        snprintf(out.text, sizeof out.text, "%ldd%02ldh", whole / 86400, whole / 3600 % 24);
    return out;
}
