/* Checks that history can be kept: the state folder, the file in it, and room on the disk. */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/moment.h"
#include "base/text.h"
#include "cli/doctor/checks.h"
#include "history/store.h"

#define MIB 0x1p20

/* The state folder, or what there is of the way to it: the agent makes the rest. */
static const char *folder_find(const char *state_dir, char copy[PATH_MAX])
{
    text_copy(copy, PATH_MAX, state_dir);
    char *folder = copy;
    while (access(folder, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR) && strlen(folder) > 1)
        folder = dirname(folder);
    return folder;
}

static int writing_check(const char *folder, const char *path, struct error *err)
{
    struct stat info;
    if (stat(folder, &info) == 0 && !S_ISDIR(info.st_mode))
        return error_set(err, -ENOTDIR, "%s is not a folder; set `state_dir` elsewhere", folder);
    const char *refused = eaccess(folder, W_OK | X_OK) < 0 ? folder : NULL;
    if (!refused && eaccess(path, R_OK | W_OK) < 0 && errno != ENOENT)
        refused = path;
    if (!refused)
        return 0;
    int status = last_errno();
    return error_set(err, status, "cannot write to %s (%s), so none would be kept; %s", refused,
                     strerror(-status),
                     status == -EROFS ? "set `state_dir` to a disk that can be written"
                                      : "run as root, or set `state_dir` to a folder of this user");
}

static int file_measure(const struct history_options *history, struct store_extent *out,
                        struct error *err)
{
    struct store_options options = {history->path, history->max_bytes, .is_read_only = true};
    CLEANUP(store_close) struct store *store = NULL;
    int status = store_open(&options, &store, err);
    *out = status == 0 ? store_measure(store) : (struct store_extent){0};
    if (out->is_damaged)
        return error_set(err, -EBADMSG, "%s is damaged", history->path);
    return status == -ENOENT ? 0 : status;
}

static void room_check(const struct history_options *history, const char *folder,
                       struct store_extent extent, json_t *report)
{
    struct statvfs disk;
    double wanted = (double)(history->max_bytes - extent.bytes);
    double room =
        statvfs(folder, &disk) == 0 ? (double)disk.f_bavail * (double)disk.f_frsize : wanted;
    if (room < wanted)
        report_add(report, "history", VERDICT_WARN,
                   "%s may grow by %.1f MiB, but its disk has %.1f MiB free; make room, or lower "
                   "history's `max_size`",
                   history->path, wanted / MIB, room / MIB);
    else if (extent.first == 0)
        report_add(report, "history", VERDICT_OK, "none yet; up to %.0f MiB will go in %s",
                   (double)history->max_bytes / MIB, history->path);
    else
        report_add(report, "history", VERDICT_OK, "%.1f of %.0f MiB in %s, since %s",
                   (double)extent.bytes / MIB, (double)history->max_bytes / MIB, history->path,
                   moment_format(extent.first, "%F %R").text);
}

void check_history(const struct setup *setup, json_t *report)
{
    const struct history_options *history = &setup->config->history;
    if (history->max_bytes == 0) {
        report_add(report, "history", VERDICT_OFF, "none is kept on disk, as its `max_size` is 0");
        return;
    }
    char copy[PATH_MAX];
    const char *folder = folder_find(setup->config->state_dir, copy);
    struct error err;
    struct store_extent extent;
    int status = writing_check(folder, history->path, &err);
    if (status < 0) {
        report_add(report, "history", status == -EACCES ? VERDICT_WARN : VERDICT_FAIL, "%s",
                   err.message);
    } else if ((status = file_measure(history, &extent, &err)) == -EBADMSG) {
        report_add(report, "history", VERDICT_WARN,
                   "%s; the agent sets such a file aside and starts a new one", err.message);
    } else if (status < 0) {
        report_add(report, "history", VERDICT_FAIL, "%s", err.message);
    } else {
        room_check(history, folder, extent, report);
    }
}
