/*
 * One visit to a mapped file for the rules at one offset. Like a reading of names, a lookup owns
 * all that it uses, so it can run on a thread of its own and be left behind there.
 */
#pragma once

#include "base/cleanup.h"
#include "profiler/symbols/reach.h"
#include "profiler/unwind/eh_frame.h"

struct rule_lookup {
    struct machine machine;
    struct wanted_file wanted; /* whose path is the one below */
    uint32_t offset;
    int64_t open_until_ns;    /* a run that ends later is to close the file */
    bool is_by_stack_pointer; /* only the offset's own rule is wanted, without a frame pointer */
    bool must_reach;          /* through this witness, though the file is open */
    size_t image_room_bytes;  /* if the file's rules fit in this, they are all to be kept */

    struct reached_file file; /* stays open from one run to the next */
    struct eh_index *index;   /* or NULL; it is of the file as `file.stamp` describes it */
    struct eh_image *image;   /* the same */

    int status;
    struct rule_rows *rows; /* by offset; made by each run, for the caller to take */
    char path[];
};

/* NULL if memory runs out. */
struct rule_lookup *rule_lookup_create(const struct machine *machine,
                                       const struct wanted_file *wanted);

/* Closing the file can block too. */
void rule_lookup_destroy(struct rule_lookup *lookup);

/* Fills in `status` and `rows`, and leaves the file open only if it could be read. */
void rule_lookup_run(struct rule_lookup *lookup);

/* Fills in `rows` from the image, and so never blocks. False if that takes a run after all. */
bool rule_lookup_recall(struct rule_lookup *lookup);
