#include "host/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "host/clock.h"

int stream_address(const char *path, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    return TEXT_COPY(out->sun_path, path) ? 0 : -ENAMETOOLONG;
}

int stream_connect(const char *path, int64_t patience_ns)
{
    struct sockaddr_un address;
    int status = stream_address(path, &address);
    if (status < 0)
        return status;
    CLEANUP(close)
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (patience_ns ? 0 : SOCK_NONBLOCK), 0);
    struct timeval patience = {patience_ns / NS_PER_SEC, patience_ns % NS_PER_SEC / 1000};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof address)) < 0 ||
        fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
        return last_errno();
    return fd_take(&fd);
}

/* After a call that failed: 0 if it is worth another try. */
static int wait_to_retry(int fd, short events, int64_t deadline_ns)
{
    if (errno != EAGAIN && errno != EINTR)
        return errno == ECONNRESET ? -EPIPE : last_errno();
    struct pollfd watched = {.fd = fd, .events = events};
    long ready = TEMP_FAILURE_RETRY(poll(&watched, 1, clock_ms_until(deadline_ns)));
    if (ready < 0)
        return last_errno();
    return ready ? 0 : -ETIMEDOUT;
}

int stream_send(int fd, const void *bytes, size_t size, int64_t deadline_ns)
{
    for (size_t sent = 0; sent < size;) {
        ssize_t count =
            send(fd, (const char *)bytes + sent, size - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
        int status = count < 0 ? wait_to_retry(fd, POLLOUT, deadline_ns) : 0;
        if (status < 0)
            return status;
        sent += (size_t)MAX(count, 0);
    }
    return 0;
}

int stream_receive(int fd, struct buffer *in, int64_t deadline_ns)
{
    size_t wanted = MAX(in->size, 16384);
    char *room = buffer_reserve(in, wanted);
    if (!room)
        return -ENOMEM;
    for (;;) {
        ssize_t count = recv(fd, room, wanted, MSG_DONTWAIT);
        if (count >= 0) {
            buffer_commit(in, (size_t)count);
            return count ? 0 : -EPIPE;
        }
        int status = wait_to_retry(fd, POLLIN, deadline_ns);
        if (status < 0)
            return status;
    }
}
