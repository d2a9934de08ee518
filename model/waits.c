#include "model/waits.h"

#include <string.h>

bool profile_is_wall(const struct profile *profile)
{
    return profile && strcmp(profile_event(profile)->name, EVENT_WALL) == 0;
}

bool profile_is_alloc(const struct profile *profile)
{
    return profile && strcmp(profile_event(profile)->name, EVENT_ALLOC) == 0;
}
