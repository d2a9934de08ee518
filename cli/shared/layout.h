/* Laying text out for people: widths, wrapping and numbers that are easy to read. */
#pragma once

#include "base/buffer.h"

/* The width of the terminal on standard output, or on `fd`; 0 if there is none. */
int show_columns(void);
int show_columns_of(int fd);

/* Whether the user's locale says that the terminal takes UTF-8. */
bool show_has_unicode(void);

/* How many characters there are. */
int show_width(const char *text);

/* Ends the line, without the spaces at its end. */
void show_line_end(struct buffer *out);

/* Appends `text`, cut with "..." to `width` characters if that is above 0, and padded if asked. */
void show_fitted(struct buffer *out, const char *text, int width, bool should_pad);

/* Appends `text` and a line end, given that `indent` columns are used; more lines get as many. */
void show_wrapped(struct buffer *out, const char *text, int indent, int columns);

/* Appends wrapped text after a label that is padded to `indent`. The text is made printable. */
void show_labelled(struct buffer *out, const char *label, int indent, int columns,
                   const char *format, ...) PRINTF_LIKE(5, 6);

struct phrase {
    char text[64];
};

/* "1,234,567", "0.731" */
struct phrase show_number(double number);

/* "0.731", "812", "1.23M" */
struct phrase show_short_number(double number);

/* "12.3 MB", in powers of 1000 */
struct phrase show_bytes(double bytes);

/* "45 s", "12 min", "3 h 5 min", "2 d 4 h" */
struct phrase show_duration(double seconds);

/* Shorter and finer than that: "0.42s", "12.3s", "5m03s", "3h05m", "12d04h" */
struct phrase show_time_spent(double seconds);
