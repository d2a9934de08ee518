/* libFuzzer's way in, for a program with one target. bench/fuzz.py runs these. */
#include <signal.h>
#include <stdio.h>

#include "tests/fuzz/driver.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* libFuzzer has no limit on CPU time, but this signal makes it end after the input at hand. */
static void on_cpu_limit(UNUSED int number)
{
    raise(SIGUSR1);
}

/* The seeds are written into the folder $FUZZ_SEEDS, if that is set. */
int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    driver_start();
    signal(SIGXCPU, on_cpu_limit);
    const char *folder = getenv("FUZZ_SEEDS");
    const struct fuzz_target *target = __start_fuzz_targets[0];
    struct seeds seeds = {0};
    for (size_t parser = 0; folder && parser < target->count; parser++)
        seeds_collect(&seeds, target, parser);
    for (size_t i = 0; i < seeds.count; i++) {
        char path[4096];
        snprintf(path, sizeof path, "%s/seed-%zu", folder, i);
        fuzz_write(path, cursor_over(seeds.inputs[i].data, seeds.inputs[i].size));
    }
    seeds_deinit(&seeds);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    driver_run(__start_fuzz_targets[0], bytes, size);
    return 0;
}
