#include "statsd/queue.h"

#include <stdlib.h>
#include <string.h>

static void queue_push(struct queue *queue, struct line *line)
{
    line->next = NULL;
    *(queue->last ? &queue->last->next : &queue->first) = line;
    queue->last = line;
    queue->count++;
    queue->bytes += line->size;
}

static struct line *queue_take_after(struct queue *queue, struct line *previous)
{
    struct line **link = previous ? &previous->next : &queue->first;
    struct line *line = *link;
    *link = line->next;
    if (queue->last == line)
        queue->last = previous;
    queue->count--;
    queue->bytes -= line->size;
    return line;
}

static void note_loss(struct queue *queue, bool *if_lost)
{
    queue->lost++;
    if (if_lost)
        *if_lost = true;
}

void queue_add(struct queue *queue, const char *text, bool *if_lost)
{
    size_t size = strlen(text);
    struct line *line = size <= PACKET_MAX_BYTES ? malloc(sizeof *line + size + 1) : NULL;
    if (!line) {
        note_loss(queue, if_lost);
        return;
    }
    *line = (struct line){.if_lost = if_lost, .size = size};
    memcpy(line->text, text, size + 1);
    queue_push(queue, line);
}

void queue_move_first(struct queue *queue, struct queue *to)
{
    queue_push(to, queue_take_after(queue, NULL));
}

void queue_move_all(struct queue *queue, struct queue *to)
{
    while (queue->first)
        queue_move_first(queue, to);
}

void queue_give_up_after(struct queue *queue, struct line *previous)
{
    struct line *line = queue_take_after(queue, previous);
    note_loss(queue, line->if_lost);
    free(line);
}

void queue_give_up_all(struct queue *queue)
{
    while (queue->first)
        queue_give_up_after(queue, NULL);
}

void queue_clear(struct queue *queue)
{
    while (queue->first)
        free(queue_take_after(queue, NULL));
}
