/* What all verbs share: their options, exit statuses and ways of reporting. */
#pragma once

#include <argp.h>

#include "agent/setup.h"
#include "model/json.h"

enum exit_status {
    STATUS_FINE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2, /* or a bad config */
    STATUS_NO_AGENT = 3,
    STATUS_NO_DATA = 4,
    STATUS_REGRESSION = 5,
    STATUS_CANNOT_RUN = 126, /* a user's command; these two are the shell's */
    STATUS_NOT_FOUND = 127,
};

/* Each gets the arguments from its own name on, and returns the exit status. */
int verb_agent(int argc, char **argv);
int verb_alerts(int argc, char **argv);
int verb_detect(int argc, char **argv);
int verb_diff(int argc, char **argv);
int verb_doctor(int argc, char **argv);
int verb_events(int argc, char **argv);
int verb_export(int argc, char **argv);
int verb_history(int argc, char **argv);
int verb_job(int argc, char **argv);
int verb_jobs(int argc, char **argv);
int verb_keeper(int argc, char **argv);
int verb_metrics(int argc, char **argv);
int verb_pause(int argc, char **argv);
int verb_profiler(int argc, char **argv);
int verb_reload(int argc, char **argv);
int verb_report(int argc, char **argv);
int verb_record(int argc, char **argv);
int verb_status(int argc, char **argv);
int verb_stop(int argc, char **argv);
int verb_top(int argc, char **argv);

struct common_options {
    const char *config_path; /* NULL for the default */
    bool is_json;
    bool wants_all_presets;
};

/* Parses the verb's own options into `input`, and -c and --json. Bad usage and --help end here. */
struct common_options verb_parse(const struct argp *own, int argc, char **argv, void *input);

/* For a parser: the option's whole number, within bounds. */
uint64_t verb_parse_number(const struct argp_state *state, const char *option, const char *text,
                           uint64_t least, uint64_t most);

/* To be called before events are looked up in order to be opened. */
void verb_prepare_lookups(void);

/* Loads the config, and applies it to the node unless `setup` is NULL. Returns the exit status. */
int verb_set_up(const struct common_options *common, struct config **config, struct setup **setup);

/*
 * Puts the agent's socket in PATH_MAX bytes, and returns the exit status. A config that has been
 * broken since its agent read it still leads there.
 */
int verb_find_agent(const struct common_options *common, char *socket);

/*
 * Before a user's file is read: sandbox_enter_as_parent(), only once. Where there is no seccomp it
 * goes on without.
 */
int verb_confine(pid_t child, struct error *err);

/* These log the error and return the exit status for it. */
int verb_fail(int status, const struct error *err);
int verb_fail_config(int status, const struct error *err);
int verb_fail_command(int status, const char *program);

/* Prints one line and gives up `json`. Returns 0 or a negative errno; so does the next. */
int verb_print_json(json_t *json);
int verb_print(const struct buffer *text);

/* The exit status after one of those two. */
int verb_finish(int print_status);
