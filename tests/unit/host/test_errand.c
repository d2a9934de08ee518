#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "host/clock.h"
#include "host/errand.h"
#include "tests/unit/unit.h"

static int64_t patiently(void)
{
    return clock_monotonic_ns() + 3 * NS_PER_SEC;
}

static int answer_and_hang(const void *number, int to_fd)
{
    return write(to_fd, number, sizeof(int)) < 0 ? -EIO : pause();
}

TEST(a_child_that_hangs_is_given_up_and_holds_nothing_of_ours)
{
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC | O_NONBLOCK), 0);
    int lock = open("lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    ck_assert_int_eq(flock(lock, LOCK_EX), 0);
    int own_input = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(lock, STDIN_FILENO);
    struct errand errand = errand_start(answer_and_hang, &(int){42});
    dup2(own_input, STDIN_FILENO);
    int answer = 0;
    ck_assert_int_eq(errand_read(&errand, &answer, sizeof answer, patiently()), 0);
    ck_assert_int_eq(answer, 42);

    close(ends[1]);
    close(lock);
    ck_assert_int_eq(read(ends[0], &answer, 1), 0);
    ck_assert_int_eq(flock(open("lock", O_RDWR | O_CLOEXEC), LOCK_EX | LOCK_NB), 0);

    ck_assert_int_eq(errand_read(&errand, &answer, sizeof answer, 0), -ETIMEDOUT);
    ck_assert_int_eq(errand_read(&errand, &answer, sizeof answer, patiently()), -ETIMEDOUT);
    pid_t pid = errand.pid;
    int ending = errand_end(&errand);
    /* On a busy machine it may take longer to die than it is waited for. */
    if (ending == -ETIMEDOUT)
        waitpid(pid, &ending, 0);
    ck_assert(WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL);
}

static int give_up(const void *context UNUSED, int to_fd UNUSED)
{
    return -EIO;
}

TEST(a_child_that_ends_without_an_answer_is_told_from_one_that_hangs)
{
    CLEANUP(errand_end) struct errand errand = errand_start(give_up, NULL);
    int answer;
    ck_assert_int_eq(errand_read(&errand, &answer, sizeof answer, patiently()), -EPIPE);
    ck_assert_int_eq(waitid(P_PID, (id_t)errand.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    ck_assert_int_eq(errand_end(&errand), W_EXITCODE(1, 0));
}
