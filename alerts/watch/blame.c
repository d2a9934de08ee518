#include "alerts/watch/blame.h"

#include "base/hash.h"
#include "base/text.h"
#include "model/frame.h"

enum {
    LEAST_SAMPLES = 8
};

struct frame blame_stack(const struct profile *profile, int stack)
{
    for (int at = stack; at != PROFILE_NO_CALLER; at = profile_stack_caller(profile, at)) {
        struct frame frame = profile_stack_frame(profile, at);
        if (!frame_is_code(frame))
            break;
        if (!frame_is_runtime(frame))
            return frame;
    }
    return profile_stack_frame(profile, stack);
}

bool frame_has_name(struct frame frame)
{
    return frame_is_code(frame) && !text_starts_with(frame.function, "[unknown") &&
           strcmp(frame.function, FRAME_OVERFLOW) != 0;
}

uint64_t function_key(struct frame frame)
{
    return hash_bytes(frame.function, function_stem_length(frame.function), 0) | 1;
}

static bool portion_counts(const struct profile *profile, struct portion portion, uint64_t run,
                           bool is_kernel_only)
{
    return portion.run == run &&
           (!is_kernel_only || frame_is_kernel(profile_stack_frame(profile, portion.stack)));
}

/* Boyer and Moore's vote: if any function has a majority, it is this one. */
static struct frame majority_candidate(const struct profile *profile, uint64_t run,
                                       bool is_kernel_only)
{
    struct frame leader = {FRAME_UNKNOWN, FRAME_UNKNOWN};
    uint64_t lead = 0;
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct portion portion = profile_portion(profile, i);
        if (!portion_counts(profile, portion, run, is_kernel_only))
            continue;
        struct frame frame = blame_stack(profile, portion.stack);
        uint64_t samples = portion.tally.samples;
        if (function_key(frame) == function_key(leader)) {
            lead += samples;
        } else if (samples <= lead) {
            lead -= samples;
        } else {
            leader = frame;
            lead = samples - lead;
        }
    }
    return leader;
}

bool blame_run(const struct profile *profile, uint64_t run, bool is_kernel_only, struct frame *out)
{
    if (!profile)
        return false;
    *out = majority_candidate(profile, run, is_kernel_only);
    uint64_t key = function_key(*out), own = 0, all = 0;
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct portion portion = profile_portion(profile, i);
        if (!portion_counts(profile, portion, run, is_kernel_only))
            continue;
        all += portion.tally.samples;
        if (function_key(blame_stack(profile, portion.stack)) == key)
            own += portion.tally.samples;
    }
    return own >= LEAST_SAMPLES && 2 * own > all && frame_has_name(*out);
}
