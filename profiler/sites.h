/*
 * The addresses at which one function begins in running processes. Each file is searched once. It
 * blocks for as long as the file system does. One thread at a time.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/map.h"
#include "profiler/symbols/entries.h"

struct site_finder {
    const char *function;  /* not owned */
    struct map files;      /* struct entries; emptied when it is full */
    const char *path_part; /* unless NULL, only files whose path has it are searched */
};

struct sites {
    uint64_t addresses[MAX_ENTRIES];
    size_t count;
};

void site_finder_init(struct site_finder *finder, const char *function);
void site_finder_deinit(struct site_finder *finder);

/* There may be none. It fails if the function is there but cannot be watched. */
int sites_find(struct site_finder *finder, pid_t pid, struct sites *out, struct error *err);

bool sites_have(const struct sites *sites, uint64_t address);

/*
 * Says that the process lacks the function, and what may have been meant. -ENOENT, or -EAGAIN if
 * its program can load or start other code.
 */
int sites_explain_none(struct site_finder *finder, pid_t pid, struct error *err);
