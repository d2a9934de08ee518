#include "cli/alerts/nagios.h"

#include <math.h>
#include <string.h>

#include "agent/remote.h"
#include "cli/shared/alerts_show.h"
#include "cli/shared/layout.h"
#include "cli/shared/verb.h"
#include "host/clock.h"

enum plugin_state {
    PLUGIN_OK,
    PLUGIN_WARNING,
    PLUGIN_CRITICAL,
    PLUGIN_UNKNOWN,
};

enum {
    OPTION_NAGIOS = 0x100,
    OPTION_CRITICAL,
    OPTION_HELP,
    OUTPUT_BYTES = 1023, /* what a packet of NRPE version 2 carries */
    MESSAGE_SIZE = 640,
    HEADLINE_SIZE = 201,
    DETAIL_SIZE = 400,
    LAST_LINES_BYTES = 128,
    MOST_RANGE_LETTERS = 32,
};

#define NAMES_ADVICE "To see the names, add this user to trusted_users in the config of perfgauge."

static const char *const state_names[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};

/* [@][START:][END], which alerts outside START to END, or inside with the @. */
struct range {
    const char *text; /* empty if it never alerts */
    double start, end;
    bool alerts_inside;
};

struct arguments {
    struct range warning, critical;
    int64_t timeout_ns;
};

/* Moves past a number, if there is one. */
static void bound_take(const char **next, double *bound)
{
    size_t length = strspn(*next, "-.0123456789");
    char *end;
    double number = strtod(*next, &end);
    if (length == 0 || end != *next + length)
        return;
    *bound = number;
    *next = end;
}

static bool range_parse(const char *text, struct range *out)
{
    *out = (struct range){text, 0, INFINITY, *text == '@'};
    const char *next = text + out->alerts_inside;
    if (!strpbrk(text, "0123456789~") || strlen(text) > MOST_RANGE_LETTERS)
        return false;
    if (text_starts_with(next, "~:")) {
        out->start = -INFINITY;
        next += 2;
    } else if (strchr(next, ':')) {
        bound_take(&next, &out->start);
        if (*next++ != ':')
            return false;
    }
    bound_take(&next, &out->end);
    return !*next && out->start <= out->end;
}

static bool range_alerts(const struct range *range, double count)
{
    return range->text[0] && (count >= range->start && count <= range->end) == range->alerts_inside;
}

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == 'w' || key == OPTION_CRITICAL) {
        if (!range_parse(argument, key == 'w' ? &arguments->warning : &arguments->critical))
            argp_error(state, "--%s takes a range such as 2, 1:5 or @3:, not \"%s\"",
                       key == 'w' ? "warning" : "critical", argument);
    } else if (key == 't') {
        if (text_parse_duration(argument, &arguments->timeout_ns) < 0 ||
            arguments->timeout_ns <= 0 || arguments->timeout_ns > 3600 * NS_PER_SEC)
            argp_error(state, "--timeout takes seconds, up to 3600, not \"%s\"", argument);
    } else if (key == OPTION_HELP) {
        /* A plugin's 0 means that all is well, which help cannot know. */
        argp_state_help(state, stdout,
                        (ARGP_HELP_STD_HELP & ~ARGP_HELP_EXIT_OK) | ARGP_HELP_EXIT_ERR);
    } else if (key != OPTION_NAGIOS) {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"nagios", OPTION_NAGIOS, NULL, 0, "Be a Nagios plugin", 0},
            {"warning", 'w', "RANGE", 0, "WARNING if the open findings are outside RANGE (0)", 0},
            {"critical", OPTION_CRITICAL, "RANGE", 0, "The same for CRITICAL", 0},
            {"timeout", 't', "SECONDS", 0, "Wait this long for the agent (10)", 0},
            {"help", OPTION_HELP, NULL, OPTION_HIDDEN, NULL, 0},
            {0},
        },
    .parser = option_parse,
    .doc = "Report the open findings as a Nagios plugin.\v"
           "RANGE is a count: 2 alerts above two, and @1:3 from one to three. A finding of a "
           "critical rule is always CRITICAL. Too little data is OK. It is UNKNOWN if the agent "
           "cannot be asked, has no recent window or has alerts disabled.\n\n"
           "Example:\n  perfgauge alerts --nagios --critical 2",
};

bool nagios_is_wanted(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (text_starts_with(argv[i], "--n") && text_starts_with("--nagios", argv[i]))
            return true;
    return false;
}

/* On any line, a | would start performance data. */
static void text_append(struct buffer *out, const char *text)
{
    char safe[MESSAGE_SIZE];
    TEXT_COPY(safe, text);
    text_make_printable(safe);
    for (char *bar = safe; (bar = strchr(bar, '|'));)
        *bar = '/';
    buffer_append_text(out, safe);
}

static int unknown_print(const char *cause)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    buffer_append_text(&out, "PERFGAUGE UNKNOWN - ");
    text_append(&out, cause);
    buffer_append_text(&out, "\n");
    verb_print(&out);
    return PLUGIN_UNKNOWN;
}

/* argp writes its complaint to stderr in pieces, and exits. The first line is the cause. */
struct usage_fault {
    char line[MESSAGE_SIZE];
    size_t length;
    bool is_told;
};

static ssize_t usage_fault_write(void *cookie, const char *bytes, size_t size)
{
    struct usage_fault *fault = cookie;
    for (size_t i = 0; i < size && !fault->is_told; i++) {
        fault->is_told = bytes[i] == '\n';
        if (fault->is_told)
            unknown_print(fault->line);
        else if (fault->length + 1 < sizeof fault->line)
            fault->line[fault->length++] = bytes[i];
    }
    return (ssize_t)size;
}

static struct common_options arguments_parse(int argc, char **argv, struct arguments *arguments)
{
    struct usage_fault fault = {0};
    FILE *real = stderr;
    FILE *trap = fopencookie(&fault, "w", (cookie_io_functions_t){.write = usage_fault_write});
    if (trap && setvbuf(trap, NULL, _IONBF, 0) == 0)
        stderr = trap;
    argp_err_exit_status = PLUGIN_UNKNOWN;
    struct common_options common = verb_parse(&parser, argc, argv, arguments);
    stderr = real;
    if (trap)
        fclose(trap);
    return common;
}

static int alerts_fetch(const struct common_options *common, int64_t timeout_ns,
                        struct message *out, struct error *err)
{
    if (common->is_json)
        return error_set(err, -EINVAL, "give --nagios or --json, not both");
    CLEANUP(config_destroy) struct config *config = NULL;
    struct range range;
    int status = config_load(common->config_path, &config, err);
    if (status < 0 && common->config_path && range_parse(common->config_path, &range))
        return error_set(err, status, "-c names the config; write --critical %s", range.text);
    if (status < 0)
        return status;
    CLEANUP(remote_close) struct remote remote = REMOTE_CLOSED;
    status = remote_open(&remote, config->socket, json_pack("{ss}", "request", "alerts"), err);
    return status < 0 ? status : remote_receive(&remote, timeout_ns, out, err);
}

/* Silence must not pass for health. */
static int alerts_check(const json_t *alerts, struct error *err)
{
    const json_t *findings = json_object_get(alerts, "findings");
    if (alerts_are_disabled(alerts))
        return error_set(err, -ENODATA, "%s", alerts_verdict(alerts).text);
    if (!json_is_array(findings))
        return error_set(err, -EPROTO, "the agent sent no list of findings");
    if (alerts_are_stale(alerts))
        return error_set(err, -ESTALE, "the last window ended %s ago; see perfgauge status",
                         show_duration(json_get_number(alerts, "age")).text);
    if (!json_is_number(json_object_get(alerts, "age")) && json_array_size(findings) == 0)
        return error_set(err, -ENODATA, "the agent has started, but no window has ended yet");
    return 0;
}

static void summary_append(struct buffer *out, const struct finding *finding, size_t size)
{
    char summary[DETAIL_SIZE];
    finding_summarize(finding, clock_wall_ns() / NS_PER_SEC, summary, size);
    text_append(out, summary);
}

static void details_append(struct buffer *out, const json_t *findings)
{
    size_t count = json_array_size(findings);
    for (size_t i = 0; i < count; i++) {
        struct finding finding = finding_from_json(json_array_get(findings, i));
        size_t size_before = out->size;
        buffer_printf(out, "[%s] ", finding_severity_name(finding.severity));
        summary_append(out, &finding, DETAIL_SIZE);
        buffer_append_text(out, "\n");
        if (out->size > OUTPUT_BYTES - LAST_LINES_BYTES) {
            buffer_truncate(out, size_before);
            buffer_printf(out, "and %zu more; see perfgauge alerts\n", count - i);
            break;
        }
    }
    if (findings_have_hidden(findings))
        buffer_append_text(out, NAMES_ADVICE "\n");
}

static size_t critical_count(const json_t *findings)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        count += finding_from_json(json_array_get(findings, i)).severity == FINDING_CRITICAL;
    return count;
}

static enum plugin_state state_judge(const json_t *findings, const struct arguments *arguments)
{
    double open = (double)json_array_size(findings);
    if (critical_count(findings) > 0 || range_alerts(&arguments->critical, open))
        return PLUGIN_CRITICAL;
    return range_alerts(&arguments->warning, open) ? PLUGIN_WARNING : PLUGIN_OK;
}

static int result_print(const json_t *alerts, const struct arguments *arguments)
{
    const json_t *findings = json_object_get(alerts, "findings");
    enum plugin_state state = state_judge(findings, arguments);
    CLEANUP(buffer_deinit) struct buffer out = {0};
    buffer_printf(&out, "PERFGAUGE %s - %s", state_names[state], alerts_verdict(alerts).text);
    if (json_array_size(findings) > 0) {
        struct finding worst = finding_from_json(json_array_get(findings, 0));
        buffer_append_text(&out, ": ");
        summary_append(&out, &worst, HEADLINE_SIZE);
    }
    buffer_printf(&out, " | regressions=%zu;%s;%s;0 critical=%zu;;0;0", json_array_size(findings),
                  arguments->warning.text, arguments->critical.text, critical_count(findings));
    buffer_printf(&out, " series=%.0f;;;0 learning=%.0f;;;0\n", json_get_number(alerts, "series"),
                  json_get_number(alerts, "learning"));
    details_append(&out, findings);
    return verb_print(&out) < 0 ? PLUGIN_UNKNOWN : (int)state;
}

int nagios_run(int argc, char **argv)
{
    struct arguments arguments = {{.text = "0"}, {.text = ""}, 10 * NS_PER_SEC};
    struct common_options common = arguments_parse(argc, argv, &arguments);
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    if (alerts_fetch(&common, arguments.timeout_ns, &answer, &err) < 0 ||
        alerts_check(answer.body, &err) < 0)
        return unknown_print(err.message);
    return result_print(answer.body, &arguments);
}
