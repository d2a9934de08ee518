/*
 * The command that is recorded, as our child.
 *
 * It gets a process group of its own, so that Ctrl-C reaches us alone. If it asks for the terminal
 * it is given that, as a shell would do, and Ctrl-Z suspends both of us.
 *
 * A breakpoint needs an address, which is known only once a file is mapped. So the command can be
 * held at each system call of its dynamic loader, and is let go at the first one of its own.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum command_hold {
    HOLD_NONE,
    HOLD_LOADING, /* it waits for command_resume(), and has more to load */
    HOLD_LOADED,  /* the same for the last time; it has done nothing yet that could be seen */
};

struct command {
    pid_t pid;
    int channel_fd;
    int terminal_fd; /* open while it has the terminal from us */
    bool has_ended;
    int wait_status;
    bool is_traced; /* so it is held after each new mapping, before it can run that code */
    enum command_hold hold;
    int hold_count;
    uint64_t loader_start; /* both are 0 in a static program */
    uint64_t loader_end;
};

#define COMMAND_NONE ((struct command){.channel_fd = -1, .terminal_fd = -1})

/* Forks a child that waits to be released. Call it before any thread is started. */
int command_prepare(struct command *command, char **argv, const sigset_t *mask, struct error *err);

/* Asks for the holds above. The kernel may forbid it. */
int command_trace(struct command *command);

/* Returns once it has begun, or with why it could not. */
int command_release(struct command *command);

/* Takes in what has happened to it, after a SIGCHLD. */
void command_check(struct command *command);

void command_resume(struct command *command, bool should_hold_again);

/* Sends a signal to its group, as the terminal would have. SIGTSTP suspends us too. */
void command_signal(struct command *command, int number);

/* Kills it if it is still there. */
void command_abandon(struct command *command);
