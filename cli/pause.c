#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "agent/remote.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/shared/layout.h"
#include "cli/shared/verb.h"
#include "host/clock.h"
#include "host/process.h"

enum {
    OPTION_FOR = 0x100,
    OPTION_END,
    RETRY_MS = 200
};

struct arguments {
    int64_t duration_ns; /* 0 for as long as the agent allows */
    bool should_end;
    char **command;
};

static error_t option_parse(int key, char *argument, struct argp_state *state)
{
    struct arguments *arguments = state->input;
    if (key == OPTION_FOR) {
        if (text_parse_duration(argument, &arguments->duration_ns) < 0 || !arguments->duration_ns)
            argp_error(state, "--for takes a time such as 90s, 5m or 2h, not \"%s\"", argument);
    } else if (key == OPTION_END) {
        arguments->should_end = true;
    } else if (key == ARGP_KEY_ARGS) {
        if (state->quoted == 0)
            argp_error(state, "put -- before a command, or --for before a time");
        arguments->command = state->argv + state->next;
    } else if (key == ARGP_KEY_SUCCESS) {
        if (arguments->should_end && (arguments->duration_ns || arguments->command))
            argp_error(state, "--end takes no time and no command");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp parser = {
    .options =
        (const struct argp_option[]){
            {"for", OPTION_FOR, "D", 0, "End the pause after D, such as 90s, 5m or 2h", 0},
            {"end", OPTION_END, NULL, 0, "End your pauses now; as root, everyone's", 0},
            {0},
        },
    .parser = option_parse,
    .args_doc = "[-- COMMAND...]",
    .doc =
        "Make the agent close all its hardware counters, so that another tool has them to itself.\v"
        "With a command, the pause lasts while it runs, and its exit status is passed on. With "
        "only --for, this returns as soon as the counters are free. With neither, the pause lasts "
        "until Ctrl-C. A pause also ends if this process is killed. It is for root and the "
        "config's pause_users.\n\n"
        "Examples:\n  perfgauge pause -- likwid-perfctr -g MEM ./solver\n  perfgauge pause --for "
        "10m",
};

struct hold {
    const char *socket;
    bool is_json;
    bool is_detached;
    int64_t until_ns; /* 0 until a time is known */
    struct remote remote;
    pid_t child;
};

/* Returns once the counters are free. */
static int hold_acquire(struct hold *hold, struct message *answer, struct error *err)
{
    json_t *request = json_pack("{ss sb}", "request", "pause", "detach", hold->is_detached);
    if (hold->until_ns)
        json_object_set_new(
            request, "seconds",
            json_real((double)(hold->until_ns - clock_monotonic_ns()) / NS_PER_SEC));
    int status = remote_open(&hold->remote, hold->socket, request, err);
    if (status == 0)
        status = remote_receive(&hold->remote, REMOTE_PATIENCE_NS, answer, err);
    if (status < 0)
        remote_close(&hold->remote);
    else
        hold->until_ns =
            clock_monotonic_ns() + (int64_t)(json_get_number(answer->body, "seconds") * NS_PER_SEC);
    return status;
}

/* With a command, standard output is the command's. */
static int confirmation_print(const struct hold *hold, const json_t *answer, bool has_command)
{
    double seconds = json_get_number(answer, "seconds");
    if (has_command) {
        log_info("the hardware counters are free while the command runs, for %s at most",
                 show_duration(seconds).text);
        return 0;
    }
    if (hold->is_json)
        return verb_print_json(json_pack("{sb sf}", "paused", true, "seconds", seconds));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(
        &text,
        hold->is_detached
            ? "Paused: the hardware counters are free for %s, or until `perfgauge pause --end`.\n"
            : "Paused: the hardware counters are free until Ctrl-C, for %s at most.\n",
        show_duration(seconds).text);
    return verb_print(&text);
}

static int command_start(char **command, pid_t *pid)
{
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int code = posix_spawnp(pid, command[0], NULL, &attributes, command, environ);
    posix_spawnattr_destroy(&attributes);
    return -code;
}

/* The exit status if the signal ends the wait, else -1. */
static int signal_take(const struct hold *hold, int signal_fd)
{
    struct signalfd_siginfo received;
    if (read(signal_fd, &received, sizeof received) <= 0)
        return -1;
    if (!hold->child)
        return STATUS_FINE;
    /* The terminal's signals reach the command by themselves. */
    if (received.ssi_signo != SIGCHLD && received.ssi_code != SI_KERNEL)
        kill(hold->child, (int)received.ssi_signo);
    int wait_status;
    if (waitpid(hold->child, &wait_status, WNOHANG) != hold->child)
        return -1;
    return process_exit_status(wait_status);
}

/* Keeps the pause, through restarts of the agent too, until the command or the time ends. */
static int hold_keep(struct hold *hold, int signal_fd)
{
    for (bool has_run_out = false;;) {
        int timeout_ms = hold->remote.fd < 0 ? RETRY_MS : clock_ms_until(hold->until_ns);
        struct pollfd watched[] = {{signal_fd, POLLIN, 0}, {hold->remote.fd, POLLIN, 0}};
        poll(watched, ARRAY_SIZE(watched), has_run_out ? -1 : timeout_ms);
        int exit_status = watched[0].revents ? signal_take(hold, signal_fd) : -1;
        if (exit_status >= 0)
            return exit_status;
        if (!has_run_out && hold->until_ns && clock_ms_until(hold->until_ns) == 0) {
            log_info("the pause has run out; the agent is counting again");
            if (!hold->child)
                return STATUS_FINE;
            has_run_out = true;
        }
        if (watched[1].revents || has_run_out)
            remote_close(&hold->remote);
        CLEANUP(message_deinit) struct message answer = {0};
        if (hold->remote.fd < 0 && !has_run_out)
            hold_acquire(hold, &answer, NULL);
    }
}

static int pause_run(struct hold *hold, char **command)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
    signal(SIGCHLD, SIG_DFL);
    CLEANUP(close) int signal_fd = process_watch_signals(signals, ARRAY_SIZE(signals));
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    if (signal_fd < 0)
        return verb_fail(error_errno(&err, signal_fd, "cannot watch for signals"), &err);
    int status = hold_acquire(hold, &answer, &err);
    if (status == -ECONNREFUSED && command)
        log_info("no agent is running on %s, so there is nothing to pause", hold->socket);
    else if (status < 0)
        return verb_fail(status, &err);
    else if ((status = confirmation_print(hold, answer.body, command)) < 0 || hold->is_detached)
        return verb_finish(status);

    if (command && (status = command_start(command, &hold->child)) < 0)
        return verb_fail_command(status, command[0]);
    return hold_keep(hold, signal_fd);
}

static int pause_end(const char *socket, bool is_json)
{
    CLEANUP(message_deinit) struct message answer = {0};
    struct error err;
    int status = remote_ask(socket, json_pack("{ss}", "request", "resume"), &answer, &err);
    if (status < 0)
        return verb_fail(status, &err);
    int ended = (int)json_get_number(answer.body, "ended");
    bool is_paused = json_get_number(answer.body, "left") > 0;
    if (is_json)
        return verb_finish(
            verb_print_json(json_pack("{sb si}", "paused", is_paused, "ended", ended)));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, "Ended %d pause%s; %s.\n", ended, ended == 1 ? "" : "s",
                  is_paused ? "another user's goes on" : "the agent is counting");
    return verb_finish(verb_print(&text));
}

int verb_pause(int argc, char **argv)
{
    struct arguments arguments = {0};
    struct common_options common = verb_parse(&parser, argc, argv, &arguments);
    CLEANUP(config_destroy) struct config *config = NULL;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;
    if (arguments.should_end)
        return pause_end(config->socket, common.is_json);
    struct hold hold = {
        .socket = config->socket,
        .is_json = common.is_json,
        .is_detached = arguments.duration_ns && !arguments.command,
        .until_ns = arguments.duration_ns ? clock_monotonic_ns() + arguments.duration_ns : 0,
        .remote = REMOTE_CLOSED,
    };
    exit_status = pause_run(&hold, arguments.command);
    remote_close(&hold.remote);
    return exit_status;
}
