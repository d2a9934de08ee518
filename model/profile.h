/*
 * Where the samples of a stretch of time fell: named frames, the stacks made of them, and a count
 * for each stack. Stacks form a tree, each one a frame on top of its caller's stack.
 *
 * A profile is bounded. What does not fit is counted under the frame "[overflow]", so the shares of
 * the others stay true. Names are cut to a limit and made printable on the way in. One thread at a
 * time; pointers into a profile last until it next changes.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/error.h"

enum {
    PROFILE_MAX_FRAMES = 16384,
    PROFILE_MAX_STACKS = 65536,
    PROFILE_MAX_NAME_BYTES = 1 << 20, /* all names together */
    PROFILE_MAX_NAME = 4095,
    PROFILE_NO_CALLER = -1,
};

#define FRAME_UNKNOWN "[unknown]"
#define FRAME_OVERFLOW "[overflow]"
#define BINARY_KERNEL "[kernel]"

struct frame {
    const char *function;
    const char *binary; /* the file's name without its folder, or a word in brackets */
};

struct tally {
    uint64_t samples;
    uint64_t weight; /* the events that they stand for; nanoseconds on a clock */
};

struct profile;

/* NULL if memory runs out. */
struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_CLEANUP(profile_destroy, struct profile *)

/* The stack that is `frame` on top of `caller`. Never fails: see "[overflow]" above. */
int profile_stack(struct profile *profile, int caller, struct frame frame);

void profile_add(struct profile *profile, int stack, struct tally tally);

/* Stacks are numbered from 0, each after its caller. */
int profile_stack_count(const struct profile *profile);
int profile_stack_caller(const struct profile *profile, int stack);
struct frame profile_stack_frame(const struct profile *profile, int stack);
struct tally profile_stack_tally(const struct profile *profile, int stack);

struct tally profile_total(const struct profile *profile);
struct tally profile_overflow(const struct profile *profile);

/* A compact, versioned byte form. Decoding trusts nothing in it. */
void profile_encode(const struct profile *profile, struct buffer *out);
int profile_decode(const void *bytes, size_t size, struct profile **out, struct error *err);
