/*
 * Every parser on its seeds and on a fixed series of their mutations, and every input that once
 * found a fault. With no coverage to guide it, it is there to keep the targets working.
 */
#include <stdio.h>

#include "base/hash.h"
#include "host/file.h"
#include "tests/fuzz/driver.h"

#define FOUND SOURCE_DIR "/tests/fuzz/found"

enum {
    MUTANTS = 300, /* for each parser */
    MOST_CHANGES = 4,
    MOST_SPLICED_BYTES = 32,
};

static size_t random_below(uint64_t *state, size_t limit)
{
    return hash_mix(*state += 0x9e3779b97f4a7c15) % limit;
}

/* It leaves the first byte, which picks the parser. */
static void input_change(struct buffer *input, const struct buffer *donor, uint64_t *state)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff, '\n', ' ', '-', '9'};
    size_t at = 1 + random_below(state, input->size);
    size_t from = random_below(state, donor->size);
    size_t size = MIN(MOST_SPLICED_BYTES, donor->size - from);
    size_t kind = at < input->size ? random_below(state, 8) : 0;
    if (kind == 0) {
        CLEANUP(buffer_deinit) struct buffer tail = {0};
        buffer_append(&tail, input->data + at, input->size - at);
        buffer_truncate(input, at);
        buffer_append(input, donor->data + from, 1 + random_below(state, size));
        buffer_append(input, tail.data, tail.size);
    } else if (kind == 1) {
        buffer_truncate(input, at);
    } else if (kind < 5) {
        input->data[at] = (char)(input->data[at] ^ 1 << random_below(state, 8));
    } else {
        input->data[at] = (char)edges[random_below(state, sizeof edges)];
    }
}

static bool input_run(const struct fuzz_target *target, const struct buffer *input)
{
    CLEANUP(free) uint8_t *exact = malloc(input->size);
    return driver_run(target, memcpy(exact, input->data, input->size), input->size);
}

/* Seeds that a parser has come to refuse, say after a change of format, no longer reach into it. */
static void parser_try(const struct fuzz_target *target, size_t parser)
{
    printf("%s, %s: ", target->name, target->parsers[parser].name);
    struct seeds seeds = {0};
    seeds_collect(&seeds, target, parser);
    size_t good_seeds = 0, good_mutants = 0;
    for (size_t i = 0; i < seeds.count; i++)
        good_seeds += input_run(target, &seeds.inputs[i]);
    printf("took %zu of %zu seeds", good_seeds, seeds.count);
    require(good_seeds * 2 > seeds.count);
    uint64_t state = hash_text(target->name) + parser;
    for (size_t i = 0; i < MUTANTS; i++) {
        CLEANUP(buffer_deinit) struct buffer input = {0};
        buffer_append(&input, seeds.inputs[i % seeds.count].data,
                      seeds.inputs[i % seeds.count].size);
        for (size_t changes = 1 + random_below(&state, MOST_CHANGES); changes > 0; changes--)
            input_change(&input, &seeds.inputs[random_below(&state, seeds.count)], &state);
        good_mutants += input_run(target, &input);
    }
    printf(" and %zu of %d mutants\n", good_mutants, MUTANTS);
    seeds_deinit(&seeds);
}

static void found_try(const struct fuzz_target *target)
{
    char text[4096];
    snprintf(text, sizeof text, "%s-*", target->name);
    CLEANUP(name_list_deinit) struct name_list found = {0};
    require(file_list(FOUND, text, &found) == 0);
    for (size_t i = 0; i < found.count; i++) {
        CLEANUP(buffer_deinit) struct buffer input = {0};
        snprintf(text, sizeof text, FOUND "/%s", found.names[i]);
        puts(found.names[i]);
        require(file_read(text, 1 << 20, &input) == 0);
        input_run(target, &input);
    }
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    driver_start();
    for (const struct fuzz_target *const *target = __start_fuzz_targets;
         target < __stop_fuzz_targets; target++) {
        found_try(*target);
        for (size_t parser = 0; parser < (*target)->count; parser++)
            parser_try(*target, parser);
    }
    return 0;
}
