#include "gmond_module/keeper_link.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/process.h"
#include "host/stream.h"
#include "model/message.h"

/* It takes milliseconds, but at boot the program may come from a cold network file system. */
#define ANSWER_WAIT_NS (20 * NS_PER_SEC)
#define EXIT_WAIT_NS (500 * NS_PER_MS)

static bool has_program(const char *prefix, char *out, size_t size)
{
    int length = snprintf(out, size, "%s/bin/perfgauge", strcmp(prefix, "/") ? prefix : "");
    return (size_t)length < size && access(out, X_OK) == 0;
}

/* PREFIX/lib/ganglia/FILE or PREFIX/lib/TRIPLET/ganglia/FILE, and no higher: we may be root. */
static bool has_program_beside(char *module_path, char *out, size_t size)
{
    char *folder = dirname(dirname(module_path));
    if (!text_ends_with(folder, "/lib") && !text_ends_with(folder, "/lib64"))
        folder = dirname(folder);
    bool is_lib = text_ends_with(folder, "/lib") || text_ends_with(folder, "/lib64");
    return is_lib && has_program(dirname(folder), out, size);
}

int keeper_find_program(const char *module_path, char *out, size_t size, struct error *err)
{
    char real_path[PATH_MAX];
    if ((realpath(module_path, real_path) && has_program_beside(real_path, out, size)) ||
        has_program("/usr/local", out, size) || has_program("/usr", out, size))
        return 0;
    return error_set(err, -ENOENT,
                     "cannot find bin/perfgauge in the prefix of %s, in /usr/local or in /usr; "
                     "name it with `param agent { value = \"PATH\" }` in the module's block",
                     module_path);
}

static pid_t spawn_keeper(struct keeper_link *link, const struct keeper_request *request,
                          struct error *err)
{
    const char *argv[7] = {"perfgauge", "keeper"};
    const char **next = argv + 2;
    if (request->config) {
        *next++ = "-c";
        *next++ = request->config;
    }
    if (request->user) {
        *next++ = "--user";
        *next = request->user;
    }
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, last_errno(), "cannot make a socket pair");
    link->fd = ends[0];
    CLEANUP(close) int far_end = ends[1];
    struct spawn spawn = {
        .path = request->program,
        .argv = argv,
        .extra_env = request->logs_to_syslog ? "PERFGAUGE_LOG=syslog" : NULL,
        .channel_fd = far_end,
    };
    return process_spawn(&spawn, err);
}

/* The child forks and exits at once. If it is some other program, it must not hold gmond up. */
static int reap(pid_t child)
{
    int wait_status = 0;
    int64_t deadline_ns = clock_monotonic_ns() + EXIT_WAIT_NS;
    bool is_killed = false;
    while (waitpid(child, &wait_status, WNOHANG) == 0) {
        if (clock_monotonic_ns() > deadline_ns) {
            if (is_killed)
                break;
            is_killed = true;
            kill(child, SIGKILL);
            deadline_ns += EXIT_WAIT_NS;
        }
        clock_sleep(NS_PER_MS);
    }
    return wait_status;
}

static int receive_answer(int fd, struct message *out, struct error *err)
{
    int64_t deadline_ns = clock_monotonic_ns() + ANSWER_WAIT_NS;
    CLEANUP(buffer_deinit) struct buffer input = {0};
    int status;
    while ((status = message_read(&input, out, err)) == -EAGAIN) {
        status = stream_receive(fd, &input, deadline_ns);
        if (status < 0)
            return error_errno(err, status, "no answer");
    }
    return status;
}

static int take_answer(struct keeper_link *link, const json_t *answer, struct error *err)
{
    int status = catalogue_from_json(json_object_get(answer, "catalogue"), &link->catalogue, err);
    if (json_object_get(answer, "error"))
        return error_set(err, -EINVAL, "%s", json_get_text(answer, "error"));
    if (status < 0)
        return error_wrap(err, status, "the keeper's answer");
    if (!TEXT_COPY(link->socket, json_get_text(answer, "socket")) || !*link->socket)
        return error_set(err, -EBADMSG, "the keeper's answer names no usable socket");
    return 0;
}

int keeper_link_open(struct keeper_link *link, const struct keeper_request *request,
                     struct error *err)
{
    *link = (struct keeper_link){.fd = -1};
    pid_t child = spawn_keeper(link, request, err);
    if (child < 0)
        return child;
    CLEANUP(message_deinit) struct message answer = {0};
    int status = receive_answer(link->fd, &answer, err);
    int wait_status = reap(child);
    if (status == -EPIPE)
        return error_set(err, status, "`%s keeper` %s and gave no answer", request->program,
                         process_describe_exit(wait_status).text);
    if (status < 0)
        return error_wrap(err, status, "`%s keeper`", request->program);
    return take_answer(link, answer.body, err);
}

int keeper_link_go(struct keeper_link *link, struct error *err)
{
    static const char line[] = "{\"go\":true}\n";
    int status = stream_send(link->fd, line, sizeof line - 1, 0);
    return status < 0 ? error_errno(err, status, "the keeper has gone") : 0;
}

void keeper_link_dismiss(struct keeper_link *link)
{
    CLEANUP(buffer_deinit) struct buffer rest = {0};
    if (link->fd >= 0 && shutdown(link->fd, SHUT_WR) == 0)
        stream_receive(link->fd, &rest, clock_monotonic_ns() + EXIT_WAIT_NS);
    fd_close(&link->fd);
}

void keeper_link_close(struct keeper_link *link)
{
    fd_close(&link->fd);
    catalogue_release(TAKE(link->catalogue));
}
