/* faults N: causes N minor page faults, besides the hundred or so of starting a program. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* The pages are given back and touched again, so that any N needs little memory. */
enum {
    BATCH_PAGES = 256
};

static int touch_pages(unsigned long long count)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t size_bytes = BATCH_PAGES * page_bytes;
    char *area = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return -1;
    /* This fails only on a kernel that has no huge pages to turn off. */
    (void)madvise(area, size_bytes, MADV_NOHUGEPAGE);

    for (unsigned long long i = 0; i < count; i++) {
        size_t page = i % BATCH_PAGES;
        if (page == 0 && madvise(area, size_bytes, MADV_DONTNEED) != 0)
            return -1;
        ((volatile char *)area)[page * page_bytes] = 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long long count = argc == 2 ? strtoll(argv[1], &end, 10) : 0;
    if (count <= 0 || *end != '\0') {
        fputs("usage: faults PAGES\n", stderr);
        return 2;
    }
    if (touch_pages((unsigned long long)count) != 0) {
        perror("faults");
        return 1;
    }
    return 0;
}
