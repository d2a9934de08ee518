/*
 * What the threads of a wall-clock profile wait for, and which of them are only idle. These are
 * pure functions, which go by the names in a stack.
 *
 * A sampler puts a raw state on each leaf: STATE_RUNNING, STATE_RUNNABLE, STATE_STOPPED, STATE_IO,
 * STATE_SLEEP, STATE_LOCK for any futex, or a STATE_STILL_ word. Its weights add up to all threads'
 * time, also when it looks at only some of them, because threads are counted as weight over length.
 * Recordings and history store that raw profile, idle threads and all. It is refined when it is
 * shown, so nothing is lost to a wrong guess. What writes stacks for other tools calls
 * waits_select() first.
 */
#pragma once

#include "model/profile.h"
#include "model/thread_state.h"

/*
 * In place of STATE_LOCK, STATE_IO and STATE_SLEEP, for a thread that has not run for half of the
 * time since the sampler first saw it, or for WAITS_STILL_SEC if that is less. It is how an unknown
 * pool's idle threads are found.
 */
#define STATE_STILL_LOCK "still lock"
#define STATE_STILL_IO "still io"
#define STATE_STILL_SLEEP "still sleep"

enum {
    WAITS_STILL_SEC = 2
};

/* Sets of refined states. */
enum {
    STATES_RUNNING = 1 << 0,
    STATES_RUNNABLE = 1 << 1,
    STATES_LOCK = 1 << 2,
    STATES_MONITOR = 1 << 3,
    STATES_IO = 1 << 4,
    STATES_SLEEP = 1 << 5,
    STATES_STOPPED = 1 << 6,
    STATES_IDLE = 1 << 7,
    STATES_BUT_IDLE = STATES_IDLE - 1,
    STATES_ALL = STATES_BUT_IDLE | STATES_IDLE,
};

bool profile_is_wall(const struct profile *profile);
bool profile_is_alloc(const struct profile *profile);

/* Nanoseconds add up whichever clock counted them, but not with those of waiting. */
bool events_add_up(const struct sampled_event *left, const struct sampled_event *right);

struct waits_left_out {
    struct tally idle;
    struct tally others;
    struct tally guessed; /* the part of `idle` that no library's name tells, only its behaviour */
    char guessed_in[128]; /* the function with the heaviest such stack */
};

/* "lock,monitor", or a group such as "contended". 0 if a word is unknown. */
unsigned waits_parse_states(const char *list);

/* The bit of a refined state's word, or 0. */
unsigned waits_state_bit(const char *word);
const char *waits_state_word(unsigned bit);

/*
 * A new profile with the samples whose refined state is in `states`, and that state on each leaf.
 * It keeps their runs. `left_out` may be NULL. Returns NULL if memory runs out.
 */
struct profile *waits_select(const struct profile *profile, unsigned states,
                             struct waits_left_out *left_out);

/*
 * A new profile whose stacks end at the frame that answers for the wait, and then its state: the
 * first from the leaf that is the program's own, or else the least lowly one. NULL without memory.
 */
struct profile *waits_charge(const struct profile *profile);
