#include "profiler/unwind/visits.h"

#include "host/clock.h"

#define CLOSING_PATIENCE_NS (100 * NS_PER_MS)
#define IMAGE_IDLE_NS (10 * NS_PER_SEC)

static void *run_lookup(void *work)
{
    struct rule_lookup *lookup = work;
    rule_lookup_run(lookup);
    if (clock_monotonic_ns() >= lookup->open_until_ns)
        elf_close(&lookup->file.elf);
    return NULL;
}

static void *close_file(void *work)
{
    struct rule_lookup *lookup = work;
    elf_close(&lookup->file.elf);
    return NULL;
}

static void destroy_lookup(void *lookup)
{
    rule_lookup_destroy(lookup);
}

static int run_job(struct visits *visits, struct visit *visit, void *(*run)(void *),
                   int64_t deadline_ns)
{
    struct reader_job job = {visit->lookup->path, visit->lookup, run, destroy_lookup};
    int status = readers_run_job(visits->readers, job, deadline_ns);
    if (status == -ETIMEDOUT)
        *visit = (struct visit){0};
    return status;
}

static bool is_open(const struct visit *visit)
{
    return visit->lookup && visit->lookup->file.elf.fd >= 0;
}

static void visit_free(struct visit *visit)
{
    rule_lookup_destroy(visit->lookup);
    *visit = (struct visit){0};
}

void visits_let_go(struct visits *visits)
{
    for (struct visit *visit = visits->slots; visit < visits->slots + VISITS_MAX; visit++) {
        if (is_open(visit))
            run_job(visits, visit, close_file, clock_monotonic_ns() + CLOSING_PATIENCE_NS);
        if (!visit->lookup)
            continue;
        if (visit->lookup->image && clock_monotonic_ns() > visit->image_until_ns)
            free(TAKE(visit->lookup->image));
        if (!is_open(visit) && !visit->lookup->index && !visit->lookup->image)
            visit_free(visit);
    }
    visits->turn_at_let_go = visits->turn;
}

/* Like a stuck thread, a file that cannot be closed is left to the end of the process. */
void visits_deinit(struct visits *visits)
{
    visits_let_go(visits);
    for (struct visit *visit = visits->slots; visit < visits->slots + VISITS_MAX; visit++) {
        if (visit->lookup)
            visit->lookup->file.elf.fd = -1;
        visit_free(visit);
    }
}

static struct visit *make_room(struct visits *visits, int64_t deadline_ns)
{
    struct visit *oldest = visits->slots;
    for (struct visit *visit = visits->slots; visit < visits->slots + VISITS_MAX; visit++)
        if (visit->turn < oldest->turn)
            oldest = visit;
    if (is_open(oldest))
        run_job(visits, oldest, close_file, deadline_ns);
    if (is_open(oldest)) {
        oldest->turn = visits->turn + 1; /* so that the next try takes another */
        return NULL;
    }
    visit_free(oldest);
    return oldest;
}

struct visit *visits_prepare(struct visits *visits, uint64_t key, const struct wanted_file *wanted,
                             int64_t deadline_ns)
{
    for (struct visit *visit = visits->slots; visit < visits->slots + VISITS_MAX; visit++) {
        if (visit->lookup && visit->key == key) {
            visit->lookup->wanted.witness = wanted->witness;
            return visit;
        }
    }
    struct visit *visit = make_room(visits, deadline_ns);
    if (!visit)
        return NULL;
    *visit = (struct visit){.key = key, .lookup = rule_lookup_create(visits->machine, wanted)};
    return visit->lookup ? visit : NULL;
}

size_t visits_image_room_bytes(const struct visits *visits)
{
    size_t bytes = VISITS_MAX_IMAGE_BYTES;
    for (const struct visit *visit = visits->slots; visit < visits->slots + VISITS_MAX; visit++)
        if (visit->lookup && visit->lookup->image)
            bytes -= visit->lookup->image->span.end - visit->lookup->image->span.start;
    return bytes;
}

int visits_run(struct visits *visits, struct visit *visit, int64_t deadline_ns)
{
    visit->image_until_ns = clock_monotonic_ns() + IMAGE_IDLE_NS;
    if (rule_lookup_recall(visit->lookup)) {
        visit->turn = visits->turn;
        return 0;
    }
    /*
     * Most lookups are the only one in their batch, and closing later takes a job of its own.
     * Nobody would let go of the file of one that is left behind at the deadline.
     */
    visit->lookup->open_until_ns = visit->turn > visits->turn_at_let_go ? deadline_ns : 0;
    int status = run_job(visits, visit, run_lookup, deadline_ns);
    if (status < 0)
        return status;
    visit->turn = ++visits->turn;
    return visit->lookup->status;
}
