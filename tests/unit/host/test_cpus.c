#include "host/cpus.h"
#include "tests/unit/unit.h"

static const char *const lists[][2] = {
    {"0-3,8-11\n", "0-3,8-11"},
    {"1, 2 ,3,63-65", "1-3,63-65"},
    {"\n", ""},
    {"8191", "8191"},
    {"3-1", NULL},
    {"0-99999999999", NULL},
    {"a", NULL},
    {"1,,2", NULL},
    {"-1", NULL},
    {"1-", NULL},
    {"8192", NULL},
};

TEST_LOOP(cpu_lists_come_back_or_are_refused, ARRAY_SIZE(lists))
{
    struct cpu_set set;
    int status = cpu_set_parse(lists[_i][0], &set, NULL);
    ck_assert_int_eq(status == 0, lists[_i][1] != NULL);
    if (status < 0)
        return;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    cpu_set_format(&set, &text);
    ck_assert_str_eq(buffer_text(&text), lists[_i][1]);
}

TEST(online_cpus_come_from_the_given_tree)
{
    unit_write_file("sys/devices/system/cpu/online", "1-2,70\n");
    struct cpu_set set;
    struct error err;
    assert_ok(cpus_online("sys", &set, &err), &err);
    int sum = 0;
    cpu_set_for_each(cpu, &set)
        sum += cpu;
    ck_assert_int_eq(sum, 73);
    ck_assert_int_eq(cpu_set_count(&set), 3);
}
