/* The profiler process. profiler/protocol.h has what it is asked and what it answers. */
#pragma once

/*
 * Gives up privileges, then serves the agent until it closes the channel. Returns 0 then, or a
 * negative errno after logging the cause. It changes the state of the whole process.
 * `owners_fd` is the socket of profiler/owners.h.
 */
int profiler_serve(int channel_fd, int owners_fd);
