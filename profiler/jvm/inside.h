/*
 * What the files behind hotspot.h share. hotspot.c opens a JVM, watches.c notices its changes,
 * blobs.c finds code, scopes.c the methods in it, and methods.c their names.
 */
#pragma once

#include "base/hash.h"
#include "base/map.h"
#include "profiler/jvm/layout.h"
#include "profiler/jvm/memo.h"
#include "profiler/jvm/sweeper.h"

enum {
    MOST_HEAPS = 4,
    NAMES_BYTES = 1 << 20,
    NAMES_MAX = 16384,
    LONGEST_NAME = 1023,
};

/* Code that is taken to be still there, and what to put back if it is not. */
struct presumed {
    uint64_t start;
    uint64_t stretch;
    uint64_t method;
    uint32_t id;
    uint32_t blob_epoch;
    uint32_t stretch_epoch;
};

/* A name is its offset in `names`, where its key comes before its text. 0 is none. */
struct hotspots {
    struct memo starts; /* of blobs, by a stretch of addresses */
    struct memo blobs;
    struct memo sites;
    struct memo scopes;
    struct memo methods;
    struct memo loaders;
    struct memo blocks; /* of compiled code and its debug records */
    struct map names_by_key;
    char *names;
    size_t name_bytes;
    uint64_t serial;
    uint64_t batch;
    int64_t now_ns;
    uint32_t hops; /* through segment maps, in this walk */
    bool is_presuming;
    size_t presumed_count;
    struct presumed presumed[MEMORY_MAX_PIECES];
    struct peek peek;
};

struct code_heap {
    uint64_t begin;
    uint64_t end;
    uint64_t map; /* a byte for each segment: how far back to go for its block's start */
    unsigned shift;
};

/* One of the JVM's counters. While it stands still, what was read of one kind still holds. */
struct watch {
    uint64_t address; /* 0 if there is none, and then nothing outlasts a batch */
    uint32_t count;   /* its low half */
    uint32_t epoch;
    bool has_moved; /* at the last look */
    int64_t since_ns;
};

enum watch_kind {
    WATCH_COMPILES,
    WATCH_UNLOADS,
    WATCH_LOADS,
    WATCH_FULL_COLLECTIONS,
    WATCH_CONCURRENT_COLLECTIONS,
    WATCHES,
};

/* How the numbers in debug records are packed. No table tells, so it is learnt from them. */
enum packing {
    PACKING_UNKNOWN,
    PACKING_PLAIN,
    PACKING_WITHOUT_ZEROS,
};

struct hotspot {
    struct hotspots *all;
    pid_t pid;
    uint64_t salt; /* keeps its cache entries apart from other JVMs' */
    uint64_t batch;
    enum packing packing;
    int counter_searches;
    uint64_t archive_begin; /* classes that come from the shared archive stay for good */
    uint64_t archive_end;
    struct watch watches[WATCHES];
    struct sweeper sweeper;
    int64_t sweeper_seen_ns;
    int64_t freed_ns;    /* the same as the next, for code */
    int64_t unloaded_ns; /* a method that is new to us may be younger than samples before this */
    const struct blob *peeked;
    size_t heap_count;
    struct code_heap heaps[MOST_HEAPS];
    struct jvm_frames frames;
    struct vm_layout layout;
};

struct blob {
    uint64_t start;
    uint64_t code_begin;
    uint64_t method; /* 0 in a stub */
    uint64_t sites;
    uint64_t scopes;
    uint64_t metadata;
    int64_t valid_from_ns; /* before this, other code was in its place */
    uint32_t code_bytes;
    uint32_t site_count;
    uint32_t id; /* never the same for two methods' code */
    uint32_t epoch;
    uint32_t name;
    uint32_t frame_bytes;
    int32_t frame_complete;
    int32_t original_pc;
    uint32_t handlers[2]; /* for deoptimisation, from `code_begin` */
    enum jvm_code_kind kind;
};

struct known_start {
    uint64_t start;
    uint32_t id;
    uint32_t epoch; /* in which it was last used */
};

struct known_site {
    uint32_t scope; /* 0 if there is none */
    bool is_call;
};

struct known_scope {
    uint32_t caller;
    uint32_t name;
};

struct known_method {
    uint64_t code_begin;
    int64_t valid_from_ns;
    uint32_t name;
    uint32_t epoch;
    uint32_t loader; /* the low half of its address */
    uint16_t code_bytes;
};

struct known_loader {
    uint64_t method; /* one of its own, by which it is told from a later loader in its place */
    int64_t met_ns;
    uint32_t name;
    uint32_t epoch;
};

static inline uint64_t jvm_key(const struct hotspot *jvm, uint64_t first, uint64_t second)
{
    return hash_mix(jvm->salt + first + second * UINT64_C(0x9e3779b97f4a7c15));
}

static inline uint64_t jvm_field(struct hotspot *jvm, uint64_t object, enum vm_fact field)
{
    return vm_field(&jvm->all->peek, &jvm->layout, object, field);
}

static inline int jvm_read(const struct hotspot *jvm, const struct memory_piece *pieces,
                           size_t count)
{
    const struct jvm_memory *memory = &jvm->all->peek.memory;
    return memory->read(memory->context, jvm->pid, pieces, count);
}

static inline uint32_t code_epoch(const struct hotspot *jvm)
{
    return jvm->watches[WATCH_COMPILES].epoch;
}

static inline uint32_t method_epoch(const struct hotspot *jvm)
{
    return jvm->watches[WATCH_UNLOADS].epoch;
}

/* Looks at the JVM's counters, once in a batch. */
void hotspot_refresh(struct hotspot *jvm);

/* Looks again, after something new was read, since it may have come during the batch. */
void hotspot_check_unloads(struct hotspot *jvm);
void hotspot_check_frees(struct hotspot *jvm);

/* NULL in doubt. It lasts until the next call. */
const struct blob *blob_at(struct hotspot *jvm, uint64_t address, int64_t time_ns);

/* Starts a peek into compiled code and its debug records, which fails once that code has gone. */
void blob_peek(struct hotspot *jvm, const struct blob *blob);

uint32_t name_add(struct hotspots *all, const char *text);
struct jvm_name name_of(const struct hotspots *all, uint32_t name);

/* NULL in doubt. It starts a new peek. */
const struct known_method *method_at(struct hotspot *jvm, uint64_t method, int64_t time_ns);
