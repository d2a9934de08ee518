#include "alerts/watch/blame.h"

#include "base/hash.h"
#include "base/text.h"
#include "model/frame.h"

enum {
    LEAST_SAMPLES = 8
};

static bool is_runtime(struct frame frame)
{
    static const char *const prefixes[] = {
        "libc.so",     "libc-",       "libm.so",     "libm-",       "libmvec.",  "libpthread",
        "librt.",      "libdl.",      "ld-",         "libstdc++",   "libc++",    "libgcc_s",
        "libjemalloc", "libtcmalloc", "libmimalloc", "libgfortran", "libc.musl", "[vdso",
    };
    if (frame.binary[0] != 'l' && frame.binary[0] != '[')
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (text_starts_with(frame.binary, prefixes[i]))
            return true;
    return frame_is_kernel(frame);
}

struct frame blame_stack(const struct profile *profile, int stack)
{
    for (int at = stack; at != PROFILE_NO_CALLER; at = profile_stack_caller(profile, at)) {
        struct frame frame = profile_stack_frame(profile, at);
        if (!frame_is_code(frame))
            break;
        if (!is_runtime(frame))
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
    static const char *const marks[] = {" [clone ", ".isra.",     ".constprop.",
                                        ".part.",   ".lto_priv.", ".llvm."};
    const char *name = frame.function;
    size_t length = strlen(name) - (text_ends_with(name, ".cold") ? strlen(".cold") : 0);
    bool may_be_clone = strchr(name, '.');
    for (size_t i = 0; may_be_clone && i < ARRAY_SIZE(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        if (mark)
            length = MIN(length, (size_t)(mark - name));
    }
    return hash_bytes(name, length, 0) | 1;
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
