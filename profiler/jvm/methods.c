/* The names of methods and classes. */
#include <stdio.h>

#include "base/text.h"
#include "host/clock.h"
#include "profiler/jvm/inside.h"

enum {
    LONGEST_PART = LONGEST_NAME / 2,
    MOST_DIMENSIONS = 255,
};

uint32_t name_add(struct hotspots *all, const char *text)
{
    uint64_t key = hash_text(text) | 1;
    size_t size = strlen(text) + 1;
    uint32_t *name = map_add(&all->names_by_key, key);
    if (name && !*name && sizeof key + size <= NAMES_BYTES - all->name_bytes) {
        *name = (uint32_t)all->name_bytes;
        memcpy(all->names + *name, &key, sizeof key);
        memcpy(all->names + *name + sizeof key, text, size);
        all->name_bytes += sizeof key + size;
    }
    return name ? *name : 0;
}

struct jvm_name name_of(const struct hotspots *all, uint32_t name)
{
    struct jvm_name out = {0};
    if (name) {
        memcpy(&out.key, all->names + name, sizeof out.key);
        out.text = all->names + name + sizeof out.key;
    }
    return out;
}

/* The JVM writes a zero as two bytes, and a character past U+FFFF as two halves of three each. */
static void utf8_standardize(char *text)
{
    uint8_t *out = (uint8_t *)text;
    for (const uint8_t *in = out; *in;) {
        if (in[0] == 0xc0 && in[1] == 0x80) {
            *out++ = '?';
            in += 2;
        } else if (in[0] == 0xed && in[1] >> 4 == 0xa && in[2] && in[3] == 0xed &&
                   in[4] >> 4 == 0xb && in[5]) {
            uint32_t point = 0x10000U + ((in[1] & 15U) << 16 | (in[2] & 63U) << 10 |
                                         (in[4] & 15U) << 6 | (in[5] & 63U));
            *out++ = (uint8_t)(0xf0 | point >> 18);
            for (int shift = 12; shift >= 0; shift -= 6)
                *out++ = (uint8_t)(0x80 | (point >> shift & 63));
            in += 6;
        } else {
            *out++ = *in++;
        }
    }
    *out = 0;
}

/* `out` has room for LONGEST_PART bytes. What has control characters is no symbol any more. */
static bool symbol_read(struct hotspot *jvm, uint64_t symbol, char *out)
{
    uint64_t length = jvm_field(jvm, symbol, VM_SYMBOL_LENGTH);
    length = MIN(length, LONGEST_PART - 1);
    peek_bytes(&jvm->all->peek, symbol + jvm->layout.values[VM_SYMBOL_TEXT], out, length);
    out[length] = 0;
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)out[i] < ' ')
            return false;
    utf8_standardize(out);
    return length > 0;
}

/* Takes off what differs from run to run: a hidden class's address, and a lambda's number. */
static void class_tidy(char *name)
{
    char *address = strstr(name, "+0x");
    if (address)
        *address = 0;
    char *lambda = strstr(name, "$$Lambda");
    if (lambda)
        lambda[strlen("$$Lambda")] = 0;
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}

static bool method_read(struct hotspot *jvm, uint64_t method, struct known_method *out)
{
    const uint64_t *facts = jvm->layout.values;
    peek_begin(&jvm->all->peek, jvm->pid);
    uint64_t body = jvm_field(jvm, method, VM_METHOD_BODY);
    uint64_t pool = jvm_field(jvm, body, VM_BODY_POOL);
    uint64_t index = jvm_field(jvm, body, VM_BODY_NAME_INDEX);
    *out = (struct known_method){.code_begin = body + facts[VM_BODY_BYTES],
                                 .code_bytes = (uint16_t)jvm_field(jvm, body, VM_BODY_CODE_BYTES),
                                 .epoch = method_epoch(jvm)};
    uint64_t holder = jvm_field(jvm, pool, VM_POOL_CLASS);
    out->loader = (uint32_t)jvm_field(jvm, holder, VM_CLASS_LOADER);
    uint64_t entry = pool + facts[VM_POOL_BYTES] + index * sizeof(uint64_t);
    char class[LONGEST_PART];
    char name[LONGEST_PART];
    if (index >= jvm_field(jvm, pool, VM_POOL_LENGTH) ||
        !symbol_read(jvm, peek_word(&jvm->all->peek, entry), name) ||
        !symbol_read(jvm, jvm_field(jvm, holder, VM_CLASS_NAME), class) || strpbrk(name, "./;["))
        return false;
    class_tidy(class);
    char text[LONGEST_NAME + 1];
    snprintf(text, sizeof text, "%s.%s", class, name);
    out->name = name_add(jvm->all, text);
    return out->name;
}

/* Since when we have known the method's loader, which is the same while it has the same witness. */
static int64_t loader_met_ns(struct hotspot *jvm, uint64_t method, const struct known_method *found)
{
    uint64_t key = jvm_key(jvm, found->loader, 0);
    struct known_loader *loader = memo_add(&jvm->all->loaders, key);
    struct known_method witness;
    bool is_same =
        loader->method && (loader->epoch == method_epoch(jvm) ||
                           (method_read(jvm, loader->method, &witness) &&
                            witness.name == loader->name && witness.loader == found->loader));
    if (!is_same)
        *loader = (struct known_loader){method, clock_monotonic_ns(), found->name, 0};
    loader->epoch = method_epoch(jvm);
    return loader->met_ns;
}

/* From when on samples are sure to have met the method that has just been read. */
static int64_t first_sure_ns(struct hotspot *jvm, uint64_t method, const struct known_method *found)
{
    hotspot_check_unloads(jvm);
    int64_t met_ns = loader_met_ns(jvm, method, found);
    return MIN(met_ns, jvm->unloaded_ns);
}

const struct known_method *method_at(struct hotspot *jvm, uint64_t method, int64_t time_ns)
{
    if (!method || method % sizeof method)
        return NULL;
    hotspot_refresh(jvm);
    uint64_t key = jvm_key(jvm, method, 0);
    struct known_method *known = memo_find(&jvm->all->methods, key);
    bool is_archived = method >= jvm->archive_begin && method < jvm->archive_end;
    if (!known || (known->epoch != method_epoch(jvm) && !is_archived)) {
        struct known_method fresh;
        if (!method_read(jvm, method, &fresh))
            return NULL;
        if (known && known->name == fresh.name)
            fresh.valid_from_ns = known->valid_from_ns;
        else if (!is_archived)
            fresh.valid_from_ns = known ? clock_monotonic_ns() : first_sure_ns(jvm, method, &fresh);
        known = memcpy(memo_add(&jvm->all->methods, key), &fresh, sizeof fresh);
    }
    return time_ns >= known->valid_from_ns ? known : NULL;
}

struct jvm_name hotspot_method(struct hotspot *jvm, uint64_t method, uint64_t bytecode,
                               int64_t time_ns)
{
    const struct known_method *known = method_at(jvm, method, time_ns);
    bool is_inside = known && (!bytecode || bytecode - known->code_begin <= known->code_bytes);
    return name_of(jvm->all, is_inside ? known->name : 0);
}

static const char *primitive_of(char letter)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const names[] = {"byte", "char", "double", "float",
                                        "int",  "long", "short",  "boolean"};
    const char *found = letter ? strchr(letters, letter) : NULL;
    return found ? names[found - letters] : NULL;
}

static uint32_t class_read(struct hotspot *jvm, uint64_t klass)
{
    char symbol[LONGEST_PART];
    peek_begin(&jvm->all->peek, jvm->pid);
    if (!symbol_read(jvm, jvm_field(jvm, klass, VM_CLASS_NAME), symbol))
        return 0;
    size_t dimensions = strspn(symbol, "[");
    symbol[strcspn(symbol, ";")] = 0;
    class_tidy(symbol);
    const char *element = symbol;
    if (dimensions > 0)
        element =
            symbol[dimensions] == 'L' ? symbol + dimensions + 1 : primitive_of(symbol[dimensions]);
    if (!element || dimensions > MOST_DIMENSIONS)
        return 0;
    char text[LONGEST_NAME + 1];
    char *end = stpcpy(text, element);
    for (size_t i = 0; i < dimensions; i++)
        end = stpcpy(end, "[]");
    return name_add(jvm->all, text);
}

struct jvm_name hotspot_class(struct hotspot *jvm, uint64_t klass, int64_t time_ns)
{
    uint32_t name = class_read(jvm, klass);
    if (!name || (klass >= jvm->archive_begin && klass < jvm->archive_end))
        return name_of(jvm->all, name);
    hotspot_refresh(jvm);
    struct known_method *known = memo_add(&jvm->all->methods, jvm_key(jvm, klass, 1));
    if (known->name != name) {
        /* Since the last unloading, no other class can have been in its place. */
        hotspot_check_unloads(jvm);
        *known = (struct known_method){.name = name, .valid_from_ns = jvm->unloaded_ns};
    }
    return name_of(jvm->all, time_ns >= known->valid_from_ns ? name : 0);
}
