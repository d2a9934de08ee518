/* with_pid PID PROGRAM...: runs PROGRAM as a child that has that pid and dies with us. Needs root.
 */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &arguments, sizeof arguments);
    if (child > 0)
        return wait(NULL) < 0;
    if (child == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
        execv(argv[2], argv + 2);
    perror("with_pid");
    return 1;
}
