#include "alerts/compare/align.h"

#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "model/frame.h"

enum {
    MAX_BINARIES = 512, /* further ones keep their names */
    MAX_NAME_BYTES = PROFILE_WIDE_NAME_BYTES,
};

struct binary {
    const char *name;
    bool is_in[SIDES];
    double own_weight[SIDES];
    const char *later_name; /* or NULL */
    bool is_taken;          /* it is another's later name */
};

struct aligning {
    const struct profile *const *from;
    struct binary binaries[MAX_BINARIES];
    struct intern binary_names;
    struct intern later_functions; /* a binary's number and a stem */
};

struct function_key {
    int binary;
    char stem[PROFILE_MAX_NAME + 1];
};

bool frame_is_unknown(struct frame frame)
{
    return !frame.function[0] || strcmp(frame.function, FRAME_UNKNOWN) == 0;
}

static int binary_find(const struct aligning *aligning, const char *name)
{
    return intern_find(&aligning->binary_names, name, strlen(name) + 1);
}

static size_t key_fill(struct function_key *key, int binary, const char *function)
{
    key->binary = binary;
    text_copy(key->stem, MIN(function_stem_length(function) + 1, sizeof key->stem), function);
    return offsetof(struct function_key, stem) + strlen(key->stem);
}

static void binaries_list(struct aligning *aligning, enum side side)
{
    const struct profile *profile = aligning->from[side];
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        if (!frame.binary[0] || frame.binary[0] == '[')
            continue;
        int number = intern_add(&aligning->binary_names, frame.binary, strlen(frame.binary) + 1);
        if (number < 0)
            continue;
        struct binary *binary = &aligning->binaries[number];
        binary->name = frame.binary;
        binary->is_in[side] = true;
        binary->own_weight[side] += (double)profile_stack_tally(profile, stack).weight;
        struct function_key key;
        if (side == AFTER && !frame_is_unknown(frame))
            intern_add(&aligning->later_functions, &key, key_fill(&key, number, frame.function));
    }
}

/* Whether they differ only in their numbers: libfoo.so.1.2 and libfoo.so.1.10. */
static bool are_versions(const char *left, const char *right)
{
    static const char numbering[] = "0123456789.-_";
    for (;; left++, right++) {
        left += strspn(left, numbering);
        right += strspn(right, numbering);
        if (*left != *right || !*left)
            return *left == *right;
    }
}

static bool is_free_later(const struct binary *binary)
{
    return !binary->is_in[BEFORE] && !binary->is_taken;
}

/* For each later binary, how much of `earlier`'s weight is in functions that it has too. */
static void overlaps_measure(const struct aligning *aligning, const struct binary *earlier,
                             double *overlaps)
{
    const struct profile *profile = aligning->from[BEFORE];
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        uint64_t weight = profile_stack_tally(profile, stack).weight;
        if (weight == 0 || strcmp(frame.binary, earlier->name) != 0)
            continue;
        struct function_key key;
        size_t size = key_fill(&key, 0, frame.function);
        for (; key.binary < (int)aligning->binary_names.count; key.binary++)
            if (is_free_later(&aligning->binaries[key.binary]) &&
                intern_find(&aligning->later_functions, &key, size) >= 0)
                overlaps[key.binary] += (double)weight;
    }
}

/* The name of the one program that nearly all samples are of, or "". */
static const char *program_of(const struct profile *profile)
{
    for (int i = 0; i < profile_build_count(profile); i++) {
        struct build build = profile_build(profile, i);
        if ((double)build.samples >= 0.9 * (double)profile_total(profile).samples)
            return basename(build.path);
    }
    return "";
}

static void binary_pair(struct aligning *aligning, struct binary *earlier)
{
    double overlaps[MAX_BINARIES] = {0};
    overlaps_measure(aligning, earlier, overlaps);
    bool is_program = strcmp(earlier->name, program_of(aligning->from[BEFORE])) == 0;
    const char *later_program = program_of(aligning->from[AFTER]);
    struct binary *best = NULL;
    double best_score = 0.25;
    for (uint32_t i = 0; i < aligning->binary_names.count; i++) {
        struct binary *later = &aligning->binaries[i];
        double score = overlaps[i] / MAX(earlier->own_weight[BEFORE], 1) +
                       0.5 * are_versions(earlier->name, later->name) +
                       0.5 * (is_program && strcmp(later->name, later_program) == 0);
        if (is_free_later(later) && score > best_score) {
            best = later;
            best_score = score;
        }
    }
    if (best) {
        best->is_taken = true;
        earlier->later_name = best->name;
    }
}

static struct profile *profile_respell(const struct aligning *aligning, enum side side,
                                       bool keeps_kernel)
{
    const struct profile *from = aligning->from[side];
    CLEANUP(profile_destroy) struct profile *to = profile_create_like(from);
    CLEANUP(free) int *stacks = calloc((size_t)profile_stack_count(from), sizeof *stacks);
    if (!to || !stacks)
        return NULL;
    profile_set_event(to, profile_event(from));
    profile_add(to, 0, profile_stack_tally(from, 0));
    for (int stack = 1; stack < profile_stack_count(from); stack++) {
        struct frame frame = profile_stack_frame(from, stack);
        struct function_key key;
        key_fill(&key, binary_find(aligning, frame.binary), frame.function);
        if (frame_is_code(frame))
            frame.function = key.stem;
        if (key.binary >= 0 && aligning->binaries[key.binary].later_name)
            frame.binary = aligning->binaries[key.binary].later_name;
        int caller = profile_stack_caller(from, stack);
        stacks[stack] = profile_stack(to, caller < 0 ? caller : stacks[caller], frame);
        struct tally tally = profile_stack_tally(from, stack);
        if (tally.samples > 0 && (keeps_kernel || !frame_is_kernel(frame)))
            profile_add(to, stacks[stack], tally);
    }
    return TAKE(to);
}

int profiles_align(const struct profile *const from[SIDES], bool keeps_kernel,
                   struct profile *out[SIDES])
{
    struct aligning aligning = {.from = from};
    intern_init(&aligning.binary_names, MAX_BINARIES, MAX_NAME_BYTES);
    intern_init(&aligning.later_functions, PROFILE_WIDE_FRAMES, MAX_NAME_BYTES);
    binaries_list(&aligning, BEFORE);
    binaries_list(&aligning, AFTER);
    for (uint32_t i = 0; i < aligning.binary_names.count; i++)
        if (!aligning.binaries[i].is_in[AFTER])
            binary_pair(&aligning, &aligning.binaries[i]);
    for (enum side side = BEFORE; side < SIDES; side++)
        out[side] = profile_respell(&aligning, side, keeps_kernel);
    intern_deinit(&aligning.binary_names);
    intern_deinit(&aligning.later_functions);
    return out[BEFORE] && out[AFTER] ? 0 : -ENOMEM;
}
