// pipeline SECONDS: three stages, each of which calls the next, and spends its own time in one
// shared library function. Parse takes 20% of the CPU time, Score 70% and Write 10%.
#include <cstdlib>
#include <ctime>

#define KEPT __attribute__((noipa))

namespace library
{
KEPT void work(long rounds)
{
    for (long i = 0; i < rounds; i++)
        asm volatile("");
}
} // namespace library

namespace acme
{
struct Write {
    KEPT static int run()
    {
        library::work(100000);
        return 1;
    }
};

template <typename Next> struct Score {
    KEPT static int run()
    {
        library::work(700000);
        return Next::run() + 1;
    }
};

struct Parse {
    KEPT static int run()
    {
        library::work(200000);
        return Score<Write>::run() + 1;
    }
};
} // namespace acme

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], nullptr) : 1;
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        acme::Parse::run();
    return 0;
}
