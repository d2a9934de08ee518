#include "bench/replay/traffic.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"
#include "bench/replay/kernel.h"
#include "bench/replay/meter.h"
#include "host/cgroups.h"
#include "host/clock.h"
#include "host/ring.h"
#include "jobs/finding/tracepoints.h"

enum {
    JOB_PROCESSES = 4,
    FIRST_PID = 5000000, /* above any real one */
    MAX_PIDS = 1 << 21,
    STEP_DAEMON = FIRST_PID,
};

#define SWITCH_NS (4 * NS_PER_MS)
#define THREAD_NS NS_PER_SEC
#define PROGRAM_NS (2 * NS_PER_SEC)
#define JOB_NS (1000 * NS_PER_SEC)
#define ARRIVAL_NS (20 * NS_PER_SEC)
#define SCOPE "/slurmstepd.scope"

struct job_run {
    int id; /* 0 until it has arrived */
    uint64_t folder_id;
    uint64_t step_id;
    const struct program *program;
    pid_t tids[JOB_THREADS]; /* thread n is of process n % JOB_PROCESSES */
};

struct core {
    struct scene scene;
    const struct program *program; /* NULL while it is idle */
    bool has_short_process;
    int turn;
    int64_t switch_ns, sample_ns, thread_ns, program_ns; /* when each is due */
};

static struct {
    struct node_size size;
    const struct program *programs;
    char folder[128];
    struct tracepoints tracepoints;
    struct job_run jobs[TRAFFIC_MAX_JOBS];
    struct core cores[KERNEL_MAX_CPUS];
    bool is_alive[MAX_PIDS];
    pid_t last_pid;
    int job_count; /* ever */
    int64_t job_ns;
    uint64_t root_id;
    uint64_t dice;
    uint64_t sample_count;
    uint64_t record[RING_MAX_RECORD_BYTES / 8];
} node;

static uint64_t roll(uint64_t sides)
{
    return hash_mix(++node.dice) % sides;
}

static int64_t about(int64_t mean_ns)
{
    return mean_ns / 2 + (int64_t)roll((uint64_t)mean_ns);
}

WRAP(int, kill, pid_t pid, int signal)
{
    int status = real_kill(pid, signal);
    return pid >= FIRST_PID && node.is_alive[pid - FIRST_PID] ? 0 : status;
}

WRAP(void, hierarchies_load, struct hierarchies *all, const char *proc_self, const char *below)
{
    if (!node.root_id) {
        real_hierarchies_load(all, proc_self, below);
        return;
    }
    *all = (struct hierarchies){.list[0].is_whole = true, .count = 1};
    snprintf(all->list[0].mount, sizeof all->list[0].mount, "%s/cgroup", node.folder);
}

static void family_put(struct scene *scene, uint32_t type, pid_t pid, pid_t tid, pid_t parent)
{
    int64_t time_ns = ++scene->time_ns;
    struct {
        struct perf_event_header header;
        pid_t ids[4];
        int64_t time_ns, task, same_time_ns;
    } record = {{type, 0, sizeof record}, {pid, parent, tid, parent}, time_ns, 0, time_ns};
    kernel_side_band(scene->cpu, &record.header);
    node.is_alive[tid - FIRST_PID] = type == PERF_RECORD_FORK;
}

static pid_t task_fork(struct scene *scene, pid_t parent, bool is_thread)
{
    pid_t tid = ++node.last_pid;
    family_put(scene, PERF_RECORD_FORK, is_thread ? parent : tid, tid, parent);
    return tid;
}

static void task_exit(struct scene *scene, pid_t pid, pid_t tid)
{
    family_put(scene, PERF_RECORD_EXIT, pid, tid, STEP_DAEMON);
}

static void process_exec(struct scene *scene, pid_t pid, const struct program *program)
{
    struct {
        struct perf_event_header header;
        pid_t ids[2];
        char name[8];
        int64_t task, time_ns;
    } exec = {{PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, sizeof exec},
              {pid, pid},
              "program",
              0,
              ++scene->time_ns};
    kernel_side_band(scene->cpu, &exec.header);
    for (size_t i = 0; i < program->map_count; i++) {
        memcpy(node.record, program->maps[i], program->maps[i]->size);
        memcpy(&node.record[1], exec.ids, sizeof exec.ids);
        node.record[program->maps[i]->size / 8 - 1] = (uint64_t)++scene->time_ns;
        kernel_side_band(scene->cpu, (const void *)node.record);
    }
    struct perf_code code = node.tracepoints.list[TRACEPOINT_EXEC].code;
    kernel_trace(scene, code, &code.config, sizeof code.config);
}

static void cgroup_trace(struct scene *scene, enum tracepoint_name name, uint64_t id,
                         const char *path, pid_t pid)
{
    enum {
        COMMAND_AT = 64,
        PATH_AT = 72
    };
    const struct tracepoint *tracepoint = &node.tracepoints.list[name];
    char raw[256] = "";
    memcpy(raw, &tracepoint->code.config, sizeof(uint16_t));
    uint64_t values[] = {0, id, PATH_AT, (uint64_t)pid, COMMAND_AT};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++)
        memcpy(raw + tracepoint->fields[i].offset, &values[i], tracepoint->fields[i].size);
    text_copy(raw + PATH_AT, sizeof raw - PATH_AT, path);
    struct scene own = {scene->cpu, ++scene->time_ns, STEP_DAEMON, STEP_DAEMON, node.root_id};
    kernel_trace(&own, tracepoint->code, raw, PATH_AT + strlen(path) + 1);
}

struct path {
    char text[256];
};

static struct path path_of(const struct job_run *job, const char *below)
{
    struct path path;
    snprintf(path.text, sizeof path.text, SCOPE "/job_%d%s", job->id, below);
    return path;
}

static struct path on_disk(const char *path)
{
    struct path whole;
    snprintf(whole.text, sizeof whole.text, "%s/cgroup%s", node.folder, path);
    return whole;
}

static uint64_t folder_make(const char *path)
{
    struct stat info;
    if (mkdir(on_disk(path).text, 0700) < 0 || stat(on_disk(path).text, &info) < 0)
        abort();
    return info.st_ino;
}

static void job_begin(struct scene *scene, struct job_run *job)
{
    job->id = ++node.job_count;
    job->program = &node.programs[job->id % PROGRAMS];
    struct path step = path_of(job, "/step_0");
    job->folder_id = folder_make(path_of(job, "").text);
    job->step_id = folder_make(step.text);
    cgroup_trace(scene, TRACEPOINT_MKDIR, job->folder_id, path_of(job, "").text, 0);
    cgroup_trace(scene, TRACEPOINT_MKDIR, job->step_id, step.text, 0);
    pid_t first = job->tids[0] = task_fork(scene, STEP_DAEMON, false);
    cgroup_trace(scene, TRACEPOINT_ATTACH, job->step_id, step.text, first);
    process_exec(scene, first, job->program);
    for (int i = 1; i < JOB_THREADS; i++)
        job->tids[i] = i < JOB_PROCESSES ? task_fork(scene, first, false)
                                         : task_fork(scene, job->tids[i % JOB_PROCESSES], true);
    FILE *list = fopen(on_disk(path_of(job, "/step_0/cgroup.procs").text).text, "w");
    if (!list)
        abort();
    for (int i = 0; i < JOB_PROCESSES; i++)
        fprintf(list, "%d\n", job->tids[i]);
    fclose(list);
}

static void job_end(struct scene *scene, const struct job_run *job)
{
    for (int i = JOB_THREADS; i-- > 0;)
        task_exit(scene, job->tids[i % JOB_PROCESSES], job->tids[i]);
    /* Moved away and not removed, or its inodes would be used again. */
    struct path ended;
    snprintf(ended.text, sizeof ended.text, "%s/ended_%d", node.folder, job->id);
    if (rename(on_disk(path_of(job, "").text).text, ended.text) < 0)
        abort();
    cgroup_trace(scene, TRACEPOINT_RMDIR, job->step_id, path_of(job, "/step_0").text, 0);
    cgroup_trace(scene, TRACEPOINT_RMDIR, job->folder_id, path_of(job, "").text, 0);
}

static void core_leave(struct core *core)
{
    if (core->has_short_process)
        task_exit(&core->scene, core->scene.pid, core->scene.tid);
    kernel_switch(&core->scene);
    *core = (struct core){{core->scene.cpu, core->scene.time_ns, 0, 0, node.root_id},
                          NULL,
                          false,
                          core->turn + 1,
                          core->switch_ns,
                          core->sample_ns,
                          core->thread_ns,
                          core->program_ns};
}

static void core_enter(struct core *core)
{
    struct scene *scene = &core->scene;
    int own_count = (node.size.jobs - scene->cpu + node.size.cpus - 1) / node.size.cpus;
    struct job_run *job = &node.jobs[scene->cpu + core->turn % own_count * node.size.cpus];
    if (!job->id)
        return;
    if (scene->time_ns >= core->thread_ns) {
        core->thread_ns += about(THREAD_NS);
        size_t old = JOB_PROCESSES + roll(JOB_THREADS - JOB_PROCESSES);
        task_exit(scene, job->tids[old % JOB_PROCESSES], job->tids[old]);
        job->tids[old] = task_fork(scene, job->tids[old % JOB_PROCESSES], true);
    }
    size_t thread = roll(JOB_THREADS);
    scene->pid = job->tids[thread % JOB_PROCESSES];
    scene->tid = job->tids[thread];
    scene->cgroup_id = job->step_id;
    core->program = job->program;
    if (scene->time_ns >= core->program_ns) {
        core->program_ns += about(PROGRAM_NS);
        core->program = &node.programs[roll(PROGRAMS)];
        core->has_short_process = true;
        scene->pid = scene->tid = task_fork(scene, scene->pid, false);
        process_exec(scene, scene->pid, core->program);
    }
}

/* A captured sample, as the profiler's event would have given it for this task. */
static void core_sample(struct core *core, const struct perf_event_attr *attr)
{
    const struct program *program = core->program;
    const struct model_sample *sample = &program->samples[roll(program->sample_count)];
    const struct perf_event_header *model = sample->header;
    const struct record_stacks *stacks = &sample->record.sample.stacks;
    uint64_t *word = node.record + 1;
    *word++ = sample->record.sample.address;
    *word++ = (uint32_t)core->scene.pid | (uint64_t)core->scene.tid << 32;
    *word++ = (uint64_t)++core->scene.time_ns;
    *word++ = NS_PER_SEC / attr->sample_freq;
    const uint8_t *chain = (const uint8_t *)model + 4 * sizeof *word;
    word = mempcpy(word, chain, (size_t)(stacks->copy - chain) - sizeof *word);
    size_t used_bytes = MIN(stacks->copy_bytes, attr->sample_stack_user);
    *word++ = attr->sample_stack_user;
    memcpy(word, stacks->copy, used_bytes);
    word += attr->sample_stack_user / sizeof *word;
    *word++ = used_bytes;
    *word++ = core->scene.cgroup_id;
    struct perf_event_header header = {PERF_RECORD_SAMPLE, model->misc,
                                       (uint16_t)((size_t)(word - node.record) * sizeof *word)};
    memcpy(node.record, &header, sizeof header);
    kernel_sample(core->scene.cpu, (const void *)node.record);
    node.sample_count++;
}

static void core_advance(struct core *core, int64_t now_ns)
{
    kernel_tick(&core->scene);
    if (now_ns >= core->sample_ns) {
        const struct perf_event_attr *attr = kernel_sampling(core->scene.cpu);
        core->sample_ns += NS_PER_SEC / (int64_t)attr->sample_freq;
        if (core->program)
            core_sample(core, attr);
    }
    if (now_ns >= core->switch_ns) {
        core->switch_ns += about(SWITCH_NS);
        core_leave(core);
        core_enter(core);
    }
}

static void jobs_turn_over(void)
{
    int number = node.job_count % node.size.jobs;
    struct job_run *job = &node.jobs[number];
    struct core *core = &node.cores[number % node.size.cpus];
    core_leave(core);
    if (job->id)
        job_end(&core->scene, job);
    job_begin(&core->scene, job);
    core_enter(core);
    node.job_ns += (node.job_count < node.size.jobs ? ARRIVAL_NS : JOB_NS) / node.size.jobs;
}

void traffic_advance(int64_t duration_ns)
{
    int64_t from_ns = clock_monotonic_ns();
    meter_advance(duration_ns);
    for (int cpu = 0; cpu < node.size.cpus; cpu++) {
        /* Each record takes a nanosecond, and those of a CPU must end within the step. */
        node.cores[cpu].scene.time_ns = from_ns + 1 + duration_ns / 2 * cpu / node.size.cpus;
        core_advance(&node.cores[cpu], from_ns);
    }
    if (from_ns >= node.job_ns)
        jobs_turn_over();
}

int traffic_start(struct node_size size, const struct program *programs, const char *folder,
                  const struct mounts *mounts, struct error *err)
{
    explicit_bzero(&node, sizeof node);
    node.size = size;
    node.programs = programs;
    node.last_pid = STEP_DAEMON;
    node.is_alive[STEP_DAEMON - FIRST_PID] = true;
    TEXT_COPY(node.folder, folder);
    int status = tracepoints_load(mounts, &node.tracepoints, err);
    node.root_id = folder_make("");
    folder_make(SCOPE);
    int64_t now_ns = node.job_ns = clock_monotonic_ns();
    for (int cpu = 0; cpu < size.cpus; cpu++)
        node.cores[cpu] = (struct core){.scene = {cpu, .cgroup_id = node.root_id},
                                        .switch_ns = now_ns + about(SWITCH_NS),
                                        .sample_ns = now_ns + about(NS_PER_SEC / 10),
                                        .thread_ns = now_ns + ARRIVAL_NS + about(THREAD_NS),
                                        .program_ns = now_ns + ARRIVAL_NS + about(PROGRAM_NS)};
    return status;
}

uint64_t traffic_sample_count(void)
{
    return node.sample_count;
}
