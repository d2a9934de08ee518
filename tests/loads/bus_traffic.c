/*
 * bus_traffic N: causes N page faults in stream_memory(), which stand in for bus transactions, and
 * spends three times as long in burn_cpu(), which causes none.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    BATCH_PAGES = 1000,
    BURN_FACTOR = 3,
};

__attribute__((noinline)) void stream_memory(volatile char *area, size_t pages, size_t page_bytes)
{
    for (size_t page = 0; page < pages; page++)
        area[page * page_bytes] = 1;
}

__attribute__((noinline)) void burn_cpu(clock_t until)
{
    while (clock() < until)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long long count = argc == 2 ? strtoll(argv[1], &end, 10) : 0;
    if (count <= 0 || *end != '\0') {
        fputs("usage: bus_traffic TRANSACTIONS\n", stderr);
        return 2;
    }
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = BATCH_PAGES * page_bytes;
    char *area = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED) {
        perror("bus_traffic");
        return 1;
    }
    /* This fails only on a kernel that has no huge pages to turn off. */
    (void)madvise(area, bytes, MADV_NOHUGEPAGE);
    for (; count > 0; count -= BATCH_PAGES) {
        clock_t start = clock();
        stream_memory(area, count < BATCH_PAGES ? (size_t)count : BATCH_PAGES, page_bytes);
        if (madvise(area, bytes, MADV_DONTNEED) != 0)
            return 1;
        clock_t now = clock();
        burn_cpu(now + BURN_FACTOR * (now - start));
    }
    return 0;
}
