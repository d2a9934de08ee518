/* Runs a function's call frame instructions, which describe its rules row by row. */
#pragma once

#include "profiler/unwind/eh_frame.h"

/*
 * Gives the row for `address`, which must lie in the function, and as many of its neighbours as
 * fit. From an instruction that is damaged or unknown on, the code has RULE_NONE.
 */
void program_run(const struct machine *machine, const struct function_entry *function,
                 uint64_t address, struct rule_rows *out);
