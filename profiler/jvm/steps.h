/*
 * From one of HotSpot's frames on x86-64 to its caller. A frame that has called another is left by
 * its size or its frame pointer. One that was interrupted may be half made, so each place where its
 * return address can be is tried, and taken only if it is a call site that leads on to others.
 */
#pragma once

#include "profiler/jvm/hotspot.h"
#include "profiler/unwind/frame.h"

/* What a walk reads. */
struct java_stack {
    struct hotspot *jvm;
    struct jvm_memory memory;
    pid_t pid;
    int64_t time_ns;
    const struct stack_copy *copy;
};

struct java_frame {
    uint64_t pc;
    uint64_t sp; /* as the frame's own code left it, before an adapter made room for arguments */
    uint64_t fp; /* 0 if it is not known */
    struct jvm_code code;
};

/* Looks up its code. A deoptimised frame gets back the address that it had. */
enum finding java_frame_locate(const struct java_stack *stack, struct java_frame *frame);

/* The text is NULL in doubt. */
struct jvm_name java_frame_method(const struct java_stack *stack, const struct java_frame *frame);

/* Each gives a caller that has been located. */
enum finding java_step(const struct java_stack *stack, const struct java_frame *frame,
                       struct java_frame *caller);
enum finding java_step_interrupted(const struct java_stack *stack, const struct java_frame *frame,
                                   const struct registers *registers, struct java_frame *caller);

/* Whether an interrupted interpreter has a whole frame of its own, to be left by java_step(). */
bool java_frame_is_interpreting(const struct java_stack *stack, const struct java_frame *frame,
                                const struct registers *registers);

/* The method that an interrupted interpreter is entering. The text is NULL in doubt. */
struct jvm_name java_frame_entered(const struct java_stack *stack,
                                   const struct registers *registers);
