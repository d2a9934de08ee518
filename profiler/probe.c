#include "profiler/probe.h"

#include <sys/mman.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/maps.h"
#include "host/untrusted.h"
#include "profiler/engine.h"
#include "profiler/processes.h"
#include "profiler/sampler.h"
#include "profiler/symbols/debug_file.h"
#include "profiler/symbols/kernel.h"

#define SAMPLING_PATIENCE_NS (500 * NS_PER_MS)

#define conclude(result, is_ok, ...)                                                               \
    ((result)->ok = (is_ok), error_format(&(result)->note, 0, __VA_ARGS__))

static void count_samples(const struct record *record, void *context)
{
    *(size_t *)context += record->kind == RECORD_SAMPLE;
}

/* Causes cycles, page faults and system calls, so that most events have something to count. */
static void work_briefly(void)
{
    size_t size = 1 << 20;
    void *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return;
    for (size_t i = 0; i < size; i += 8)
        ((volatile char *)area)[i] = 1;
    munmap(area, size);
}

static void probe_sampling(const struct profiler_options *options, struct probe_result *out)
{
    CLEANUP(sampler_destroy) struct sampler *sampler = NULL;
    if (sampler_create(options, &sampler, &out->note) < 0)
        return;
    size_t samples = 0;
    int64_t deadline_ns = clock_monotonic_ns() + SAMPLING_PATIENCE_NS;
    while (samples == 0 && clock_monotonic_ns() < deadline_ns) {
        work_briefly();
        sampler_drain(sampler, clock_monotonic_ns(), count_samples, &samples);
    }
    struct sampler_facts facts = sampler_describe(sampler);
    conclude(out, true, "%s %s on %d CPU%s, with rings of %zu KB; files are known by %s%s",
             options->event, samples ? "is sampled" : "opens", facts.cpus,
             facts.cpus == 1 ? "" : "s", facts.ring_bytes >> 10,
             facts.has_build_ids ? "build id" : "inode",
             samples ? "" : "; no sample came in half a second, as with a rare event or low rate");
}

/* Has the engine name a made-up sample in a function of the C library, as it would a real one. */
static void probe_user_names(const char *procfs, struct probe_result *out)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create(procfs);
    struct engine_window window;
    conclude(out, false, "out of memory");
    if (!engine)
        return;
    engine_scan(engine, false, &(struct error){0});
    int64_t now_ns = clock_monotonic_ns();
    engine_consume(&(struct record){RECORD_SAMPLE, now_ns, getpid(), getpid(),
                                    .sample = {SAMPLE_USER, (uintptr_t)getppid, .weight = 1}},
                   engine);
    if (engine_cut(engine, now_ns, now_ns + SAMPLING_PATIENCE_NS, &window) < 0)
        return;
    CLEANUP(profile_destroy) struct profile *profile = window.profile;
    struct frame frame = profile_stack_frame(profile, profile_stack_count(profile) - 1);
    if (strstr(frame.function, "getppid"))
        conclude(out, true, "a known address came back as %s in %s", frame.function, frame.binary);
    else
        conclude(out, false,
                 "a known address came back as %s in %s; /proc must be mounted for this pid "
                 "namespace, and the C library be readable",
                 frame.function, frame.binary);
}

static void probe_kernel_names(const char *procfs, struct probe_result *out)
{
    CLEANUP(kernel_names_destroy) struct kernel_names *names = kernel_names_create(procfs);
    int count = names ? kernel_names_check(names, &out->note) : error_no_memory(&out->note);
    if (count >= 0)
        conclude(out, true, "%d functions from %s/kallsyms", count, procfs);
}

static void probe_other_processes(struct probe_result *out)
{
    struct binaries binaries;
    binaries_init(&binaries);
    struct processes *processes = processes_create(&binaries);
    conclude(out, false, "out of memory");
    if (processes && processes_explain_denied(processes_scan(processes, false), &out->note) == 0)
        conclude(out, true, "read the mappings of %zu processes", processes_count(processes));
    processes_destroy(processes);
    binaries_deinit(&binaries);
}

static void find_c_library(const struct map_entry *entry, void *path)
{
    if ((uintptr_t)getppid - entry->start < entry->end - entry->start)
        text_copy(path, PATH_MAX, entry->path);
}

static void probe_debug_files(struct probe_result *out)
{
    char path[PATH_MAX] = "";
    maps_read(getpid(), find_c_library, path);
    CLEANUP(elf_close) struct elf library = ELF_CLOSED;
    CLEANUP(elf_close) struct elf debug = ELF_CLOSED;
    if (elf_open(&library, untrusted_open(path)) < 0)
        conclude(out, false, "cannot read the C library, \"%s\"", path);
    else if (elf_section_of_type(&library, SHT_SYMTAB))
        conclude(out, true, "%s has its own symbol table", path);
    else if (debug_file_open(&library, path, 0, &debug) == 0)
        conclude(out, true, "found the debug file of %s", path);
    else
        conclude(out, false,
                 "%s has no debug file under " DEBUG_FOLDER ", so its inner functions, such as "
                 "those behind memcpy, are " FRAME_UNKNOWN "; install libc6-dbg (Debian) or "
                 "glibc-debuginfo",
                 path);
}

void profiler_probe(const struct profiler_options *options, struct profiler_probe *out)
{
    *out = (struct profiler_probe){0};
    probe_sampling(options, &out->sampling);
    probe_user_names(options->procfs, &out->user_names);
    probe_kernel_names(options->procfs, &out->kernel_names);
    probe_other_processes(&out->other_processes);
    probe_debug_files(&out->debug_files);
}
