/* demo_solver SECONDS: the workload of scripts/demo. It divides one CPU's time 60/30/10 among
 * three functions, and faults in a little fresh memory on each step. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum {
    TURNS_PER_PERCENT = 100000,
    MESH_BYTES = 256 * 1024
};

/* Each turn waits for the one before, so a turn costs the same in every caller. The callers'
 * constants differ, or the compiler would fold the three into one function. */
__attribute__((always_inline)) static inline double iterate(double x, double gain, int percent)
{
    for (int i = 0; i < percent * TURNS_PER_PERCENT; i++)
        x = x * gain + 1;
    return x;
}

__attribute__((noinline)) static double solve_pressure(double x)
{
    return iterate(x, 0.3, 60);
}

__attribute__((noinline)) static double assemble_matrix(double x)
{
    return iterate(x, 0.6, 30);
}

__attribute__((noinline)) static double exchange_halo(double x)
{
    return iterate(x, 0.9, 10);
}

static int allocate_mesh(void)
{
    void *mesh = mmap(NULL, MESH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mesh == MAP_FAILED)
        return -1;
    for (size_t offset = 0; offset < MESH_BYTES; offset += 4096)
        ((volatile char *)mesh)[offset] = 1;
    return munmap(mesh, MESH_BYTES);
}

int main(int argc, char **argv)
{
    char *end = NULL;
    long seconds = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (seconds <= 0 || *end != '\0') {
        fputs("usage: demo_solver SECONDS\n", stderr);
        return 2;
    }
    volatile double state = 1;
    for (time_t start = time(NULL); time(NULL) - start < seconds;) {
        if (allocate_mesh() != 0) {
            perror("demo_solver");
            return 1;
        }
        state = exchange_halo(solve_pressure(assemble_matrix(state)));
    }
    return 0;
}
