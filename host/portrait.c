#include "host/portrait.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/lines.h"

/* Fields of /proc/PID/stat as proc(5) numbers them, and the kernel's PF_ flags. */
enum {
    FIELD_STATE = 3,
    FIELD_FLAGS = 9,
    FIELD_START_TIME = 22,
    FIELD_START_CODE = 26,
    FLAG_EXITING = 0x4,
    FLAG_FORKED_NO_EXEC = 0x40,
    FLAG_KERNEL_THREAD = 0x200000,
};

/* `state` points at the field of that name. */
static unsigned long long field_read(const char *state, int number)
{
    for (int field = FIELD_STATE; field < number && state; field++)
        state = strchr(state + 1, ' ');
    return state ? strtoull(state, NULL, 10) : 0;
}

static void start_convert(struct portrait *portrait)
{
    struct timespec up = {0};
    clock_gettime(CLOCK_BOOTTIME, &up);
    double began = (double)portrait->start_ticks / (double)sysconf(_SC_CLK_TCK);
    portrait->age_seconds = (double)up.tv_sec + (double)up.tv_nsec / NS_PER_SEC - began;
    portrait->start = (double)clock_wall_ns() / NS_PER_SEC - portrait->age_seconds;
}

static int stat_read(struct portrait *portrait)
{
    char line[2048];
    if (file_read_line(line, sizeof line, "/proc/%d/stat", portrait->pid) < 0)
        return -ESRCH;
    const char *opening = strchr(line, '(');
    char *closing = strrchr(line, ')');
    if (!opening || !closing || strlen(closing) < 3)
        return -ESRCH;
    const char *state = closing + 2;
    unsigned long long flags = field_read(state, FIELD_FLAGS);
    if (flags & (FLAG_EXITING | FLAG_KERNEL_THREAD))
        return -ESRCH;
    *closing = '\0';
    TEXT_COPY(portrait->command, opening + 1);
    text_make_printable(portrait->command);
    portrait->is_fork = flags & FLAG_FORKED_NO_EXEC;
    /* The loader notes where the code is only after it has laid out the environment. */
    portrait->is_loading = field_read(state, FIELD_START_CODE) == 0;
    portrait->start_ticks = field_read(state, FIELD_START_TIME);
    start_convert(portrait);
    return 0;
}

static void status_note(char *line, void *context)
{
    struct portrait *portrait = context;
    const char *last = strrchr(line, '\t');
    if (last && text_starts_with(line, "Uid:")) {
        portrait->uid = (uid_t)strtoul(line + strlen("Uid:"), NULL, 10);
        portrait->file_uid = (uid_t)strtoul(last, NULL, 10);
    } else if (last && (text_starts_with(line, "Tgid:") || text_starts_with(line, "NStgid:"))) {
        portrait->inner_pid = (pid_t)strtol(last, NULL, 10);
        portrait->is_nested = last != strchr(line, '\t');
    }
}

int portrait_read(pid_t pid, struct portrait *out)
{
    *out = (struct portrait){.pid = pid, .uid = (uid_t)-1};
    int status = stat_read(out);
    if (status < 0)
        return status;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    lines_read(path, status_note, out);
    return out->uid == (uid_t)-1 ? -ESRCH : 0;
}
