#include "profiler/symbols/kernel.h"

#include <limits.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/lines.h"
#include "host/mounts.h"
#include "profiler/symbols/demangle.h"
#include "profiler/symbols/kallsyms.h"

enum {
    MAX_PROGRAMS = 1024,
};

/* kallsyms costs 50 ms, so a node that keeps loading modules goes without their names a while. */
#define RELOAD_PAUSE_NS (60 * NS_PER_SEC)

struct program {
    uint64_t start;
    uint32_t size;
    char name[116];
};

struct kernel_names {
    char proc[MOUNT_PATH_BYTES];
    struct kallsyms table;
    int status;
    uint64_t modules_hash; /* of the modules that the table was read with */
    int64_t loaded_ns;
    int64_t checked_ns;
    bool are_modules_stale;
    struct program programs[MAX_PROGRAMS];
    size_t program_count;
    int64_t blind_until_ns;
    uint64_t dropped;
    struct kernel_function found;
    char demangled[1024];
};

/* Of "NAME SIZE USERS DEPENDENTS STATE ADDRESS", the two in the middle change with mere use. */
static void hash_module(char *line, void *context)
{
    uint64_t *hash = context;
    for (int field = 0; line; field++) {
        const char *text = strsep(&line, " ");
        if (field != 2 && field != 3)
            *hash = hash_bytes(text, strlen(text), *hash);
    }
}

static uint64_t modules_hash(const struct kernel_names *names)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/modules", names->proc);
    uint64_t hash = 0;
    lines_read(path, hash_module, &hash);
    return hash;
}

static void load(struct kernel_names *names)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kallsyms", names->proc);
    names->modules_hash = modules_hash(names);
    names->status = kallsyms_load(&names->table, path);
    names->dropped += names->table.dropped;
    names->loaded_ns = clock_monotonic_ns();
    names->are_modules_stale = false;
}

struct kernel_names *kernel_names_create(const char *proc)
{
    struct kernel_names *names = calloc(1, sizeof *names);
    if (!names)
        return NULL;
    TEXT_COPY(names->proc, proc);
    load(names);
    return names;
}

void kernel_names_destroy(struct kernel_names *names)
{
    if (!names)
        return;
    kallsyms_deinit(&names->table);
    free(names);
}

int kernel_names_check(const struct kernel_names *names, struct error *err)
{
    if (names->status == -EACCES)
        return error_set(err, -EACCES,
                         "kernel functions have no names, as %s/kallsyms hides its addresses; "
                         "grant CAP_SYSLOG, with kernel.kptr_restrict at 0 or 1",
                         names->proc);
    if (names->status < 0)
        return error_errno(err, names->status,
                           "kernel functions have no names: cannot read %s/kallsyms", names->proc);
    return (int)names->table.count;
}

static void programs_apply(struct kernel_names *names, const struct record_symbol *symbol)
{
    for (size_t i = names->program_count; i-- > 0;) {
        const struct program *old = &names->programs[i];
        if (old->start - symbol->start < symbol->size || symbol->start - old->start < old->size)
            names->programs[i] = names->programs[--names->program_count];
    }
    if (symbol->is_removed)
        return;
    if (names->program_count == MAX_PROGRAMS) {
        names->dropped++;
        return;
    }
    struct program *program = &names->programs[names->program_count++];
    *program = (struct program){.start = symbol->start, .size = symbol->size};
    TEXT_COPY(program->name, symbol->name);
}

void kernel_names_apply(struct kernel_names *names, const struct record *record)
{
    if (record->kind == RECORD_GAP) {
        names->program_count = 0;
        names->blind_until_ns = MAX(names->blind_until_ns, record->lost.until_ns);
    } else if (record->kind == RECORD_KERNEL_SYMBOL && record->time_ns >= names->blind_until_ns) {
        programs_apply(names, &record->symbol);
    }
}

/* The table holds for a sample if the modules were the same before it and after it. */
static bool modules_hold_at(struct kernel_names *names, int64_t time_ns)
{
    if (time_ns > names->checked_ns) {
        names->checked_ns = clock_monotonic_ns();
        names->are_modules_stale |= modules_hash(names) != names->modules_hash;
        if (names->are_modules_stale && time_ns - names->loaded_ns > RELOAD_PAUSE_NS)
            load(names);
    }
    return !names->are_modules_stale && time_ns >= names->loaded_ns;
}

struct frame kernel_names_find(struct kernel_names *names, uint64_t address, int64_t time_ns)
{
    struct frame unknown = {FRAME_UNKNOWN, BINARY_KERNEL};
    if (address < names->table.core_start || address >= names->table.core_end) {
        for (size_t i = 0; i < names->program_count; i++)
            if (address - names->programs[i].start < names->programs[i].size)
                return (struct frame){names->programs[i].name, "[bpf]"};
        if (!modules_hold_at(names, time_ns))
            return unknown;
    }
    struct kernel_function *found = &names->found;
    if (!kallsyms_find(&names->table, address, found))
        return unknown;
    bool is_rust = text_starts_with(found->name, "_R") &&
                   demangle(found->name, names->demangled, sizeof names->demangled);
    return (struct frame){is_rust ? names->demangled : found->name,
                          found->module[0] ? found->module : BINARY_KERNEL};
}

uint64_t kernel_names_take_dropped(struct kernel_names *names)
{
    uint64_t dropped = names->dropped;
    names->dropped = 0;
    return dropped;
}
