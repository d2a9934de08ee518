/* What kind of thing a profile's frame is. */
#pragma once

#include "model/profile.h"

bool frame_is_label(struct frame frame);
bool frame_is_cut_off(struct frame frame);

/* Neither of those two. */
bool frame_is_code(struct frame frame);

/* In the kernel, one of its modules or a BPF program. */
bool frame_is_kernel(struct frame frame);
