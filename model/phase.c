#include "model/phase.h"

#include <string.h>

#include "model/frame.h"

struct frame *profile_phases(const struct profile *profile)
{
    static const struct frame none = {PHASE_NONE, BINARY_LABEL};
    struct frame *phases = calloc((size_t)profile_stack_count(profile), sizeof *phases);
    for (int stack = 0; phases && stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        struct frame frame = profile_stack_frame(profile, stack);
        if (caller != PROFILE_NO_CALLER)
            phases[stack] = phases[caller];
        else
            phases[stack] = frame_is_label(frame) || !frame.binary[0] ? frame : none;
    }
    return phases;
}

static bool phase_is_called(struct frame phase, const char *name)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): every stack has a phase
    return frame_is_label(phase) && strcmp(phase.function, name) == 0;
}

struct profile *profile_of_phase(const struct profile *profile, const char *name)
{
    CLEANUP(profile_destroy) struct profile *own = profile_create_like(profile);
    CLEANUP(free) struct frame *phases = profile_phases(profile);
    CLEANUP(free) int *copies = calloc((size_t)profile_stack_count(profile), sizeof *copies);
    if (!own || !phases || !copies)
        return NULL;
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        copies[stack] = PROFILE_NO_CALLER;
        if (phase_is_called(phases[stack], name))
            copies[stack] =
                profile_stack(own, caller == PROFILE_NO_CALLER ? caller : copies[caller],
                              profile_stack_frame(profile, stack));
    }
    profile_add_moved(own, profile, copies);
    return TAKE(own);
}
