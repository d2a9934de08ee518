/* Reading a long procfs file line by line, in constant memory. */
#pragma once

/* The line has no newline, and may be changed. */
typedef void line_visit_fn(char *line, void *context);

/* Lines of 16 KB and more are passed over. */
int lines_read(const char *path, line_visit_fn *visit, void *context);
