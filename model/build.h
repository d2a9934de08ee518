/* Which file a run's processes were started from. A profile holds these beside its stacks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct build {
    uint64_t run;
    const char *path;     /* as the process saw it */
    const char *build_id; /* in hex; empty if the file has none */
    /* Without a build id these tell the file from a later one. 0 where they are not known. */
    int64_t size_bytes;
    int64_t modified_ns;
    bool is_in_other_root; /* such as a container's, so that `path` means nothing on the host */
    uint64_t samples;      /* of those processes, wherever they fell */
};
