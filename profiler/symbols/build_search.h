/* Looking through folders for the files of given builds. It blocks if a file system does. */
#pragma once

#include "profiler/identity.h"

enum {
    BUILD_SEARCH_MAX_ENTRIES = 100000, /* in each folder, with those below it */
    BUILD_SEARCH_MAX_DEPTH = 12,
};

/* The two may be one file. Each is NULL until it is found, and is the caller's to free. */
struct build_files {
    struct build_id id;
    char *binary; /* one that tells where in the file the code lies */
    char *debug;  /* one with a full symbol table */
};

/* Tries each folder's .build-id tree and that of /usr/lib/debug, then every file in the folders. */
void build_search(struct build_files *builds, size_t count, char *const *folders,
                  size_t folder_count);
