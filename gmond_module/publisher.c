#include "gmond_module/publisher.h"

#include <string.h>

#include "gmond_module/sockets.h"
#include "gmond_module/vitals.h"
#include "model/label.h"

enum {
    BATCH_METRICS = 8,
    MAX_TEXT_BYTES = 256,
};

#define BATCH_PAUSE_NS (10 * NS_PER_MS)
#define OUTLET_RETRY_NS (100 * NS_PER_MS)

void publisher_deinit(struct publisher *publisher)
{
    window_release(TAKE(publisher->window));
    catalogue_release(TAKE(publisher->catalogue));
}

static void start_pass(struct publisher *publisher, const struct window *window, int64_t due_ns)
{
    window_release(publisher->window);
    publisher->window = window;
    publisher->is_busy = publisher->outlet.send != NULL;
    publisher->next = 0;
    publisher->due_ns = due_ns;
}

void publisher_offer(struct publisher *publisher, const struct window *window, int64_t end_ns,
                     int64_t interval_ns)
{
    publisher->interval_ns = interval_ns;
    int64_t offset_ns =
        publisher->spread_ns
            ? window_spread_offset_ns(publisher->hostname, interval_ns, publisher->spread_ns)
            : window_send_offset_ns(publisher->hostname, interval_ns);
    start_pass(publisher, window_retain(window), end_ns + offset_ns);
}

void publisher_retract(struct publisher *publisher, int64_t now_ns)
{
    start_pass(publisher, NULL, now_ns);
}

/* The reading to send for a metric of the publisher's catalogue, or NULL. */
static const struct reading *reading_to_show(const struct publisher *publisher, size_t index)
{
    const struct window *window = publisher->window;
    if (!window || window->catalogue != publisher->catalogue)
        return NULL;
    const struct metric *metric = &window->catalogue->metrics[index];
    const struct reading *reading = &window->readings[index];
    /* Ganglia draws a count as a level, so that of a long stop would be a spike. */
    bool is_too_long = window->seconds * NS_PER_SEC > 2.0 * (double)publisher->interval_ns;
    if (!value_is_present(reading->value) || vital_find(metric->name) >= 0 ||
        (metric->kind == METRIC_COUNT && is_too_long) ||
        !sockets_admit(window->catalogue, index, publisher->socket_metrics))
        return NULL;
    return metric->kind == METRIC_TEXT && !reading->text ? NULL : reading;
}

static bool send_reading(const struct publisher *publisher, const struct metric *metric,
                         const struct reading *reading)
{
    unsigned interval_sec = (unsigned)((publisher->interval_ns + NS_PER_SEC - 1) / NS_PER_SEC);
    /* A dmax of 0 would mean "for ever". */
    struct sending sending = {.metric = metric, .tmax_sec = interval_sec, .dmax_sec = 1};
    struct number_text value;
    if (reading) {
        if (metric->kind == METRIC_TEXT)
            label_text(reading->text, value.text, MIN(sizeof value.text, MAX_TEXT_BYTES));
        else
            value = metric_format_number(reading->value.number);
        sending.value = value.text;
        sending.dmax_sec = 2 * interval_sec + 2;
    }
    return publisher->outlet.send(publisher->outlet.context, &sending);
}

/* Where a metric that was sent stands in the catalogue that is to follow, or negative. */
static int successor_of(const struct publisher *publisher, size_t index)
{
    const struct window *window = publisher->window;
    if (!window || window->catalogue == publisher->catalogue)
        return -ENOENT;
    return catalogue_find(window->catalogue, publisher->catalogue->metrics[index].name);
}

static void catalogue_follow(struct publisher *publisher)
{
    bool is_shown[CATALOGUE_MAX_METRICS] = {0};
    for (size_t i = 0; publisher->catalogue && i < publisher->catalogue->count; i++) {
        int successor = successor_of(publisher, i);
        if (successor >= 0)
            is_shown[successor] = publisher->is_shown[i];
    }
    memcpy(publisher->is_shown, is_shown, sizeof is_shown);
    catalogue_release(publisher->catalogue);
    publisher->catalogue = catalogue_retain(publisher->window->catalogue);
}

/* A window of another catalogue takes two passes: the first takes back the metrics that it lacks.
 */
static void end_pass(struct publisher *publisher)
{
    const struct window *window = publisher->window;
    publisher->next = 0;
    publisher->is_busy = window && window->catalogue != publisher->catalogue;
    if (publisher->is_busy)
        catalogue_follow(publisher);
    else
        window_release(TAKE(publisher->window));
}

/* Returns the number of metrics sent, 0 or 1, or -EAGAIN. */
static int advance(struct publisher *publisher)
{
    size_t index = publisher->next;
    if (!publisher->catalogue || index == publisher->catalogue->count) {
        end_pass(publisher);
        return 0;
    }
    if (successor_of(publisher, index) >= 0) {
        publisher->next++;
        return 0;
    }
    const struct reading *reading = reading_to_show(publisher, index);
    bool has_news = reading || publisher->is_shown[index];
    if (has_news && !send_reading(publisher, &publisher->catalogue->metrics[index], reading))
        return -EAGAIN;
    publisher->is_shown[index] = reading != NULL;
    publisher->next++;
    return has_news;
}

int64_t publisher_step(struct publisher *publisher, int64_t now_ns)
{
    for (int sent = 0; publisher->is_busy && publisher->due_ns <= now_ns;) {
        int count = advance(publisher);
        sent += count;
        if (count < 0)
            publisher->due_ns = now_ns + OUTLET_RETRY_NS;
        else if (sent == BATCH_METRICS)
            publisher->due_ns = now_ns + BATCH_PAUSE_NS;
    }
    return publisher->is_busy ? publisher->due_ns : NEVER_NS;
}
