/*
 * shop: a service that is busy until it is killed. It spends 40% of its time in parse_request, 40%
 * in price_basket and 20% in render_page. shop_slower is a later build of it.
 */
#ifndef RENDER_STEPS
#define RENDER_STEPS 1
#endif

static volatile unsigned long sink;

/* A chain of multiplications, whose speed depends on neither alignment nor the caches. */
#define WORK(name, factor)                                                                         \
    __attribute__((noinline)) static void name(int steps)                                          \
    {                                                                                              \
        unsigned long state = sink;                                                                \
        for (int i = 0; i < steps * 13001; i++)                                                    \
            state = state * state + (factor);                                                      \
        sink = state;                                                                              \
    }

WORK(parse_request, 3)
WORK(price_basket, 5)
WORK(render_page, 7)

int main(void)
{
    for (volatile int unit = 1;;) {
        parse_request(2 * unit);
        price_basket(2 * unit);
        render_page(RENDER_STEPS * unit);
    }
}
