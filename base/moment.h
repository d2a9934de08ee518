/* Points in time as people write them, in the local time zone unless they name another. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/*
 * Reads one of these into epoch seconds, given the epoch seconds of `now`:
 *
 *     -10m  10m  "2h ago"              that long before now
 *     14:05  14:05:30                  the latest such time
 *     2025-12-24T14:05:30+01:00        ISO 8601; a space may stand for the T, and the zone, the
 *                                      seconds or the whole time may be left out
 *     now  today  "yesterday 14:05"    a day alone is its start
 *     1766631600  @60                  epoch seconds
 *
 * -EINVAL if it is none of them, or could mean two times. -ERANGE if it is after `now`, and then
 * `out` is set all the same.
 */
int moment_parse(const char *text, int64_t now, int64_t *out, struct error *err);

/*
 * When the local clocks showed `reading`, which is counted in seconds as if it were UTC. Returns
 * how many times, earliest first: twice if they went back, and never if they went forward.
 */
int moment_find(int64_t reading, int64_t moments[2]);

/*
 * The same for the reading of a midnight and a time of that day: "14:05", "2:05:30 PM",
 * "14:05+01:00", or "" for its start. -EINVAL if `clock` is no such time.
 */
int moment_find_on_day(int64_t day, const char *clock, int64_t moments[2]);

/* In the local zone, by a strftime() format. Empty if it has no such form. */
struct moment_text {
    char text[48];
};
struct moment_text moment_format(int64_t moment, const char *format)
    __attribute__((format(strftime, 2, 0)));

/* How many seconds the local clocks were ahead of UTC at that moment. */
int64_t moment_zone_offset(int64_t moment);
