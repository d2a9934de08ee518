#include "jobs/identity/hazards.h"

#include "host/clock.h"

static bool is_overdue(const struct hazard *hazard, int64_t now_ns)
{
    return hazard->is_entered && now_ns - hazard->since_ns >= HAZARD_PATIENCE_NS;
}

static struct hazard *slot_find(struct hazards *hazards, uid_t account, int64_t now_ns)
{
    struct hazard *vacant = NULL;
    for (struct hazard *slot = hazards->slots; slot < hazards->slots + HAZARD_MAX_THREADS; slot++) {
        if (is_overdue(slot, now_ns) && slot->account == account)
            return NULL;
        if (!slot->is_entered)
            vacant = slot;
    }
    return vacant;
}

struct hazard *hazards_enter(struct hazards *hazards, uid_t account,
                             const struct inquiry_finding *so_far)
{
    int64_t now_ns = clock_monotonic_ns();
    pthread_mutex_lock(&hazards->lock);
    struct hazard *slot = slot_find(hazards, account, now_ns);
    if (slot) {
        *slot = (struct hazard){
            .is_entered = true, .has_news = so_far != NULL, .account = account, .since_ns = now_ns};
        if (so_far)
            slot->so_far = *so_far;
    }
    pthread_mutex_unlock(&hazards->lock);
    return slot;
}

void hazards_leave(struct hazards *hazards, struct hazard *hazard)
{
    pthread_mutex_lock(&hazards->lock);
    hazard->is_entered = false;
    pthread_mutex_unlock(&hazards->lock);
}

bool hazards_salvage(struct hazards *hazards, struct inquiry_finding *out)
{
    int64_t now_ns = clock_monotonic_ns();
    bool is_found = false;
    pthread_mutex_lock(&hazards->lock);
    for (size_t i = 0; i < HAZARD_MAX_THREADS && !is_found; i++) {
        struct hazard *slot = &hazards->slots[i];
        is_found = slot->has_news && is_overdue(slot, now_ns);
        if (is_found) {
            slot->has_news = false;
            *out = slot->so_far;
        }
    }
    pthread_mutex_unlock(&hazards->lock);
    return is_found;
}
