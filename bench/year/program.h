/* A simulated program: stacks of 20 to 60 frames, a few hot and most of them rare. */
#pragma once

#include "model/profile.h"

struct program;

/* The same number gives the same program. Number 0 is the kernel. */
struct program *program_create(int number, int stack_count);
void program_destroy(struct program *program);

/* Adds about `samples` to the run, and the program's build. It moves `seed` on. */
void program_sample(struct program *program, uint64_t run, double samples, uint64_t *seed,
                    struct profile *profile);

/* In [0, 1). */
double random_next(uint64_t *seed);
