/*
 * Deciding when a file has to be read, and whether what was read holds for a given mapping.
 * One thread at a time.
 */
#pragma once

#include "profiler/binaries.h"
#include "profiler/symbols/readers.h"

enum {
    LARGE_FILE_SYMBOLS = 200000
};

/* A point in user code, and how to get at its file. */
struct location {
    struct binary *binary;
    uint64_t offset;
    int64_t mapped_ns;
    struct witness witness;
    int64_t remapped_ns; /* 0, or until when it may have been mapped anew without our knowing */
};

/* Whether what we know of its binary is true of the file as it was mapped there. */
bool location_is_vouched_for(const struct location *location);

/* Takes note of the stamp that a visit, begun at `started_ns`, found on the location's file. */
void location_vouch(const struct location *location, const struct file_stamp *stamp,
                    bool is_still_mapped, int64_t started_ns);

/* Whether its name, or that it has none, is known without reading the file. */
bool location_is_known(const struct location *location);

/* Whether the file was read so lately, for its size, that it should be left alone for now. */
bool naming_should_wait(const struct binary *binary, int64_t now_ns);

/* Whether the file is known to be small, and was read long enough ago to be read out of turn. */
bool naming_is_cheap(const struct binary *binary, int64_t now_ns);

/* Reads what is missing for locations in one binary, which come in order of offset. */
void naming_learn(struct readers *readers, const struct location *const *locations, size_t count,
                  int64_t deadline_ns);

/* Its function, valid until the next call for the same binary; or NULL. */
const char *location_name(const struct location *location);
