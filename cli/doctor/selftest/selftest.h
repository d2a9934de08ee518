/* `doctor --selftest`: loads with known answers, measured by the agent's own counters. */
#pragma once

#include "agent/setup.h"
#include "cli/doctor/selftest/result.h"

/* Adds at least one result for each metric of the plan, and logs its progress. */
int selftest_run(const struct setup *setup, struct results *results, struct error *err);
