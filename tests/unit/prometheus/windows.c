#include "tests/unit/prometheus/windows.h"

#include <stdio.h>

#include "tests/unit/unit.h"

struct catalogue *catalogue_from(const char *lines)
{
    struct catalogue *catalogue = catalogue_create();
    char group[16];
    char kind[16];
    char name[64];
    for (int size; sscanf(lines, "%15s %15s %63[^;];%n", group, kind, name, &size) == 3;) {
        struct metric metric = {name, metric_kind_parse(kind), group, "", "", ""};
        ck_assert_int_ge(catalogue_add(catalogue, &metric, NULL), 0);
        lines += size;
    }
    return catalogue;
}

struct window *window_from(const char *lines)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_from(lines);
    struct window *window = window_create(catalogue);
    window->start = 1000;
    window->seconds = 2;
    return window;
}
