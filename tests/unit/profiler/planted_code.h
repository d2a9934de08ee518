/* ELF files with hand-written unwind rules, and threads that stand in their code. */
#pragma once

#include "base/buffer.h"
#include "profiler/unwind/unwinder.h"

/* Function i has FUNCTION_BYTES from CODE + FUNCTION_BYTES * i on, in the file and at BASE. */
enum {
    CODE = 0x1000,
    FUNCTION_BYTES = 0x80,
    PLT = 0x800,
    BASE = 0x400000,
    JIT = 0x70000000, /* a page of anonymous memory */
    STACK = 0x7f000000,
    STACK_WORDS = 1100,
};

struct bytes {
    const char *data; /* NULL for a function with no entry */
    size_t size;
};

#define BYTES(literal) ((struct bytes){literal, sizeof(literal) - 1})

struct planted_function {
    struct bytes rules;
    struct bytes code;
    bool is_signal_frame;
};

struct planted_file {
    const struct planted_function *functions;
    size_t count;
    bool is_arm;
    bool lacks_header;
    bool lacks_table;
    bool needs_library;
    uint8_t build_id; /* none if 0 */
    uint64_t entry;
    struct bytes plt;
};

struct scene {
    struct machine machine;
    struct readers readers;
    struct unwinder *unwinder;
    struct binaries binaries;
    struct mappings mappings;
    pid_t pid;                           /* which does not exist */
    uint64_t registers[MACHINE_COLUMNS]; /* by column */
    uint64_t stack[STACK_WORDS];
    size_t copy_bytes;
    int64_t deadline_ns;
    struct walk walk;
};

static inline uint64_t address_in(size_t function, uint64_t offset)
{
    return BASE + CODE + FUNCTION_BYTES * function + offset;
}

/* Returns where the rules start in it. */
size_t planted_file_build(const struct planted_file *file, struct buffer *out);

/* In place, so that the inode stays. */
void planted_bytes_write(const char *path, const void *bytes, size_t size);
void planted_file_write(const struct planted_file *file, const char *path);

/* Writes the file as "file", and maps it. The stack pointer is STACK. */
struct scene *scene_create(const struct planted_file *file);
void scene_destroy(struct scene *scene);
DEFINE_CLEANUP(scene_destroy, struct scene *)

/* Makes it a new process, which has just mapped that file. */
void scene_start_process(struct scene *scene, const char *path, uint8_t build_id);

/* Walks from `address`. Gives the frames as "FUNCTION+OFFSET", in hex, and then how it ended. */
const char *scene_walk(struct scene *scene, uint64_t address);
