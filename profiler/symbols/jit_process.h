/*
 * What is known of one process's perf map: the functions that were sampled, and how long the file
 * was at which times. Lines have no time of their own. So a line names a sample only if it was
 * written before the sample and nothing has replaced it since, or if the address has never had
 * another name. It starts as {0}. One thread at a time.
 */
#pragma once

#include "profiler/symbols/jit_file.h"

enum {
    JIT_MAX_MAP_BYTES = 32 << 20, /* of a longer file, only the end is read */
    JIT_MAX_PROCESS_BYTES = 512 << 10,
    JIT_MARKS = 8,
};

struct jit_function {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* of its line */
    char *name;
};

struct jit_mark {
    int64_t time_ns;
    uint64_t size_bytes;
};

struct jit_process {
    struct jit_writer writer;
    struct stat info;                 /* of the file, as last read */
    int64_t read_ns;                  /* when that was; 0 if never */
    uint64_t read_bytes;              /* up to the end of its last whole line */
    uint64_t tail_hash;               /* of the bytes just before that */
    bool has_lost_lines;              /* so any address may have had another name */
    struct jit_mark marks[JIT_MARKS]; /* newest first */
    struct jit_function *functions;   /* in order of address, and apart */
    size_t count;
    size_t bytes;
};

/* A sample, and whether the function that is now at its address is certain to be its own. */
struct jit_question {
    struct jit_point point;
    size_t index; /* the asker's */
    bool is_answered;
};

/* Frees the functions. They are found again when they are sampled. */
void jit_process_drop_functions(struct jit_process *process);

/* Answers what needs no reading, and tells whether that was all. */
bool jit_process_recall(const struct jit_process *process, struct jit_question *questions,
                        size_t count);

/*
 * Reads the new lines, and with `may_search` goes through the old ones for functions that were not
 * sampled before. `questions` are in order of address. It blocks if the file system does.
 */
void jit_process_read(struct jit_process *process, struct jit_question *questions, size_t count,
                      bool may_search, int64_t deadline_ns);

/* Valid until the process next changes. NULL if it has no name. */
const char *jit_process_answer(const struct jit_process *process,
                               const struct jit_question *question);
