#include "model/window.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"

struct window *window_create(struct catalogue *catalogue)
{
    struct window *window = calloc(1, sizeof *window + catalogue->count * sizeof(struct reading));
    if (!window)
        return NULL;
    window->catalogue = catalogue_retain(catalogue);
    window->references = 1;
    for (size_t i = 0; i < catalogue->count; i++)
        window->readings[i].value = value_missing(VALUE_UNAVAILABLE);
    return window;
}

const struct window *window_retain(const struct window *window)
{
    ((struct window *)window)->references++;
    return window;
}

// NOLINTBEGIN(misc-no-recursion): a usage's window has no usages
void window_drop_usages(struct window *window)
{
    while (window->usage_count > 0)
        window_release(window->usages[--window->usage_count].window);
    free(TAKE(window->usages));
}

void window_release(const struct window *window)
{
    struct window *owned = (struct window *)window;
    if (!owned || --owned->references > 0)
        return;
    for (size_t i = 0; i < owned->catalogue->count; i++)
        free(owned->readings[i].text);
    window_drop_usages(owned);
    free(owned->findings);
    profile_destroy(owned->profile);
    profile_destroy(owned->published);
    profile_destroy(owned->wall);
    catalogue_release(owned->catalogue);
    free(owned);
}
// NOLINTEND(misc-no-recursion)

void window_set(struct window *window, const char *name, struct value value)
{
    window_set_text(window, name, NULL, value);
}

void window_set_text(struct window *window, const char *name, const char *text, struct value trust)
{
    int index = catalogue_find(window->catalogue, name);
    if (index < 0)
        return;
    struct reading *reading = &window->readings[index];
    free(TAKE(reading->text));
    reading->value = trust;
    if (window->catalogue->metrics[index].kind != METRIC_TEXT || !value_is_present(trust))
        return;
    reading->text = text ? strdup(text) : NULL;
    if (reading->text)
        text_make_printable(reading->text);
    else
        reading->value = value_missing(VALUE_UNAVAILABLE);
}

struct value window_get(const struct window *window, const char *name)
{
    int index = catalogue_find(window->catalogue, name);
    return index < 0 ? value_missing(VALUE_UNSUPPORTED) : window->readings[index].value;
}

static void readings_doubt(struct window *window, double coverage)
{
    for (size_t i = 0; i < window->catalogue->count; i++) {
        struct value *value = &window->readings[i].value;
        if (value_is_present(*value))
            *value = value_derive(value->number, *value, value_make(VALUE_ESTIMATED, 0, coverage));
    }
}

void window_doubt(struct window *window, double coverage)
{
    readings_doubt(window, coverage);
    for (size_t i = 0; i < window->usage_count; i++)
        readings_doubt(window->usages[i].window, coverage);
}

struct usage *window_add_usage(struct window *window, const struct job *job,
                               struct catalogue *catalogue)
{
    CLEANUP(window_release) struct window *own = window_create(catalogue);
    struct usage *usage = own ? ARRAY_PUSH(window->usages, window->usage_count) : NULL;
    if (usage)
        *usage = (struct usage){*job, TAKE(own)};
    return usage;
}

static void readings_copy(struct window *to, const struct window *from)
{
    to->start = from->start;
    to->seconds = from->seconds;
    for (size_t i = 0; i < from->catalogue->count; i++) {
        const struct reading *reading = &from->readings[i];
        to->readings[i] = (struct reading){reading->value, NULL, reading->weight};
        if (reading->text)
            window_set_text(to, from->catalogue->metrics[i].name, reading->text, reading->value);
    }
}

struct window *window_copy_counts(const struct window *window)
{
    CLEANUP(window_release) struct window *copy = window_create(window->catalogue);
    if (!copy)
        return NULL;
    readings_copy(copy, window);
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct usage *usage = &window->usages[i];
        struct usage *added = window_add_usage(copy, &usage->job, usage->window->catalogue);
        if (!added)
            return NULL;
        readings_copy(added->window, usage->window);
    }
    return TAKE(copy);
}

int window_add_finding(struct window *window, const struct finding *finding)
{
    struct finding *copy = ARRAY_PUSH(window->findings, window->finding_count);
    if (!copy)
        return -ENOMEM;
    *copy = *finding;
    return 0;
}

int64_t window_send_offset_ns(const char *hostname, int64_t interval_ns)
{
    return window_spread_offset_ns(hostname, interval_ns, MIN(interval_ns / 6, 10 * NS_PER_SEC));
}

int64_t window_spread_offset_ns(const char *hostname, int64_t interval_ns, int64_t spread_ns)
{
    int64_t room_ns = MAX(interval_ns - 5 * NS_PER_SEC, interval_ns / 6);
    spread_ns = MIN(spread_ns, room_ns);
    return (int64_t)(hash_text(hostname) % (uint64_t)MAX(spread_ns, 1));
}
