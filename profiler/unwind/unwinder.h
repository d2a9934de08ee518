/*
 * From a thread's registers and a copy of the top of its stack to the addresses of its callers, by
 * the `.eh_frame` rules of the files that it has mapped, or else by frame pointers. One thread at a
 * time.
 */
#pragma once

#include "profiler/mappings.h"
#include "profiler/symbols/readers.h"
#include "profiler/unwind/machine.h"

enum {
    UNWIND_MAX_FRAMES = 1024
};

/* Why a walk ended. */
enum walk_end {
    WALK_WHOLE,
    WALK_COPY_TOO_SHORT,
    WALK_TOO_DEEP,
    WALK_NO_RULES,     /* the code has none, and no frame pointer to go by */
    WALK_UNREADABLE,   /* its file could not be read */
    WALK_UNKNOWN_CODE, /* an address is in no mapping that we know */
    WALK_BAD_STACK,    /* the rules lead nowhere */
    WALK_32_BIT,
    WALK_JAVA_CHANGED, /* a method is gone, or its JVM */
    WALK_JAVA_UNSURE,  /* no caller of a JVM's frame could be proved */
    WALK_JAVA_ON_HEAP, /* a virtual thread's callers are not on the stack */
};

struct walked_frame {
    /* Where the thread is, or inside the call that it will return from: what is to be named. */
    uint64_t address;
    const struct mapping *mapping; /* NULL only in the first, or with a name */
    struct frame name;             /* from a guide, in place of the two above; else zeros */
    uint64_t key;                  /* the same for the same name */
};

struct walk {
    struct walked_frame frames[UNWIND_MAX_FRAMES]; /* the leaf first */
    size_t count;
    enum walk_end end;
    size_t used_bytes; /* of the copy, up to the last frame */
};

struct unwinder_counts {
    uint64_t lookups; /* visits to files, for rules that were not cached */
    uint64_t dropped; /* rows of rules, and files, that had to make room */
};

struct guide;
struct unwinder;

/* Borrows `readers`. NULL if memory runs out. */
struct unwinder *unwinder_create(struct readers *readers);
struct unwinder *unwinder_create_for(const struct machine *machine, struct readers *readers);
void unwinder_destroy(struct unwinder *unwinder);

/*
 * `sample` has user registers, and `mappings` are its process's at that time. Rules that are not
 * cached are read from the file that ran, waiting until `deadline_ns` at most. It never gives a
 * frame that it is not sure of.
 */
void unwinder_walk(struct unwinder *unwinder, const struct record *sample,
                   const struct mappings *mappings, int64_t deadline_ns, struct walk *out);

/* The same, with a guide for the code that no file holds, or NULL. */
void unwinder_walk_guided(struct unwinder *unwinder, const struct record *sample,
                          const struct mappings *mappings, const struct guide *guide,
                          int64_t deadline_ns, struct walk *out);

/*
 * Closes the files that walks have opened. To be called after each batch of samples. A file that
 * the readers refuse for now, as its folder hangs, is left for the next call.
 */
void unwinder_let_go(struct unwinder *unwinder);

struct unwinder_counts unwinder_count(const struct unwinder *unwinder);
