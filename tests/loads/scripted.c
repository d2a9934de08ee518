/*
 * Does what its arguments say, in order. A page fault is its unit of work, so that a recording of
 * page faults has an exact answer.
 *
 *     before=N after=N   N faults in the function of that name
 *     step=N             N entries of step(), each in a new thread and with one fault
 *     child=N            the same in a child process
 *     spin=MS            so much CPU time in spin()
 *     churn              from now on, keep starting threads that do nothing
 *     label=TEXT stop    the two calls of perfgauge.h
 *     wait               print "waiting", and read a line
 *     exit=N             print "done", and exit with that status
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "../../api/perfgauge.h"

#define APART __attribute__((noinline, used))

static void require(bool is_fine, const char *what)
{
    if (is_fine)
        return;
    fprintf(stderr, "scripted: %s failed\n", what);
    _exit(99);
}

static volatile char *new_page(void)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "mmap");
    return page;
}

APART static void before(volatile char *page)
{
    *page = 1;
}

APART static void after(volatile char *page)
{
    *page = 2;
}

APART static void *step(void *page)
{
    *(volatile char *)page = 3;
    return NULL;
}

APART static void spin(long ms)
{
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void *idle(void *nothing)
{
    return nothing;
}

static void run_in_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    require(pthread_create(&thread, NULL, function, argument) == 0, "pthread_create");
    pthread_join(thread, NULL);
}

static void *churn(void *nothing)
{
    for (;; usleep(100))
        run_in_thread(idle, NULL);
    return nothing;
}

static void take_steps(long count)
{
    for (long i = 0; i < count; i++)
        run_in_thread(step, (void *)new_page());
}

static void take_steps_in_child(long count)
{
    if (fork() == 0) {
        /* A fork leaves the code's pages out, and mapping them again must not be step()'s fault. */
        before(new_page());
        take_steps(count);
        _exit(0);
    }
    int status = 1;
    require(wait(&status) > 0 && status == 0, "the child");
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static bool is(const char *word, const char *verb)
{
    return strncmp(word, verb, strlen(verb)) == 0;
}

static void obey(const char *word, const char *value)
{
    long number = strtol(value, NULL, 10);
    pthread_t thread;
    char line[64];
    for (long i = 0; i < number && (is(word, "before") || is(word, "after")); i++)
        (is(word, "before") ? before : after)(new_page());
    if (is(word, "step"))
        take_steps(number);
    if (is(word, "child"))
        take_steps_in_child(number);
    if (is(word, "spin"))
        spin(number);
    if (is(word, "churn"))
        require(pthread_create(&thread, NULL, churn, NULL) == 0, "pthread_create");
    if (is(word, "label"))
        require(perfgauge_label(value) == 0, "perfgauge_label");
    if (is(word, "stop"))
        require(perfgauge_stop() == 0, "perfgauge_stop");
    if (is(word, "wait"))
        require((say("waiting"), fgets(line, sizeof line, stdin)), "reading a line");
    if (is(word, "exit")) {
        say("done");
        _exit((int)number);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        obey(argv[i], strchr(argv[i], '=') ? strchr(argv[i], '=') + 1 : "");
    return 0;
}
