/* Puts a trace's rows in order of time. */
#pragma once

#include "cli/detect/trace.h"

/* Gives a row its time from the result of moment_find(). -EINVAL if there was no such time. */
int timeline_place(struct trace_row *row, const struct date *date, struct error *err);

/* Takes rows in the file's order, gaps included, with times that are numbers still as written. */
int timeline_order(struct trace *trace, const struct sheet *sheet, struct error *err);
