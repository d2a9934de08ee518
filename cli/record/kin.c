#include "cli/record/kin.h"

#include "base/cleanup.h"

static void member_set(struct kin *kin, pid_t pid, bool is_member)
{
    if (pid <= 0 || pid >= KIN_PID_LIMIT)
        return;
    uint64_t bit = UINT64_C(1) << (pid % 64);
    uint64_t *word = &kin->members[pid / 64];
    *word = is_member ? *word | bit : *word & ~bit;
}

void kin_add(struct kin *kin, const struct family *family)
{
    /* We are among them when a shell has itself recorded. */
    for (size_t i = 0; i < family->count; i++)
        member_set(kin, family->pids[i], family->pids[i] != getpid());
}

/* Forks may have gone missing. */
static void kin_renew(struct kin *kin)
{
    CLEANUP(family_deinit) struct family family = {0};
    family_list(kin->root, &family);
    kin_add(kin, &family);
    kin->awaits_exec = false;
}

/* An exit is of one thread only, so a pid stays until a fork gives it to a stranger. */
void kin_apply(struct kin *kin, const struct record *record)
{
    if (record->kind == RECORD_GAP) {
        kin_renew(kin);
    } else if (record->kind == RECORD_EXEC && record->pid == kin->root && kin->awaits_exec) {
        member_set(kin, kin->root, true);
        kin->awaits_exec = false;
    } else if (record->kind == RECORD_FORK && record->pid == record->tid &&
               record->pid != kin->root) {
        member_set(kin, record->pid, kin_has(kin, record->parent_pid));
    }
}

bool kin_has(const struct kin *kin, pid_t pid)
{
    return pid > 0 && pid < KIN_PID_LIMIT && (kin->members[pid / 64] >> (pid % 64) & 1);
}
