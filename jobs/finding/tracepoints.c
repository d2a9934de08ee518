#include "jobs/finding/tracepoints.h"

#include "base/cleanup.h"
#include "host/cgroups.h"

enum {
    FIELD_ROOT,
    FIELD_ID,
    FIELD_PATH,
    FIELD_PID,
    FIELD_COMMAND,
};

static const struct {
    const char *name;
    enum notice_kind kind;
    const char *fields[6];
} known[] = {
    [TRACEPOINT_MKDIR] = {"cgroup/cgroup_mkdir", NOTICE_FOLDER_MADE, {"root", "id", "path"}},
    [TRACEPOINT_RMDIR] = {"cgroup/cgroup_rmdir", NOTICE_FOLDER_REMOVED, {"root", "id", "path"}},
    [TRACEPOINT_ATTACH] = {"cgroup/cgroup_attach_task",
                           NOTICE_MOVE,
                           {"dst_root", "dst_id", "dst_path", "pid", "comm"}},
    [TRACEPOINT_EXEC] = {"sched/sched_process_exec", NOTICE_OTHER, {NULL}},
};

int tracepoints_load(const struct mounts *mounts, struct tracepoints *out, struct error *err)
{
    /* Their pids and paths are the kernel's own, whatever the reader's namespaces. */
    struct hierarchies hierarchies = {0};
    hierarchies_load(&hierarchies, "/proc/self", mounts->cgroupfs);
    if (pid_namespace_check(err) < 0 || hierarchies_check(&hierarchies, err) < 0)
        return -EXDEV;
    CLEANUP(close) int tracefs = tracefs_open(mounts->tracefs, err);
    if (tracefs < 0)
        return tracefs;
    for (size_t i = 0; i < TRACEPOINT_COUNT; i++) {
        struct tracepoint *own = &out->list[i];
        int status =
            tracefs_describe(tracefs, known[i].name, &own->code, known[i].fields, own->fields);
        if (status < 0)
            return error_errno(err, status, "cannot look up the tracepoint %s", known[i].name);
    }
    return 0;
}

static void fields_decode(struct cursor *raw, const struct trace_field *fields, struct notice *out)
{
    out->hierarchy_number = (int)trace_field_number(raw, fields[FIELD_ROOT]);
    out->inode = trace_field_number(raw, fields[FIELD_ID]);
    out->path = trace_field_text(raw, fields[FIELD_PATH]);
    if (out->kind == NOTICE_MOVE) {
        out->pid = (pid_t)trace_field_number(raw, fields[FIELD_PID]);
        out->command = trace_field_text(raw, fields[FIELD_COMMAND]);
    }
}

static void sample_decode(struct cursor *body, const struct tracepoints *tracepoints,
                          struct notice *out)
{
    out->actor = (pid_t)cursor_u32(body);
    cursor_u32(body);
    out->time_ns = (int64_t)cursor_u64(body);
    cursor_u32(body); /* the size of the rest */
    struct cursor start = *body;
    uint16_t id = cursor_u16(&start);
    for (size_t i = 0; i < TRACEPOINT_COUNT; i++) {
        if (id != tracepoints->list[i].code.config || known[i].kind == NOTICE_OTHER)
            continue;
        out->kind = known[i].kind;
        fields_decode(body, tracepoints->list[i].fields, out);
    }
}

static void family_decode(struct cursor *body, bool is_exit, struct notice *out)
{
    pid_t process = (pid_t)cursor_u32(body);
    out->actor = (pid_t)cursor_u32(body);
    out->pid = (pid_t)cursor_u32(body);
    cursor_u32(body);
    out->time_ns = (int64_t)cursor_u64(body);
    if (is_exit)
        out->kind = NOTICE_EXIT;
    else if (process == out->pid)
        out->kind = NOTICE_FORK;
}

static void command_decode(struct cursor *body, uint16_t misc, struct notice *out)
{
    out->kind = misc & PERF_RECORD_MISC_COMM_EXEC ? NOTICE_EXEC : NOTICE_OTHER;
    out->pid = (pid_t)cursor_u32(body);
    cursor_bytes(body, body->left - sizeof(uint64_t));
    out->time_ns = (int64_t)cursor_u64(body);
}

struct notice notice_decode(const struct perf_event_header *record,
                            const struct tracepoints *tracepoints)
{
    struct notice notice = {0};
    struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
    if (record->type == PERF_RECORD_SAMPLE)
        sample_decode(&body, tracepoints, &notice);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        family_decode(&body, record->type == PERF_RECORD_EXIT, &notice);
    else if (record->type == PERF_RECORD_COMM)
        command_decode(&body, record->misc, &notice);
    else if (record->type == PERF_RECORD_LOST)
        notice.kind = NOTICE_LOSS;
    return body.failed ? (struct notice){0} : notice;
}
