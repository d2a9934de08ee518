#include "agent/pauses.h"

#include <errno.h>

#include "base/macros.h"

int pauses_add(struct pauses *pauses, struct pause pause)
{
    for (struct pause *old = pauses->list; old < pauses->list + pauses->count; old++) {
        if (old->uid == pause.uid && old->holder == pause.holder) {
            old->until_ns = MAX(old->until_ns, pause.until_ns);
            return 0;
        }
    }
    if (pauses->count == PAUSES_MAX)
        return -ENOSPC;
    pauses->list[pauses->count++] = pause;
    return 0;
}

static void pause_remove(struct pauses *pauses, size_t index)
{
    pauses->list[index] = pauses->list[--pauses->count];
}

void pauses_drop_holder(struct pauses *pauses, const void *holder)
{
    for (size_t i = pauses->count; i-- > 0;)
        if (pauses->list[i].holder == holder)
            pause_remove(pauses, i);
}

size_t pauses_drop_user(struct pauses *pauses, uid_t uid, bool is_everyone)
{
    size_t before = pauses->count;
    for (size_t i = pauses->count; i-- > 0;)
        if (is_everyone || pauses->list[i].uid == uid)
            pause_remove(pauses, i);
    return before - pauses->count;
}

int64_t pauses_settle(struct pauses *pauses, int64_t now_ns)
{
    int64_t last_ns = 0;
    for (size_t i = pauses->count; i-- > 0;) {
        if (pauses->list[i].until_ns <= now_ns)
            pause_remove(pauses, i);
        else
            last_ns = MAX(last_ns, pauses->list[i].until_ns);
    }
    return last_ns;
}
