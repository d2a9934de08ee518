/* What the two drivers, libfuzzer.c and quick.c, share. */
#pragma once

#include "tests/fuzz/fuzz.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker names them
extern const struct fuzz_target *const __start_fuzz_targets[], *const __stop_fuzz_targets[];
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Whole inputs, each with its first byte. It starts as {0}. */
struct seeds {
    struct buffer *inputs;
    size_t count;
    uint8_t parser;
};

/* Adds one parser's seeds. */
void seeds_collect(struct seeds *seeds, const struct fuzz_target *target, size_t parser);
void seeds_deinit(struct seeds *seeds);

/* Goes to a new scratch folder in $TMPDIR, which is removed at exit, and sets the time zone. */
void driver_start(void);

/* Aborts if the input takes too much CPU time. Returns whether its parser took it as good. */
bool driver_run(const struct fuzz_target *target, const uint8_t *bytes, size_t size);
