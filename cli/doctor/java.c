/* Whether the frames of each JVM on the node can be named. */
#include <stdlib.h>
#include <string.h>

#include "cli/doctor/checks.h"
#include "host/file.h"
#include "host/maps.h"
#include "host/process.h"
#include "profiler/jvm/jvms.h"

enum {
    GROUPS_MAX = 8,
    PIDS_SHOWN = 20,
};

/* The JVMs of which the same is said. */
struct group {
    int status;
    struct error why;
    size_t count;
    pid_t pids[PIDS_SHOWN];
};

struct survey {
    struct group groups[GROUPS_MAX];
    size_t count;
    size_t left_out;
};

static void ignore_mapping(const struct map_entry *entry UNUSED, void *context UNUSED)
{
}

/* Where the mappings are hidden from us, only its name tells that a process is a JVM. */
static bool may_be_jvm(pid_t pid)
{
    char name[32];
    int status = maps_read(pid, ignore_mapping, NULL);
    if (status != -EACCES && status != -EPERM)
        return status >= 0;
    return file_read_line(name, sizeof name, "/proc/%d/comm", pid) >= 0 &&
           strcmp(name, "java") == 0;
}

static struct group *group_for(struct survey *survey, int status, const struct error *why)
{
    for (struct group *group = survey->groups; group < survey->groups + survey->count; group++)
        if (group->status == status && strcmp(group->why.message, why->message) == 0)
            return group;
    if (survey->count == GROUPS_MAX)
        return NULL;
    survey->groups[survey->count] = (struct group){.status = status, .why = *why};
    return &survey->groups[survey->count++];
}

static void survey_add(pid_t pid, void *context)
{
    struct survey *survey = context;
    struct error why = {0};
    int status = jvm_check(pid, &why);
    if (status == -ENOENT || status == -ESRCH || (status < 0 && !may_be_jvm(pid)))
        return;
    struct group *group = group_for(survey, status, &why);
    if (!group) {
        survey->left_out++;
        return;
    }
    if (group->count < PIDS_SHOWN)
        group->pids[group->count] = pid;
    group->count++;
}

static void group_describe(const struct group *group, struct buffer *out)
{
    buffer_printf(out, "%zu JVM%s (pid", group->count, group->count == 1 ? "" : "s");
    for (size_t i = 0; i < MIN(group->count, (size_t)PIDS_SHOWN); i++)
        buffer_printf(out, "%s %d", i > 0 ? "," : "", group->pids[i]);
    buffer_append_text(out, group->count > PIDS_SHOWN ? " and others)" : ")");
}

static const char *remedy_for(int status)
{
    if (status == -EACCES || status == -EPERM)
        return "run the agent as root, or grant it CAP_SYS_PTRACE";
    if (status == -EAGAIN)
        return "if it has only just been started, try again";
    return "use HotSpot 17 or later on x86-64, or start it with -XX:+PreserveFramePointer and "
           "write the map with `jcmd PID Compiler.perfmap`";
}

static void group_report(const struct group *group, json_t *report)
{
    CLEANUP(buffer_deinit) struct buffer who = {0};
    group_describe(group, &who);
    if (group->status == 0)
        report_add(report, "java", VERDICT_OK, "the frames of %s are named from HotSpot's tables",
                   buffer_text(&who));
    else
        report_add(report, "java", VERDICT_WARN,
                   "only a perf map can name the frames of %s: %s; %s", buffer_text(&who),
                   group->why.message, remedy_for(group->status));
}

void check_java(const struct setup *setup, json_t *report)
{
    if (setup->profile == PROFILE_OFF)
        return;
    struct survey survey = {0};
    process_list_all(survey_add, &survey);

    for (size_t i = 0; i < survey.count; i++)
        group_report(&survey.groups[i], report);
    if (survey.count == 0)
        report_add(report, "java", VERDICT_OK, "no JVM is running");
    if (survey.left_out > 0)
        report_add(report, "java", VERDICT_WARN, "%zu more JVMs are not listed", survey.left_out);
}
