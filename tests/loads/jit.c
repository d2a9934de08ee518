/*
 * jit NAME [NEXT...]: spins in code of its own making, always at the same address, which it calls
 * NAME in its perf map; "-" writes no map. With NEXT it executes that after 0.3 s of CPU time.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PLACE ((void *)0x20000000)

/* Counts its argument down to 0. */
#ifdef __aarch64__
static const uint32_t countdown[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const uint8_t countdown[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

static int map_write(const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    if (!map)
        return -1;
    fprintf(map, "%lx %zx %s\n", (unsigned long)PLACE, sizeof countdown, name);
    return fclose(map);
}

int main(int argc, char **argv)
{
    char *code = mmap(PLACE, sizeof countdown, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (argc < 2 || code == MAP_FAILED || (strcmp(argv[1], "-") != 0 && map_write(argv[1]) != 0))
        return 2;
    memcpy(code, countdown, sizeof countdown);
    __builtin___clear_cache(code, code + sizeof countdown);
    while (argc == 2 || clock() < 0.3 * CLOCKS_PER_SEC)
        ((void (*)(long))code)(1000000);
    execv(argv[2], argv + 2);
    return 1;
}
