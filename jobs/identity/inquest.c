#include "jobs/identity/inquest.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/environ.h"
#include "host/file.h"
#include "host/node_name.h"
#include "jobs/identity/ids.h"
#include "jobs/identity/members.h"

enum {
    MAX_WITNESSES = 8,    /* environments that are read for one inquiry */
    SETTLING_SECONDS = 1, /* in which a new process may yet change its user or its program */
};

/* An inquiry about a folder, under way. */
struct hearing {
    struct inquest *inquest;
    const struct inquiry *inquiry;
    struct inquiry_finding *finding;
    struct job *job; /* the finding's */
    struct members members;
};

static bool is_of(const struct job *job, const char *scheduler)
{
    return strcmp(job->scheduler, scheduler) == 0;
}

/* Commands that start a job or keep it company, and so say nothing of what it does. */
static bool is_launcher(const char *command)
{
    static const char *const launchers[] = {
        "sh",           "bash",
        "dash",         "csh",
        "tcsh",         "ksh",
        "zsh",          "env",
        "nice",         "sleep",
        "nohup",        "setsid",
        "setpriv",      "su",
        "sudo",         "runuser",
        "taskset",      "numactl",
        "time",         "timeout",
        "cgexec",       "slurmstepd",
        "slurm_script", "condor_starter",
        "pbs_mom",      "container-execu",
        "pause",        "conmon",
        "tini",         "docker-init",
        "dumb-init",    "catatonit",
        "crun",         "runc",
    };
    for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
        if (strcmp(command, launchers[i]) == 0)
            return true;
    return command[0] == '(' || text_starts_with(command, "runc:"); /* systemd's child has (NAME) */
}

static void uid_set(struct job *job, uid_t uid)
{
    if (job->uid != uid || !job->user[0])
        snprintf(job->user, sizeof job->user, "%u", uid);
    job->uid = uid;
}

/* False if the name service gave no answer, so that the number stands for now. */
static bool user_learn(struct inquest *inquest, struct inquiry_finding *finding)
{
    const char *name = users_recall(&inquest->users, finding->job.uid);
    struct hazard *hazard =
        name ? NULL : hazards_enter(inquest->hazards, HAZARD_NAME_SERVICE, finding);
    if (hazard) {
        name = users_look_up(&inquest->users, finding->job.uid);
        hazards_leave(inquest->hazards, hazard);
    }
    if (name)
        TEXT_COPY(finding->job.user, name);
    return name != NULL;
}

/* A batch job's task comes in as root, and then becomes its user. True if the uid is final. */
static bool batch_owner_learn(struct hearing *hearing)
{
    struct job *job = hearing->job;
    bool is_root_by_path = is_of(job, "slurm") && strstr(hearing->inquiry->folder, "/uid_0/job_");
    if (job->uid != JOB_NO_UID && (job->uid != 0 || is_root_by_path))
        return true;
    for (size_t i = 0; i < hearing->members.count; i++) {
        uid_set(job, hearing->members.items[i].uid);
        if (job->uid != 0) {
            job->name[0] = '\0'; /* it was that of root's command */
            return true;
        }
    }
    return false;
}

/*
 * A service or a container is whose its first process is, as it may start others for anybody. If
 * root's first process has gone, what it left behind does not inherit the job.
 */
static bool service_owner_learn(struct hearing *hearing)
{
    struct job *job = hearing->job;
    if (job->uid != JOB_NO_UID && job->uid != 0)
        return true;
    if (hearing->members.count == 0)
        return false;
    const struct portrait *oldest = &hearing->members.items[0];
    double known_start = hearing->inquiry->job.start;
    if (job->uid == 0 && known_start > 0 && oldest->start > known_start + SETTLING_SECONDS)
        return true;
    uid_set(job, oldest->uid);
    return job->uid != 0 ||
           (oldest->age_seconds >= SETTLING_SECONDS && !is_launcher(oldest->command));
}

static bool is_batch(const struct hearing *hearing)
{
    return hearing->inquiry->rank >= RANK_BATCH;
}

/* The oldest command that says something is the name. True if there has been one. */
static bool command_learn(struct hearing *hearing)
{
    struct job *job = hearing->job;
    for (size_t i = 0; i < hearing->members.count; i++) {
        const struct portrait *member = &hearing->members.items[i];
        if ((is_batch(hearing) && member->uid != job->uid) || member->is_loading ||
            (member->is_fork && member->age_seconds < SETTLING_SECONDS))
            continue;
        if (!job->name[0] || (is_launcher(job->name) && !is_launcher(member->command)))
            TEXT_COPY(job->name, member->command);
    }
    return job->name[0] && !is_launcher(job->name);
}

/* Reads what one process says. True if no other need be heard. */
typedef bool hear_fn(struct hearing *hearing, const struct portrait *witness);

static bool witness_hear(struct hearing *hearing, const struct portrait *witness, hear_fn *hear)
{
    struct hazards *hazards = hearing->inquest->hazards;
    struct hazard *hazard = hazards_enter(hazards, witness->uid, hearing->finding);
    if (!hazard)
        return false;
    bool is_enough = hear(hearing, witness);
    hazards_leave(hazards, hazard);
    return is_enough;
}

static bool can_testify(const struct hearing *hearing, const struct portrait *member)
{
    return !is_batch(hearing) || member->uid == hearing->job->uid ||
           (member->uid == 0 && strcmp(member->command, "slurmstepd") != 0);
}

/* The hinted process goes first, as it may be about to end, and then the oldest. */
static bool witnesses_hear(struct hearing *hearing, hear_fn *hear)
{
    const struct members *members = &hearing->members;
    const struct portrait *hinted = members->hinted;
    if (hinted && can_testify(hearing, hinted) && witness_hear(hearing, hinted, hear))
        return true;
    for (size_t i = 0, heard = 1; i < members->count && heard < MAX_WITNESSES; i++) {
        const struct portrait *member = &members->items[i];
        if (member == hinted || !can_testify(hearing, member))
            continue;
        heard++;
        if (witness_hear(hearing, member, hear))
            return true;
    }
    return false;
}

/* "slurmstepd: [123.batch]" */
static bool title_hear(struct hearing *hearing, const struct portrait *witness)
{
    char title[64];
    environ_read_title(witness->pid, title, sizeof title);
    const char *number = id_after(title, "slurmstepd: [");
    if (!id_after(id_after_number(number), "."))
        return false;
    *strchr(title, '.') = '\0';
    id_promote(hearing->job, number);
    return true;
}

static void sluid_resolve(struct hearing *hearing)
{
    for (size_t i = 0; i < hearing->members.count && id_is_sluid(hearing->job->id); i++) {
        const struct portrait *member = &hearing->members.items[i];
        if (member->uid == 0 && strcmp(member->command, "slurmstepd") == 0)
            witness_hear(hearing, member, title_hear);
    }
}

static bool claim_hear(struct hearing *hearing, const struct portrait *witness)
{
    struct job claim;
    if (!claim_read(witness, claimants_named(hearing->job->scheduler), true, &claim) ||
        !claim_adopt(hearing->job, &claim))
        return false;
    if (claim.name[0])
        TEXT_COPY(hearing->job->name, claim.name);
    return claim.name[0] || (hearing->job->name[0] && !is_launcher(hearing->job->name));
}

/* A rule may be for a scheduler that we know, in a layout that we do not. */
static bool name_hear(struct hearing *hearing, const struct portrait *witness)
{
    struct job claim;
    if (!claim_read(witness, hearing->inquest->included, true, &claim) || !claim.name[0])
        return false;
    TEXT_COPY(hearing->job->name, claim.name);
    return true;
}

/* A pod on the host's network has the node's name there. */
static bool hostname_hear(struct hearing *hearing, const struct portrait *witness)
{
    struct environ_value value;
    environ_read(witness->pid, (const char *const[]){"HOSTNAME"}, 1, &value);
    if (!value.text[0] || strcmp(value.text, node_name_read().text) == 0)
        return false;
    TEXT_COPY(hearing->job->name, value.text);
    text_make_printable(hearing->job->name);
    return true;
}

/* From NAMESPACE_POD_UID, in which only the two separators can be underscores. */
static bool pod_logs_read(const char *folder, struct job *job)
{
    char pattern[sizeof job->id + 8];
    snprintf(pattern, sizeof pattern, "*_*_%s", job->id);
    CLEANUP(name_list_deinit) struct name_list found = {0};
    if (file_list(folder, pattern, &found) < 0 || found.count == 0)
        return false;
    char *name = found.names[0];
    *strrchr(name, '_') = '\0';
    *strchr(name, '_') = '/';
    TEXT_COPY(job->name, name);
    text_make_printable(job->name);
    return true;
}

/* True if the name and the id are final. */
static bool name_learn(struct hearing *hearing)
{
    struct job *job = hearing->job;
    if (hearing->inquiry->rank == RANK_SERVICE && is_of(job, "systemd") && job->name[0])
        return true;
    bool has_command = command_learn(hearing);
    if (hearing->inquiry->rank == RANK_RULE)
        return witnesses_hear(hearing, name_hear) || has_command;
    if (is_of(job, "kubernetes"))
        return pod_logs_read(hearing->inquest->pod_logs, job) ||
               witnesses_hear(hearing, hostname_hear);
    if (!is_batch(hearing) || is_of(job, "yarn"))
        return has_command;
    if (is_of(job, "slurm"))
        sluid_resolve(hearing);
    return witnesses_hear(hearing, claim_hear);
}

static enum inquest_outcome folder_examine(struct inquest *inquest, const struct inquiry *inquiry,
                                           bool can_wait, struct inquiry_finding *out)
{
    struct hearing hearing = {
        .inquest = inquest, .inquiry = inquiry, .finding = out, .job = &out->job};
    const struct members *members = &hearing.members;
    members_read(inquiry->folder, inquiry->pid, &hearing.members);
    if (can_wait && members->hinted && members->hinted->is_loading)
        return INQUEST_TOO_EARLY;
    out->job = inquiry->job;
    out->job.start = members->count > 0 ? members->items[0].start : 0;
    bool has_owner =
        is_batch(&hearing) ? batch_owner_learn(&hearing) : service_owner_learn(&hearing);
    if (out->job.uid != JOB_NO_UID)
        uid_set(&out->job, out->job.uid);
    bool has_name = name_learn(&hearing);
    bool has_user = out->job.uid != JOB_NO_UID && user_learn(inquest, out);
    out->is_complete = has_owner && has_name && has_user && members->count > 0;
    return INQUEST_FOUND;
}

static enum inquest_outcome process_examine(struct inquest *inquest, pid_t pid, bool can_wait,
                                            struct inquiry_finding *out)
{
    struct portrait process;
    if (portrait_read(pid, &process) < 0)
        return INQUEST_NOTHING;
    if (process.is_loading)
        return can_wait ? INQUEST_TOO_EARLY : INQUEST_NOTHING;
    struct hazard *hazard = hazards_enter(inquest->hazards, process.uid, NULL);
    if (!hazard)
        return can_wait ? INQUEST_TOO_EARLY : INQUEST_NOTHING;
    bool is_claimed = claim_read(&process, inquest->included, false, &out->job);
    hazards_leave(inquest->hazards, hazard);
    if (!is_claimed)
        return INQUEST_NOTHING;
    out->job.is_by_environment = true;
    out->job.start = process.start;
    uid_set(&out->job, process.uid);
    if (!out->job.name[0])
        TEXT_COPY(out->job.name, process.command);
    out->is_complete = user_learn(inquest, out);
    return INQUEST_FOUND;
}

enum inquest_outcome inquest_hold(struct inquest *inquest, const struct inquiry *inquiry,
                                  bool can_wait, struct inquiry_finding *out)
{
    *out = (struct inquiry_finding){
        .kind = inquiry->kind, .pid = inquiry->pid, .time_ns = inquiry->time_ns};
    return inquiry->kind == INQUIRY_FOLDER ? folder_examine(inquest, inquiry, can_wait, out)
                                           : process_examine(inquest, inquiry->pid, can_wait, out);
}
