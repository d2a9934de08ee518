/*
 * A frame that has no name yet. In a recording it keeps its file's build id and its offset in that
 * file, as the function "[unknown BUILD_ID+0xOFFSET]", so that debug files elsewhere can name it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct unnamed {
    char build_id[41]; /* in hex */
    uint64_t offset;
};

struct unnamed_text {
    char text[80];
};

struct unnamed_text unnamed_format(const struct unnamed *frame);
bool unnamed_parse(const char *function, struct unnamed *out);
