#include "bench/year/program.h"

#include <math.h>
#include <stdio.h>

#include "base/hash.h"

enum {
    FUNCTIONS = 800,
    LEAST_DEPTH = 20,
    MOST_DEPTH = 60,
    MOST_STEP = 6,        /* the frames that a stack drops of an earlier one, and that it adds */
    SAMPLE_NS = 52631579, /* 19 a second */
};

struct call {
    int caller;
    int depth;
    int function;
    int copy; /* in the profile that is being filled, or 0 */
};

struct program {
    int number;
    char path[48];
    char functions[FUNCTIONS][48];
    struct call *calls;
    size_t call_count;
    int stack_count;
    int stacks[]; /* calls, the hottest first */
};

double random_next(uint64_t *seed)
{
    return (double)(hash_mix(++*seed) >> 11) * 0x1p-53;
}

static int random_below(uint64_t *seed, int limit)
{
    return (int)(random_next(seed) * limit);
}

static int depth_of(const struct program *program, int call)
{
    return call < 0 ? 0 : program->calls[call].depth;
}

static int call_add(struct program *program, int caller, uint64_t *seed)
{
    double place = random_next(seed); /* squared, as some functions are called from everywhere */
    struct call call = {caller, depth_of(program, caller) + 1, (int)(FUNCTIONS * place * place), 0};
    if (!ARRAY_PUSH(program->calls, program->call_count))
        abort();
    program->calls[program->call_count - 1] = call;
    return (int)program->call_count - 1;
}

/* Each stack branches off an earlier one. The first few do so near the root. */
static int stack_add(struct program *program, int rank, uint64_t *seed)
{
    int call = rank ? program->stacks[random_below(seed, rank)] : PROFILE_NO_CALLER;
    int depth = depth_of(program, call);
    int shared = rank < 8 ? LEAST_DEPTH / 2 : depth - 1 - random_below(seed, MOST_STEP);
    depth = rank < 8 ? LEAST_DEPTH + 5 * rank : shared + 1 + random_below(seed, MOST_STEP);
    while (depth_of(program, call) > shared)
        call = program->calls[call].caller;
    while (depth_of(program, call) < MIN(MAX(depth, LEAST_DEPTH), MOST_DEPTH))
        call = call_add(program, call, seed);
    return call;
}

struct program *program_create(int number, int stack_count)
{
    struct program *program = calloc(1, sizeof *program + stack_count * sizeof(int));
    if (!program)
        abort();
    program->number = number;
    program->stack_count = stack_count;
    snprintf(program->path, sizeof program->path, "/home/user%d/bin/solver%d", number % 40, number);
    uint64_t seed = (uint64_t)number << 32;
    for (int rank = 0; rank < stack_count; rank++)
        program->stacks[rank] = stack_add(program, rank, &seed);
    return program;
}

void program_destroy(struct program *program)
{
    if (program)
        free(program->calls);
    free(program);
}

static struct frame frame_of(struct program *program, int function)
{
    char *name = program->functions[function];
    if (!name[0])
        snprintf(name, sizeof program->functions[0], "physics%d::Grid<double>::advance_step_%d",
                 program->number, function);
    const char *own = function % 8 ? strrchr(program->path, '/') + 1 : "libmpi.so.12";
    return (struct frame){name, program->number ? own : BINARY_KERNEL};
}

// NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH deep at most
static int call_copy(struct program *program, int number, struct profile *profile)
{
    if (number < 0)
        return PROFILE_NO_CALLER;
    struct call *call = &program->calls[number];
    if (call->copy == 0)
        call->copy = profile_stack(profile, call_copy(program, call->caller, profile),
                                   frame_of(program, call->function));
    return call->copy;
}

void program_sample(struct program *program, uint64_t run, double samples, uint64_t *seed,
                    struct profile *profile)
{
    for (size_t i = 0; i < program->call_count; i++)
        program->calls[i].copy = 0;
    double hottest = samples / (log(program->stack_count) + 0.6); /* by Zipf's law */
    struct build build = {run, program->path, "", 1 << 20, program->number, false, 0};
    for (int rank = 0; rank < program->stack_count; rank++) {
        double usual = hottest / (rank + 1) * (0.5 + random_next(seed));
        uint64_t count = (uint64_t)(usual + random_next(seed));
        if (count == 0)
            continue;
        int stack = call_copy(program, program->stacks[rank], profile);
        profile_add_portion(profile, (struct portion){run, stack, {count, count * SAMPLE_NS}});
        build.samples += count;
    }
    profile_add_build(profile, &build);
}
