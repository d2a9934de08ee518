/* Symbol names as their authors wrote them: Rust, C++ and gfortran's modules. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * False if the name is not mangled, or is too long or too costly to demangle. A suffix such as
 * "@plt" is kept. Safe on hostile names, for which it takes over the signal SIGVTALRM.
 */
bool demangle(const char *name, char *out, size_t size);
