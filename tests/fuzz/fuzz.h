/*
 * What a fuzz target is made of. A target is a row of parsers, and an input's first byte picks one
 * by its place, so new ones go at the end. libfuzzer.c and quick.c drive the same targets.
 */
#pragma once

#include <string.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/error.h"
#include "model/profile.h"

/* Files in /proc/FUZZ_PID are opened in the folder "process" instead. No real pid is so high. */
#define FUZZ_PID 9999999

struct seeds;

struct fuzz_parser {
    const char *name;
    /* The bytes end where their block does. Returns whether the parser took them as good. */
    bool (*run)(struct cursor input);
    /* Where the seeds come from: texts, which end in NULL, or a function, or both. */
    const char *const *texts;
    void (*sow)(struct seeds *seeds);
};

struct fuzz_target {
    const char *name;
    const struct fuzz_parser *parsers;
    size_t count;
};

#define FUZZ_TARGET(name, parsers)                                                                 \
    static const struct fuzz_target name##_target = {#name, parsers, ARRAY_SIZE(parsers)};         \
    __attribute__((                                                                                \
        used, retain,                                                                              \
        section("fuzz_targets"))) static const struct fuzz_target *const name##_pointer =          \
        &name##_target

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* `bytes` is what the parser's `run` will get. */
void seeds_add(struct seeds *seeds, const void *bytes, size_t size);

/* Adds the buffer's bytes, and frees them. */
void seeds_take(struct seeds *seeds, struct buffer *bytes);

/* A rule that holds for every input. */
#define require(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* The rest of the input as a string in a block of its own size, to be freed. */
char *fuzz_text(struct cursor input);

/* Takes the bytes before the next `mark`, and the mark; or all that is left. */
struct cursor fuzz_until(struct cursor *input, char mark);

/* Takes two bytes of length, and as many of that many bytes as there are. */
struct cursor fuzz_piece(struct cursor *input);
void fuzz_put_piece(struct buffer *out, const void *bytes, size_t size);

/* Writes a file and its parents in the scratch folder, which is the current one. */
void fuzz_write(const char *path, struct cursor content);
void fuzz_write_text(const char *path, const char *text);

/* A file in memory, for the caller to close. */
int fuzz_memory_file(struct cursor content);

bool is_printable(const char *text);

/* A refusal has a negative code and says why. `err` started empty. */
static inline bool is_taken(int status, const struct error *err)
{
    require(status == 0 || (status < 0 && err->message[0]));
    return status == 0;
}

/* A small profile with every kind of frame, two runs and a build. */
struct profile *fuzz_profile(void);

/* Its names are printable and short, callers come first, and the tallies add up. */
void profile_require_sound(const struct profile *profile);
