#include "jobs/identity/schedulers.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "jobs/identity/ids.h"

static bool is_named(const struct trail *trail, int depth, const char *name)
{
    return strcmp(trail_name(trail, depth), name) == 0;
}

/* slurm[_NODE]/uid_UID/job_ID, or [NODE_]slurmstepd.scope/{job_ID,SLUID} */
static bool slurm_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *name = trail->names[depth];
    const char *parent = trail_name(trail, depth - 1);
    const char *number = id_after(name, "job_");
    if (text_ends_with(parent, "slurmstepd.scope")) {
        if (!id_is_number(number) && !id_is_sluid(name))
            return false;
        out->is_overhead = text_starts_with(trail_name(trail, depth + 1), "step_") &&
                           is_named(trail, depth + 2, "slurm");
    } else {
        const char *node = id_after(trail_name(trail, depth - 2), "slurm");
        if (!id_is_number(number) || !(id_ends(node) || id_after(node, "_")) ||
            !id_ends(id_read_uid(id_after(parent, "uid_"), &out->job.uid)))
            return false;
    }
    TEXT_COPY(out->job.id, number ? number : name);
    if (trail->path[trail->ends[depth]] == '\0')
        out->overhead_command = "slurmstepd";
    return true;
}

/* Where slotN@HOST or slotN_M@HOST begins in a name, or NULL. */
static const char *slot_find(const char *name)
{
    for (const char *slot = name; (slot = strstr(slot, "_slot")); slot++) {
        const char *rest = id_after_number(slot + strlen("_slot"));
        if (id_after(rest, "@") || id_after(id_after_number(id_after(rest, "_")), "@"))
            return slot + 1;
    }
    return NULL;
}

/* EXECUTE_SLOT@HOST[.slice]. A site can rename the slots or the parent; one of them must tell. */
static bool htcondor_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *name = trail->names[depth];
    if (!strchr(name, '@') || text_ends_with(name, ".service"))
        return false;
    const char *slot = slot_find(name);
    if (!slot && !is_named(trail, depth - 1, "htcondor"))
        return false;
    const char *id = slot ? slot : name;
    bool is_unit = text_ends_with(id, ".slice") || text_ends_with(id, ".scope");
    id_take_bytes(&out->job, id, is_unit ? (size_t)(strrchr(id, '.') - id) : strlen(id));
    return true;
}

/* Undoes systemd's \xNN in the first `length` bytes. `out` has room for them and a NUL. */
static void unit_unescape(const char *text, size_t length, char *out)
{
    for (size_t i = 0; i < length; i++) {
        if (i + 3 < length && text_starts_with(text + i, "\\x") &&
            isxdigit((unsigned char)text[i + 2]) && isxdigit((unsigned char)text[i + 3])) {
            *out++ = (char)strtol((char[]){text[i + 2], text[i + 3], '\0'}, NULL, 16);
            i += 3;
        } else {
            *out++ = text[i];
        }
    }
    *out = '\0';
}

/* PREFIX.service/{jobid,jobs}/ID, {pbspro,torque}/ID, or pbspro.slice/pbspro-ID.slice */
static bool pbs_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *name = trail->names[depth];
    const char *escaped = id_after(name, "pbspro-");
    if (escaped && is_named(trail, depth - 1, "pbspro.slice") && text_ends_with(name, ".slice")) {
        char id[TRAIL_MAX_BYTES];
        unit_unescape(escaped, strlen(escaped) - strlen(".slice"), id);
        return id_take_pbs(&out->job, id);
    }
    const char *service = trail_name(trail, depth - 2);
    bool is_list = is_named(trail, depth - 1, "jobid") ||
                   (is_named(trail, depth - 1, "jobs") && text_starts_with(service, "pbs"));
    return ((is_list && text_ends_with(service, ".service")) ||
            is_named(trail, depth - 1, "pbspro") || is_named(trail, depth - 1, "torque")) &&
           id_take_pbs(&out->job, name);
}

/* lsf/CLUSTER/job.ID.N.N */
static bool lsf_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *id = id_after(trail->names[depth], "job.");
    const char *rest = id_after_indexed(id);
    if (!rest || (*rest && *rest != '.') || !is_named(trail, depth - 2, "lsf"))
        return false;
    id_take_bytes(&out->job, id, (size_t)(rest - id));
    return true;
}

static bool yarn_recognize(const struct trail *trail, int depth, struct place *out)
{
    return id_take_yarn(&out->job, trail->names[depth]);
}

/* A static pod's UID has no dashes, and systemd's names have _ for them. */
static const char *pod_take(struct job *job, const char *uid)
{
    size_t length = uid ? strspn(uid, "0123456789abcdef-_") : 0;
    if (length != 32 && length != 36)
        return NULL;
    id_take_bytes(job, uid, length);
    for (char *dash = job->id; (dash = strchr(dash, '_'));)
        *dash = '-';
    return uid + length;
}

/* kubepods[/QOS]/podUID, or [kubelet-]kubepods[-QOS]-podUID.slice[:RUNTIME:CONTAINER] */
static bool kubernetes_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *name = trail->names[depth];
    out->is_overhead = text_starts_with(trail_name(trail, depth + 1), "crio-conmon-");
    if (is_named(trail, depth - 1, "kubepods") || is_named(trail, depth - 2, "kubepods"))
        return id_ends(pod_take(&out->job, id_after(name, "pod")));
    const char *pods = strstr(name, "kubepods-");
    const char *uid = pods ? id_after(strstr(pods, "-pod"), "-pod") : NULL;
    const char *rest = id_after(pod_take(&out->job, uid), ".slice");
    return id_ends(rest) || id_after(rest, ":");
}

static bool container_take(struct job *job, const char *id)
{
    const char *rest = id_after_container(id);
    if (!id_ends(rest) && !id_ends(id_after(rest, ".scope")))
        return false;
    snprintf(job->id, sizeof job->id, "%.12s", id);
    snprintf(job->alias, sizeof job->alias, "%.64s", id);
    return true;
}

/* docker/ID or docker-ID.scope */
static bool docker_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *name = trail->names[depth];
    return container_take(&out->job,
                          is_named(trail, depth - 1, "docker") ? name : id_after(name, "docker-"));
}

/* libpod-ID[.scope], or libpod-payload-ID inside the service that runs it */
static bool podman_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *id = id_after(trail->names[depth], "libpod-");
    return container_take(&out->job, id) || container_take(&out->job, id_after(id, "payload-"));
}

/* SLICE.slice/NAME.service */
static bool systemd_recognize(const struct trail *trail, int depth, struct place *out)
{
    const char *name = trail->names[depth];
    if (!text_ends_with(name, ".service") || name[0] == '.' || text_starts_with(name, "user@") ||
        !text_ends_with(trail_name(trail, depth - 1), ".slice"))
        return false;
    struct job *job = &out->job;
    id_take_bytes(job, name, strlen(name));
    snprintf(job->name, sizeof job->name, "%.*s", (int)(strrchr(name, '.') - name), name);
    text_make_printable(job->name);
    if (!TEXT_COPY(job->alias, job->name))
        job->alias[0] = '\0';
    return true;
}

const struct scheduler known_schedulers[SCHEDULER_COUNT] = {
    {"slurm", RANK_BATCH, .recognize = slurm_recognize},
    {"htcondor", RANK_BATCH, .recognize = htcondor_recognize},
    {"pbs", RANK_BATCH, .recognize = pbs_recognize},
    {"lsf", RANK_BATCH, .recognize = lsf_recognize},
    {"yarn", RANK_BATCH, .recognize = yarn_recognize, .handed_word = "yarn"},
    {"kubernetes", RANK_CONTAINER, .recognize = kubernetes_recognize},
    {"docker", RANK_CONTAINER, .recognize = docker_recognize, .has_rootless_form = true},
    {"podman", RANK_CONTAINER, .recognize = podman_recognize, .has_rootless_form = true},
    {"systemd", RANK_SERVICE, .recognize = systemd_recognize},
};
