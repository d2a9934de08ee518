#include "history/archive_files.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/log.h"
#include "history/tables/format.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/guard.h"

#define LOCK_SUFFIX ".lock"
#define DAMAGED_SUFFIX ".damaged-"

static struct file_seen file_look(const char *path, const char *suffix)
{
    struct stat info;
    if (stat(path_with(path, suffix).text, &info) < 0)
        return (struct file_seen){0};
    return (struct file_seen){info.st_dev, info.st_ino, info.st_size,
                              info.st_mtim.tv_sec * NS_PER_SEC + info.st_mtim.tv_nsec};
}

struct files_seen files_look(const char *path)
{
    struct files_seen seen = {.lock = file_look(path, LOCK_SUFFIX), .store = file_look(path, "")};
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        seen.journals[i] = file_look(path, journal_suffixes[i]);
    return seen;
}

bool file_is_same(struct file_seen left, struct file_seen right)
{
    return left.device == right.device && left.inode == right.inode;
}

int64_t files_bytes(const struct files_seen *seen)
{
    int64_t bytes = seen->store.bytes;
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        bytes += seen->journals[i].bytes;
    return bytes;
}

static bool file_has_moved(struct file_seen then, struct file_seen now)
{
    return then.inode != 0 && !file_is_same(then, now);
}

void files_refresh(const char *path, struct files_seen *seen)
{
    struct files_seen now = files_look(path);
    if (!file_has_moved(seen->store, now.store))
        seen->store = now.store;
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        if (!file_has_moved(seen->journals[i], now.journals[i]))
            seen->journals[i] = now.journals[i];
}

bool files_were_touched(const struct files_seen *then, const struct files_seen *now)
{
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        if (file_has_moved(then->journals[i], now->journals[i]) ||
            now->journals[i].bytes < then->journals[i].bytes)
            return true;
    return file_has_moved(then->lock, now->lock) || file_has_moved(then->store, now->store) ||
           then->store.written_ns != now->store.written_ns;
}

void files_mend_index(const char *path, const struct files_seen *then)
{
    struct file_seen before = then->journals[JOURNAL_INDEX];
    struct file_seen now = file_look(path, journal_suffixes[JOURNAL_INDEX]);
    if (file_is_same(before, now) && now.bytes < before.bytes &&
        truncate(path_with(path, journal_suffixes[JOURNAL_INDEX]).text, before.bytes) < 0)
        log_warning("history: cannot mend the index of %s: %s", path, strerror(errno));
}

int files_lock(const char *path, struct error *err)
{
    struct path folder = path_with(path, "");
    if (guard_check_for_root("the state_dir", dirname(folder.text), GUARD_CONTENT, err) < 0)
        return -EKEYREJECTED;
    struct path lock = path_with(path, LOCK_SUFFIX);
    int status = file_make_parents(path);
    if (status < 0)
        return error_errno(err, status, "cannot make the folder for %s", path);
    /* A file that only we can open, or any user could hold the lock. */
    CLEANUP(close) int fd = open(lock.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, last_errno(), "cannot open %s", lock.text);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        return error_errno(err, last_errno(), "cannot lock %s", lock.text);
    return fd_take(&fd);
}

void files_remove_orphans(const char *path, const struct files_seen *then)
{
    struct files_seen now = files_look(path);
    if (!file_has_moved(then->store, now.store))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        if (now.journals[i].inode != 0 && file_is_same(then->journals[i], now.journals[i]))
            unlink(path_with(path, journal_suffixes[i]).text);
}

/* Journals end in letters of their own, so they are not counted. */
static int set_aside_count(const char *path)
{
    struct path folder = path_with(path, "");
    struct path pattern = path_with(strrchr(path, '/') + 1, DAMAGED_SUFFIX "*Z");
    CLEANUP(name_list_deinit) struct name_list list = {0};
    int status = file_list(dirname(folder.text), pattern.text, &list);
    return status < 0 ? status : (int)list.count;
}

/* Dated now, or a second later for each one that has that name already. */
static struct path set_aside_path(const char *path)
{
    for (time_t when = clock_wall_ns() / NS_PER_SEC;; when++) {
        struct tm parts;
        char suffix[48];
        strftime(suffix, sizeof suffix, DAMAGED_SUFFIX "%Y%m%dT%H%M%SZ", gmtime_r(&when, &parts));
        if (file_look(path, suffix).inode == 0)
            return path_with(path, suffix);
    }
}

int files_set_aside(const char *path, struct error *note)
{
    int count = set_aside_count(path);
    if (count < 0)
        return error_errno(note, count, "its folder cannot be read");
    if (count >= FILES_MAX_SET_ASIDE)
        return error_set(note, -EMLINK,
                         "%d damaged files are set aside already; check the disk, then remove or "
                         "move %s" DAMAGED_SUFFIX "*",
                         count, path);
    struct path aside = set_aside_path(path);
    /* The journal first: SQLite deletes one that it finds without its file. */
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        if (rename(path_with(path, journal_suffixes[i]).text,
                   path_with(aside.text, journal_suffixes[i]).text) < 0 &&
            errno != ENOENT)
            return error_errno(note, last_errno(), "its journal cannot be set aside");
    if (rename(path, aside.text) < 0)
        return error_errno(note, last_errno(), "it cannot be set aside");
    return error_set(note, 0, "%s", aside.text);
}
