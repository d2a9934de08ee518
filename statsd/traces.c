#include "statsd/traces.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "host/clock.h"

#define TRACE_START "cpu.trace"
#define TRACE_CUT ".truncated"

enum {
    NAME_BYTES = SERIES_HEAD_BYTES - SYNTAX_MAX_PREFIX - 2,
    /* Graphite makes a folder or a file of each part, and adds ".wsp" to the last. */
    PART_BYTES = 240,
};

struct trace_name {
    char text[NAME_BYTES];
    size_t length;
    int depth;
};

/* The stacks that are spelt alike. */
struct trace {
    uint64_t key;
    uint64_t weight_ns;
    int stack; /* one of them */
};

struct leaders {
    struct trace traces[TRACES_MAX_TOP]; /* the hottest first */
    size_t count;
    size_t limit;
};

void traces_init(struct traces *traces, struct trace_limits limits)
{
    *traces = (struct traces){.top = (size_t)MIN(limits.top, TRACES_MAX_TOP),
                              .gauges.max_count = (size_t)limits.max_names};
}

void traces_deinit(struct traces *traces)
{
    transients_deinit(&traces->gauges);
}

/* The reference statsd drops the other characters too, so the names that it stores are the same. */
static size_t spell_method(const char *method, char out[PART_BYTES])
{
    size_t length = 0;
    for (const char *next = method; *next && length < PART_BYTES; next++) {
        if (syntax_keeps(*next, "-."))
            out[length++] = (char)(*next == '.' ? '-' : *next);
    }
    if (length == 0)
        out[length++] = '_';
    return length;
}

static void name_append(struct trace_name *name, const char *text, size_t length)
{
    memcpy(name->text + name->length, text, length);
    name->length += length;
    name->text[name->length] = '\0';
}

/* The leaf first. A stack with no Java in it has the depth 0. */
static void name_spell(struct trace_name *name, const struct profile *profile, int stack)
{
    name->length = 0;
    name->depth = 0;
    name_append(name, TRACE_START, strlen(TRACE_START));
    bool is_cut = false;
    for (; stack != PROFILE_NO_CALLER && !is_cut; stack = profile_stack_caller(profile, stack)) {
        struct frame frame = profile_stack_frame(profile, stack);
        is_cut = name->depth > 0 && strcmp(frame.binary, BINARY_CUT_OFF) == 0;
        if (strcmp(frame.binary, BINARY_JAVA) != 0)
            continue;
        char part[1 + PART_BYTES] = ".";
        size_t length = 1 + spell_method(frame.function, part + 1);
        is_cut = name->length + length + sizeof TRACE_CUT > sizeof name->text;
        if (!is_cut) {
            name_append(name, part, length);
            name->depth++;
        }
    }
    if (is_cut) {
        name_append(name, TRACE_CUT, strlen(TRACE_CUT));
        name->depth++;
    }
}

static bool offer_leader(UNUSED uint64_t key, void *value, void *context)
{
    const struct trace *trace = value;
    struct leaders *leaders = context;
    size_t place = leaders->count;
    while (place > 0 && leaders->traces[place - 1].weight_ns < trace->weight_ns)
        place--;
    if (place < leaders->limit) {
        leaders->count = MIN(leaders->count + 1, leaders->limit);
        memmove(&leaders->traces[place + 1], &leaders->traces[place],
                (leaders->count - 1 - place) * sizeof *trace);
        leaders->traces[place] = *trace;
    }
    return true;
}

static int leaders_find(struct leaders *leaders, const struct profile *profile)
{
    struct map traces = MAP_OF(struct trace, PROFILE_MAX_STACKS);
    int status = 0;
    for (int stack = 0; stack < profile_stack_count(profile) && status == 0; stack++) {
        uint64_t weight_ns = profile_stack_tally(profile, stack).weight;
        if (weight_ns == 0)
            continue;
        struct trace_name name;
        name_spell(&name, profile, stack);
        if (name.depth == 0)
            continue;
        uint64_t key = hash_text(name.text) | 1;
        struct trace *trace = map_add(&traces, key);
        if (trace)
            *trace = (struct trace){key, trace->weight_ns + weight_ns, stack};
        else
            status = -ENOMEM;
    }
    if (status == 0)
        map_sweep(&traces, offer_leader, leaders);
    map_deinit(&traces);
    return status;
}

static struct transient *gauge_of(struct traces *traces, const struct syntax *syntax, uint64_t key,
                                  const char *name)
{
    struct transient *gauge = transients_find(&traces->gauges, key);
    if (gauge)
        return gauge;
    struct statsd_series series = series_make(syntax, name, NULL, 0);
    return transients_add(&traces->gauges, key, &series);
}

/* Graphite cannot be asked for names of any depth, so its users' scripts look for these. */
static void send_depth(const struct syntax *syntax, int depth, struct queue *out)
{
    char name[32];
    snprintf(name, sizeof name, TRACE_START ".%d", depth);
    struct statsd_series series = series_make(syntax, name, NULL, 0);
    series_gauge(&series, depth, NULL, out);
}

/* A profiler that was paused or replaced has seen only a part of the window. */
static double sampled_seconds(const struct window *window)
{
    struct value samples = window_get(window, "profile_samples");
    return window->seconds * (value_is_present(samples) ? samples.coverage : 1);
}

void traces_format(struct traces *traces, const struct syntax *syntax, const struct window *window,
                   struct queue *out)
{
    const struct profile *profile = window->profile;
    double seconds = sampled_seconds(window);
    if (traces->top == 0 || !profile || !profile_event(profile)->is_time || seconds <= 0)
        return;
    struct leaders leaders = {.limit = traces->top};
    if (leaders_find(&leaders, profile) < 0)
        out->lost += traces->top;
    int least_depth = 0;
    int most_depth = 0;
    for (const struct trace *each = leaders.traces; each < leaders.traces + leaders.count; each++) {
        struct trace_name name;
        name_spell(&name, profile, each->stack);
        struct transient *gauge = gauge_of(traces, syntax, each->key, name.text);
        if (!gauge) {
            traces->without_name++;
            continue;
        }
        transient_set(gauge, 100 * (double)each->weight_ns / NS_PER_SEC / seconds, out);
        least_depth = least_depth ? MIN(least_depth, name.depth) : name.depth;
        most_depth = MAX(most_depth, name.depth);
    }
    if (least_depth > 0)
        send_depth(syntax, least_depth, out);
    if (most_depth > least_depth)
        send_depth(syntax, most_depth, out);
}
