#include "agent/pauses.h"
#include "tests/unit/unit.h"

TEST(the_counters_stay_free_until_the_last_pause_ends)
{
    struct pauses pauses = {0};
    int holder;
    pauses_add(&pauses, (struct pause){1, &holder, 900});
    pauses_add(&pauses, (struct pause){2, NULL, 500});
    pauses_add(&pauses, (struct pause){2, NULL, 300});
    pauses_add(&pauses, (struct pause){3, NULL, 700});
    ck_assert_int_eq(pauses_settle(&pauses, 100), 900);
    pauses_drop_holder(&pauses, &holder);
    ck_assert_uint_eq(pauses_drop_user(&pauses, 3, false), 1);
    ck_assert_int_eq(pauses_settle(&pauses, 400), 500);
    ck_assert_int_eq(pauses_settle(&pauses, 500), 0);
}

TEST(the_table_is_capped)
{
    struct pauses pauses = {0};
    for (uid_t uid = 0; uid <= PAUSES_MAX; uid++)
        ck_assert_int_eq(pauses_add(&pauses, (struct pause){uid, NULL, 1}),
                         uid < PAUSES_MAX ? 0 : -ENOSPC);
    ck_assert_uint_eq(pauses_drop_user(&pauses, 0, true), PAUSES_MAX);
}
