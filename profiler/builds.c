#include "profiler/builds.h"

#include <sys/stat.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/maps.h"
#include "host/process.h"
#include "host/untrusted.h"

#define VISIT_PATIENCE_NS (300 * NS_PER_MS)

struct visit {
    char path[PATH_MAX];
    struct wanted_file wanted;
    int status;
    struct reached_file file; /* closed again */
    struct build_id build_id;
    bool is_in_other_root;
};

static bool is_same_file(int left_fd, int right_fd)
{
    struct stat left;
    struct stat right;
    return fstat(left_fd, &left) == 0 && fstat(right_fd, &right) == 0 &&
           left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static bool is_same_build(int fd, const struct elf *ran)
{
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED;
    return is_same_file(fd, ran->fd) ||
           (elf_open(&elf, dup(fd)) == 0 && build_id_equal(&elf.build_id, &ran->build_id));
}

/*
 * Many jobs have a mount namespace only for their /tmp, so what counts is whether the path leads
 * the process and us to the same file, or both to none.
 */
static int roots_compare(struct visit *visit)
{
    CLEANUP(close) int ours = untrusted_open(visit->path);
    if (ours >= 0 && is_same_build(ours, &visit->file.elf))
        return 0;
    CLEANUP(close) int theirs = untrusted_open_as(visit->file.tid, visit->path);
    visit->is_in_other_root = (ours >= 0 || theirs >= 0) && !is_same_file(ours, theirs);
    return theirs < 0 && !process_exists(visit->file.tid) ? -ESRCH : 0;
}

static void *visit_run(void *work)
{
    struct visit *visit = work;
    visit->status = file_reach(&visit->wanted, &visit->file);
    if (visit->status < 0)
        return NULL;
    visit->build_id = visit->file.elf.build_id;
    visit->status = roots_compare(visit);
    if (visit->status == 0)
        visit->status = file_confirm(&visit->file);
    elf_close(&visit->file.elf);
    return NULL;
}

static bool is_described(const struct location *location)
{
    return location->binary->is_described && location_is_vouched_for(location);
}

void build_learn(struct readers *readers, const struct location *location, int64_t since_ns,
                 int64_t deadline_ns)
{
    struct binary *binary = location->binary;
    if (is_described(location) || binary->described_ns >= since_ns)
        return;
    CLEANUP(free) struct visit *visit = calloc(1, sizeof *visit);
    if (!visit)
        return;
    TEXT_COPY(visit->path, binary->path);
    visit->wanted = (struct wanted_file){visit->path, binary->identity, false, location->witness};
    binary->described_ns = clock_monotonic_ns();
    int status = readers_run_job(readers, (struct reader_job){visit->path, visit, visit_run, free},
                                 MIN(deadline_ns, binary->described_ns + VISIT_PATIENCE_NS));
    if (status == -ETIMEDOUT)
        visit = NULL;
    if (status < 0 || visit->status < 0)
        return;
    location_vouch(location, &visit->file.stamp, visit->file.is_still_mapped, binary->described_ns);
    binary->build_id = visit->build_id;
    binary->is_in_other_root = visit->is_in_other_root;
    binary->is_described = true;
}

static struct unnamed unnamed_at(const struct build_id *id, uint64_t offset)
{
    static const char digits[] = "0123456789abcdef";
    struct unnamed unnamed = {.offset = offset};
    for (size_t i = 0; i < id->size; i++) {
        unnamed.build_id[2 * i] = digits[id->bytes[i] >> 4];
        unnamed.build_id[2 * i + 1] = digits[id->bytes[i] & 15];
    }
    return unnamed;
}

bool build_locate(const struct location *location, struct unnamed *out)
{
    const struct binary *binary = location->binary;
    *out = unnamed_at(is_described(location) ? &binary->build_id : &binary->identity.build_id,
                      location->offset);
    return out->build_id[0];
}

void build_add_samples(const struct location *program, uint64_t run, uint64_t samples,
                       struct profile *profile)
{
    if (!is_described(program))
        return;
    const struct binary *binary = program->binary;
    struct unnamed where;
    struct file_stamp stamp =
        build_locate(program, &where) ? (struct file_stamp){0} : binary->stamp;
    profile_add_build(profile,
                      &(struct build){run, binary->path, where.build_id, stamp.size_bytes,
                                      stamp.modified_ns, binary->is_in_other_root, samples});
}
