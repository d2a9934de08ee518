/* short_threads COUNT: starts that many threads, one after the other, each of which ends at once.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *do_nothing(void *argument)
{
    return argument;
}

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (count <= 0) {
        fputs("usage: short_threads COUNT\n", stderr);
        return 2;
    }
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, do_nothing, NULL);
        if (error != 0) {
            fprintf(stderr, "short_threads: %s\n", strerror(error));
            return 1;
        }
        pthread_join(thread, NULL);
    }
    return 0;
}
