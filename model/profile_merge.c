/* Adding one profile's samples to another. */
#include "model/frame.h"
#include "model/profile_tables.h"

size_t profile_uncopied_path(const struct profile *profile, int stack, const int *copies, int *path)
{
    size_t depth = 0;
    for (; stack != PROFILE_NO_CALLER && !copies[stack];
         stack = profile_stack_caller(profile, stack))
        path[depth++] = stack;
    return depth;
}

/* `copies` holds, for each stack of `from` that was tried, its number in `into` plus 1, or -1. */
static int stack_copy(struct profile *into, const struct profile *from, int stack, int *copies,
                      int *path)
{
    for (size_t depth = profile_uncopied_path(from, stack, copies, path); depth-- > 0;) {
        int first = path[depth];
        int caller = profile_stack_caller(from, first);
        int copy = caller == PROFILE_NO_CALLER ? caller : copies[caller] - 1;
        if (copy >= PROFILE_NO_CALLER)
            copy = profile_stack_extend(
                into, copy, profile_frame(into, profile_stack_frame(from, first), first == stack));
        copies[first] = copy < 0 ? -1 : copy + 1;
    }
    if (copies[stack] > 0)
        return copies[stack] - 1;
    struct frame root = profile_frame_at(from, profile_root_frame(from, stack));
    return profile_stack_shorten(into, frame_is_label(root) ? profile_frame(into, root, true) : -1,
                                 profile_frame(into, profile_stack_frame(from, stack), true));
}

int profile_merge(struct profile *into, const struct profile *from, run_filter_fn *filter,
                  void *context)
{
    if (!from)
        return 0;
    CLEANUP(free) int *copies = calloc(from->stacks.count, sizeof *copies);
    CLEANUP(free) int *path = malloc(from->stacks.count * sizeof *path);
    if (!copies || !path)
        return -ENOMEM;
    profile_widen_like(into, from);
    into->is_copying = profile_stack_count(into) == 1 && profile_portion_count(into) == 1;
    for (int i = 0; i < profile_portion_count(from); i++) {
        struct portion portion = profile_portion(from, i);
        if (portion.tally.samples == 0 || (filter && !filter(&portion.run, context)))
            continue;
        portion.stack = stack_copy(into, from, portion.stack, copies, path);
        profile_add_portion(into, portion);
    }
    into->is_copying = false;
    for (int i = 0; i < profile_build_count(from); i++) {
        struct build build = profile_build(from, i);
        if (!filter || filter(&build.run, context))
            profile_add_build(into, &build);
    }
    if (!into->event.name[0])
        into->event = from->event;
    return 0;
}

void profile_add_moved(struct profile *into, const struct profile *from, const int *targets)
{
    /* There are no more portions than `from` had room for. */
    into->is_copying = profile_portion_count(into) == 1;
    for (int i = 0; i < profile_portion_count(from); i++) {
        struct portion portion = profile_portion(from, i);
        portion.stack = targets[portion.stack];
        if (portion.stack != PROFILE_NO_CALLER)
            profile_add_portion(into, portion);
    }
    into->is_copying = false;
    for (int i = 0; i < profile_build_count(from); i++) {
        struct build build = profile_build(from, i);
        profile_add_build(into, &build);
    }
    into->event = from->event;
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is a run_filter_fn
static bool is_run(uint64_t *run, void *wanted)
{
    return *run == *(const uint64_t *)wanted;
}

struct profile *profile_of_run(const struct profile *profile, uint64_t run)
{
    CLEANUP(profile_destroy) struct profile *own = profile_create();
    return own && profile_merge(own, profile, is_run, &run) == 0 ? TAKE(own) : NULL;
}
