/*
 * The rule for an address in a mapping: from the cache, or else from the very file that was mapped.
 * Processes that map one file share its rules. One thread at a time.
 */
#pragma once

#include "profiler/unwind/frame.h"
#include "profiler/unwind/rule.h"
#include "profiler/unwind/unwinder.h"

struct rule_request {
    pid_t pid;
    pid_t tid;
    int64_t deadline_ns;
    /* NULL at the start of each walk. They spare looking a file up again for the next frame. */
    const struct mapping *last_mapping;
    struct known_file *last_file;
    bool is_by_stack_pointer; /* rules_find_for()'s own */
};

struct rules;

/* Borrows both. NULL if memory runs out. */
struct rules *rules_create(const struct machine *machine, struct readers *readers);
void rules_destroy(struct rules *rules);

/*
 * Valid until the next call. NULL if the file cannot be read; RULE_NONE if it has no rule there.
 * Where the rule needs a frame pointer that `frame` lacks, it gives one that does without.
 */
const struct rule *rules_find_for(struct rules *rules, struct rule_request *request,
                                  const struct walked_frame *at, const struct registers *frame);

void rules_let_go(struct rules *rules);
struct unwinder_counts rules_count(const struct rules *rules);
