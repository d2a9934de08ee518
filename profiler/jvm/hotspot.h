/*
 * One HotSpot JVM, seen from outside: what code lies at an address, and which methods that stands
 * for. Every offset comes from the tables that the JVM exports. Its memory is untrusted and changes
 * while it is read, so each answer is checked, and in doubt there is none. One thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "host/memory.h"

/* What all JVMs of a node share: their tables, once for each build, and caches of a fixed size. */
struct hotspots;
struct hotspot;

/* How a JVM's memory is read, piece after piece. 0, or a negative errno unless all was read. */
struct jvm_memory {
    int (*read)(void *context, pid_t pid, const struct memory_piece *pieces, size_t count);
    void *context;
};

/* NULL if memory runs out. */
struct hotspots *hotspots_create(struct jvm_memory memory);
void hotspots_destroy(struct hotspots *all);

/*
 * `library` is where the first byte of libjvm.so is mapped. -EAGAIN if the JVM has yet to start;
 * any other failure is for good, and `err` says what the JVM lacks.
 */
int hotspot_open(struct hotspots *all, pid_t pid, uint64_t library, struct hotspot **out,
                 struct error *err);
void hotspot_close(struct hotspot *jvm);

/* A new batch of samples begins: what is cached is checked again before it is next used. */
void hotspots_age(struct hotspots *all, int64_t now_ns);

/*
 * Between these two, code that was known in an earlier batch is taken to be still there, and the
 * second checks all of it in one read. If that gives false, no answer in between holds.
 */
void hotspot_presume(struct hotspot *jvm);
bool hotspot_confirm(struct hotspot *jvm);

/* For a JVM's instructions, which are kept once read. A piece must begin in known code. */
struct jvm_memory hotspot_instructions(struct hotspot *jvm);

/* The entries that full caches have given up, ever. */
uint64_t hotspots_dropped(const struct hotspots *all);

enum jvm_code_kind {
    JVM_CODE_NONE, /* not in the code cache, or not provably there at the time */
    JVM_CODE_INTERPRETER,
    JVM_CODE_COMPILED, /* a method, or the wrapper of a native one */
    JVM_CODE_ENTRY,    /* the stub through which native code calls Java */
    JVM_CODE_STUB,
};

struct jvm_code {
    enum jvm_code_kind kind;
    const char *name; /* of a stub */
    uint64_t begin;
    uint64_t end;
    uint64_t frame_complete;   /* from here on the frame has been made; 0 if it never is */
    uint32_t frame_bytes;      /* with the return address; 0 if that is not fixed */
    bool is_deoptimized;       /* the address is the handler's, and the true one is in the frame */
    int32_t original_pc_bytes; /* where, from the stack pointer */
};

/* What was at `address` at `time_ns`. The name lasts until the next call for any JVM. */
struct jvm_code hotspot_code_at(struct hotspot *jvm, uint64_t address, int64_t time_ns);

/* The text lasts until hotspots_age(). One text has one key, whichever JVM it is from. */
struct jvm_name {
    const char *text;
    uint64_t key;
};

/*
 * The methods at an address in compiled code, the innermost inlined one first. A return address
 * must be a call site that the JVM has recorded. 0 if they cannot be told.
 */
size_t hotspot_methods_at(struct hotspot *jvm, uint64_t address, bool is_return, int64_t time_ns,
                          struct jvm_name *out, size_t capacity);

/*
 * The Method that an interpreted frame points to. `bytecode` is the frame's bytecode pointer, which
 * must lie in that method, or 0 if it is not known. The text is NULL in doubt.
 */
struct jvm_name hotspot_method(struct hotspot *jvm, uint64_t method, uint64_t bytecode,
                               int64_t time_ns);

/* The name of the class that a Klass stands for, such as "byte[]". The text is NULL in doubt. */
struct jvm_name hotspot_class(struct hotspot *jvm, uint64_t klass, int64_t time_ns);

/* What a live JavaThread has allocated on the heap, short of its open TLAB. Negative in doubt. */
int64_t hotspot_allocated_bytes(struct hotspot *jvm, uint64_t thread);

/* What a walk needs to know of the JVM's frames. Slots are words from the frame pointer. */
struct jvm_frames {
    int interpreter_method_slot;
    int interpreter_bytecode_slot;
    int interpreter_sender_sp_slot;
    uint64_t entry_return; /* where Java code returns to in the entry stub */
};

const struct jvm_frames *hotspot_frames(const struct hotspot *jvm);
