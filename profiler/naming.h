/*
 * Deciding when a file has to be read, and whether what was read holds for a given mapping.
 * One thread at a time.
 */
#pragma once

#include "model/profile.h"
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
};

/* Whether its name, or that it has none, is known without reading the file. */
bool location_is_known(const struct location *location);

/* Whether the file was read so lately, for its size, that it should be left alone for now. */
bool naming_should_wait(const struct binary *binary, int64_t now_ns);

/* Whether the file is known to be small, and was read long enough ago to be read out of turn. */
bool naming_is_cheap(const struct binary *binary, int64_t now_ns);

/* Reads what is missing for locations in one binary, which come in order of offset. */
void naming_learn(struct readers *readers, const struct location *const *locations, size_t count,
                  int64_t deadline_ns);

/* Valid until the next call for the same binary. */
struct frame location_frame(const struct location *location);
