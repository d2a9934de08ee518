#include "history/archive_vault.h"

#include <string.h>

#include "base/log.h"
#include "history/archive_files.h"
#include "host/clock.h"

struct vault {
    struct history_options options;
    bool has_started;
    int lock_fd;
    struct store *file; /* open for writing, or NULL */
    struct files_seen seen;
    struct store *memory; /* all of history if max_bytes is 0, else what was spilled; or NULL */
    uint64_t closed_drops;

    int trouble;              /* why storing fails, or 0 */
    struct error cause;       /* the same in words, with the remedy */
    uint64_t logged_troubles; /* a bit for each cause, since storing last worked */
    struct complaint complaint;
    struct error note;        /* what became of the last damaged file */
    struct file_seen damaged; /* a file that has yet to be set aside, or {0} */
    struct error damage;
    bool has_stood_by;   /* since the file was last opened */
    int64_t taken_until; /* another agent has stored the time before this, in epoch seconds */
};

struct vault *vault_create(const struct history_options *options)
{
    struct vault *vault = calloc(1, sizeof *vault);
    if (vault) {
        vault->options = *options;
        vault->lock_fd = -1;
    }
    return vault;
}

static void store_retire(struct vault *vault, struct store **store)
{
    if (!*store)
        return;
    vault->closed_drops += store_measure(*store).dropped;
    store_close(TAKE(*store));
}

static void file_close(struct vault *vault)
{
    if (!vault->file)
        return;
    files_mend_index(vault->options.path, &vault->seen);
    store_retire(vault, &vault->file);
    files_remove_orphans(vault->options.path, &vault->seen);
}

void vault_close(struct vault *vault)
{
    file_close(vault);
    store_retire(vault, &vault->memory);
    fd_close(&vault->lock_fd);
}

void vault_destroy(struct vault *vault)
{
    if (vault)
        vault_close(vault);
    free(vault);
}

void vault_resize(struct vault *vault, int64_t max_bytes)
{
    if (max_bytes == vault->options.max_bytes)
        return;
    file_close(vault);
    vault->options.max_bytes = max_bytes;
    if (max_bytes > 0)
        return;
    fd_close(&vault->lock_fd);
    vault->trouble = 0;
}

static const char *remedy_for(int status)
{
    switch (status) {
    case -ENOSPC:
    case -EDQUOT:
        return "; free some space there, or lower history's max_size";
    case -EROFS:
        return "; mount it for writing, or set state_dir elsewhere";
    case -EACCES:
    case -EPERM:
        return "; run as root, or set state_dir to a folder that this user can write";
    case -EBUSY:
        return "; end the program that keeps a transaction open on it";
    case -ENOMEM:
        return "; free some memory, or raise the agent's limit";
    case -EPROTO: /* these come with their own */
    case -EWOULDBLOCK:
    case -EMLINK:
    case -EKEYREJECTED:
        return "";
    default:
        return "; check the disk, or set state_dir elsewhere";
    }
}

static int trouble_raise(struct vault *vault, int status, const struct error *err)
{
    uint64_t bit = UINT64_C(1) << (-status % 64);
    if (!(vault->logged_troubles & bit))
        vault->complaint = (struct complaint){0}; /* another trouble is worth another line */
    vault->logged_troubles |= bit;
    vault->trouble = status;
    error_format(&vault->cause, 0, "%s%s", err->message, remedy_for(status));
    complaint_raise(&vault->complaint, "history: not storing: %s", vault->cause.message);
    return status;
}

static void trouble_clear(struct vault *vault)
{
    vault->trouble = 0;
    vault->logged_troubles = 0;
    complaint_clear(&vault->complaint, "history: storing in %s again", vault->options.path);
    store_retire(vault, &vault->memory);
}

static int lock_take(struct vault *vault, struct error *err)
{
    if (vault->lock_fd >= 0)
        return 0;
    const char *path = vault->options.path;
    int fd = files_lock(path, err);
    vault->has_stood_by |= fd == -EWOULDBLOCK;
    if (fd == -EWOULDBLOCK)
        return error_set(err, fd,
                         "another agent is writing %s; this one takes over when that has gone, or "
                         "give it a state_dir of its own",
                         path);
    if (fd < 0)
        return fd;
    vault->lock_fd = fd;
    vault->seen = files_look(path);
    return 0;
}

/* Until it is out of the way the file stays shut, because opening it may not show the damage. */
static int damage_clear(struct vault *vault, struct error *err)
{
    const char *path = vault->options.path;
    struct files_seen now = files_look(path);
    if (now.store.inode != 0 && file_is_same(vault->damaged, now.store) &&
        vault->damaged.written_ns == now.store.written_ns) {
        struct error outcome;
        int status = files_set_aside(path, &outcome);
        if (status < 0)
            return error_set(err, status, "%s, and %s", vault->damage.message, outcome.message);
        error_format(&vault->note, 0, "a damaged file was set aside as %s", outcome.message);
        log_warning("history: %s; it is set aside as %s, and a new one is begun. Check the disk, "
                    "and remove the old file when you have no more use for it",
                    vault->damage.message, outcome.message);
    }
    vault->damaged = (struct file_seen){0};
    return 0;
}

static int damage_handle(struct vault *vault, struct error *err)
{
    files_refresh(vault->options.path, &vault->seen);
    vault->damaged = vault->seen.store;
    vault->damage = *err;
    /* Before closing, which would play the journal into the file and delete it. */
    int status = damage_clear(vault, err);
    file_close(vault);
    if (status < 0)
        vault->damaged = files_look(vault->options.path).store;
    return status;
}

static int file_open_once(struct vault *vault, struct error *err)
{
    struct store_options options = {.path = vault->options.path,
                                    .max_bytes = vault->options.max_bytes};
    int status = store_open(&options, &vault->file, err);
    vault->seen = files_look(options.path);
    return status;
}

static int file_open(struct vault *vault, struct error *err)
{
    int status = lock_take(vault, err);
    if (status == 0)
        status = damage_clear(vault, err);
    if (status == 0)
        status = file_open_once(vault, err);
    if (status == -EBADMSG && (status = damage_handle(vault, err)) == 0)
        status = file_open_once(vault, err);
    if (status == 0 && vault->has_stood_by) {
        vault->taken_until = MIN(store_end(vault->file), clock_wall_ns() / NS_PER_SEC + 1);
        vault->has_stood_by = false;
    }
    return status;
}

/* Lets go of files that are no longer as we left them. */
static void changes_notice(struct vault *vault)
{
    struct files_seen now = files_look(vault->options.path);
    if (vault->file && files_were_touched(&vault->seen, &now)) {
        log_warning("history: %s, its journal or its lock was removed or changed; going on with "
                    "what is there now",
                    vault->options.path);
        file_close(vault);
    }
    if (!file_is_same(vault->seen.lock, now.lock))
        fd_close(&vault->lock_fd);
    vault->seen = now;
}

static int file_prepare(struct vault *vault, struct error *err)
{
    changes_notice(vault);
    int status = vault->file ? 0 : file_open(vault, err);
    return status < 0 ? trouble_raise(vault, status, err) : 0;
}

/* The caller closes it. NULL if the file cannot be read either. */
static struct store *reader_open(const struct vault *vault)
{
    struct store_options options = {.path = vault->options.path, .is_read_only = true};
    struct store *reader = NULL;
    struct error err;
    if (vault->damaged.inode != 0 || store_open(&options, &reader, &err) < 0)
        return NULL;
    return reader;
}

static int memory_prepare(struct vault *vault, struct error *err)
{
    struct store_options options = {.max_bytes = VAULT_MEMORY_BYTES};
    return vault->memory ? 0 : store_open(&options, &vault->memory, err);
}

static int memory_append(struct vault *vault, const struct window *window)
{
    struct error err;
    int status = memory_prepare(vault, &err);
    return status < 0 ? status : store_append(vault->memory, window, &err);
}

size_t vault_start(struct vault *vault, struct job **running)
{
    vault->has_started = true;
    if (vault->options.max_bytes == 0)
        return 0;
    struct error err;
    CLEANUP(store_close)
    struct store *reader = file_prepare(vault, &err) < 0 ? reader_open(vault) : NULL;
    struct store *store = reader ? reader : vault->file;
    size_t count = 0;
    return store && store_list_running(store, running, &count, &err) == 0 ? count : 0;
}

static int file_append(struct vault *vault, const struct window *window, struct error *err)
{
    int status = file_prepare(vault, err);
    if (status < 0)
        return status;
    if (window->start < vault->taken_until)
        return VAULT_GIVEN_UP;
    vault->taken_until = 0; /* or a clock that is set back would stop us */
    return store_append(vault->file, window, err);
}

int vault_append(struct vault *vault, const struct window *window)
{
    if (vault->options.max_bytes == 0)
        return memory_append(vault, window) < 0 ? VAULT_GIVEN_UP : 0;
    struct error err;
    int status = file_append(vault, window, &err);
    if (status == -EBADMSG && (status = damage_handle(vault, &err)) == 0)
        status = file_append(vault, window, &err);
    files_refresh(vault->options.path, &vault->seen);
    if (status == -EINVAL && vault->file)
        return VAULT_GIVEN_UP; /* the fault is the window's, and it must not block the others */
    /* Such a descriptor may never work again. On a full disk it is opening that might not. */
    if (status < 0 && status != -ENOSPC && status != -EBUSY)
        file_close(vault);
    if (status < 0)
        return trouble_raise(vault, status, &err);
    if (status == 0 || vault->trouble == -EWOULDBLOCK)
        trouble_clear(vault);
    return status;
}

void vault_spill(struct vault *vault, const struct window *window)
{
    changes_notice(vault);
    memory_append(vault, window);
}

static int memory_answer(struct vault *vault, const struct question *question, struct message *out,
                         struct error *err)
{
    int status = memory_prepare(vault, err);
    return status < 0 ? status : store_answer(vault->memory, question, out, err);
}

/* Of the file and the recent windows together. -ENOENT unless the file is open for writing. */
static int file_answer_once(struct vault *vault, struct question question, struct message *out,
                            struct error *err)
{
    if (file_prepare(vault, err) < 0)
        return -ENOENT;
    while (question.recent_count > 0 && question.recent[0]->start < vault->taken_until) {
        question.recent++;
        question.recent_count--;
    }
    return store_answer(vault->file, &question, out, err);
}

static int file_answer(struct vault *vault, const struct question *question, struct message *out,
                       struct error *err)
{
    int status = file_answer_once(vault, *question, out, err);
    if (status != -EBADMSG)
        return status;
    damage_handle(vault, err);
    return file_answer_once(vault, *question, out, err);
}

/* Of the file alone. */
static int reader_answer(const struct vault *vault, struct question question, struct message *out,
                         struct error *err)
{
    CLEANUP(store_close) struct store *reader = reader_open(vault);
    question.recent_count = 0;
    return reader ? store_answer(reader, &question, out, err) : -ENOENT;
}

/* The time that a `span` or `series` covers. */
static double seconds_covered(const json_t *answer)
{
    double seconds = json_get_number(json_object_get(answer, "window"), "seconds");
    const json_t *points = json_object_get(answer, "points");
    for (size_t i = 0; i < json_array_size(points); i++)
        seconds += json_get_number(json_array_get(points, i), "seconds");
    return seconds;
}

/* The answer that saw more wins, but what is said of jobs has to be up to date. */
static bool memory_is_better(const json_t *memory, const json_t *file, bool is_file_stale)
{
    const char *type = json_get_text(memory, "type");
    size_t listed = json_array_size(json_object_get(memory, type));
    if (strcmp(type, "jobs") == 0 || strcmp(type, "findings") == 0)
        return listed > 0 &&
               (is_file_stale || listed > json_array_size(json_object_get(file, type)));
    const json_t *ours = json_object_get(memory, "job");
    const json_t *theirs = json_object_get(file, "job");
    if (!ours)
        return seconds_covered(memory) >= seconds_covered(file);
    if (json_get_number(ours, "run") != json_get_number(theirs, "run"))
        return json_get_number(ours, "start") > json_get_number(theirs, "start");
    return is_file_stale || json_get_number(ours, "seconds") > json_get_number(theirs, "seconds");
}

/* In trouble the file has the time before it, and memory the time since. One of them answers. */
static int best_answer(struct vault *vault, const struct question *question, struct message *out,
                       struct error *err)
{
    int status = file_answer(vault, question, out, err);
    bool is_file_stale = status < 0 && status != -ENODATA;
    if (!vault->trouble || (!is_file_stale && !vault->memory))
        return status;
    if (is_file_stale)
        status = reader_answer(vault, *question, out, err);
    if (status < 0)
        return memory_answer(vault, question, out, err);
    CLEANUP(message_deinit) struct message other = {0};
    if (memory_answer(vault, question, &other, err) == 0 &&
        memory_is_better(other.body, out->body, is_file_stale)) {
        message_deinit(out);
        *out = (struct message){TAKE(other.body), TAKE(other.profile)};
    }
    return 0;
}

int vault_answer(struct vault *vault, const struct question *question, struct message *out,
                 struct error *err)
{
    if (vault->options.max_bytes == 0)
        return memory_answer(vault, question, out, err);
    int status = best_answer(vault, question, out, err);
    files_refresh(vault->options.path, &vault->seen);
    if (status == 0 && vault->trouble)
        json_object_set_new(out->body, "trouble", json_from_text(vault->cause.message));
    if (status == -ENODATA && vault->trouble) {
        struct error lack = *err;
        error_format(err, 0, "%s (history is not being stored: %s)", lack.message,
                     vault->cause.message);
    }
    return status;
}

static enum vault_state state_of(const struct vault *vault)
{
    if (vault->options.max_bytes == 0)
        return VAULT_MEMORY;
    if (vault->trouble)
        return vault->trouble == -EWOULDBLOCK ? VAULT_STANDBY : VAULT_FAILED;
    return vault->has_started ? VAULT_ACTIVE : VAULT_STARTING;
}

struct vault_report vault_report(struct vault *vault)
{
    struct vault_report report = {.state = state_of(vault), .reason = vault->note};
    if (vault->trouble)
        report.reason = vault->cause;
    struct store *store = report.state == VAULT_MEMORY ? vault->memory : vault->file;
    if (store)
        report.extent = store_measure(store);
    report.extent.dropped += vault->closed_drops;
    if (report.state == VAULT_MEMORY) {
        error_format(&report.reason, 0, "max_size is 0, so only recent history is kept, in memory");
        report.extent.bytes = 0;
    } else if (!store) {
        report.extent.bytes = vault->has_started ? files_bytes(&vault->seen) : -1;
    }
    return report;
}
