/* From an address in a compiled method to the methods that were inlined there. */
#include "base/macros.h"
#include "profiler/jvm/inside.h"

enum {
    MOST_SCOPES = 256,
    MOST_SKIPPED_SITES = 16,
    MOST_LOOP_BYTES = 256, /* on each side of its safepoint */
    /* A packed number's low bytes end it; each of the others carries six more bits. */
    PACKED_LOW = 192,
    PACKED_SHIFT = 6,
    PACKED_MOST_BYTES = 5,
};

static uint32_t packed_read(struct hotspot *jvm, enum packing packing, uint64_t *address)
{
    uint32_t number = 0;
    for (unsigned i = 0; i < PACKED_MOST_BYTES; i++) {
        uint32_t byte = (uint32_t)peek_number(&jvm->all->peek, (*address)++, 1);
        number += (byte - (packing == PACKING_WITHOUT_ZEROS)) << (i * PACKED_SHIFT);
        if (byte < PACKED_LOW)
            break;
    }
    return number;
}

static int32_t site_field(struct hotspot *jvm, const struct blob *blob, uint32_t index,
                          enum vm_fact field)
{
    return (int32_t)jvm_field(jvm, blob->sites + index * jvm->layout.values[VM_SITE_BYTES], field);
}

/* A safepoint in a loop is `test [register], eax`. */
static bool is_poll(struct hotspot *jvm, uint64_t address)
{
    uint8_t code[3];
    peek_bytes(&jvm->all->peek, address, code, sizeof code);
    const uint8_t *test = code + (code[0] == 0x41);
    return test[0] == 0x85 && (test[1] & 0xb8) == 0;
}

/* How far these bytes jump from their own start if they are a jump; else 0. */
static int64_t jump_distance(const uint8_t code[static 6])
{
    if ((code[0] & 0xf0) == 0x70 || code[0] == 0xeb)
        return 2 + (int8_t)code[1];
    bool is_conditional = code[0] == 0x0f && (code[1] & 0xf0) == 0x80;
    int32_t distance;
    memcpy(&distance, code + 1 + is_conditional, sizeof distance);
    return is_conditional || code[0] == 0xe9 ? 5 + is_conditional + (int64_t)distance : 0;
}

/*
 * Whether the code from `offset` jumps back to a loop's safepoint at `poll` before it comes to the
 * site at `next`. Instructions are not told apart, so a wrong yes picks the other of two
 * neighbours.
 */
static bool loops_back(struct hotspot *jvm, const struct blob *blob, int64_t poll, int64_t offset,
                       int64_t next)
{
    if (poll < 0 || !is_poll(jvm, blob->code_begin + (uint64_t)poll))
        return false;
    for (int64_t at = offset; at < MIN(next, poll + MOST_LOOP_BYTES); at++) {
        uint8_t code[6];
        peek_bytes(&jvm->all->peek, blob->code_begin + (uint64_t)at, code, sizeof code);
        int64_t distance = jump_distance(code);
        if (distance < 0 && at + distance <= poll && at + distance > poll - MOST_LOOP_BYTES)
            return true;
    }
    return false;
}

/*
 * A site describes the instructions that end at it, so the one that is run next is wanted: the
 * first from `offset` on, or that of the loop which `offset` is in.
 */
static struct known_site site_read(struct hotspot *jvm, const struct blob *blob, int32_t offset)
{
    uint32_t low = 0;
    for (uint32_t high = blob->site_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (site_field(jvm, blob, middle, VM_SITE_PC) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    int32_t next = low < blob->site_count ? site_field(jvm, blob, low, VM_SITE_PC) : offset;
    if (low > 0 && next != offset && site_field(jvm, blob, low - 1, VM_SITE_SCOPE) &&
        loops_back(jvm, blob, site_field(jvm, blob, low - 1, VM_SITE_PC), offset - 1, next))
        low--;
    for (uint32_t i = low; i < MIN(blob->site_count, low + MOST_SKIPPED_SITES); i++) {
        uint32_t scope = (uint32_t)site_field(jvm, blob, i, VM_SITE_SCOPE);
        if (scope)
            return (struct known_site){scope, site_field(jvm, blob, i, VM_SITE_PC) == offset};
    }
    return (struct known_site){0};
}

static const struct known_site *site_at(struct hotspot *jvm, const struct blob *blob,
                                        uint64_t address)
{
    uint64_t key = jvm_key(jvm, address, blob->id);
    const struct known_site *known = memo_find(&jvm->all->sites, key);
    if (known)
        return known;
    blob_peek(jvm, blob);
    struct known_site site = site_read(jvm, blob, (int32_t)(address - blob->code_begin));
    if (jvm->all->peek.status < 0)
        return NULL;
    return memcpy(memo_add(&jvm->all->sites, key), &site, sizeof site);
}

struct scope {
    uint32_t caller;
    uint64_t method; /* 0 if it makes no sense */
};

static struct scope scope_read(struct hotspot *jvm, const struct blob *blob, uint32_t offset,
                               enum packing packing)
{
    uint64_t address = blob->scopes + offset;
    blob_peek(jvm, blob);
    struct scope scope = {.caller = packed_read(jvm, packing, &address)};
    uint64_t index = packed_read(jvm, packing, &address);
    uint64_t method =
        index ? peek_word(&jvm->all->peek, blob->metadata + (index - 1) * sizeof method) : 0;
    /* Callers are written first, and the last of them is the method that was compiled. */
    if (scope.caller ? scope.caller < offset : method == blob->method)
        scope.method = method;
    return scope;
}

static bool leads_to_root(struct hotspot *jvm, const struct blob *blob, uint32_t offset,
                          enum packing packing)
{
    for (int i = 0; i < MOST_SCOPES && offset; i++) {
        struct scope scope = scope_read(jvm, blob, offset, packing);
        if (!scope.method)
            return false;
        offset = scope.caller;
    }
    return offset == 0;
}

/*
 * Plain records end at a zero byte, which the others never hold. So the others cannot pass for
 * plain ones, which are tried first.
 */
static enum packing packing_learn(struct hotspot *jvm, const struct blob *blob, uint32_t offset)
{
    if (leads_to_root(jvm, blob, offset, PACKING_PLAIN))
        return PACKING_PLAIN;
    return leads_to_root(jvm, blob, offset, PACKING_WITHOUT_ZEROS) ? PACKING_WITHOUT_ZEROS
                                                                   : PACKING_UNKNOWN;
}

/* Scope 0 stands for the compiled method itself. Its name is 0 in doubt. */
static struct known_scope scope_at(struct hotspot *jvm, const struct blob *blob, uint32_t offset,
                                   int64_t time_ns)
{
    uint64_t key = jvm_key(jvm, blob->scopes + offset, blob->id);
    const struct known_scope *known = memo_find(&jvm->all->scopes, key);
    if (known)
        return *known;
    if (offset && !jvm->packing && !(jvm->packing = packing_learn(jvm, blob, offset)))
        return (struct known_scope){0};
    struct scope read =
        offset ? scope_read(jvm, blob, offset, jvm->packing) : (struct scope){0, blob->method};
    const struct known_method *found = method_at(jvm, read.method, time_ns);
    struct known_scope scope = {read.caller, found ? found->name : 0};
    if (found)
        memcpy(memo_add(&jvm->all->scopes, key), &scope, sizeof scope);
    return scope;
}

static size_t methods_list(struct hotspot *jvm, const struct blob *blob, uint64_t address,
                           bool is_return, int64_t time_ns, struct jvm_name *out, size_t capacity)
{
    uint32_t offset = 0;
    bool is_in_prologue = (int64_t)(address - blob->code_begin) < blob->frame_complete;
    /* The wrapper of a native method has no sites. */
    if (blob->site_count > 0 && (is_return || !is_in_prologue)) {
        const struct known_site *site = site_at(jvm, blob, address + !is_return);
        if (!site || (is_return && !site->is_call))
            return 0;
        offset = site->scope;
    }
    for (size_t count = 0; count < MOST_SCOPES;) {
        struct known_scope scope = scope_at(jvm, blob, offset, time_ns);
        if (!scope.name)
            break;
        out[count++] = name_of(jvm->all, scope.name);
        offset = scope.caller;
        if (!offset || count == capacity)
            return count;
    }
    return 0;
}

size_t hotspot_methods_at(struct hotspot *jvm, uint64_t address, bool is_return, int64_t time_ns,
                          struct jvm_name *out, size_t capacity)
{
    const struct blob *blob = blob_at(jvm, address, time_ns);
    if (!blob || blob->kind != JVM_CODE_COMPILED || capacity == 0)
        return 0;
    return methods_list(jvm, blob, address, is_return, time_ns, out, capacity);
}
