#include "agent/access.h"
#include "tests/unit/unit.h"

TEST(a_list_admits_its_users_and_groups_and_root)
{
    struct access_list list = {0};
    ck_assert_int_eq(access_add(&list, "4001"), 0);
    ck_assert_int_eq(access_add(&list, "@4002"), 0);
    ck_assert_int_eq(access_add(&list, "no such user"), -ENOENT);
    ck_assert(access_admits(&list, &(struct peer){{.uid = 0}, {9}, 1}));
    ck_assert(access_admits(&list, &(struct peer){{.uid = 4001}, {9}, 1}));
    ck_assert(access_admits(&list, &(struct peer){{.uid = 4003}, {9, 4002}, 2}));
    struct peer mixed_up = {{.uid = 4002}, {4001}, 1};
    ck_assert(!access_admits(&list, &mixed_up));
    ck_assert_int_eq(access_add(&list, "*"), 0);
    ck_assert(access_admits(&list, &mixed_up));
}
