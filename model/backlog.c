#include "model/backlog.h"

#include <string.h>

/* What a stack and a portion take in a profile's tables, with the slack of their growth. */
enum {
    STACK_BYTES = 112,
    PORTION_BYTES = 72,
    PROFILE_BYTES = 2048,
};

/* About, and too much where stacks share names. */
static size_t profile_bytes(const struct profile *profile)
{
    size_t bytes = PROFILE_BYTES + (size_t)profile_portion_count(profile) * PORTION_BYTES;
    size_t name_bytes = 0;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        bytes += STACK_BYTES;
        name_bytes += strlen(profile_stack_frame(profile, stack).function);
    }
    return bytes + MIN(name_bytes * 3 / 2, PROFILE_MAX_NAME_BYTES);
}

static size_t readings_bytes(const struct window *window)
{
    size_t bytes = sizeof *window + window->catalogue->count * sizeof(struct reading);
    for (size_t i = 0; i < window->catalogue->count; i++)
        bytes += window->readings[i].text ? strlen(window->readings[i].text) : 0;
    return bytes;
}

static size_t window_bytes(const struct window *window)
{
    size_t bytes = readings_bytes(window) + (window->profile ? profile_bytes(window->profile) : 0);
    bytes += window->wall ? profile_bytes(window->wall) : 0;
    for (size_t i = 0; i < window->usage_count; i++)
        bytes += sizeof(struct usage) + readings_bytes(window->usages[i].window);
    return bytes + window->finding_count * sizeof(struct finding);
}

static void backlog_remove(struct backlog *backlog, size_t index)
{
    window_release(backlog->windows[index]);
    backlog->bytes -= backlog->sizes[index];
    backlog->count--;
    for (size_t i = index; i < backlog->count; i++) {
        backlog->windows[i] = backlog->windows[i + 1];
        backlog->sizes[i] = backlog->sizes[i + 1];
    }
}

void backlog_init(struct backlog *backlog, size_t max_count, size_t max_bytes)
{
    *backlog = (struct backlog){.max_count = max_count, .max_bytes = max_bytes};
}

void backlog_deinit(struct backlog *backlog)
{
    while (backlog->count > 0)
        backlog_remove(backlog, backlog->count - 1);
}

size_t backlog_push(struct backlog *backlog, const struct window *window)
{
    size_t bytes = window_bytes(window);
    size_t count_before = backlog->count;
    while (backlog->count > 1 && (backlog->count == backlog->max_count * 5 / 4 ||
                                  backlog->bytes + bytes > backlog->max_bytes * 5 / 4))
        backlog_remove(backlog, 1);
    size_t dropped = count_before - backlog->count;
    backlog->windows[backlog->count] = window_retain(window);
    backlog->sizes[backlog->count++] = bytes;
    backlog->bytes += bytes;
    return dropped;
}

void backlog_pop(struct backlog *backlog)
{
    backlog_remove(backlog, 0);
}

bool backlog_is_crowded(const struct backlog *backlog)
{
    return backlog->count > backlog->max_count ||
           (backlog->count > 1 && backlog->bytes > backlog->max_bytes);
}
