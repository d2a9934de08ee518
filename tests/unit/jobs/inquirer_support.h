/* Real processes in plain folders, and an inquirer to ask about them. */
#pragma once

#include "jobs/identity/inquirer.h"

#define VARIABLES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define NO_VARIABLES ((const char *const[]){NULL})

/* It ends with the test. */
struct actor {
    const char *folder;           /* that lists it, below the test's own; or NULL */
    const char *const *variables; /* or NULL */
    const char *command;          /* "solver" unless it is set */
    const char *title;
    uid_t uid; /* to change to, unless it is 0 */
};

/* Returns once the kernel has begun to load the program. */
pid_t actor_start(struct actor actor);
void actor_list(const char *folder, pid_t pid);
void actor_end(pid_t pid);

/* A uid that is not root's, and that this test can give an actor. */
uid_t some_user(void);

struct desk {
    struct event_base *loop;
    struct layouts *layouts;
    struct inquirer *inquirer;
    size_t count;
    struct inquiry_finding last;
};

struct desk *desk_open(const char *config);
void desk_close(struct desk *desk);
DEFINE_CLEANUP(desk_close, struct desk *)

/* Runs the loop until there have been this many findings in all. */
void desk_await(struct desk *desk, size_t count);

/* Asks about the job at a path, which is known as `known` or else by the path alone. */
struct inquiry_finding desk_ask_folder(struct desk *desk, const char *path, const struct job *known,
                                       pid_t hint);
void desk_ask_process(struct desk *desk, pid_t pid);

/* `expected` is "ID|ALIAS|NAME". */
void assert_job(const struct job *job, const char *expected);
