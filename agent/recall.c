#include "agent/recall.h"

int recall_create(struct agent *agent UNUSED, struct recall **out, struct error *err UNUSED)
{
    *out = NULL;
    return 0;
}

void recall_destroy(struct recall *recall UNUSED)
{
}

size_t recall_running_jobs(struct recall *recall UNUSED, struct job **out)
{
    *out = NULL;
    return 0;
}

void recall_store(struct recall *recall UNUSED, const struct window *window UNUSED)
{
}

void recall_forget_client(struct recall *recall UNUSED, struct client *client UNUSED)
{
}
