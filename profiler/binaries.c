#include "profiler/binaries.h"

#include <limits.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"

void binaries_init(struct binaries *binaries)
{
    *binaries = (struct binaries){0};
    TAILQ_INIT(&binaries->idle);
    TAILQ_INIT(&binaries->named);
}

static size_t entry_bytes(const char *path)
{
    return sizeof(struct binary) + strlen(path) + 1;
}

static void uncharge(struct binaries *binaries, struct binary *binary)
{
    if (binary->charged_bytes)
        TAILQ_REMOVE(&binaries->named, binary, in_named);
    binaries->symbol_bytes -= binary->charged_bytes;
    binary->charged_bytes = 0;
}

static void binary_destroy(struct binaries *binaries, struct binary *binary)
{
    uncharge(binaries, binary);
    symbol_table_deinit(&binary->symbols);
    LIST_REMOVE(binary, in_bucket);
    binaries->entry_bytes -= entry_bytes(binary->path);
    binaries->count--;
    free(binary);
}

void binaries_deinit(struct binaries *binaries)
{
    for (size_t i = 0; i < BINARIES_BUCKETS; i++)
        while (!LIST_EMPTY(&binaries->buckets[i]))
            binary_destroy(binaries, LIST_FIRST(&binaries->buckets[i]));
}

static void leave_idle(struct binaries *binaries, struct binary *binary)
{
    TAILQ_REMOVE(&binaries->idle, binary, in_idle);
    binaries->idle_count--;
}

static void evict_idle(struct binaries *binaries)
{
    struct binary *oldest = TAILQ_FIRST(&binaries->idle);
    binaries->dropped += oldest->charged_bytes > 0;
    leave_idle(binaries, oldest);
    binary_destroy(binaries, oldest);
}

static enum binary_kind kind_of(const char *path, const struct file_identity *identity)
{
    if (strcmp(path, "[vdso]") == 0)
        return BINARY_KIND_VDSO;
    bool is_identified = identity->build_id.size || identity->inode;
    return path[0] == '/' && is_identified ? BINARY_KIND_FILE : BINARY_KIND_NAMELESS;
}

static struct binary *binary_create(struct binaries *binaries, const char *path,
                                    const struct file_identity *identity)
{
    size_t size = entry_bytes(path);
    while (binaries->entry_bytes + size > BINARIES_MAX_ENTRY_BYTES && binaries->idle_count > 0)
        evict_idle(binaries);
    bool fits = binaries->entry_bytes + size <= BINARIES_MAX_ENTRY_BYTES;
    struct binary *binary = fits ? calloc(1, size) : NULL;
    if (!binary) {
        binaries->dropped++;
        return NULL;
    }
    memcpy(binary->path, path, strlen(path) + 1);
    const char *slash = strrchr(binary->path, '/');
    binary->name = slash ? slash + 1 : binary->path;
    binary->kind = kind_of(path, identity);
    binary->identity = *identity;
    binary->references = 1;
    binaries->entry_bytes += size;
    binaries->count++;
    return binary;
}

/* The rings and /proc have different words for the same things. */
static void path_normalise(const char *path, char *out, size_t size)
{
    bool is_anonymous = !path[0] || strcmp(path, "//anon") == 0 || text_starts_with(path, "[anon");
    text_copy(out, size, is_anonymous ? "[anon]" : path);
    if (text_ends_with(out, DELETED_MARK))
        out[strlen(out) - strlen(DELETED_MARK)] = '\0';
}

struct binary *binaries_get(struct binaries *binaries, const char *path,
                            const struct file_identity *identity)
{
    char plain[PATH_MAX];
    path_normalise(path, plain, sizeof plain);
    /* Seeded with an address, so that users cannot choose paths that collide. */
    uint64_t hash = hash_bytes(identity, sizeof *identity, (uintptr_t)binaries);
    hash = hash_bytes(plain, strlen(plain), hash);
    struct binary_bucket *bucket = &binaries->buckets[hash % BINARIES_BUCKETS];
    struct binary *binary;
    LIST_FOREACH(binary, bucket, in_bucket) {
        if (memcmp(&binary->identity, identity, sizeof *identity) != 0 ||
            strcmp(binary->path, plain) != 0)
            continue;
        if (binary->references++ == 0)
            leave_idle(binaries, binary);
        return binary;
    }
    binary = binary_create(binaries, plain, identity);
    if (!binary)
        return NULL;
    binary->key = hash;
    LIST_INSERT_HEAD(bucket, binary, in_bucket);
    return binary;
}

struct binary *binary_retain(struct binary *binary)
{
    if (binary)
        binary->references++;
    return binary;
}

void binaries_release(struct binaries *binaries, struct binary *binary)
{
    if (!binary || --binary->references > 0)
        return;
    TAILQ_INSERT_TAIL(&binaries->idle, binary, in_idle);
    if (++binaries->idle_count > BINARIES_MAX_IDLE)
        evict_idle(binaries);
}

void binaries_account(struct binaries *binaries, struct binary *binary)
{
    uncharge(binaries, binary);
    binary->charged_bytes = symbol_table_bytes(&binary->symbols);
    binaries->symbol_bytes += binary->charged_bytes;
    if (binary->charged_bytes)
        TAILQ_INSERT_TAIL(&binaries->named, binary, in_named);
    while (binaries->symbol_bytes > BINARIES_MAX_SYMBOL_BYTES) {
        struct binary *oldest = TAILQ_FIRST(&binaries->named);
        uncharge(binaries, oldest);
        symbol_table_deinit(&oldest->symbols);
        binaries->dropped++;
    }
}
