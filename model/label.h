/*
 * Short names for frames, for outputs that cannot carry a whole C++ name.
 *
 * A label is printable ASCII without < > & " ' and \, so it is safe in Ganglia's XML and pages.
 * Angle brackets become braces, & becomes @, operators become words ("operator shl"), and foreign
 * letters become their nearest ASCII or "U+8BA1". What says least goes first: parameters, then
 * template arguments, then outer scopes, then the middle. A name that was changed ends in "~" and a
 * hash of the whole, so that two functions stay two labels. The same frame gives the same label on
 * every node.
 */
#pragma once

#include <stddef.h>

#include "model/profile.h"

enum {
    LABEL_SIZE = 64
}; /* what a gmond handler can return, with the NUL */

/* The function alone. `size` is 24 or more. */
void label_function(const char *function, char *out, size_t size);

/* "function [binary]". */
void label_frame(struct frame frame, char out[LABEL_SIZE]);

/* Drops the return type, parameters and template arguments from a function's name, in place. */
void label_strip(char *function);

/* Any other text in the same safe letters, with no hash. `size` is 24 or more. */
void label_text(const char *text, char *out, size_t size);
