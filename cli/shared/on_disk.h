/* Whether the files that a job ran are still the ones at their paths. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/*
 * Gives each of a job's `builds` an "on_disk": "same", "changed", "gone" or "unknown". With
 * "changed" comes "on_disk_build_id" if the new file has one, and with "unknown" "on_disk_reason".
 * Keeps its deadline whatever the file systems do, for which it forks: no other thread may run.
 */
void on_disk_add(json_t *builds, int64_t deadline_ns);
