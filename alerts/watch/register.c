#include "alerts/watch/register.h"

#include "base/macros.h"

#define STALE_SECONDS (2 * SEC_PER_DAY)
#define LONG_GONE_SECONDS (8 * SEC_PER_DAY)

enum {
    KEPT_FOR_BATCH = 12, /* places that services cannot take from them */
    LEARNED_POINTS = 20,
};

void register_deinit(struct workload_register *table)
{
    for (int i = 0; i < REGISTER_SIZE; i++)
        free(TAKE(table->places[i]));
}

int register_find(const struct workload_register *table, uint64_t key)
{
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (table->places[i] && table->places[i]->identity.key == key)
            return i;
    return -1;
}

int register_find_run(const struct workload_register *table, uint64_t run)
{
    int latest = -1;
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (table->places[i] && table->places[i]->job.run == run &&
            (latest < 0 || table->places[i]->seen_at > table->places[latest]->seen_at))
            latest = i;
    return latest;
}

int register_find_predecessor(const struct workload_register *table, const struct job *job)
{
    for (int i = 0; job_has_lasting_id(job) && i < REGISTER_SIZE; i++) {
        const struct job *last = table->places[i] ? &table->places[i]->job : NULL;
        if (last && last->run != job->run && last->uid == job->uid && job_has_lasting_id(last) &&
            strcmp(last->id, job->id) == 0 && strcmp(last->scheduler, job->scheduler) == 0)
            return i;
    }
    return -1;
}

/* The services are one party, and each user's batch work another. */
static uint64_t party_of(const struct identity *identity, const struct job *job)
{
    return identity->is_service ? UINT64_MAX : job->uid;
}

struct census {
    uint64_t parties[REGISTER_SIZE];
    int services;
};

static int party_size(const struct census *census, uint64_t party)
{
    int size = 0;
    for (int i = 0; i < REGISTER_SIZE; i++)
        size += census->parties[i] == party;
    return size;
}

/* How readily a workload gives way to one of `party`; 0 if it does not. */
static int dispensability(const struct workload *workload, const struct census *census,
                          uint64_t party, bool is_running, int64_t now)
{
    if (workload_has_finding(workload))
        return 0;
    if (now - workload->seen_at > LONG_GONE_SECONDS)
        return 8 * REGISTER_SIZE;
    int is_green = workload->points < LEARNED_POINTS;
    bool has_services_share = census->services >= REGISTER_SIZE - KEPT_FOR_BATCH;
    if (workload->identity.is_service) {
        bool is_too_many = census->services > REGISTER_SIZE - KEPT_FOR_BATCH;
        bool is_idle = !is_running || now - workload->busy_at > 3600;
        return is_idle && (party == UINT64_MAX || is_too_many) ? 1 + is_green : 0;
    }
    int size = party_size(census, workload->job.uid);
    if (party == UINT64_MAX)
        return has_services_share ? 0 : 4 * size + 2 * !is_running + is_green;
    int lead = size - party_size(census, party);
    if (is_running ? lead < 2 : lead < 0 && !is_green && now - workload->seen_at < STALE_SECONDS)
        return 0;
    return 4 * size + 2 * !is_running + is_green;
}

static int victim_find(const struct workload_register *table, uint64_t party,
                       const struct presence *in_use, int64_t now)
{
    struct census census = {.services = 0};
    for (int i = 0; i < REGISTER_SIZE; i++) {
        if (!table->places[i])
            return i;
        census.parties[i] = party_of(&table->places[i]->identity, &table->places[i]->job);
        census.services += table->places[i]->identity.is_service;
    }
    int victim = -1, most = 0;
    for (int i = 0; i < REGISTER_SIZE; i++) {
        const struct workload *workload = table->places[i];
        int score = dispensability(workload, &census, party, in_use[i].job, now);
        if (score > most ||
            (score > 0 && score == most && workload->seen_at < table->places[victim]->seen_at)) {
            victim = i;
            most = score;
        }
    }
    return victim;
}

int register_add(struct workload_register *table, const struct identity *identity,
                 const struct job *job, const struct presence *in_use, int64_t now)
{
    int place = victim_find(table, party_of(identity, job), in_use, now);
    if (place < 0)
        return -1;
    if (table->places[place])
        table->dropped++;
    else if (!(table->places[place] = malloc(sizeof(struct workload))))
        return -1;
    struct workload *workload = memset(table->places[place], 0, sizeof *workload);
    workload->identity = *identity;
    workload->job = *job;
    workload->seen_at = workload->busy_at = now;
    workload->varied_at = identity->is_vague ? now : 0;
    return place;
}
