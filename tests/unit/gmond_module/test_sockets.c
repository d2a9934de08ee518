#include "gmond_module/sockets.h"
#include "tests/unit/unit.h"

static void assert_admitted(const struct catalogue *catalogue, size_t most, const char *marks)
{
    for (size_t i = 0; i < catalogue->count; i++)
        ck_assert_int_eq(sockets_admit(catalogue, i, most), marks[i] == 'y');
}

TEST(the_sockets_of_a_metric_go_all_or_none)
{
    const char *names[] = {"a",         "a_socket0", "a_socket1", "web_socket0", "b",
                           "b_socket0", "b_socket1", "c",         "c_sockets"};
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    struct error err;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct metric metric = {names[i], METRIC_GAUGE, "g", "", "", ""};
        ck_assert_int_ge(catalogue_add(catalogue, &metric, &err), 0);
    }
    assert_admitted(catalogue, 0, "y--yy--yy");
    assert_admitted(catalogue, 3, "yyyyy--yy");
    assert_admitted(catalogue, 4, "yyyyyyyyy");
}
