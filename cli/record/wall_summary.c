#include "cli/record/wall_summary.h"

#include "cli/shared/layout.h"
#include "model/waits.h"

#define LEAST_SHOWN_THREADS 0.005

static uint64_t weight_in(const struct profile *profile, const char *state)
{
    uint64_t weight_ns = 0;
    for (int stack = 0; stack < profile_stack_count(profile); stack++)
        if (strcmp(profile_stack_frame(profile, stack).function, state) == 0)
            weight_ns += profile_stack_tally(profile, stack).weight;
    return weight_ns;
}

static json_t *threads_to_json(const struct recording *recording)
{
    CLEANUP(profile_destroy)
    struct profile *refined = waits_select(recording->profile, STATES_ALL, NULL);
    json_t *threads = refined ? json_object() : NULL;
    double length_ns = MAX(recording->seconds * NS_PER_SEC, 1);
    for (unsigned bit = 1; threads && bit & STATES_ALL; bit <<= 1)
        json_object_set_new(
            threads, waits_state_word(bit),
            json_real((double)weight_in(refined, waits_state_word(bit)) / length_ns));
    return threads;
}

int wall_summary_add(json_t *summary, const struct recording *recording, const struct order *order,
                     struct wall_counts counts)
{
    CLEANUP(json_decref)
    json_t *fields = json_pack(
        "{so sI sI sI sI sI}", "threads", threads_to_json(recording), "most_threads",
        (json_int_t)counts.most_threads, "threads_per_tick", (json_int_t)order->threads_per_tick,
        "denied_looks", (json_int_t)counts.denied_looks, "hung_looks",
        (json_int_t)counts.hung_looks, "dropped_looks", (json_int_t)counts.dropped);
    return fields && json_object_update(summary, fields) == 0 ? 0 : -ENOMEM;
}

static void threads_show(const json_t *threads, int indent, int columns, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer parts = {0};
    double all = 0;
    for (unsigned bit = 1; bit & STATES_ALL; bit <<= 1) {
        double count = json_get_number(threads, waits_state_word(bit));
        all += count;
        if (count >= LEAST_SHOWN_THREADS)
            buffer_printf(&parts, "%s %.*f %s", parts.size ? "," : ":", count < 1 ? 2 : 1, count,
                          waits_state_word(bit));
    }
    bool has_idle = json_get_number(threads, STATE_IDLE) >= LEAST_SHOWN_THREADS;
    show_labelled(out, "Threads", indent, columns, "%.1f on average%s%s", all, buffer_text(&parts),
                  has_idle ? " (left out below)" : "");
}

void wall_summary_show(const json_t *summary, int indent, int columns, struct buffer *out)
{
    static const struct {
        const char *key;
        const char *text;
    } notes[] = {
        {"denied_looks", "gave no stack, for want of the right to trace a process"},
        {"hung_looks", "gave no stack, because reading a process's memory hung"},
        {"dropped_looks", "were left out, as there were too many threads or processes"},
    };
    const json_t *threads = json_object_get(summary, "threads");
    if (!threads)
        return;
    threads_show(threads, indent, columns, out);
    double most = json_get_number(summary, "most_threads");
    double per_tick = json_get_number(summary, "threads_per_tick");
    if (most > per_tick)
        show_labelled(out, "Note", indent, columns,
                      "%s threads took turns, %s a tick, and their samples weigh that much more; "
                      "--threads-per-tick gives finer figures.",
                      show_number(most).text, show_number(per_tick).text);
    for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
        if (json_get_number(summary, notes[i].key) > 0)
            show_labelled(out, "Note", indent, columns, "%s looks at a thread %s.",
                          show_number(json_get_number(summary, notes[i].key)).text, notes[i].text);
}
