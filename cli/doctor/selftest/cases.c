/* docs/selftest.md gives the reasons for these ranges. */
#include "cli/doctor/selftest/cases.h"

#define EXPECT(name, how, per_unit, least, most)                                                   \
    {                                                                                              \
        .metric = (name), .kind = EXPECT_##how, .figure = (per_unit), .low = (least),              \
        .high = (most)                                                                             \
    }
#define FLOPS_CASE(title, load, test)                                                              \
    {                                                                                              \
        .name = (title), .step = (load), .is_possible = (test),                                    \
        .expectations = {EXPECT("flops", RATE, 1, 0.85, 1.2)},                                     \
    }

const struct selftest_case selftest_cases[] = {
    {.name = "busy loop",
     .step = load_loop,
     .expectations = {EXPECT("cpu_seconds", CPU_TIME, 1, 0.7, 1.3)}},
    {.name = "page faults",
     .step = load_faults,
     .expectations = {EXPECT("page_faults", COUNT, 1, 0.85, 1.25)}},
    {.name = "ping-pong",
     .step = load_switches,
     .expectations = {EXPECT("context_switches", COUNT, 1, 0.85, 1.25)}},
    {.name = "migrations",
     .step = load_migrations,
     .is_possible = load_can_migrate,
     .expectations = {EXPECT("cpu_migrations", COUNT, 1, 0.8, 1.25)}},
    {.name = "counted loop",
     .step = load_loop,
     .is_possible = load_loop_is_counted,
     .expectations = {EXPECT("instructions", COUNT, LOOP_INSTRUCTIONS, 0.9, 1.15),
                      EXPECT("cycles", COUNT, LOOP_CYCLES, 0.85, 1.7),
                      {"ipc", EXPECT_QUOTIENT, 1, 0.55, 1.25, "instructions", "cycles"}}},
    {.name = "pointer chase",
     .step = load_chase,
     .needs_memory = true,
     .expectations = {EXPECT("llc_misses", COUNT, 1, 0.6, 2.3),
                      {"llc_mpki", EXPECT_QUOTIENT, 1000, 0.6, 2.3, "llc_misses", "instructions"}}},
    {.name = "random branches",
     .step = load_branches,
     .expectations = {EXPECT("branch_misses", COUNT, 0.5, 0.75, 1.5)}},
    FLOPS_CASE("scalar flops", load_flops_scalar, NULL),
    FLOPS_CASE("128-bit flops", load_flops_128, NULL),
    FLOPS_CASE("256-bit flops", load_flops_256, load_has_flops_256),
    FLOPS_CASE("512-bit flops", load_flops_512, load_has_flops_512),
    {.name = "read",
     .step = load_read,
     .needs_memory = true,
     .expectations = {EXPECT("mem_bytes_per_sec", RATE, 1, 0.7, 1.35),
                      EXPECT("mem_read_bytes_per_sec", RATE, 1, 0.7, 1.35)}},
    /* Most CPUs read a line before they write to it, and some do not: 3 bytes move, or 2. */
    {.name = "copy",
     .step = load_copy,
     .needs_memory = true,
     .expectations = {EXPECT("mem_bytes_per_sec", RATE, 3, 0.55, 1.2),
                      EXPECT("mem_write_bytes_per_sec", RATE, 1, 0.7, 1.35),
                      EXPECT("package_watts", POWER, 0, 1, 1000),
                      EXPECT("dram_watts", POWER, 0, 0.1, 400)}},
    {0},
};

const struct selftest_case selftest_mixed_case = {
    .name = "mixed", .step = load_mixed, .needs_memory = true};
