/* Leads a walk through a JVM's generated code, and names the frames. It lasts for one walk. */
#pragma once

#include "profiler/jvm/steps.h"
#include "profiler/unwind/guide.h"

enum {
    GUIDE_NAME_BYTES = 1024,
};

/* Starts as zeros, but for what `stack` has beside its copy. The walk's names point into it. */
struct java_guide {
    struct java_stack stack;
    bool has_java; /* a method was met */
    size_t name_bytes;
    char names[GUIDE_NAME_BYTES]; /* of stubs */
};

struct guide java_guide_of(struct java_guide *java);
