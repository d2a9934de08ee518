/* Lines on their way out, oldest first: where formatting and transport meet. Starts as {0}. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PACKET_MAX_BYTES = 1432
};

/* One update of one metric. It is never split between packets. */
struct line {
    struct line *next;
    bool *if_lost; /* set to true if the line is given up; or NULL */
    int64_t expires_ns;
    size_t size;
    char text[]; /* ends in a newline and a NUL */
};

struct queue {
    struct line *first;
    struct line *last;
    size_t count;
    size_t bytes;
    uint64_t lost; /* lines that it refused or gave up, ever */
};

/* A line that is longer than a packet, or finds no memory, is lost at once. */
void queue_add(struct queue *queue, const char *text, bool *if_lost);

/* Moves lines to the end of `to`. */
void queue_move_first(struct queue *queue, struct queue *to);
void queue_move_all(struct queue *queue, struct queue *to);

/* Loses the line that follows `previous`, or the first one if that is NULL. */
void queue_give_up_after(struct queue *queue, struct line *previous);
void queue_give_up_all(struct queue *queue);

/* Frees the lines without counting them as lost. The queue can be used again. */
void queue_clear(struct queue *queue);
