/*
 * The sharp part of a daily cycle: steps that were undone within a day, such as a backup's start
 * and end. A like step at the same time of a later day is expected.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    HABITS = 12
};

struct habit {
    uint32_t time; /* the low bits, of when it was last seen */
    float before;
    float height;          /* 0 in a free slot */
    int32_t lasts_seconds; /* until it was undone; 0 if it never was; -1 if it undid another */
};

/* A plain value that starts as {0}. When it is full, the step seen longest ago goes. */
struct habits {
    struct habit steps[HABITS];
};

/*
 * Remembers a step. Returns 0 if it is news; else the seconds that it usually lasts, or -1 if it
 * is the end of something usual.
 */
int32_t habits_note(struct habits *habits, int64_t time, double before, double height);
