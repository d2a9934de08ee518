/*
 * The text of a perf map: lines of "START SIZE NAME", with the numbers in hex. A line replaces all
 * earlier ones that it overlaps. Reading takes constant memory, and blocks if the file system does.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/profile.h"

struct perf_map_line {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file, of the name */
    uint64_t name_hash;
    size_t name_bytes;
};

/* The lines that begin at `from` or later and have their newline before `to`. */
struct perf_map_part {
    int fd;
    uint64_t from;
    uint64_t to;
    int64_t deadline_ns;
};

typedef void perf_map_visit_fn(const struct perf_map_line *line, void *context);

/* Passes over what is no such line. Returns where the next part should begin, or -errno. */
int64_t perf_map_scan(const struct perf_map_part *part, perf_map_visit_fn *visit, void *context);

/* What a map says of one address. Set `address` and leave the rest zero. */
struct perf_map_spot {
    uint64_t address;
    bool is_named; /* by `line`, which no later line has replaced */
    struct perf_map_line line;
    uint64_t since; /* where it took that name over from another; 0 if it has had no other */
};

/* `spots` are in order of address. Returns what perf_map_scan() does. */
int64_t perf_map_find(const struct perf_map_part *part, struct perf_map_spot *spots, size_t count);

/* The line's name, to be freed. NULL if it is empty, or the file no longer has it there. */
char *perf_map_name(int fd, const struct perf_map_line *line);
