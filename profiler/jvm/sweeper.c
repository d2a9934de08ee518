#include "profiler/jvm/sweeper.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/file.h"

enum {
    MOST_SEARCHES = 16,
    MOST_THREADS = 4096, /* it is among the first that a JVM starts */
};

static bool is_sweeper(pid_t pid, pid_t tid)
{
    char name[32];
    return tid > 0 && file_read_line(name, sizeof name, "/proc/%d/task/%d/comm", pid, tid) >= 0 &&
           strcmp(name, "Sweeper thread") == 0;
}

static pid_t sweeper_find(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return 0;
    pid_t found = 0;
    const struct dirent *entry;
    for (int i = 0; !found && i < MOST_THREADS && (entry = readdir(threads)); i++) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        found = is_sweeper(pid, tid) ? tid : 0;
    }
    closedir(threads);
    return found;
}

bool sweeper_has_run(struct sweeper *sweeper, pid_t pid)
{
    if (!sweeper->tid && sweeper->searches < MOST_SEARCHES) {
        sweeper->searches++;
        sweeper->tid = sweeper_find(pid);
    }
    char times[96];
    if (!sweeper->tid ||
        file_read_line(times, sizeof times, "/proc/%d/task/%d/schedstat", pid, sweeper->tid) < 0)
        return true;
    uint64_t before_ns = sweeper->cpu_ns;
    sweeper->cpu_ns = strtoull(times, NULL, 10);
    return sweeper->cpu_ns != before_ns || sweeper->cpu_ns == 0;
}
