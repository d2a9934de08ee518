#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "host/file.h"
#include "host/memory.h"
#include "host/sandbox.h"
#include "host/untrusted.h"
#include "tests/unit/unit.h"

/* Check's own assertions write to a file and signal, so the child only says which line failed. */
#define expect(condition) ((condition) ? (void)0 : _exit(__LINE__))
#define expect_refused(call) expect((call) == -1 && errno == ENOSYS)

static int line_failing_in_child(void (*prepare)(void), void (*body)(void))
{
    unit_write_file("file", "text");
    pid_t pid = fork();
    if (pid == 0) {
        prepare();
        if (body)
            body();
        _exit(0);
    }
    int wait_status;
    ck_assert(waitpid(pid, &wait_status, 0) == pid && WIFEXITED(wait_status));
    return WEXITSTATUS(wait_status);
}

static void enter(void)
{
    expect(sandbox_enter(&(struct error){0}) == 0);
}

static void *forbidden_try(void *context)
{
    char byte = 0;
    struct iovec piece = {&byte, 1};
    expect_refused(execl("/bin/false", "false", NULL));
    expect_refused(fork());
    expect_refused(syscall(SYS_clone3, NULL, 0));
    expect_refused(socket(AF_UNIX, SOCK_STREAM, 0));
    expect_refused(open("file", O_WRONLY | O_CLOEXEC));
    expect_refused(open("file", O_RDWR | O_CLOEXEC));
    expect_refused(open("file", O_RDONLY | O_TRUNC | O_CLOEXEC));
    expect_refused(open("new", O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
    expect_refused(syscall(SYS_openat2, AT_FDCWD, "file", &(struct open_how){.flags = O_RDWR}, 24));
    expect_refused(unlink("file"));
    expect_refused(chmod("file", 0));
    expect_refused(ptrace(PTRACE_PEEKDATA, getppid(), &byte, NULL));
    expect_refused(process_vm_writev(getpid(), &piece, 1, &piece, 1, 0));
    expect_refused(kill(getppid(), SIGCONT));
    expect_refused(tgkill(getppid(), getppid(), SIGCONT));
    expect_refused(fcntl(-1, F_SETOWN, getppid()));
    expect_refused(ioctl(-1, TIOCSTI, &byte));
    expect_refused(ioctl(-1, TIOCSPGRP, &byte));
    expect_refused(ptrace(PTRACE_DETACH, getppid(), NULL, NULL));
    expect_refused(madvise(NULL, 0, MADV_REMOVE));
    expect_refused(madvise(NULL, 0, MADV_PAGEOUT));
    expect_refused(syscall(SYS_setuid, getuid()));
    return context;
}

static void forbidden_try_in_two_threads(void)
{
    pthread_t thread;
    forbidden_try(NULL);
    expect(pthread_create(&thread, NULL, forbidden_try, NULL) == 0);
    expect(pthread_join(thread, NULL) == 0);
}

TEST(a_call_that_is_not_listed_fails_with_an_error)
{
    ck_assert_int_eq(line_failing_in_child(enter, forbidden_try_in_two_threads), 0);
}

static void reading_try(void)
{
    char text[5] = "";
    char copy[5] = "";
    struct name_list names = {0};
    struct memory_piece piece = {.address = (uintptr_t)text, .out = copy, .size = sizeof copy};
    expect(untrusted_read(untrusted_open("file"), 0, text, 4) == 0);
    expect(memory_read(getpid(), &piece, 1) == sizeof copy && strcmp(copy, "text") == 0);
    expect(file_list(".", "file", &names) == 0 && names.count == 1);
    expect(madvise(NULL, 0, MADV_DONTNEED) == 0);
    expect(kill(getppid(), 0) == 0 && raise(SIGCONT) == 0);
    /* So that the sanitizers have their say. */
    exit(0);
}

TEST(files_and_memory_can_still_be_read)
{
    ck_assert_int_eq(line_failing_in_child(enter, reading_try), 0);
}

static void *forbidden_try_later(void *barrier)
{
    pthread_barrier_wait(barrier);
    return forbidden_try(NULL);
}

static void enter_beside_a_thread(void)
{
    pthread_t thread;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, 2);
    expect(pthread_create(&thread, NULL, forbidden_try_later, &barrier) == 0);
    enter();
    pthread_barrier_wait(&barrier);
    expect(pthread_join(thread, NULL) == 0);
}

TEST(a_thread_that_runs_already_is_confined_too)
{
    ck_assert_int_eq(line_failing_in_child(enter_beside_a_thread, NULL), 0);
}

static void enter_as_parent(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit((int)sleep(5));
    expect(setpgid(child, child) == 0);
    expect(sandbox_enter_as_parent(child, &(struct error){0}) == 0);
    expect_refused(kill(getppid(), SIGCONT));
    expect_refused(kill(0, SIGCONT));
    expect_refused(ptrace(PTRACE_SEIZE, child, NULL, NULL));
    expect_refused(ptrace(PTRACE_POKEDATA, child, NULL, NULL));
    int wait_status;
    expect(kill(child, SIGCONT) == 0 && kill(-child, SIGKILL) == 0);
    expect(waitpid(child, &wait_status, 0) == child && WTERMSIG(wait_status) == SIGKILL);
}

TEST(a_parent_may_signal_its_child_alone_and_not_change_it)
{
    ck_assert_int_eq(line_failing_in_child(enter_as_parent, NULL), 0);
}
