#include "agent/keeper.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "agent/agent.h"
#include "agent/capabilities.h"
#include "agent/listener.h"
#include "agent/remote.h"
#include "agent/watchdog.h"
#include "base/log.h"
#include "host/clock.h"
#include "host/process.h"
#include "host/stream.h"
#include "model/health.h"

enum {
    TAKEOVER_SECONDS = 3, /* time for a service manager to restart an agent of its own */
    MAX_RESTART_DELAY_SECONDS = 30,
    MAX_FAILURES_WITHOUT_GMOND = 8,
};
#define HEALTHY_RUN_NS (3 * NS_PER_SEC)
#define EXIT_PATIENCE_NS (3 * NS_PER_SEC)

struct keeper {
    const struct config *config;
    const char *gmond_user;
    char program[PATH_MAX]; /* by name, so that a restart picks up an upgrade */
    int channel_fd;         /* -1 once our gmond has exited or exec'd */
    int signal_fd;
    bool is_stopping;
};

static json_t *failure_greeting(const struct error *problem)
{
    CLEANUP(catalogue_release) struct catalogue *health = catalogue_create();
    if (!health || catalogue_add_health(health, NULL) < 0)
        return NULL;
    return json_pack("{so so}", "error", json_from_text(problem->message), "catalogue",
                     catalogue_to_json(health));
}

static int module_greet(int channel_fd, const char *config_path, struct config **config)
{
    CLEANUP(setup_destroy) struct setup *setup = NULL;
    struct error problem;
    int status = config_load(config_path, config, &problem);
    if (status == 0)
        status = setup_create(*config, false, &setup, &problem);
    if (status == 0)
        status = setup_check_writers(setup, NULL, &problem);
    if (status == 0)
        status = capabilities_fit_any(&problem);
    json_t *greeting = status != 0 || !setup
                           ? failure_greeting(&problem)
                           : json_pack("{ss so}", "socket", (*config)->socket, "catalogue",
                                       catalogue_to_json(setup->catalogue));
    CLEANUP(buffer_deinit) struct buffer out = {0};
    if (message_write(greeting, NULL, &out) < 0 ||
        stream_send(channel_fd, out.data, out.size, clock_monotonic_ns() + REMOTE_PATIENCE_NS) < 0)
        return -EPIPE;
    return status;
}

/* Returns early on a signal, or when gmond goes. */
static void keeper_wait(struct keeper *keeper, int64_t duration_ns)
{
    struct pollfd watched[] = {{keeper->signal_fd, POLLIN, 0}, {keeper->channel_fd, POLLRDHUP, 0}};
    if (poll(watched, 2, (int)(duration_ns / NS_PER_MS)) <= 0)
        return;
    struct signalfd_siginfo received;
    if (watched[0].revents && read(keeper->signal_fd, &received, sizeof received) > 0)
        keeper->is_stopping |= received.ssi_signo == SIGTERM || received.ssi_signo == SIGINT;
    if (watched[1].revents)
        keeper->channel_fd = -1;
}

static void keeper_sleep(struct keeper *keeper, int64_t duration_ns)
{
    int64_t deadline_ns = clock_monotonic_ns() + duration_ns;
    while (!keeper->is_stopping && clock_ms_until(deadline_ns) > 0)
        keeper_wait(keeper, clock_ms_until(deadline_ns) * NS_PER_MS);
}

static pid_t agent_spawn(const struct keeper *keeper, struct watchdog *watchdog, struct error *err)
{
    const char *argv[] = {
        "perfgauge", "agent", "--for-gmond", keeper->gmond_user, "-c", keeper->config->source,
        NULL};
    CLEANUP(close) int output_fd = watchdog_open(watchdog, clock_monotonic_ns(), err);
    if (output_fd < 0)
        return output_fd;
    return process_spawn(&(struct spawn){keeper->program, argv, NULL, -1, output_fd}, err);
}

/* Runs one agent to its end, and returns its wait status. */
static int agent_supervise(struct keeper *keeper)
{
    CLEANUP(watchdog_close) struct watchdog watchdog;
    struct error err;
    pid_t pid = agent_spawn(keeper, &watchdog, &err);
    if (pid < 0) {
        log_error("%s", err.message);
        return W_EXITCODE(1, 0);
    }
    int wait_status = 0;
    int64_t deadline_ns = 0; /* once it has been told to end */
    while (waitpid(pid, &wait_status, WNOHANG) == 0) {
        int64_t now_ns = clock_monotonic_ns();
        if (deadline_ns) {
            if (now_ns >= deadline_ns)
                kill(pid, SIGKILL);
        } else if (keeper->is_stopping) {
            deadline_ns = now_ns + EXIT_PATIENCE_NS;
            kill(pid, SIGTERM);
        } else if (watchdog_look(&watchdog, now_ns)) {
            log_error("the agent has given no sign of life for %d s, and is being killed",
                      (int)(WATCHDOG_NS / NS_PER_SEC));
            deadline_ns = now_ns;
            kill(pid, SIGKILL);
        }
        keeper_wait(keeper, deadline_ns ? NS_PER_SEC : clock_ms_until(watchdog.due_ns) * NS_PER_MS);
    }
    return wait_status;
}

/* Returns when no agent of ours is needed any more. */
static void agents_supervise(struct keeper *keeper)
{
    for (int failures = 0; !keeper->is_stopping;) {
        int64_t started_ns = clock_monotonic_ns();
        int wait_status = agent_supervise(keeper);
        if (keeper->is_stopping ||
            (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == KEEPER_AGENT_NOT_NEEDED))
            return;
        failures = clock_monotonic_ns() - started_ns < HEALTHY_RUN_NS ? failures + 1 : 0;
        if (keeper->channel_fd < 0 && failures >= MAX_FAILURES_WITHOUT_GMOND)
            return;
        int delay_seconds = MIN(1 << MIN(MAX(failures - 3, 0), 5), MAX_RESTART_DELAY_SECONDS);
        log_warning("the agent %s; restarting it in %d s", process_describe_exit(wait_status).text,
                    delay_seconds);
        keeper_sleep(keeper, delay_seconds * NS_PER_SEC);
    }
}

/* Waits while another agent has the socket. False if gmond goes first. */
static bool stand_by(struct keeper *keeper)
{
    for (int free_seconds = 0; free_seconds < TAKEOVER_SECONDS;) {
        if (keeper->is_stopping || keeper->channel_fd < 0)
            return false;
        keeper_wait(keeper, NS_PER_SEC);
        free_seconds = listener_check(keeper->config->socket, NULL) == 0 ? free_seconds + 1 : 0;
    }
    return !keeper->is_stopping && keeper->channel_fd >= 0;
}

static int keeper_serve(struct keeper *keeper)
{
    /* An agent that outlived the last gmond may have an old config or an old program. */
    const char *socket = keeper->config->socket;
    CLEANUP(message_deinit) struct message answer = {0};
    json_t *request = json_pack("{ss sI}", "request", "yield", "unless_fingerprint",
                                (json_int_t)agent_fingerprint(keeper->config));
    bool has_agent = remote_ask(socket, request, &answer, NULL) != -ECONNREFUSED;

    struct error err;
    int status = listener_check(socket, &err);
    if (status < 0 && status != -EADDRINUSE) {
        /* After SIGHUP gmond is no longer root, and the first keeper is still at work. */
        if (!has_agent)
            log_error("cannot start the agent: %s", err.message);
        return status;
    }
    if (status == 0)
        agents_supervise(keeper);
    while (stand_by(keeper))
        agents_supervise(keeper);
    return 0;
}

int keeper_run(int channel_fd, const char *config_path, const char *gmond_user)
{
    CLEANUP(config_destroy) struct config *config = NULL;
    int status = module_greet(channel_fd, config_path, &config);
    CLEANUP(buffer_deinit) struct buffer go = {0};
    if (status < 0 || stream_receive(channel_fd, &go, INT64_MAX) < 0)
        return status;
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE};
    CLEANUP(close) int signal_fd = process_watch_signals(signals, ARRAY_SIZE(signals));
    if (signal_fd < 0)
        return signal_fd;
    struct keeper keeper = {config, gmond_user, "", channel_fd, signal_fd, false};
    if (!realpath(PROCESS_SELF, keeper.program))
        return last_errno();
    malloc_trim(0); /* reading the config took far more than it left */
    return keeper_serve(&keeper);
}
