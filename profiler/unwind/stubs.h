/*
 * Rules for code that toolchains leave without any, but whose effect on the stack is fixed: PLT
 * stubs, the return from a signal handler, the system call of clone(), the start of .init and
 * .fini, and a program's entry.
 */
#pragma once

#include "profiler/unwind/eh_frame.h"

/* Gives one row, which holds `address` and lies within `gap`. It is RULE_NONE for any other code.
 */
void stubs_recognise(const struct machine *machine, struct eh_search *search, uint64_t address,
                     struct span gap, struct rule_rows *out);
