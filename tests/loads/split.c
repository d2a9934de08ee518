/* split: runs until it is killed, with 70%, 20% and 10% of its time in three functions. */
#include <stdlib.h>

/* Aligned alike, so that the three loops run at one speed. */
#define DEFINE_SHARE(name)                                                                         \
    __attribute__((noinline, aligned(64))) void name(unsigned long rounds)                         \
    {                                                                                              \
        for (unsigned long state = 1; rounds > 0; rounds--) {                                      \
            state *= state + sizeof #name;                                                         \
            __asm__ volatile("" : "+r"(state));                                                    \
        }                                                                                          \
    }

DEFINE_SHARE(share_seventy)
DEFINE_SHARE(share_twenty)
DEFINE_SHARE(share_ten)

int main(void)
{
    /* Turns of varying length, so that they cannot fall in step with the sampling. */
    for (;;) {
        unsigned long unit = 20000 + (unsigned long)random() % 20000;
        share_seventy(7 * unit);
        share_twenty(2 * unit);
        share_ten(unit);
    }
}
