#include "jobs/identity/crew.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/mounts.h"
#include "host/thread.h"
#include "jobs/identity/inquest.h"

enum {
    STACK_BYTES = 512 << 10, /* most of it is for the name service's modules */
    MAX_RETRIES = 6,
    FIRST_RETRY_NS =
        250000, /* each is four times as late as the last: a third of a second in all */
};

struct errand {
    TAILQ_ENTRY(errand) link;
    struct inquiry inquiry;
    struct inquiry_finding finding;
    int retries;
    int64_t due_ns;
    char folder[];
};

TAILQ_HEAD(errands, errand);

struct crew {
    claimants included;
    char pod_logs[MOUNT_PATH_BYTES];
    int fd;
    struct hazards hazards;

    pthread_mutex_t lock; /* for all that follows; it is never held over a call that can hang */
    pthread_cond_t wakeup;
    struct errands folders;
    struct errands processes;
    struct errands deferred; /* the first that is due comes first */
    struct errands answered;
    int counts[2]; /* by kind */
    int threads;
    bool has_idler;
    bool is_abandoned;
    int64_t last_begun_ns;
};

int crew_create(claimants included, const char *pod_logs, struct crew **out)
{
    CLEANUP(close) int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return last_errno();
    struct crew *crew = calloc(1, sizeof *crew);
    if (!crew)
        return -ENOMEM;
    crew->included = included;
    TEXT_COPY(crew->pod_logs, pod_logs);
    crew->fd = fd_take(&fd);
    pthread_mutex_init(&crew->hazards.lock, NULL);
    pthread_mutex_init(&crew->lock, NULL);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&crew->wakeup, &attributes);
    pthread_condattr_destroy(&attributes);
    TAILQ_INIT(&crew->folders);
    TAILQ_INIT(&crew->processes);
    TAILQ_INIT(&crew->deferred);
    TAILQ_INIT(&crew->answered);
    *out = crew;
    return 0;
}

static struct errand *errands_pop(struct errands *errands)
{
    struct errand *first = TAILQ_FIRST(errands);
    if (first)
        TAILQ_REMOVE(errands, first, link);
    return first;
}

static void errands_free(struct errands *errands)
{
    for (struct errand *next = TAILQ_FIRST(errands); next;) {
        struct errand *errand = next;
        next = TAILQ_NEXT(errand, link);
        free(errand);
    }
}

/* Unlocks the crew, and frees it if nobody is left. */
static void crew_leave(struct crew *crew)
{
    bool is_last = crew->is_abandoned && crew->threads == 0;
    pthread_mutex_unlock(&crew->lock);
    if (!is_last)
        return;
    errands_free(&crew->folders);
    errands_free(&crew->processes);
    errands_free(&crew->deferred);
    errands_free(&crew->answered);
    pthread_cond_destroy(&crew->wakeup);
    pthread_mutex_destroy(&crew->lock);
    pthread_mutex_destroy(&crew->hazards.lock);
    fd_close(&crew->fd);
    free(crew);
}

void crew_abandon(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    crew->is_abandoned = true;
    pthread_cond_broadcast(&crew->wakeup);
    crew_leave(crew);
}

/* The queue whose turn it is, or NULL. */
static struct errands *queue_choose(struct crew *crew)
{
    const struct errand *deferred = TAILQ_FIRST(&crew->deferred);
    if (!TAILQ_EMPTY(&crew->folders))
        return &crew->folders;
    if (deferred && deferred->due_ns <= clock_monotonic_ns())
        return &crew->deferred;
    return TAILQ_EMPTY(&crew->processes) ? NULL : &crew->processes;
}

static void idle(struct crew *crew)
{
    const struct errand *deferred = TAILQ_FIRST(&crew->deferred);
    crew->has_idler = true;
    if (deferred) {
        struct timespec due = {deferred->due_ns / NS_PER_SEC, deferred->due_ns % NS_PER_SEC};
        pthread_cond_timedwait(&crew->wakeup, &crew->lock, &due);
    } else {
        pthread_cond_wait(&crew->wakeup, &crew->lock);
    }
    crew->has_idler = false;
}

/* NULL if this thread is no longer needed. */
static struct errand *errand_await(struct crew *crew)
{
    while (!crew->is_abandoned && !crew->has_idler) {
        struct errands *queue = queue_choose(crew);
        if (queue) {
            crew->last_begun_ns = clock_monotonic_ns();
            return errands_pop(queue);
        }
        idle(crew);
    }
    return NULL;
}

static void errand_defer(struct crew *crew, struct errand *errand)
{
    errand->due_ns = clock_monotonic_ns() + ((int64_t)FIRST_RETRY_NS << 2 * errand->retries++);
    struct errand *later = TAILQ_FIRST(&crew->deferred);
    while (later && later->due_ns <= errand->due_ns)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, errand, link);
    else
        TAILQ_INSERT_TAIL(&crew->deferred, errand, link);
    pthread_cond_signal(&crew->wakeup);
}

static void errand_end(struct crew *crew, struct errand *errand)
{
    crew->counts[errand->inquiry.kind]--;
    free(errand);
}

static void errand_answer(struct crew *crew, struct errand *errand)
{
    if (TAILQ_EMPTY(&crew->answered))
        eventfd_write(crew->fd, 1);
    TAILQ_INSERT_TAIL(&crew->answered, errand, link);
}

static void *thread_run(void *argument)
{
    struct crew *crew = argument;
    struct inquest inquest = {
        .hazards = &crew->hazards, .included = crew->included, .pod_logs = crew->pod_logs};
    pthread_mutex_lock(&crew->lock);
    for (struct errand *errand; (errand = errand_await(crew));) {
        pthread_mutex_unlock(&crew->lock);
        enum inquest_outcome outcome = inquest_hold(
            &inquest, &errand->inquiry, errand->retries < MAX_RETRIES, &errand->finding);
        pthread_mutex_lock(&crew->lock);
        if (outcome == INQUEST_FOUND)
            errand_answer(crew, errand);
        else if (outcome == INQUEST_TOO_EARLY)
            errand_defer(crew, errand);
        else
            errand_end(crew, errand);
    }
    crew->threads--;
    crew_leave(crew);
    return NULL;
}

/* It has every signal blocked, and so leaves them to the loop. */
static int thread_start(struct crew *crew)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread;
    int status = thread_start_without_signals(&thread, &attributes, thread_run, crew);
    pthread_attr_destroy(&attributes);
    return status;
}

static int thread_add(struct crew *crew)
{
    if (crew->threads == HAZARD_MAX_THREADS)
        return -EBUSY;
    int status = thread_start(crew);
    if (status == 0) {
        crew->threads++;
        crew->last_begun_ns = clock_monotonic_ns();
    }
    return status;
}

static int errand_admit(struct crew *crew, const struct inquiry *inquiry)
{
    if (crew->counts[inquiry->kind] == CREW_MAX_INQUIRIES)
        return -EBUSY;
    int status = crew->threads == 0 ? thread_add(crew) : 0;
    if (status < 0)
        return status;
    const char *folder = inquiry->kind == INQUIRY_FOLDER ? inquiry->folder : "";
    struct errand *errand = calloc(1, sizeof *errand + strlen(folder) + 1);
    if (!errand)
        return -ENOMEM;
    errand->inquiry = *inquiry;
    errand->inquiry.folder = memcpy(errand->folder, folder, strlen(folder) + 1);
    struct errands *queue = inquiry->kind == INQUIRY_FOLDER ? &crew->folders : &crew->processes;
    TAILQ_INSERT_TAIL(queue, errand, link);
    crew->counts[inquiry->kind]++;
    return 0;
}

int crew_ask(struct crew *crew, const struct inquiry *inquiry)
{
    pthread_mutex_lock(&crew->lock);
    int status = errand_admit(crew, inquiry);
    pthread_mutex_unlock(&crew->lock);
    pthread_cond_signal(&crew->wakeup);
    return status;
}

int crew_fd(const struct crew *crew)
{
    return crew->fd;
}

bool crew_take(struct crew *crew, struct inquiry_finding *out)
{
    pthread_mutex_lock(&crew->lock);
    struct errand *errand = errands_pop(&crew->answered);
    bool is_taken = errand != NULL;
    if (is_taken) {
        *out = errand->finding;
        errand_end(crew, errand);
    } else {
        eventfd_read(crew->fd, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&crew->lock);
    return is_taken;
}

bool crew_salvage(struct crew *crew, struct inquiry_finding *out)
{
    return hazards_salvage(&crew->hazards, out);
}

enum crew_state crew_tend(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    bool has_work = crew->counts[INQUIRY_FOLDER] + crew->counts[INQUIRY_PROCESS] > 0;
    enum crew_state state = has_work ? CREW_BUSY : CREW_IDLE;
    bool is_late = clock_monotonic_ns() - crew->last_begun_ns >= HAZARD_PATIENCE_NS;
    if (is_late && !crew->has_idler && queue_choose(crew) && thread_add(crew) < 0)
        state = CREW_STUCK;
    pthread_mutex_unlock(&crew->lock);
    return state;
}
