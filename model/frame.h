/* What kind of thing a profile's frame is. */
#pragma once

#include "model/profile.h"

bool frame_is_label(struct frame frame);
bool frame_is_cut_off(struct frame frame);

/* A thread's state or an allocated class, on top of the leaf. */
bool frame_is_topping(struct frame frame);

/* None of those. */
bool frame_is_code(struct frame frame);

/* It stands for the samples that a profile had no room for. */
bool frame_is_overflow(struct frame frame);

/* In the kernel, one of its modules or a BPF program. */
bool frame_is_kernel(struct frame frame);

/* The root of a JVM's own thread, such as "[GC]". */
bool frame_is_jvm_role(struct frame frame);

/* In the kernel, an allocator, a language's runtime or the JDK: code that works for its caller. */
bool frame_is_runtime(struct frame frame);

/* The length of a name without what a build adds, such as ".isra.0" or Rust's hash. */
size_t function_stem_length(const char *name);
