/*
 * The samples that wait for their names and their runs, and how they then go into a profile. One
 * thread at a time.
 */
#pragma once

#include "base/map.h"
#include "profiler/engine.h"
#include "profiler/places.h"

enum {
    BATCH_MAX_SAMPLES = OWNERS_MAX_ORIGINS,
    BATCH_MAX_NUMBERS = 1 << 17,
    /* A window with this many samples is worth tables that a small node cannot afford. */
    BATCH_CROWD_SAMPLES = 16384,
    BATCH_KNOWN_STACKS = 24576,
    SAMPLE_MAX_PLACES = 1168,
};

/*
 * Its places lie in the batch's `numbers`: `depth` frames, the leaf first, then its label and its
 * program if it has them.
 */
struct waiting_sample {
    struct origin origin;
    uint64_t weight;
    uint64_t run;
    const char *cut_off; /* why its callers are missing, or NULL */
    uint32_t first;
    uint16_t depth;
    bool has_role : 1; /* its last frame is the role of a JVM's own thread */
    bool has_label : 1;
    bool has_program : 1;
    bool has_callers : 1; /* they were asked for */
    bool is_run_settled : 1;
};

struct batch {
    struct profile *profile; /* the open window's, in which the places have their frames */
    struct map stacks;       /* some of that one's, by a hash of their frames */
    engine_ask_fn *ask;
    void *ask_context;
    size_t count;
    size_t number_count;
    struct waiting_sample samples[BATCH_MAX_SAMPLES];
    uint16_t numbers[BATCH_MAX_NUMBERS];
    struct origin origins[BATCH_MAX_SAMPLES];
    uint64_t runs[BATCH_MAX_SAMPLES];
    struct places places;
};

/* Whether there is room for the largest sample. */
bool batch_has_room(const struct batch *batch);

/* Half full of samples; and of those or of places. */
bool batch_has_many_samples(const struct batch *batch);
bool batch_is_half_full(const struct batch *batch);

/* Begins a sample, whose places must follow. */
struct waiting_sample *batch_begin(struct batch *batch, const struct record *sample);
struct place *batch_push(struct batch *batch, const struct place *wanted);

/* Asks whose the samples up to `until_ns` are. After `final_ns`, no owner is not yet final. */
void batch_attribute(struct batch *batch, int64_t until_ns, int64_t final_ns);

/* How many samples have a frame in the binary that has yet to be named. */
size_t batch_count_needing(const struct batch *batch, const struct binary *binary);

/* Moves into the profile the samples up to `until_ns` whose frames are all named. */
void batch_count(struct batch *batch, int64_t until_ns);

/* Drops the places that no sample waits in. Until then, they spare later samples the naming. */
void batch_tidy(struct batch *batch);

/* Adds the samples up to `until_ns` to another profile, as far as they are named. They stay. */
void batch_copy(struct batch *batch, int64_t until_ns, struct profile *into);

/* Goes on with `next` as its profile, and returns the one that it had. */
struct profile *batch_swap_profile(struct batch *batch, struct profile *next);
