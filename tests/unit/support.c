#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "tests/unit/unit.h"

void unit_write_file(const char *path, const char *text)
{
    CLEANUP(free) char *parent = strdup(path);
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0755);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert_msg(file, "cannot write %s", path);
    ck_assert_int_ge(fputs(text, file), 0);
    ck_assert_int_eq(fclose(file), 0);
}

uint64_t unit_random(uint64_t *state)
{
    *state += 0x9e3779b97f4a7c15;
    return hash_mix(*state);
}
