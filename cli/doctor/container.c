/* Checks of what the agent can see of the node, which in a container depends on what it is given.
 */
#include <linux/capability.h>
#include <stdio.h>

#include "cli/doctor/checks.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/node_name.h"
#include "host/privileges.h"
#include "host/rotation.h"
#include "jobs/finding/tracepoints.h"

static void finding_check(const struct setup *setup, json_t *report)
{
    struct tracepoints tracepoints;
    struct error why;
    int status = tracepoints_load(&setup->node->mounts, &tracepoints, &why);
    if (!setup->config->jobs.is_enabled)
        report_add(report, "jobs", VERDICT_OFF, "the config has turned jobs off");
    else if (status < 0)
        report_add(report, "jobs", VERDICT_WARN,
                   "they are found by scanning, which misses short ones: %s", why.message);
    else
        report_add(report, "jobs", VERDICT_OK, "the kernel has the tracepoints that tell of them");
}

static void pod_names_check(const char *folder, json_t *report)
{
    CLEANUP(name_list_deinit) struct name_list pods = {0};
    if (file_list(folder, "*_*_*", &pods) == 0 && pods.count > 0)
        report_add(report, "pod names", VERDICT_OK, "%zu in %s", pods.count, folder);
    else
        report_add(report, "pod names", VERDICT_WARN,
                   "%s lists no pod, so names will lack their namespace; mount the node's "
                   "/var/log/pods, and name it in `pod_logs`",
                   folder);
}

static void node_name_check(json_t *report)
{
    const char *given = getenv(NODE_NAME_VARIABLE);
    struct node_name name = node_name_read();
    if (given && given[0])
        report_add(report, "node name", VERDICT_OK, "%s", name.text);
    else
        report_add(report, "node name", VERDICT_WARN,
                   "%s is used, which may be the pod's; set " NODE_NAME_VARIABLE
                   " from spec.nodeName",
                   name.text);
}

static void timers_check(const char *procfs, json_t *report)
{
    struct rotation_reader reader = {.patience_ns = NS_PER_SEC};
    snprintf(reader.path, sizeof reader.path, "%s/timer_list", procfs);
    uint8_t timers[CPU_LIMIT];
    int status = rotation_read(&reader, timers);
    rotation_reader_deinit(&reader);
    if (status == 0 || status == -EBUSY)
        report_add(report, "procfs", VERDICT_OK, "%s can be read", reader.path);
    else
        report_add(report, "procfs", VERDICT_WARN,
                   "%s is masked or unreadable, so a tool that counts for one task gets no room on "
                   "a full PMU; mount the node's /proc, and name it in `procfs`",
                   reader.path);
}

/* The profile's own checks try the other capabilities. */
static void privileges_check(json_t *report)
{
    static const struct {
        int capability;
        const char *check;
        const char *name;
        const char *loss;
    } wanted[] = {
        {CAP_DAC_READ_SEARCH, "private files", "DAC_READ_SEARCH",
         "only their user can read them, and they have no names"},
        {CAP_CHECKPOINT_RESTORE, "deleted files", "CHECKPOINT_RESTORE",
         "deleted libraries have no names"},
        {CAP_IPC_LOCK, "locked memory", "IPC_LOCK",
         "the rings may not fit the limit on locked memory"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
        if (!privileges_have(wanted[i].capability))
            report_add(report, wanted[i].check, VERDICT_WARN, "without CAP_%s, %s; grant it",
                       wanted[i].name, wanted[i].loss);
}

/* The runtimes' default labels are "NAME (enforce)" in AppArmor and container_t in SELinux. */
static void confinement_check(json_t *report)
{
    char label[256] = "";
    file_read_line(label, sizeof label, "/proc/self/attr/current");
    if (strstr(label, "(enforce)") || strstr(label, ":container_t:"))
        report_add(report, "confinement", VERDICT_WARN,
                   "the agent runs as %s, which may hide other processes' programs and so their "
                   "names; give it the AppArmor profile Unconfined, or the SELinux type spc_t",
                   label);
}

void check_view(const struct setup *setup, json_t *report)
{
    finding_check(setup, report);
    /* The kubelet gives every container this variable. */
    bool is_in_pod = getenv("KUBERNETES_SERVICE_HOST") != NULL;
    const struct mounts *mounts = &setup->node->mounts;
    if (is_in_pod || settings_get(setup->config->root, "pod_logs"))
        pod_names_check(mounts->pod_logs, report);
    if (is_in_pod)
        node_name_check(report);
    if (is_in_pod || !cgroup_namespace_is_the_nodes()) {
        timers_check(mounts->procfs, report);
        privileges_check(report);
        confinement_check(report);
    }
}
