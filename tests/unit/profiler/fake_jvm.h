/* A HotSpot made up in memory: a library that exports its tables, a code heap and methods. */
#pragma once

#include "profiler/jvm/hotspot.h"

enum {
    FAKE_BASE = 0x10000000, /* the address of the image, and of the library */
    FAKE_BYTES = 64 << 10,
    FAKE_CODE_BYTES = 512,
    FAKE_OUTER_CALL = 100, /* return addresses in compiled code, from its beginning */
    FAKE_INNER_CALL = 200,
    FAKE_MOST_FIELDS = 80,
};

struct fake_jvm {
    bool is_split; /* keeps debug data apart from code, as JDK 25 does and 17 does not */
    size_t reads;
    size_t used_bytes;
    uint64_t heap;
    uint64_t map; /* of the heap's segments */
    uint64_t stubs;
    uint64_t heap_object;
    uint64_t compiles; /* addresses of counters */
    uint64_t unloads;
    uint64_t collections;
    uint64_t places[FAKE_MOST_FIELDS];
    uint8_t image[FAKE_BYTES];
};

/* The seed shuffles the fields. `lacking` names one to leave out, or is NULL. free() it. */
struct fake_jvm *fake_jvm_create(uint64_t seed, bool is_split, const char *lacking);
struct jvm_memory fake_jvm_memory(struct fake_jvm *fake);

uint64_t fake_class(struct fake_jvm *fake, const char *name);
uint64_t fake_method(struct fake_jvm *fake, const char *class, const char *name);
uint64_t fake_bytecode(struct fake_jvm *fake, uint64_t method);

/* Unloads a method, and puts another in its place. */
void fake_replace(struct fake_jvm *fake, uint64_t method, const char *class, const char *name);

/* The same for a class. */
void fake_replace_class(struct fake_jvm *fake, uint64_t class, const char *name);

/* Makes the code heap that large, with its map of segments at another address. */
void fake_move_map(struct fake_jvm *fake, uint64_t map, uint64_t heap_bytes);

/* A collection of the kind that may free code. */
void fake_collect(struct fake_jvm *fake);

/* Compiles `outer` with `inner` inlined, over any earlier code. Returns where the code begins. */
uint64_t fake_compile(struct fake_jvm *fake, uint64_t outer, uint64_t inner);

/* Adds one of three at most, and returns where its code begins. "StubRoutines" calls Java. */
uint64_t fake_stub(struct fake_jvm *fake, const char *name);
