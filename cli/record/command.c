#include "cli/record/command.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cursor.h"
#include "base/log.h"
#include "host/file.h"
#include "host/maps.h"

enum {
    MAX_HOLDS = 50000,
    SYSCALL_STOP = SIGTRAP | 0x80,
    EXEC_STOP = SIGTRAP | PTRACE_EVENT_EXEC << 8,
};

__attribute__((noreturn)) static void child_run(int channel_fd, char **argv, const sigset_t *mask,
                                                sighandler_t on_child)
{
    char word;
    if (read(channel_fd, &word, 1) == 1) {
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvp(argv[0], argv);
        int status = last_errno();
        send(channel_fd, &status, sizeof status, MSG_NOSIGNAL);
    }
    _exit(127);
}

int command_prepare(struct command *command, char **argv, const sigset_t *mask, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, last_errno(), "cannot start %s", argv[0]);
    command->channel_fd = ends[0];
    CLEANUP(close) int child_fd = ends[1];
    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, last_errno(), "cannot start %s", argv[0]);
    if (pid == 0) {
        close(command->channel_fd);
        child_run(child_fd, argv, mask, on_child);
    }
    command->pid = pid;
    setpgid(pid, pid);
    return 0;
}

int command_trace(struct command *command)
{
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    command->is_traced = ptrace(PTRACE_SEIZE, command->pid, NULL, options) == 0;
    return command->is_traced ? 0 : last_errno();
}

int command_release(struct command *command)
{
    int status = 0;
    if (send(command->channel_fd, "", 1, MSG_NOSIGNAL) < 0 ||
        TEMP_FAILURE_RETRY(read(command->channel_fd, &status, sizeof status)) < 0)
        status = last_errno();
    fd_close(&command->channel_fd);
    return status;
}

static uint64_t loader_base_of(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", pid);
    CLEANUP(buffer_deinit) struct buffer pairs = {0};
    file_read(path, 1 << 16, &pairs);
    for (struct cursor cursor = cursor_over(pairs.data, pairs.size); cursor.left > 0;) {
        uint64_t key = cursor_u64(&cursor);
        uint64_t value = cursor_u64(&cursor);
        if (key == AT_BASE)
            return value;
    }
    return 0;
}

static void on_mapping(const struct map_entry *mapping, void *context)
{
    struct command *command = context;
    if (command->loader_end || !mapping->is_executable || mapping->start < command->loader_start)
        return;
    command->loader_end = mapping->end;
    /* musl's loader is its C library too, so no system call would tell the end of the loading. */
    if (strstr(mapping->path, "musl"))
        command->hold_count = MAX_HOLDS;
}

static enum command_hold hold_at_exec(struct command *command)
{
    command->loader_start = loader_base_of(command->pid);
    command->loader_end = 0;
    if (!command->loader_start)
        return HOLD_LOADED;
    maps_read(command->pid, on_mapping, command);
    return HOLD_LOADING;
}

/* The last field of the file is the program counter. */
static enum command_hold hold_at_syscall(const struct command *command)
{
    char line[256];
    file_read_line(line, sizeof line, "/proc/%d/syscall", command->pid);
    const char *last = strrchr(line, ' ');
    uint64_t address = last ? strtoull(last, NULL, 16) : command->loader_start;
    bool is_in_loader = address >= command->loader_start && address < command->loader_end;
    return is_in_loader ? HOLD_LOADING : HOLD_LOADED;
}

static void terminal_take_back(struct command *command)
{
    if (command->terminal_fd >= 0)
        tcsetpgrp(command->terminal_fd, getpgrp());
    fd_close(&command->terminal_fd);
}

static bool terminal_hand_over(struct command *command)
{
    CLEANUP(close) int fd = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || tcgetpgrp(fd) != getpgrp())
        return false;
    log_info("the command wants the terminal, so Ctrl-C goes to it from now on");
    if (tcsetpgrp(fd, command->pid) < 0)
        return false;
    fd_close(&command->terminal_fd);
    command->terminal_fd = fd_take(&fd);
    return true;
}

/* The shell knows only of us, so we stop in the command's place, and wake it when we are woken. */
static void suspension_share(struct command *command, int number)
{
    bool wants_terminal = number == SIGTTIN || number == SIGTTOU;
    if (!wants_terminal && (number != SIGTSTP || command->terminal_fd < 0))
        return;
    if (!wants_terminal || !terminal_hand_over(command)) {
        terminal_take_back(command);
        raise(SIGSTOP);
    }
    kill(-command->pid, SIGCONT);
}

static void trace_end(struct command *command, long signal_number)
{
    ptrace(PTRACE_DETACH, command->pid, NULL, signal_number);
    command->is_traced = false;
}

/* A signal that comes while it is traced ends the tracing, and is then delivered as it was. */
static void stop_take(struct command *command, int wait_status)
{
    int cause = wait_status >> 8;
    siginfo_t info;
    if (cause == EXEC_STOP)
        command->hold = hold_at_exec(command);
    else if (cause == SYSCALL_STOP)
        command->hold = hold_at_syscall(command);
    else if (ptrace(PTRACE_GETSIGINFO, command->pid, NULL, &info) == 0)
        trace_end(command, cause >> 8 ? 0 : cause);
    else
        suspension_share(command, cause);
}

void command_check(struct command *command)
{
    int wait_status;
    while (!command->has_ended &&
           waitpid(command->pid, &wait_status, WNOHANG | WUNTRACED) == command->pid) {
        if (WIFSTOPPED(wait_status)) {
            stop_take(command, wait_status);
            continue;
        }
        terminal_take_back(command);
        command->hold = HOLD_NONE;
        command->has_ended = true;
        command->wait_status = wait_status;
    }
}

void command_resume(struct command *command, bool should_hold_again)
{
    if (command->hold == HOLD_NONE)
        return;
    if (should_hold_again && command->hold == HOLD_LOADING && ++command->hold_count < MAX_HOLDS)
        ptrace(PTRACE_SYSCALL, command->pid, NULL, NULL);
    else
        trace_end(command, 0);
    command->hold = HOLD_NONE;
}

void command_signal(struct command *command, int number)
{
    if (command->has_ended)
        return;
    /* It may have left its group, as a shell does. */
    pid_t target = getpgid(command->pid) == command->pid ? -command->pid : command->pid;
    kill(target, number);
    if (number == SIGTSTP) {
        raise(SIGSTOP);
        kill(target, SIGCONT);
    }
}

void command_abandon(struct command *command)
{
    fd_close(&command->channel_fd);
    if (!command->pid || command->has_ended)
        return;
    kill(command->pid, SIGKILL);
    while (waitpid(command->pid, &command->wait_status, 0) > 0 && WIFSTOPPED(command->wait_status))
        continue;
    command->has_ended = true;
}
