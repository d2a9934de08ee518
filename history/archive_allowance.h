/*
 * How much untrusted users may ask. A question puts its user in debt, debts run down with the
 * clock, and one who owes too much has to wait. So does everyone, if they owe too much together.
 *
 * A plain value that starts as {0}. Times are monotonic.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    ALLOWANCE_BURST = 100,     /* questions of one user at once */
    ALLOWANCE_PER_SEC = 20,    /* and after that */
    ALLOWANCE_USER_SHARE = 10, /* one user gets this part of a CPU */
    ALLOWANCE_ALL_SHARE = 4,   /* and all of them together this part */
    ALLOWANCE_MAX_USERS = 128, /* in debt at once; one more has to wait */
};

struct allowance {
    struct debtor {
        uid_t uid;
        int64_t paid_ns; /* when the debt will have run down; after that the entry is free */
    } debtors[ALLOWANCE_MAX_USERS];
    int64_t all_paid_ns;
};

/* Charges for one question, unless the user has to wait. */
bool allowance_admit(struct allowance *allowance, uid_t uid, int64_t now_ns);

/* Charges for the CPU time that an answer took. */
void allowance_charge(struct allowance *allowance, uid_t uid, int64_t cpu_ns, int64_t now_ns);
