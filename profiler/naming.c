#include "profiler/naming.h"

#include "base/text.h"
#include "host/clock.h"

enum {
    MAX_WITNESSES = 4, /* processes that one round tries to reach a file through */
};

/* In proportion to what a reading costs: reaching the file, then passing over each symbol. */
#define PAUSE_PER_FILE_NS (15 * NS_PER_SEC)
#define PAUSE_PER_SYMBOL_NS NS_PER_MS
#define SHORT_PAUSE_PER_SYMBOL_NS (10 * NS_PER_US)
#define READING_PATIENCE_NS NS_PER_SEC

bool location_is_vouched_for(const struct location *location)
{
    const struct binary *binary = location->binary;
    return !binary_is_known_by_inode(binary) ||
           (location->mapped_ns >= binary->valid_from_ns &&
            MAX(location->mapped_ns, location->remapped_ns) <= binary->valid_until_ns);
}

bool location_is_known(const struct location *location)
{
    return location_is_vouched_for(location) &&
           symbol_table_knows(&location->binary->symbols, location->offset);
}

bool naming_should_wait(const struct binary *binary, int64_t now_ns)
{
    int64_t pause_ns = PAUSE_PER_FILE_NS + (int64_t)binary->file_symbol_count * PAUSE_PER_SYMBOL_NS;
    return binary->read_ns && now_ns - binary->read_ns < pause_ns;
}

bool naming_is_cheap(const struct binary *binary, int64_t now_ns)
{
    uint64_t count = binary->file_symbol_count;
    return count > 0 && count < LARGE_FILE_SYMBOLS &&
           now_ns - binary->read_ns >= (int64_t)count * SHORT_PAUSE_PER_SYMBOL_NS;
}

static struct file_reading *reading_create(const struct location *const *locations, size_t count,
                                           const struct witness *witness)
{
    const struct binary *binary = locations[0]->binary;
    CLEANUP(file_reading_destroy) struct file_reading *reading = calloc(1, sizeof *reading);
    if (!reading || !(reading->wanted.values = calloc(count, sizeof *reading->wanted.values)))
        return NULL;
    TEXT_COPY(reading->path, binary->path);
    reading->identity = binary->identity;
    reading->is_vdso = binary->kind == BINARY_KIND_VDSO;
    reading->witness = *witness;
    bool lacks_names = false;
    /* All of them, since the names that we have go if the file turns out to have changed. */
    for (size_t i = 0; i < count; i++) {
        lacks_names |= !symbol_table_knows(&binary->symbols, locations[i]->offset);
        if (i == 0 || locations[i]->offset != locations[i - 1]->offset)
            reading->wanted.values[reading->wanted.count++] = locations[i]->offset;
    }
    if (!lacks_names)
        reading->known_stamp = binary->stamp;
    return TAKE(reading);
}

void location_vouch(const struct location *location, const struct file_stamp *stamp,
                    bool is_still_mapped, int64_t started_ns)
{
    struct binary *binary = location->binary;
    if (!binary_is_known_by_inode(binary))
        return;
    if (!file_stamp_equal(&binary->stamp, stamp)) {
        symbol_table_deinit(&binary->symbols);
        binary->is_described = false;
        binary->stamp = *stamp;
        binary->valid_from_ns = file_stamp_changed_ns(stamp);
    }
    if (is_still_mapped && file_stamp_is_unwritten_since(stamp, location->mapped_ns))
        binary->valid_from_ns = MIN(binary->valid_from_ns, location->mapped_ns);
    binary->valid_until_ns = started_ns;
}

static void learn_through(struct readers *readers, const struct location *const *locations,
                          size_t count, const struct location *chosen, int64_t deadline_ns)
{
    struct binary *binary = chosen->binary;
    CLEANUP(file_reading_destroy)
    struct file_reading *reading = reading_create(locations, count, &chosen->witness);
    int64_t started_ns = clock_monotonic_ns();
    deadline_ns = MIN(deadline_ns, started_ns + READING_PATIENCE_NS);
    int status = reading ? readers_run(readers, &reading, deadline_ns) : -ENOMEM;
    /* It runs on to its end for nothing, and would do so again at every visit. */
    if (status == -ETIMEDOUT)
        binary->read_ns = started_ns;
    if (status < 0)
        return;
    location_vouch(chosen, &reading->stamp, reading->is_still_mapped, started_ns);
    if (file_stamp_equal(&reading->stamp, &reading->known_stamp))
        return;
    binary->read_ns = started_ns;
    binary->file_symbol_count = reading->file_symbol_count;
    symbol_table_merge(&binary->symbols, &reading->symbols);
}

/*
 * Of the processes not tried yet, takes by turns the one with the newest mapping, which is
 * likeliest to be alive, and the one with the oldest, which vouches for all that came after it.
 */
static const struct location *choose_witness(const struct location *const *locations, size_t count,
                                             const pid_t *tried, size_t tried_count)
{
    const struct location *chosen = NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_tried = false;
        for (size_t j = 0; j < tried_count; j++)
            is_tried |= tried[j] == locations[i]->witness.pid;
        if (is_tried || location_is_known(locations[i]))
            continue;
        bool is_older = chosen && locations[i]->mapped_ns < chosen->mapped_ns;
        if (!chosen || is_older == (tried_count % 2 == 1))
            chosen = locations[i];
    }
    return chosen;
}

void naming_learn(struct readers *readers, const struct location *const *locations, size_t count,
                  int64_t deadline_ns)
{
    pid_t tried[MAX_WITNESSES] = {0};
    for (size_t round = 0; round < MAX_WITNESSES; round++) {
        const struct location *chosen = choose_witness(locations, count, tried, round);
        if (!chosen)
            return;
        tried[round] = chosen->witness.pid;
        learn_through(readers, locations, count, chosen, deadline_ns);
    }
}

const char *location_name(const struct location *location)
{
    return location_is_vouched_for(location)
               ? symbol_table_name(&location->binary->symbols, location->offset)
               : NULL;
}
