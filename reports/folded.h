/* Folded stacks: a line for each stack, with its frames from the root on, a space and a count. */
#pragma once

#include "reports/exports.h"

/* How frames that are more than a function's name are spelled. */
#define FOLDED_LABEL "[label: "           /* then the phase and "]" */
#define FOLDED_CUT_OFF "[cut off: "       /* then the reason and "]" */
#define FOLDED_STATE "[state: "           /* then a thread's state and "]" */
#define FOLDED_ALLOCATED "[allocated: "   /* then the class and "]" */
#define FOLDED_UNKNOWN FRAME_UNKNOWN " (" /* then the binary and ")" */

/* Appends that spelling, for any tool that shows a frame as one name. */
void folded_name(struct frame frame, struct buffer *out);

/* For export_write(). Equal lines are merged, and lines are in the order of their bytes. */
int folded_write(const struct export_subject *subject, struct buffer *out);
