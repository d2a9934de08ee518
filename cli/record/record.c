#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/record/command.h"
#include "cli/record/sign.h"
#include "cli/record/summary.h"
#include "cli/record/wall_summary.h"
#include "cli/shared/verb.h"
#include "host/clock.h"
#include "host/family.h"
#include "host/output.h"
#include "host/scribe.h"

enum {
    MAX_OLD_FILES = 100000,
};

struct session {
    struct order order;
    bool is_json;
    struct take *take; /* NULL once the recording is over */
    struct command command;
    struct scribe scribe;
    int signal_fd;
    int sign_fd;
    struct progress_line progress;
};

static void session_deinit_at_exit(struct session *session)
{
    command_abandon(&session->command);
    scribe_deinit(&session->scribe);
    take_destroy(session->take);
    fd_close(&session->signal_fd);
    fd_close(&session->sign_fd);
}

/* A command has a group of its own, so what is meant for ours must be passed on. */
static int signals_watch(const struct order *order, sigset_t *before)
{
    static const int always[] = {SIGINT, SIGTERM, SIGN_STOP_SIGNAL, SIGPIPE, SIGTTOU, SIGXFSZ};
    static const int for_command[] = {SIGCHLD, SIGQUIT, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH};
    int numbers[ARRAY_SIZE(always) + ARRAY_SIZE(for_command) + 1];
    memcpy(numbers, always, sizeof always);
    size_t count = ARRAY_SIZE(always);
    for (size_t i = 0; order->command && i < ARRAY_SIZE(for_command); i++)
        numbers[count++] = for_command[i];
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        numbers[count++] = SIGHUP; /* unless under nohup */
    sigprocmask(SIG_BLOCK, NULL, before);
    return process_watch_signals(numbers, count);
}

static const char *ending_of(int number)
{
    switch (number) {
    case SIGINT:
        return "Ctrl-C (SIGINT)";
    case SIGTERM:
        return "SIGTERM";
    case SIGHUP:
        return "SIGHUP";
    case SIGN_STOP_SIGNAL:
        return "perfgauge stop";
    default:
        return NULL;
    }
}

static bool is_for_command(const struct session *session, int number)
{
    if (number == SIGINT || number == SIGTERM)
        return !session->take;
    return number != SIGN_STOP_SIGNAL && number != SIGPIPE && number != SIGTTOU &&
           number != SIGXFSZ;
}

static void signals_take(struct session *session)
{
    struct signalfd_siginfo received;
    while (poll(&(struct pollfd){session->signal_fd, POLLIN, 0}, 1, 0) > 0 &&
           read(session->signal_fd, &received, sizeof received) > 0) {
        int number = (int)received.ssi_signo;
        if (session->take && ending_of(number))
            take_end(session->take, clock_monotonic_ns(), ending_of(number));
        progress_line_clear(&session->progress);
        if (number == SIGCHLD)
            command_check(&session->command);
        else if (session->order.command && is_for_command(session, number))
            command_signal(&session->command, number);
    }
}

/* It fails only while the command has not begun in earnest. */
static int session_step(struct session *session, struct error *err)
{
    struct command *command = &session->command;
    take_wait(session->take, session->signal_fd);
    signals_take(session);
    if (command->has_ended)
        take_end(session->take, clock_monotonic_ns(), "the command's exit");
    int status = take_advance(session->take, command->is_traced, err);
    if (status == 0 && command->hold == HOLD_LOADED && !take_has_ended(session->take))
        status = take_check_function(session->take, err);
    if (status < 0 && command->is_traced)
        return status;
    if (status < 0) {
        progress_line_clear(&session->progress);
        log_warning("going on without --until-entry: %s", err->message);
    }
    command_resume(command, true);
    progress_line_draw(&session->progress, &session->order, take_progress(session->take));
    return 0;
}

static void subject_describe(const struct order *order, char *out, size_t size)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (char **word = order->command; word && *word; word++)
        buffer_printf(&text, "%s%s", text.size ? " " : "", *word);
    if (order->pid)
        buffer_printf(&text, "pid %d", order->pid);
    if (order->job)
        buffer_printf(&text, "job %s", order->job);
    if (!text_copy(out, size, buffer_text(&text)))
        text_copy(out + size - sizeof "...", sizeof "...", "...");
}

/* Moves a file to the first free name of PATH.old, PATH.old2 and so on. */
static int old_file_keep(const char *path, char *kept, size_t size)
{
    struct stat info;
    for (int number = 1; number < MAX_OLD_FILES; number++) {
        snprintf(kept, size, "%s.old%.0d", path, number > 1 ? number : 0);
        if (lstat(kept, &info) < 0)
            return errno == ENOENT && rename(path, kept) == 0 ? 0 : last_errno();
    }
    return -EEXIST;
}

/* It runs in the scribe. */
static int file_save(const char *path, const struct buffer *bytes, struct error *err)
{
    CLEANUP(free) char *target = output_is_descriptor(path) ? NULL : realpath(path, NULL);
    struct stat info;
    if (!target || stat(target, &info) < 0 || !S_ISREG(info.st_mode) || info.st_size == 0)
        return output_write(path, bytes, err);
    char kept[PATH_MAX + 16];
    int status = old_file_keep(target, kept, sizeof kept);
    if (status < 0)
        return error_errno(err, status, "cannot move the earlier %s out of the way", path);
    status = output_write(target, bytes, err);
    if (status == 0 || rename(kept, target) < 0)
        log_info("the earlier %s is kept as %s", path, kept);
    return status;
}

static int recording_save(struct session *session, json_t **summary, struct error *err)
{
    const struct order *order = &session->order;
    CLEANUP(recording_deinit) struct recording recording = {0};
    TEXT_COPY(recording.name, order->name);
    TEXT_COPY(recording.host, order->host);
    subject_describe(order, recording.subject, sizeof recording.subject);
    int status = take_finish(session->take, &recording, err);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    if (status == 0 && recording_encode(&recording, &bytes) < 0)
        status = error_no_memory(err);
    if (status == 0)
        status = scribe_write(&session->scribe, &bytes, err);
    if (status == 0 && !(*summary = summary_make(&recording, order->path, bytes.size)))
        status = error_no_memory(err);
    if (status == 0 && order->is_wall &&
        wall_summary_add(*summary, &recording, order, take_progress(session->take).wall) < 0) {
        json_decref(TAKE(*summary));
        status = error_no_memory(err);
    }
    return status;
}

static void entries_report(const struct session *session, json_t *summary)
{
    const struct order *order = &session->order;
    struct take_progress progress = take_progress(session->take);
    if (!order->function)
        return;
    uint64_t entries = MIN(progress.entries, order->entries);
    json_object_set_new(summary, "entries",
                        progress.is_armed ? json_integer((json_int_t)entries) : json_null());
    if (!progress.is_armed)
        log_warning("the function \"%s\" was not found while the program ran", order->function);
    else if (entries < order->entries)
        log_info("%" PRIu64 " entries of %s were counted, not %" PRIu64, entries, order->function,
                 order->entries);
}

static int session_conclude(struct session *session)
{
    progress_line_clear(&session->progress);
    CLEANUP(json_decref) json_t *summary = NULL;
    struct error err;
    int status = recording_save(session, &summary, &err);
    if (status < 0)
        summary = json_pack("{so}", "error", json_from_text(err.message));
    else
        entries_report(session, summary);
    /* A signal that came twice, as from timeout(1), must not reach the command. */
    signals_take(session);
    sign_take_down(&session->sign_fd, summary);
    take_destroy(TAKE(session->take));
    if (status < 0)
        return verb_fail(status, &err);
    if (session->is_json && session->order.command)
        putchar('\n'); /* the command's own output may not have ended its line */
    if (session->is_json)
        return verb_finish(verb_print_json(TAKE(summary)));
    summary_show(summary, session->order.path);
    return STATUS_FINE;
}

static int command_await(struct session *session)
{
    struct command *command = &session->command;
    if (!command->has_ended)
        log_info("the command runs on as process %d; Ctrl-C now goes to it", command->pid);
    while (!command->has_ended) {
        command_resume(command, false);
        poll(&(struct pollfd){session->signal_fd, POLLIN, 0}, 1, -1);
        signals_take(session);
    }
    return process_exit_status(command->wait_status);
}

static int subject_prepare(struct session *session, pid_t *pid, struct error *err)
{
    const struct order *order = &session->order;
    sigset_t mask;
    if ((session->signal_fd = signals_watch(order, &mask)) < 0)
        return error_errno(err, session->signal_fd, "cannot watch for signals");
    int status =
        order->command ? command_prepare(&session->command, order->command, &mask, err) : 0;
    *pid = order->pid ? family_process_of(order->pid) : session->command.pid;
    if (order->pid && (*pid < 0 || family_process_has_ended(*pid)))
        return error_set(err, -ENODATA, "there is no process %d", order->pid);
    return status;
}

/* Takes hold of all that the filter would refuse, and enters that before a user's file is read. */
static int session_confine(struct session *session, pid_t *pid, struct error *err)
{
    const struct order *order = &session->order;
    int status = output_check(order->path, err);
    if (status == 0)
        status = subject_prepare(session, pid, err);
    /* Before the sign, which it would hold too. */
    if (status == 0)
        status = scribe_start(&session->scribe, order->path, file_save, err);
    if (status == 0 && (session->sign_fd = sign_put_up(order->name, err)) < 0)
        status = session->sign_fd;
    if (status == 0)
        status = take_find_job(session->take, err);
    if (status < 0)
        return status;
    if (order->command && order->function && (status = command_trace(&session->command)) < 0)
        log_warning("the first entries of %s may be missed, as the command cannot be held while it "
                    "loads: ptrace: %s",
                    order->function, strerror(-status));
    return verb_confine(session->command.pid, err);
}

static int session_start(struct session *session, struct error *err)
{
    const struct order *order = &session->order;
    pid_t pid = 0;
    int status = session_confine(session, &pid, err);
    if (status == 0)
        status = take_start(session->take, pid, err);
    bool is_running = !order->command;
    return status == 0 && order->function && is_running ? take_check_function(session->take, err)
                                                        : status;
}

static int session_run(struct session *session)
{
    struct error err;
    int status = session_start(session, &err);
    if (status < 0)
        return verb_fail(status, &err);
    if (session->order.command && (status = command_release(&session->command)) < 0)
        return verb_fail_command(status, session->order.command[0]);
    if (!session->order.command && !isatty(STDERR_FILENO))
        log_info("recording; `perfgauge stop %s` ends it", session->order.name);
    while (!take_has_ended(session->take))
        if ((status = session_step(session, &err)) < 0)
            return verb_fail(status, &err);
    int own_status = session_conclude(session);
    int command_status = session->order.command ? command_await(session) : 0;
    return command_status ? command_status : own_status;
}

int verb_record(int argc, char **argv)
{
    CLEANUP(config_destroy) struct config *config = NULL;
    CLEANUP(session_deinit)
    struct session session = {.command = COMMAND_NONE, .signal_fd = -1, .sign_fd = -1};
    struct common_options common = verb_parse(&order_parser, argc, argv, &session.order);
    session.is_json = common.is_json;
    int exit_status = verb_set_up(&common, &config, NULL);
    if (exit_status != STATUS_FINE)
        return exit_status;
    struct error err;
    int status = take_create(config, &session.order, &session.take, &err);
    if (status < 0)
        return status == -EINVAL ? verb_fail_config(status, &err) : verb_fail(status, &err);
    return session_run(&session);
}
