/* Which workload a run belongs to: a name that outlasts runs, builds and versioned paths. */
#pragma once

#include "model/build.h"
#include "model/job.h"

enum {
    WORKLOAD_NAME_SIZE = 192,
    BUILD_TEXT_SIZE = 48,
};

struct identity {
    uint64_t key;
    char name[WORKLOAD_NAME_SIZE];
    bool is_service; /* it is meant to go on as it is, with no phases and no other inputs */
    bool is_vague;   /* an interpreter with no script's name, so its runs may be anything */
};

/* `program` is the run's main executable, or NULL. False if the run cannot be told without it. */
bool identity_find(const struct job *job, const struct build *program, struct identity *out);

/* Whether a later run with the same id is the same thing started again, as "web" would be. */
bool job_has_lasting_id(const struct job *job);

/* Never 0, and the same for every version of an executable. */
uint64_t program_key(const struct build *program);

/* The build id, or the like; empty if nothing tells the file from another. */
void build_describe(const struct build *build, char out[BUILD_TEXT_SIZE]);
