#include "profiler/sites.h"

#include <stdio.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "host/maps.h"
#include "host/untrusted.h"
#include "profiler/symbols/debug_file.h"
#include "profiler/symbols/reach.h"

enum {
    MAX_FILES = 4096
};

struct survey {
    struct site_finder *finder;
    pid_t pid;
    struct suggestion *nearest;
    struct sites sites;
    bool has_more;
    bool is_indirect;
};

void site_finder_init(struct site_finder *finder, const char *function)
{
    *finder = (struct site_finder){function, MAP_OF(struct entries, MAX_FILES), NULL};
}

void site_finder_deinit(struct site_finder *finder)
{
    map_deinit(&finder->files);
}

bool sites_have(const struct sites *sites, uint64_t address)
{
    for (size_t i = 0; i < sites->count; i++)
        if (sites->addresses[i] == address)
            return true;
    return false;
}

static struct entries file_search(const struct survey *survey, const struct reached_file *file,
                                  const char *path)
{
    CLEANUP(elf_close) struct elf debug = ELF_CLOSED;
    bool has_debug_file = !elf_section_of_type(&file->elf, SHT_SYMTAB) &&
                          debug_file_open(&file->elf, path, file->tid, &debug) == 0;
    return entries_find(&file->elf, has_debug_file ? &debug : &file->elf, survey->finder->function,
                        survey->nearest);
}

/* An inode can be rewritten, so the stamp is part of the key. */
static struct entries file_recall(const struct survey *survey, const struct reached_file *file,
                                  const struct map_entry *mapping)
{
    struct map *files = &survey->finder->files;
    uint64_t seed = hash_mix(mapping->device) ^ mapping->inode;
    uint64_t key = hash_bytes(&file->stamp, sizeof file->stamp, seed) | 1;
    struct entries *known = map_find(files, key);
    if (known && !survey->nearest)
        return *known;
    if (files->count == MAX_FILES)
        map_deinit(files);
    struct entries entries = file_search(survey, file, mapping->path);
    if ((known = map_add(files, key)))
        *known = entries;
    return entries;
}

static void site_add(struct survey *survey, uint64_t address)
{
    if (survey->sites.count < MAX_ENTRIES)
        survey->sites.addresses[survey->sites.count++] = address;
    else
        survey->has_more = true;
}

/* glibc's has private copies of malloc() and the like, which nobody means. */
static bool is_loader(const char *path)
{
    return strstr(path, "/ld-linux") || strstr(path, "/ld-2.");
}

static void on_mapping(const struct map_entry *mapping, void *context)
{
    struct survey *survey = context;
    struct wanted_file wanted = {
        .path = mapping->path,
        .identity = {.device = mapping->device, .inode = mapping->inode},
        .witness = {.pid = survey->pid, .start = mapping->start, .end = mapping->end}};
    struct reached_file file;
    const char *part = survey->finder->path_part;
    if (!mapping->is_executable || !mapping->inode || is_loader(mapping->path) ||
        (part && !strstr(mapping->path, part)) || file_reach(&wanted, &file) < 0)
        return;
    struct entries entries = file_recall(survey, &file, mapping);
    elf_close(&file.elf);
    survey->has_more |= entries.has_more;
    survey->is_indirect |= entries.is_indirect;
    for (size_t i = 0; i < entries.count && !entries.is_indirect; i++)
        if (entries.offsets[i] - mapping->offset < mapping->end - mapping->start)
            site_add(survey, mapping->start + (entries.offsets[i] - mapping->offset));
}

int sites_find(struct site_finder *finder, pid_t pid, struct sites *out, struct error *err)
{
    struct survey survey = {.finder = finder, .pid = pid};
    maps_read(pid, on_mapping, &survey);
    *out = survey.sites;
    if (survey.is_indirect && survey.sites.count == 0)
        return error_set(err, -EOPNOTSUPP,
                         "\"%s\" has a version for each kind of CPU, and one is picked at load "
                         "time; name that one as `perfgauge top` shows it, or a caller",
                         finder->function);
    if (survey.has_more)
        return error_set(err, -E2BIG,
                         "more than %d functions are called \"%s\"; give the whole name of one, as "
                         "`perfgauge top` or `nm` shows it",
                         MAX_ENTRIES, finder->function);
    return 0;
}

int sites_explain_none(struct site_finder *finder, pid_t pid, struct error *err)
{
    struct suggestion nearest = {.wanted = finder->function};
    maps_read(pid, on_mapping, &(struct survey){.finder = finder, .pid = pid, .nearest = &nearest});
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    CLEANUP(elf_close) struct elf program = ELF_CLOSED;
    bool is_open = elf_open(&program, untrusted_open(path)) == 0;
    const char *cause = is_open && !elf_section_of_type(&program, SHT_SYMTAB)
                            ? "; the program is stripped, and may need its debug file"
                            : "; one that is always inlined has no entry";
    return error_set(err, !is_open || entries_may_come_later(&program) ? -EAGAIN : -ENOENT,
                     "there is no function \"%s\" in the program or its libraries%s",
                     finder->function, nearest.best[0] ? suggestion_hint(&nearest).text : cause);
}
