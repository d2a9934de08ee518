/*
 * call_chain MODE SECONDS: spends that much CPU time below main > outer > middle > inner, which
 * have no frame pointers. MODE says what inner() does:
 *
 *   signal   faults in a leaf, interrupted(), and spins in handler > in_handler
 *   vdso     asks for the time
 *   plt      calls a library function from through_stub(), and makes its stub slow
 *   thread   spins in spin(), with thread_main in place of main
 *   realign  spins in realigned > spin; the first has both an aligned and a growing frame
 *   jit      spins in enter_compiled > code in anonymous memory with a frame pointer > spin
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define FRAME __attribute__((noinline))
/* After a call, so that it does not become a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

enum {
    PAGE_BYTES = 4096
};

static const char *mode;
static double seconds;
static char *page;

static int has_time(void)
{
    return (double)clock() < seconds * CLOCKS_PER_SEC;
}

FRAME void spin(void)
{
    for (int i = 0; i < 1000000; i++)
        STAY();
}

FRAME void in_handler(void)
{
    while (has_time())
        spin();
}

FRAME void handler(int number)
{
    in_handler();
    if (number != SIGSEGV || mprotect(page, PAGE_BYTES, PROT_WRITE) < 0)
        abort();
    STAY();
}

/* Its first instruction faults, so the byte before the interrupted one is another function's. */
FRAME void interrupted(volatile char *byte, char value)
{
    *byte = value;
}

FRAME void realigned(size_t size)
{
    _Alignas(64) char aligned[64];
    char *grown = alloca(size);
    __asm__ volatile("" ::"r"(aligned), "r"(grown) : "memory");
    spin();
    STAY();
}

/* A stub is too quick to be sampled, so its page is dropped each time. The loop has its own page.
 */
FRAME void through_stub(void)
{
    uintptr_t stub = 0;
#if defined(__x86_64__)
    __asm__("leaq madvise@PLT(%%rip), %0" : "=r"(stub));
#endif
    __asm__ volatile(".p2align 12" ::: "memory");
    for (int i = 0; i < 100; i++)
        madvise((void *)(stub - stub % PAGE_BYTES), PAGE_BYTES, MADV_DONTNEED);
    __asm__ volatile(".p2align 12" ::: "memory");
}

static void (*compile(void))(void (*)(void))
{
#if defined(__x86_64__)
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    if (mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) < 0)
        abort();
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    if (mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC) < 0)
        abort();
    return (void (*)(void (*)(void)))page;
}

/* It has a frame pointer too: on arm64 nothing else leads from such code to its caller's stack. */
FRAME void enter_compiled(void (*compiled)(void (*)(void)))
{
    compiled(spin);
    __asm__ volatile("" ::"r"(__builtin_frame_address(0)) : "memory");
}

FRAME void inner(void)
{
    void (*compiled)(void (*)(void)) = strcmp(mode, "jit") == 0 ? compile() : NULL;
    struct timespec now;
    if (strcmp(mode, "signal") == 0 &&
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler}, NULL) == 0)
        interrupted(page, mode[0]);
    while (has_time()) {
        if (compiled)
            enter_compiled(compiled);
        else if (strcmp(mode, "realign") == 0)
            realigned(strlen(mode));
        else if (strcmp(mode, "vdso") == 0)
            for (int i = 0; i < 10000; i++)
                clock_gettime(CLOCK_MONOTONIC, &now);
        else if (strcmp(mode, "plt") == 0)
            through_stub();
        else
            spin();
    }
}

FRAME void middle(void)
{
    inner();
    STAY();
}

FRAME void outer(void)
{
    middle();
    STAY();
}

FRAME void *thread_main(void *nothing)
{
    outer();
    STAY();
    return nothing;
}

int main(int count, char **arguments)
{
    if (count != 3) {
        fputs("usage: call_chain MODE SECONDS\n", stderr);
        return 2;
    }
    mode = arguments[1];
    seconds = strtod(arguments[2], NULL);
    page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    if (strcmp(mode, "thread") == 0)
        return pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL);
    outer();
    STAY();
    return 0;
}
