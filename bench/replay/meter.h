/* The replay's two clocks: the simulated time that all code sees, and whose real CPU time it is. */
#pragma once

#include <stdint.h>

enum payer {
    PAYER_SIMULATION,
    PAYER_PROFILER,
    PAYER_JOBS,
    PAYER_WINDOW,
    PAYER_HISTORY,
    PAYERS,
};

/* Returns who has paid until now. */
enum payer meter_switch(enum payer payer);
int64_t meter_spent_ns(enum payer payer);

/* From the first call on, time stands still between these calls. */
void meter_advance(int64_t duration_ns);

/* Declares the two sides of a function that the linker is told to wrap. */
#define WRAP(type, name, ...)                                                                      \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type fake_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                        \
    type fake_##name(__VA_ARGS__)
