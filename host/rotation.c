#include "host/rotation.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/lines.h"
#include "host/thread.h"

enum {
    REST_FACTOR = 1000
};

/* One pass over the file. */
struct survey {
    atomic_int references; /* the reader's and the thread's */
    atomic_bool has_ended; /* hands the fields from `status` on to the reader */
    int ended_fd;
    char path[sizeof((struct rotation_reader *)0)->path];
    int status;
    int64_t cost_ns;
    unsigned long cpu;
    uint8_t timers[CPU_LIMIT];
};

static void survey_release(struct survey *survey)
{
    if (!survey || atomic_fetch_sub(&survey->references, 1) > 1)
        return;
    fd_close(&survey->ended_fd);
    free(survey);
}

/* "cpu: 3" starts a CPU's part, and " #0: <address>, perf_mux_hrtimer_handler, S:01" is a timer. */
static void line_visit(char *line, void *context)
{
    struct survey *survey = context;
    if (text_starts_with(line, "cpu: "))
        survey->cpu = strtoul(line + strlen("cpu: "), NULL, 10);
    else if (survey->cpu < CPU_LIMIT && strstr(line, " perf_mux_hrtimer_handler"))
        survey->timers[survey->cpu]++;
}

static void *survey_run(void *context)
{
    struct survey *survey = context;
    survey->cpu = CPU_LIMIT;
    int status = lines_read(survey->path, line_visit, survey);
    /* Containers put an empty file in its place. */
    survey->status = status == 0 && survey->cpu == CPU_LIMIT ? -ENODATA : status;
    survey->cost_ns = thread_cpu_ns();
    atomic_store(&survey->has_ended, true);
    eventfd_write(survey->ended_fd, 1);
    survey_release(survey);
    return NULL;
}

static int survey_start(struct rotation_reader *reader)
{
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return -ENOMEM;
    atomic_init(&survey->references, 2);
    TEXT_COPY(survey->path, reader->path);
    survey->ended_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t thread;
    int status = survey->ended_fd < 0
                     ? last_errno()
                     : thread_start_without_signals(&thread, NULL, survey_run, survey);
    if (status < 0) {
        fd_close(&survey->ended_fd);
        free(survey);
        return status;
    }
    pthread_detach(thread);
    reader->unfinished = survey;
    return 0;
}

/* Lets go of a survey that has ended, and rests if it was costly. */
static void survey_settle(struct rotation_reader *reader)
{
    if (!reader->unfinished || !atomic_load(&reader->unfinished->has_ended))
        return;
    int64_t cost_ns = reader->unfinished->cost_ns;
    survey_release(TAKE(reader->unfinished));
    if (cost_ns <= reader->patience_ns) {
        complaint_clear(&reader->slow, "%s is quick to read again", reader->path);
        return;
    }
    reader->rests_until_ns = clock_monotonic_ns() + cost_ns * REST_FACTOR;
    complaint_raise(&reader->slow,
                    "%s is slow to read, as some program has thousands of timers; for a while, "
                    "tools that count for one task get no room unless they use `perfgauge pause`",
                    reader->path);
}

int rotation_read(struct rotation_reader *reader, uint8_t timers[CPU_LIMIT])
{
    survey_settle(reader);
    if (reader->unfinished || clock_monotonic_ns() < reader->rests_until_ns)
        return -EBUSY;
    int status = survey_start(reader);
    if (status < 0)
        return status;
    struct survey *survey = reader->unfinished;
    poll(&(struct pollfd){survey->ended_fd, POLLIN, 0}, 1, (int)(reader->patience_ns / NS_PER_MS));
    if (!atomic_load(&survey->has_ended))
        return -EBUSY;
    memcpy(timers, survey->timers, CPU_LIMIT);
    status = survey->status;
    survey_settle(reader);
    return status;
}

void rotation_reader_deinit(struct rotation_reader *reader)
{
    survey_release(TAKE(reader->unfinished));
}
