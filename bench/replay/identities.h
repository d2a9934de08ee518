/* Replayed processes have no environments to read, so a job's user and name are made up. */
#pragma once

/* Answers what the jobs have asked since the last call. */
void identities_deliver(void);
