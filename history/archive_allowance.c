#include "history/archive_allowance.h"

#include <stddef.h>

#include "base/macros.h"

#define QUESTION_NS (NS_PER_SEC / ALLOWANCE_PER_SEC)
#define MAX_DEBT_NS (ALLOWANCE_BURST * QUESTION_NS)

/* The user's entry or a free one, or NULL. */
static struct debtor *debtor_of(struct allowance *allowance, uid_t uid, int64_t now_ns)
{
    struct debtor *spare = NULL;
    for (size_t i = 0; i < ALLOWANCE_MAX_USERS; i++) {
        struct debtor *debtor = &allowance->debtors[i];
        if (debtor->paid_ns <= now_ns)
            spare = debtor;
        else if (debtor->uid == uid)
            return debtor;
    }
    if (spare)
        *spare = (struct debtor){uid, now_ns};
    return spare;
}

bool allowance_admit(struct allowance *allowance, uid_t uid, int64_t now_ns)
{
    struct debtor *debtor = debtor_of(allowance, uid, now_ns);
    if (!debtor || MAX(debtor->paid_ns, allowance->all_paid_ns) - now_ns >= MAX_DEBT_NS)
        return false;
    debtor->paid_ns += QUESTION_NS;
    return true;
}

void allowance_charge(struct allowance *allowance, uid_t uid, int64_t cpu_ns, int64_t now_ns)
{
    struct debtor *debtor = debtor_of(allowance, uid, now_ns);
    if (debtor)
        debtor->paid_ns += cpu_ns * ALLOWANCE_USER_SHARE;
    allowance->all_paid_ns = MAX(allowance->all_paid_ns, now_ns) + cpu_ns * ALLOWANCE_ALL_SHARE;
}
