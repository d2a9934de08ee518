/*
 * accounted [-e FOLDER | -b FOLDER] [-u UID] COMMAND...
 *
 * Runs a command, waits for it and for every orphan that it leaves, and prints what getrusage says
 * to standard error: "accounted CPU_SECONDS PAGE_FAULTS STOLEN_SECONDS". The command enters a
 * cgroup's folder before it does anything else (-e), or is born there (-b, cgroup v2 only). With
 * neither, it stays where this process is, and the figures include this process.
 *
 * STOLEN_SECONDS is the most that a hypervisor can have taken from this machine meanwhile.
 */
#include <fcntl.h>
#include <grp.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enter.h"

struct options {
    const char *entered, *born_in, *user;
};

static pid_t fork_into(const char *folder)
{
    int fd = open(folder, O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    struct clone_args arguments = {
        .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (uint64_t)fd};
    return (pid_t)syscall(SYS_clone3, &arguments, sizeof arguments);
}

static int become(const char *user)
{
    uid_t uid = (uid_t)strtoul(user, NULL, 10);
    return setgroups(0, NULL) != 0 || setgid(uid) != 0 ? -1 : setuid(uid);
}

static void execute(const struct options *options, char **command)
{
    if ((!options->entered || cgroup_enter(options->entered) == 0) &&
        (!options->user || become(options->user) == 0))
        execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

static void add_usage(int who, double *cpu_seconds, long *faults)
{
    struct rusage usage;
    getrusage(who, &usage);
    *cpu_seconds += (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                    (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    *faults += usage.ru_minflt + usage.ru_majflt;
}

static long stolen_ticks(void)
{
    char line[256] = "";
    FILE *file = fopen("/proc/stat", "re");
    if (!file)
        return 0;
    char *rest = fgets(line, sizeof line, file) ? line + sizeof "cpu" : line;
    fclose(file);
    long ticks = 0;
    for (int column = 0; column < 8; column++)
        ticks = strtol(rest, &rest, 10);
    return ticks;
}

/* The kernel rounds down to a tick, so up to one more may be hidden. */
static double stolen_seconds_since(long ticks_before)
{
    long ticks = stolen_ticks();
    return ticks == 0 ? 0 : (double)(ticks - ticks_before + 1) / (double)sysconf(_SC_CLK_TCK);
}

static int options_parse(int argc, char **argv, struct options *options)
{
    for (int letter; (letter = getopt(argc, argv, "+e:b:u:")) != -1;) {
        if (letter == 'e')
            options->entered = optarg;
        else if (letter == 'b')
            options->born_in = optarg;
        else if (letter == 'u')
            options->user = optarg;
        else
            return -1;
    }
    return optind < argc ? 0 : -1;
}

int main(int argc, char **argv)
{
    struct options options = {0};
    if (options_parse(argc, argv, &options) != 0) {
        fputs("usage: accounted [-e FOLDER | -b FOLDER] [-u UID] COMMAND...\n", stderr);
        return 2;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    long ticks_before = stolen_ticks();
    pid_t child = options.born_in ? fork_into(options.born_in) : fork();
    if (child < 0) {
        perror("accounted");
        return 1;
    }
    if (child == 0)
        execute(&options, argv + optind);

    int result = 1;
    int status;
    for (pid_t ended; (ended = wait(&status)) > 0;)
        if (ended == child && WIFEXITED(status))
            result = WEXITSTATUS(status);
    double stolen_seconds = stolen_seconds_since(ticks_before);
    double cpu_seconds = 0;
    long faults = 0;
    add_usage(RUSAGE_CHILDREN, &cpu_seconds, &faults);
    if (!options.entered && !options.born_in)
        add_usage(RUSAGE_SELF, &cpu_seconds, &faults);
    fprintf(stderr, "accounted %.6f %ld %.3f\n", cpu_seconds, faults, stolen_seconds);
    return result;
}
