/*
 * The JVMs among the sampled processes. One is opened at its first sample and closed when it ends;
 * at the cap, the one that was sampled longest ago goes. Until there is one, nothing is allocated.
 * One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "profiler/jvm/hotspot.h"
#include "profiler/options.h"
#include "profiler/record.h"

#define JVM_LIBRARY "libjvm.so"

enum {
    JVMS_MAX = 256,
};

/* Starts as zeros. */
struct jvms {
    struct hotspots *hotspots;
    struct map by_pid;
    struct map roles;   /* by thread */
    int64_t seen_ns;    /* when one last began or was sampled */
    int64_t sampled_ns; /* when one that we understand was last sampled */
    int64_t young_ns;   /* the same, for one that we have known only a short while */
    int64_t cut_ns;     /* when a Java thread's stack was last larger than its copy */
    bool is_aged;
    uint64_t dropped;
    size_t shunned_count;
    pid_t shunned[PROFILER_MAX_SHUNNED];
};

void jvms_deinit(struct jvms *jvms);

/* The JVMs and cache entries that have made room for others, ever. */
uint64_t jvms_dropped(const struct jvms *jvms);

/*
 * The JVM of a sample whose process has JVM_LIBRARY's code at `code_address`. NULL if it is not
 * understood, or has yet to start. Valid until the next call.
 */
struct hotspot *jvms_find(struct jvms *jvms, const struct record *sample, uint64_t code_address);

/* The process is taken for a JVM that is not understood, until it ends. */
void jvms_shun(struct jvms *jvms, pid_t pid);

/* Follows the records that are no samples. */
void jvms_apply(struct jvms *jvms, const struct record *record);

/* To be called after each batch of samples. */
void jvms_let_go(struct jvms *jvms);

/* How long samples may wait, since a JVM's names end with it. INT64_MAX if there is no hurry. */
int64_t jvms_patience_ns(const struct jvms *jvms, int64_t now_ns);

/* From such a stack on, until no JVM has been sampled for some minutes. */
bool jvms_want_deep_copies(const struct jvms *jvms, int64_t now_ns);

/* Whether the program, which is looked for in PATH, is one of a JDK's launchers. */
bool jvm_is_launcher(const char *program);

/* Whether a mapping's path is that of JVM_LIBRARY. */
bool jvm_is_library(const char *path);

/* Where the process has loaded it, or 0. Fails if its mappings cannot be read. */
int jvm_find_library(pid_t pid, uint64_t *start);

/* The memory of live processes. */
struct jvm_memory jvm_memory_live(void);

/*
 * 0 if the process is a JVM whose frames can be walked. -ENOENT if it is no JVM, and -EAGAIN if it
 * is still starting; with any other failure `err` says why its frames are left to perf maps.
 */
int jvm_check(pid_t pid, struct error *err);
