#include "profiler/unwind/rules.h"

#include "base/hash.h"
#include "base/text.h"
#include "host/clock.h"
#include "profiler/unwind/cache.h"
#include "profiler/unwind/visits.h"

enum {
    FILE_SETS = 128,
    FILES_PER_SET = 8,
    REFUSALS = 512,
    MISSES_PER_IMAGE = 8, /* about what it costs to read one */
    PAUSE_PER_WAIT = 20,  /* so a file that is too slow takes a twentieth of our time at most */
};

#define LOOKUP_PATIENCE_NS NS_PER_SEC
#define REFUSAL_NS (10 * NS_PER_SEC)

struct known_file {
    uint64_t key;    /* its binary's */
    uint32_t number; /* in the cache; never given twice. 0 until the file has been read. */
    uint32_t misses;
    uint64_t last_use;
    int64_t paused_until_ns;
    /* If it is known only by its inode, the rules hold for mappings made in this span. */
    struct file_stamp stamp;
    int64_t valid_from_ns;
    int64_t valid_until_ns;
};

/* A mapping that led to no file. Another process's may. */
struct refusal {
    uint64_t key;
    int64_t until_ns;
};

struct rules {
    struct visits visits;
    uint32_t last_number;
    uint64_t uses;
    uint64_t dropped_files;
    struct known_file files[FILE_SETS][FILES_PER_SET];
    struct refusal refusals[REFUSALS];
    struct rule_cache cache;
};

static const struct rule no_rule = {.kind = RULE_NONE};

struct rules *rules_create(const struct machine *machine, struct readers *readers)
{
    struct rules *rules = calloc(1, sizeof *rules);
    if (!rules)
        return NULL;
    rules->visits = (struct visits){.machine = machine, .readers = readers};
    rule_cache_init(&rules->cache);
    return rules;
}

void rules_destroy(struct rules *rules)
{
    if (!rules)
        return;
    visits_deinit(&rules->visits);
    rule_cache_clear(&rules->cache);
    free(rules);
}

/* Anyone can give a file another's build id, so the path counts too, as it does for names. */
static struct known_file *file_of(struct rules *rules, const struct binary *binary)
{
    uint64_t key = binary->key;
    struct known_file *set = rules->files[key % FILE_SETS];
    struct known_file *file = set;
    for (size_t i = 1; i < FILES_PER_SET && file->key != key; i++)
        if (set[i].key == key || set[i].last_use < file->last_use)
            file = &set[i];
    if (file->key != key) {
        rules->dropped_files += file->number != 0;
        *file = (struct known_file){.key = key};
    }
    file->last_use = ++rules->uses;
    return file;
}

/* Each file has two numbers. Rules that do without the frame pointer have the second. */
static uint32_t number_for(const struct rule_request *request)
{
    uint32_t number = request->last_file->number;
    return number ? number - request->is_by_stack_pointer : 0;
}

static void give_new_number(struct rules *rules, struct known_file *file)
{
    if (rules->last_number == UINT32_MAX - 1) {
        rule_cache_clear(&rules->cache);
        for (size_t i = 0; i < (size_t)FILE_SETS * FILES_PER_SET; i++)
            rules->files[i / FILES_PER_SET][i % FILES_PER_SET].number = 0;
        rules->last_number = 0;
    }
    file->number = rules->last_number += 2;
}

static bool is_vouched_for(const struct known_file *file, const struct mapping *mapping)
{
    return !binary_is_known_by_inode(mapping->binary) ||
           (mapping->mapped_ns >= file->valid_from_ns &&
            mapping->mapped_ns <= file->valid_until_ns);
}

static void vouch(struct rules *rules, struct known_file *file, const struct rule_lookup *lookup,
                  int64_t mapped_ns, int64_t started_ns)
{
    const struct file_stamp *stamp = &lookup->file.stamp;
    if (!file_stamp_equal(&file->stamp, stamp)) {
        give_new_number(rules, file);
        file->stamp = *stamp;
        file->valid_from_ns = file_stamp_changed_ns(stamp);
    }
    if (lookup->file.is_still_mapped && file_stamp_is_unwritten_since(stamp, mapped_ns))
        file->valid_from_ns = MIN(file->valid_from_ns, mapped_ns);
    file->valid_until_ns = started_ns;
}

static int learn(struct rules *rules, const struct rule_request *request,
                 const struct mapping *mapping, uint32_t offset, int64_t now_ns)
{
    const struct binary *binary = mapping->binary;
    struct known_file *file = request->last_file;
    struct wanted_file wanted = {binary->path,
                                 binary->identity,
                                 binary->kind == BINARY_KIND_VDSO,
                                 {request->pid, request->tid, mapping->start, mapping->end}};
    int64_t deadline_ns = MIN(request->deadline_ns, now_ns + LOOKUP_PATIENCE_NS);
    struct visit *visit = visits_prepare(&rules->visits, file->key, &wanted, deadline_ns);
    if (!visit)
        return -EBUSY;
    visit->lookup->offset = offset;
    visit->lookup->is_by_stack_pointer = request->is_by_stack_pointer;
    visit->lookup->must_reach = !is_vouched_for(file, mapping);
    visit->lookup->image_room_bytes =
        ++file->misses % MISSES_PER_IMAGE ? 0 : visits_image_room_bytes(&rules->visits);
    uint64_t turn = rules->visits.turn; /* it stays if the file is not looked at */
    int status = visits_run(&rules->visits, visit, deadline_ns);
    if (status == -ETIMEDOUT)
        file->paused_until_ns = now_ns + PAUSE_PER_WAIT * (deadline_ns - now_ns);
    if (status < 0)
        return status;
    CLEANUP(free) struct rule_rows *rows = TAKE(visit->lookup->rows);
    if (file->number == 0)
        give_new_number(rules, file);
    if (binary_is_known_by_inode(binary) && rules->visits.turn != turn)
        vouch(rules, file, visit->lookup, mapping->mapped_ns, now_ns);
    rule_cache_add(&rules->cache, number_for(request), rows);
    return 0;
}

static const struct rule *find_cached(struct rules *rules, const struct rule_request *request,
                                      const struct mapping *mapping, uint32_t offset)
{
    return is_vouched_for(request->last_file, mapping)
               ? rule_cache_find(&rules->cache, number_for(request), offset)
               : NULL;
}

static const struct rule *find_in_file(struct rules *rules, const struct rule_request *request,
                                       const struct mapping *mapping, uint32_t offset)
{
    const struct known_file *file = request->last_file;
    uint64_t key = hash_mix(file->key + (uint64_t)mapping->mapped_ns) + (uint64_t)request->pid;
    struct refusal *refusal = &rules->refusals[key % REFUSALS];
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= request->deadline_ns || now_ns < file->paused_until_ns ||
        (refusal->key == key && now_ns < refusal->until_ns))
        return NULL;
    int status = learn(rules, request, mapping, offset, now_ns);
    const struct rule *rule = status == 0 ? find_cached(rules, request, mapping, offset) : NULL;
    if (!rule && status != -EBUSY && status != -ETIMEDOUT)
        *refusal = (struct refusal){key, now_ns + REFUSAL_NS};
    return rule;
}

/* Compilers that may not write and run code at one address keep it in such memory. */
static bool is_shared_memory(const struct binary *binary)
{
    return text_starts_with(binary->path, "/memfd:") || strcmp(binary->path, "/dev/zero") == 0 ||
           strcmp(binary->path, "/anon_hugepage") == 0;
}

static const struct rule *rules_find(struct rules *rules, struct rule_request *request,
                                     const struct mapping *mapping, uint64_t address)
{
    const struct binary *binary = mapping->binary;
    if (!binary)
        return NULL;
    uint64_t offset = mapping_offset_of(mapping, address);
    if ((binary->kind != BINARY_KIND_FILE && binary->kind != BINARY_KIND_VDSO) ||
        offset >= UINT32_MAX)
        return &no_rule;
    if (request->last_mapping != mapping) {
        request->last_mapping = mapping;
        request->last_file = file_of(rules, binary);
    }
    const struct rule *rule = find_cached(rules, request, mapping, (uint32_t)offset);
    if (!rule)
        rule = find_in_file(rules, request, mapping, (uint32_t)offset);
    return !rule && is_shared_memory(binary) ? &no_rule : rule;
}

const struct rule *rules_find_for(struct rules *rules, struct rule_request *request,
                                  const struct walked_frame *at, const struct registers *frame)
{
    const struct machine *machine = rules->visits.machine;
    const struct rule *rule = rules_find(rules, request, at->mapping, at->address);
    if (!rule || registers_know(frame, machine->frame_column) || machine->has_link_register ||
        !rule_goes_by(rule, machine->frame_column))
        return rule;
    request->is_by_stack_pointer = true;
    rule = rules_find(rules, request, at->mapping, at->address);
    request->is_by_stack_pointer = false;
    return rule;
}

void rules_let_go(struct rules *rules)
{
    visits_let_go(&rules->visits);
}

struct unwinder_counts rules_count(const struct rules *rules)
{
    return (struct unwinder_counts){rules->visits.turn,
                                    rules->cache.dropped + rules->dropped_files};
}
