#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/shared/verb.h"
#include "host/process.h"

static const struct verb {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary; /* NULL for those that only our own processes use */
} verbs[] = {
    {"agent", verb_agent, "Run the agent in the foreground"},
    {"top", verb_top, "Show counters and hot functions: now, at a past time or by job"},
    {"jobs", verb_jobs, "List the jobs that run or ran on this node"},
    {"job", verb_job, "Report what one job used"},
    {"history", verb_history, "Chart one metric over time, or print it as CSV or JSON"},
    {"alerts", verb_alerts, "Show regressions with their evidence, or be a Nagios plugin"},
    {"report", verb_report, "Write one HTML page with trends, jobs and a flame graph"},
    {"export", verb_export, "Write stacks for other tools, as folded text or pprof"},
    {"record", verb_record, "Sample one command, process or job at a high rate, into a file"},
    {"stop", verb_stop, "End a recording by its name, while the program runs on"},
    {"detect", verb_detect, "Find lasting shifts in any series, from a CSV file"},
    {"diff", verb_diff, "Compare two jobs, times or recordings, and name what got slower"},
    {"status", verb_status, "Show the running agent's state and cost"},
    {"reload", verb_reload, "Make the running agent read its config again"},
    {"doctor", verb_doctor, "Try what works on this node, with the remedy for what does not"},
    {"events", verb_events, "List the events that can be counted, or encode one"},
    {"metrics", verb_metrics, "List the metrics that a config publishes"},
    {"pause", verb_pause, "Free the hardware counters for another tool"},
    {"keeper", verb_keeper, NULL},
    {"profiler", verb_profiler, NULL},
};

static void usage_print(FILE *out)
{
    fputs("Usage: perfgauge VERB [-c FILE] [--json] ...\n"
          "Counters, jobs and hot functions, every minute, for Ganglia, statsd and "
          "Prometheus.\n\n",
          out);
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
        if (verbs[i].summary)
            fprintf(out, "  %-9s %s\n", verbs[i].name, verbs[i].summary);
    fputs("\n`perfgauge VERB --help` describes a verb. Start with `perfgauge doctor`.\n"
          "Exit status: 0 fine, 1 failed, 2 bad usage or config, 3 no agent, 4 no such data,\n"
          "5 a regression (alerts, diff --fail-over).\n",
          out);
}

static int verb_run(int argc, char **argv)
{
    struct suggestion nearest = {.wanted = argv[0]};
    for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
        if (strcmp(argv[0], verbs[i].name) == 0)
            return verbs[i].run(argc, argv);
        if (verbs[i].summary)
            suggestion_offer(&nearest, verbs[i].name);
    }
    if (argv[0][0] == '-')
        log_error("the verb comes first: `perfgauge VERB %s ...`; see `perfgauge --help`", argv[0]);
    else
        log_error("unknown verb \"%s\"%s", argv[0],
                  nearest.best[0] ? suggestion_hint(&nearest).text : "; see `perfgauge --help`");
    return STATUS_USAGE;
}

/* Started with one of them closed, we would log into whatever we open first. */
static void standard_streams_fill(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) // NOLINT(*-cloexec-*)
        continue;
    fd_close(&fd);
}

int main(int argc, char **argv)
{
    standard_streams_fill();
    argp_err_exit_status = STATUS_USAGE;
    if (argc < 2) {
        usage_print(stderr);
        return STATUS_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0 ||
        strcmp(first, "version") == 0) {
        puts("perfgauge " PERFGAUGE_VERSION);
        return STATUS_FINE;
    }
    if (strcmp(first, "agent") == 0)
        process_restart_without_malloc_caches(argv);
    if (strcmp(first, "--help") != 0 && strcmp(first, "-h") != 0 && strcmp(first, "help") != 0)
        return verb_run(argc - 1, argv + 1);
    if (argc > 2)
        return verb_run(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    usage_print(stdout);
    return STATUS_FINE;
}
