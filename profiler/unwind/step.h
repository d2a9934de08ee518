/* One step from a frame to its caller: by a rule, or by the frame pointer where there is none. */
#pragma once

#include "profiler/unwind/frame.h"
#include "profiler/unwind/rule.h"

/*
 * Each fills in `caller`, whose address and stack pointer are then those after the return. On a
 * machine with a link register a frame pointer does not tell the stack pointer, so it may be
 * unknown.
 */
enum finding step_by_rule(const struct machine *machine, const struct rule *rule,
                          const struct stack_copy *stack, const struct registers *frame,
                          struct registers *caller);
enum finding step_by_frame_pointer(const struct machine *machine, const struct stack_copy *stack,
                                   const struct registers *frame, struct registers *caller);

/* For a frame whose link register is known to hold its return address. */
void step_by_link_register(const struct machine *machine, const struct stack_copy *stack,
                           const struct registers *frame, struct registers *caller);
