/* Strings: making foreign ones safe, reading numbers from them, and guessing what was meant. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies as much as fits and always terminates. Returns false if some was cut. */
bool text_copy(char *out, size_t size, const char *text);
#define TEXT_COPY(array, text) text_copy((array), sizeof(array), (text))

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Cuts white space from both ends in place, and returns the new start. */
char *text_trim(char *text);

/* Takes the part from `from` up to `to` out of a text. */
void text_cut(char *from, const char *to);

/* Decodes one UTF-8 character and returns its length in bytes, or 0 if it is malformed. */
size_t text_decode_utf8(const char *text, uint32_t *code_point);

/*
 * Turns each byte of control characters, direction overrides and malformed UTF-8 into '?'. What is
 * left is safe on a terminal and in JSON.
 */
void text_make_printable(char *text);

/* The whole of `text` as a decimal or 0x number, with no sign. Returns 0, -EINVAL or -ERANGE. */
int text_parse_u64(const char *text, uint64_t *number);

/* "90", "90s", "5m", "2h", "1d", "250ms", "1.5h", "1h30m". Returns 0, -EINVAL or -ERANGE. */
int text_parse_duration(const char *text, int64_t *duration_ns);

/* "256M", "256 MB", "1.5GiB" or plain bytes, in powers of 1024. Returns 0, -EINVAL or -ERANGE. */
int text_parse_size(const char *text, int64_t *size_bytes);

/* Finds the nearest of many names: set `wanted`, offer each candidate, then read `best`. */
struct suggestion {
    const char *wanted;
    char best[128]; /* empty if nothing is near */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* `; did you mean "BEST"?` or the empty string, to end a message with. */
struct hint {
    char text[160];
};
struct hint suggestion_hint(const struct suggestion *suggestion);
