/*
 * The distinct frames of the samples that wait to be counted. A sample holds only their numbers, so
 * each place is named once however many stacks pass through it. One thread at a time.
 */
#pragma once

#include "profiler/naming.h"

enum {
    PLACES_MAX = 16384,
    PLACES_SLOTS = 2 * PLACES_MAX,
};

enum place_kind {
    PLACE_FILE,
    PLACE_JIT,     /* memory without a file; `mapped_ns` is when its process began */
    PLACE_KERNEL,  /* it has only an address, as its offset */
    PLACE_LABEL,   /* its offset is the label's serial number */
    PLACE_TEXT,    /* its offset is a hash of its frame's text */
    PLACE_NOWHERE, /* its offset is a sample mode */
    PLACE_PROGRAM, /* no frame, but a process's main executable */
};

enum place_state {
    PLACE_PENDING,
    PLACE_DOUBTED, /* its mapping has yet to be checked against /proc */
    PLACE_REFUTED, /* /proc showed another, or none */
    PLACE_NAMED,
};

struct place {
    int frame;     /* in the window's profile, once it is named */
    uint8_t kind;  /* enum place_kind */
    uint8_t state; /* enum place_state */
    bool is_leaf;
    bool is_closed; /* what was found for it need not hold for later samples */
    struct location location;
    uint64_t address;
    int64_t first_ns; /* of its samples */
    int64_t last_ns;
};

struct places {
    struct binaries *binaries;
    size_t count;
    size_t done_count;            /* so many, from the first on, need no more naming */
    uint16_t slots[PLACES_SLOTS]; /* open addressing: a place's number plus 1, or 0 */
    struct place items[PLACES_MAX];
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `each`
#define places_for_each(each, places)                                                              \
    for (struct place *each = (places)->items; each < (places)->items + (places)->count; each++)
#define places_for_each_new(each, places)                                                          \
    for (struct place *each = (places)->items + (places)->done_count;                              \
         each < (places)->items + (places)->count; each++)
// NOLINTEND(bugprone-macro-parentheses)

/* `places` starts as zeros, and only what is used gets touched. It borrows `binaries`. */
void places_init(struct places *places, struct binaries *binaries);
void places_deinit(struct places *places);

/*
 * The number of the place that is like `wanted`, which is added if there is none; there must be
 * room. It takes a reference of its own to the binary.
 */
uint16_t places_add(struct places *places, const struct place *wanted);

/* Lets places_for_each_new() begin at the first place that has yet to be named. */
void places_note_done(struct places *places);

/* Keeps only the places that `used` holds, and changes those numbers to their new ones. */
void places_keep(struct places *places, uint16_t *used, size_t count);
