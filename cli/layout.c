#include "cli/layout.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

int show_columns(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

void show_fitted(struct buffer *out, const char *text, int width, bool should_pad)
{
    int length = 0;
    for (const char *next = text; *next; next++)
        length += starts_character(*next);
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
    else
        snprintf(out.text, sizeof out.text, "%ld d %ld h", whole / 86400, whole / 3600 % 24);
    return out;
}
