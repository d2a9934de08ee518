/* Runs every test that is linked in. CK_RUN_CASE=test_NAME.c picks one file's tests. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/unit.h"

extern const struct unit_test *const first_test[] __asm__("__start_unit_tests");
extern const struct unit_test *const last_test[] __asm__("__stop_unit_tests");

static void enter_scratch_folder(void)
{
    char name[] = "XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(name));
    ck_assert_int_eq(chdir(name), 0);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

static Suite *suite_collect(void)
{
    Suite *suite = suite_create("unit");
    TCase *group = NULL;
    const char *file = "";
    for (const struct unit_test *const *entry = first_test; entry < last_test; entry++) {
        const TTest *test = *(*entry)->test;
        if (strcmp(file, test->file) != 0) {
            file = test->file;
            group = tcase_create(strrchr(file, '/') + 1);
            tcase_set_timeout(group, 60);
            tcase_add_checked_fixture(group, enter_scratch_folder, NULL);
            suite_add_tcase(suite, group);
        }
        tcase_add_loop_test(group, test, 0, (*entry)->runs);
    }
    return suite;
}

int main(void)
{
    char scratch[] = "/tmp/perfgauge-unit-XXXXXX";
    if (!mkdtemp(scratch) || chdir(scratch) < 0) {
        perror(scratch);
        return 1;
    }
    SRunner *runner = srunner_create(suite_collect());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    int ran = srunner_ntests_run(runner);
    srunner_free(runner);
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failed > 0 || ran == 0;
}
