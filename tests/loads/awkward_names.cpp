// awkward_names SECONDS: keeps one CPU busy, half in std::vector<int>::operator<< and half in a
// function whose name is UTF-8. Either name, sent as it is, breaks Ganglia's XML.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// The real std::vector has no such operator, so this one borrows its mangled name.
void shift() __asm__("_ZNSt6vectorIiElsEi");

__attribute__((noinline)) void shift()
{
    for (volatile int i = 0; i < 200000; i = i + 1) {
    }
}

// Another bound, or the compiler would merge the two.
extern "C" __attribute__((noinline)) void größe_计算()
{
    for (volatile int i = 0; i < 200001; i = i + 1) {
    }
}

static double now_seconds()
{
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

int main(int argc, char **argv)
{
    char *end = nullptr;
    double seconds = argc == 2 ? strtod(argv[1], &end) : 0;
    if (!end || !(seconds > 0) || *end != '\0') {
        fputs("usage: awkward_names SECONDS\n", stderr);
        return 2;
    }
    double deadline_seconds = now_seconds() + seconds;
    while (now_seconds() < deadline_seconds) {
        shift();
        größe_计算();
    }
    return 0;
}
