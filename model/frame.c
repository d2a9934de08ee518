#include "model/frame.h"

#include <string.h>

#include "base/text.h"

bool frame_is_label(struct frame frame)
{
    return strcmp(frame.binary, BINARY_LABEL) == 0;
}

bool frame_is_cut_off(struct frame frame)
{
    return strcmp(frame.binary, BINARY_CUT_OFF) == 0;
}

bool frame_is_code(struct frame frame)
{
    return !frame_is_label(frame) && !frame_is_cut_off(frame);
}

/* A module goes by its name in brackets, so only the other words in brackets can be listed. */
bool frame_is_kernel(struct frame frame)
{
    static const char *const others[] = {"[anon]",    "[guest]",    "[inlined]",   "[jit]",
                                         "[unknown]", "[vdso]",     "[vdso32]",    "[heap]",
                                         "[stack]",   "[vsyscall]", "[uprobes]",   "[sigpage]",
                                         "[vectors]", BINARY_LABEL, BINARY_CUT_OFF};
    if (frame.binary[0] != '[' || !text_ends_with(frame.binary, "]"))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (strcmp(frame.binary, others[i]) == 0)
            return false;
    return true;
}
