#include "tests/fuzz/driver.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <time.h>

/* CPU time, so that a busy machine is not taken for a hang. */
enum {
    MAX_CPU_SEC = 3
};

void seeds_add(struct seeds *seeds, const void *bytes, size_t size)
{
    struct buffer *input = ARRAY_PUSH(seeds->inputs, seeds->count);
    require(input);
    buffer_append(input, &seeds->parser, 1);
    buffer_append(input, bytes, size);
}

void seeds_take(struct seeds *seeds, struct buffer *bytes)
{
    seeds_add(seeds, bytes->data, bytes->size);
    buffer_deinit(bytes);
}

void seeds_collect(struct seeds *seeds, const struct fuzz_target *target, size_t parser)
{
    seeds->parser = (uint8_t)parser;
    for (const char *const *text = target->parsers[parser].texts; text && *text; text++)
        seeds_add(seeds, *text, strlen(*text));
    if (target->parsers[parser].sow)
        target->parsers[parser].sow(seeds);
}

void seeds_deinit(struct seeds *seeds)
{
    for (size_t i = 0; i < seeds->count; i++)
        buffer_deinit(&seeds->inputs[i]);
    free(seeds->inputs);
}

static void on_hang(UNUSED int number)
{
    static const char message[] = "fuzz: the input takes too much CPU time\n";
    UNUSED ssize_t size = write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

static char scratch[4096];

static int entry_remove(const char *path, UNUSED const struct stat *info, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void scratch_remove(void)
{
    nftw(scratch, entry_remove, 16, FTW_DEPTH | FTW_PHYS);
}

void driver_start(void)
{
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/perfgauge-fuzz-XXXXXX", parent ? parent : "/dev/shm");
    require(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(scratch_remove) == 0);
    /* A zone with summer time that needs no file. */
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    signal(SIGPROF, on_hang);
}

bool driver_run(const struct fuzz_target *target, const uint8_t *bytes, size_t size)
{
    if (size == 0 || bytes[0] >= target->count)
        return false;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MAX_CPU_SEC}, NULL);
    bool is_good = target->parsers[bytes[0]].run(cursor_over(bytes + 1, size - 1));
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return is_good;
}
