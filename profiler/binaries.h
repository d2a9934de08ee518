/*
 * The files that processes have mapped, one entry for each path and identity, with the names that
 * have been read from it. Entries and names each have a budget; the least recently used go first.
 * One thread at a time.
 */
#pragma once

#include <sys/queue.h>

#include "profiler/identity.h"
#include "profiler/symbols/reading.h"
#include "profiler/symbols/table.h"

enum {
    BINARIES_MAX_ENTRY_BYTES = 4 << 20,
    BINARIES_MAX_IDLE = 512, /* entries kept for files that no process has mapped any more */
    BINARIES_MAX_SYMBOL_BYTES = 2 << 20,
    BINARIES_BUCKETS = 1024,
};

#define DELETED_MARK " (deleted)" /* what the kernel puts after a path that has gone */

enum binary_kind {
    BINARY_KIND_FILE,
    BINARY_KIND_VDSO,
    BINARY_KIND_NAMELESS, /* memory with no symbols, such as a JIT compiler's */
};

struct binary {
    enum binary_kind kind;
    uint64_t key; /* a hash of its path and identity, which users cannot make collide */
    struct file_identity identity;
    const char *name; /* for a frame */
    struct symbol_table symbols;
    uint64_t file_symbol_count; /* what another reading would have to go through */
    int64_t read_ns;            /* when the file was last tried */
    /*
     * An inode can be rewritten. For a file that is known only by one, `symbols` holds for the
     * mappings that were made in this span.
     */
    struct file_stamp stamp;
    int64_t valid_from_ns;
    int64_t valid_until_ns;
    /* What builds.h has found out. It holds for the same span. */
    struct build_id build_id;
    bool is_described;
    bool is_in_other_root;
    int64_t described_ns; /* when that was last tried */

    unsigned references;
    size_t charged_bytes;
    LIST_ENTRY(binary) in_bucket;
    TAILQ_ENTRY(binary) in_idle;
    TAILQ_ENTRY(binary) in_named;
    char path[];
};

static inline bool binary_is_known_by_inode(const struct binary *binary)
{
    return binary->kind == BINARY_KIND_FILE && binary->identity.build_id.size == 0;
}

struct binaries {
    LIST_HEAD(binary_bucket, binary) buckets[BINARIES_BUCKETS];
    TAILQ_HEAD(, binary) idle;  /* oldest first */
    TAILQ_HEAD(, binary) named; /* those with symbols, least recently used first */
    size_t count;
    size_t idle_count;
    size_t entry_bytes;
    size_t symbol_bytes;
    uint64_t dropped;
};

void binaries_init(struct binaries *binaries);
void binaries_deinit(struct binaries *binaries);

/* A new reference to the entry for a path as the kernel gave it, or NULL if there is no room. */
struct binary *binaries_get(struct binaries *binaries, const char *path,
                            const struct file_identity *identity);

/* Both accept NULL. Only a binary that is already held can be retained. */
struct binary *binary_retain(struct binary *binary);
void binaries_release(struct binaries *binaries, struct binary *binary);

/* Call after using or changing a binary's symbols. It may take away any binary's symbols. */
void binaries_account(struct binaries *binaries, struct binary *binary);
