#include "cli/record/order.h"

#include <string.h>

#include "base/text.h"
#include "cli/record/heap.h"
#include "cli/record/sign.h"
#include "cli/shared/verb.h"
#include "host/node_name.h"
#include "model/thread_state.h"
#include "profiler/jvm/jvms.h"
#include "profiler/options.h"
#include "profiler/wall/wall.h"

enum {
    OPTION_NAME = 0x100,
    OPTION_PERIOD,
    OPTION_STACK_SIZE,
    OPTION_DURATION,
    OPTION_UNTIL_ENTRY,
    OPTION_JOB,
    OPTION_THREADS_PER_TICK,

    MAX_FREQUENCY_HZ = 100000,
    DEFAULT_WALL_FREQUENCY_HZ = 99,
    DEFAULT_THREADS_PER_TICK = 128,
    MIN_STACK_BYTES = 1 << 10,
    DEFAULT_STACK_BYTES = 16 << 10,
    MAX_STACK_BYTES = 64 << 10,
};

#define MAX_DURATION_NS (NS_PER_SEC * 3600 * 24 * 366)

static uint64_t stack_size_parse(const struct argp_state *state, const char *text)
{
    int64_t bytes = 0;
    if (text_parse_size(text, &bytes) < 0 || bytes > MAX_STACK_BYTES ||
        (bytes && bytes < MIN_STACK_BYTES))
        argp_error(state, "--stack-size takes 0, or a size from 1K to 64K, not \"%s\"", text);
    /* The kernel takes whole words, and less than 64K. */
    return (uint64_t)MIN(bytes, MAX_STACK_BYTES - 1) / 8 * 8;
}

/* A name can have colons too, but only in pairs or in brackets. */
static void entry_parse(const struct argp_state *state, char *text, struct order *order)
{
    order->function = text;
    order->entries = 1;
    char *colon = strrchr(text, ':');
    if (colon && (colon == text || colon[-1] != ':') && !strchr(colon, ']')) {
        order->entries =
            verb_parse_number(state, "the N in --until-entry FUNC:N", colon + 1, 1, INT64_MAX);
        *colon = '\0';
    }
    if (!text[0])
        argp_error(state, "--until-entry takes a function's name, such as step or step:100");
}

static bool path_expand(struct order *order)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    for (const char *next = order->path_pattern; *next; next++) {
        if (next[0] != '%' || !next[1] || !strchr("hn%", next[1]))
            buffer_append(&path, next, 1);
        else if (*++next == '%')
            buffer_append_text(&path, "%");
        else
            buffer_append_text(&path, *next == 'h' ? order->host : order->name);
    }
    return path.size > 0 && !path.failed && TEXT_COPY(order->path, path.data);
}

/* Other profilers' names, for which the nearest name of a counter would be a bad hint. */
static void event_check(const struct argp_state *state, const char *event)
{
    if (strcmp(event, "cpu") == 0 || strcmp(event, "itimer") == 0 || strcmp(event, "ctimer") == 0)
        argp_error(state, "there is no event \"%s\"; CPU time is cpu-clock, the default", event);
    if (strcmp(event, "lock") == 0)
        argp_error(state, "there is no event \"lock\"; record with --event wall, and then see "
                          "`perfgauge top FILE --state contended`");
}

static void wall_complete(const struct argp_state *state, struct order *order)
{
    event_check(state, order->event);
    order->is_wall = strcmp(order->event, EVENT_WALL) == 0;
    if (!order->is_wall && order->threads_per_tick)
        argp_error(state, "--threads-per-tick goes with --event wall");
    if (!order->is_wall)
        return;
    if (order->period)
        argp_error(state, "--event wall counts no events, so it has no --period; use --frequency");
    if (order->frequency_hz > WALL_MAX_FREQUENCY_HZ)
        argp_error(state, "with --event wall, --frequency is at most %d", WALL_MAX_FREQUENCY_HZ);
    if (!order->frequency_hz)
        order->frequency_hz = DEFAULT_WALL_FREQUENCY_HZ;
    if (!order->threads_per_tick)
        order->threads_per_tick = DEFAULT_THREADS_PER_TICK;
}

uint64_t order_java_stack_bytes(void)
{
    return geteuid() == 0 ? PROFILER_MAX_STACK_BYTES : 2 * DEFAULT_STACK_BYTES;
}

static bool is_of_jvm(const struct order *order)
{
    char program[32];
    snprintf(program, sizeof program, "/proc/%d/exe", order->pid);
    return !order->job && jvm_is_launcher(order->command ? order->command[0] : program);
}

static void order_complete(const struct argp_state *state, struct order *order)
{
    if (!!order->command + !!order->pid + !!order->job != 1)
        argp_error(state, "say what to record, in one way: --pid P, --job ID or -- COMMAND");
    if (order->frequency_hz && order->period)
        argp_error(state, "give a period or a frequency, not both");
    wall_complete(state, order);
    if (!order->has_stack_size && (order_is_alloc(order) || is_of_jvm(order)))
        order->stack_bytes = order_java_stack_bytes();
    if (!order->name[0])
        snprintf(order->name, sizeof order->name, "%d", getpid());
    TEXT_COPY(order->host, node_name_read().text);
    if (!path_expand(order) || strcmp(order->path, "-") == 0)
        argp_error(state, "-o takes the name of a file");
}

static error_t ending_parse(int key, char *argument, struct argp_state *state)
{
    struct order *order = state->input;
    if (key == OPTION_DURATION) {
        if (text_parse_duration(argument, &order->duration_ns) < 0 || !order->duration_ns ||
            order->duration_ns > MAX_DURATION_NS)
            argp_error(state, "--duration takes a time up to a year, such as 90s or 5m, not \"%s\"",
                       argument);
    } else if (key == OPTION_UNTIL_ENTRY) {
        entry_parse(state, argument, order);
    } else if (key == OPTION_NAME) {
        if (!sign_name_is_valid(argument) || !TEXT_COPY(order->name, argument))
            argp_error(state,
                       "--name takes up to 63 letters, digits, dots, dashes and underscores");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static error_t sampling_parse(int key, char *argument, struct argp_state *state)
{
    struct order *order = state->input;
    if (key == 'e')
        order->event = argument;
    else if (key == 'F')
        order->frequency_hz =
            verb_parse_number(state, "--frequency", argument, 1, MAX_FREQUENCY_HZ);
    else if (key == OPTION_PERIOD)
        order->period = verb_parse_number(state, "--period", argument, 1, INT64_MAX - 1);
    else if (key == OPTION_THREADS_PER_TICK)
        order->threads_per_tick =
            verb_parse_number(state, "--threads-per-tick", argument, 1, WALL_MAX_THREADS);
    else if (key == OPTION_STACK_SIZE)
        order->stack_bytes = stack_size_parse(state, argument);
    else
        return ending_parse(key, argument, state);
    order->has_stack_size |= key == OPTION_STACK_SIZE;
    return 0;
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct order *order = state->input;
    if (key == ARGP_KEY_INIT) {
        *order = (struct order){.path_pattern = "perfgauge-%n-%h.pgr",
                                .event = "cpu-clock",
                                .stack_bytes = DEFAULT_STACK_BYTES};
    } else if (key == 'o') {
        order->path_pattern = argument;
    } else if (key == 'p') {
        order->pid = (pid_t)verb_parse_number(state, "--pid", argument, 1, INT32_MAX);
    } else if (key == OPTION_JOB) {
        order->job = argument;
    } else if (key == ARGP_KEY_ARGS) {
        if (state->quoted == 0)
            argp_error(state, "put -- before the command");
        order->command = state->argv + state->next;
    } else if (key == ARGP_KEY_SUCCESS) {
        order_complete(state, order);
    } else {
        return sampling_parse(key, argument, state);
    }
    return 0;
}

const struct argp order_parser = {
    .options =
        (const struct argp_option[]){
            {NULL, 0, NULL, 0, "What to record, if not a command:", 1},
            {"pid", 'p', "P", 0, "A running process, with its threads and children", 0},
            {"job", OPTION_JOB, "ID", 0, "A running job; this takes root", 0},
            {NULL, 0, NULL, 0, "How to sample:", 2},
            {"event", 'e', "E", 0,
             "The event; by default cpu-clock. With wall, threads are sampled while they wait too; "
             "alloc samples what a JVM allocates",
             0},
            {"frequency", 'F', "HZ", 0,
             "Samples a second on each CPU; by default 499. With wall, of each thread; by default "
             "99. With alloc, at most in all; by default 1000",
             0},
            {"period", OPTION_PERIOD, "N", 0, "Take a sample every N events instead", 0},
            {"stack-size", OPTION_STACK_SIZE, "BYTES", 0,
             "How much of the stack a sample copies: by default 16K, at most 64K, and 0 for no "
             "callers",
             0},
            {"threads-per-tick", OPTION_THREADS_PER_TICK, "N", 0,
             "With wall, more threads than N take turns; by default 128", 0},
            {NULL, 0, NULL, 0, "When to end, while the program runs on:", 3},
            {"duration", OPTION_DURATION, "D", 0, "After D, such as 90s or 5m", 0},
            {"until-entry", OPTION_UNTIL_ENTRY, "FUNC[:N]", 0,
             "At the Nth entry of a function, counted over all threads", 0},
            {"name", OPTION_NAME, "NAME", 0,
             "At `perfgauge stop NAME`; by default the name is this process's id", 0},
            {NULL, 0, NULL, 0, "Where to write:", 4},
            {"output", 'o', "FILE", 0,
             "By default perfgauge-%n-%h.pgr, where %n is the name and %h the host. A file that "
             "is there already is kept as FILE.old",
             0},
            {0},
        },
    .parser = option_parse,
    .args_doc = "-- COMMAND...\n--pid P\n--job ID",
    .doc = "Sample one program's stacks at a high rate, into a file for `top`, `report` and "
           "`export`. It needs no agent, and no root for your own programs.\v"
           "The recording also ends with the program, at Ctrl-C, and when the program calls "
           "perfgauge_stop(). A command is always waited for, and its exit status is passed on.\n\n"
           "Examples:\n  perfgauge record -o run.pgr -- ./solver input.dat\n"
           "  perfgauge record --until-entry step:100 -- ./solver input.dat\n"
           "  perfgauge record --pid 4242 --duration 30s\n"
           "  perfgauge record --event wall --pid 4242 --duration 30s",
};
