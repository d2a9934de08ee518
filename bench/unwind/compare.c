/*
 * unwind_compare COMMAND...
 *
 * Samples the command and, once it has ended, unwinds each sample with our unwinder and with
 * libdwfl. Prints a line for each: how our walk ended, whether libdwfl found the copy long enough,
 * whether the two gave the same addresses, and our frames as BINARY:FUNCTION, the leaf first.
 */
#include <stdio.h>

#include "bench/unwind/peer.h"

enum {
    KNOWN_NAMES = 8191,
    RATE_HZ = 2000,
    STACK_BYTES = 32 << 10,
};

static const char *const end_names[] = {
    [WALK_WHOLE] = "whole",           [WALK_COPY_TOO_SHORT] = "short",
    [WALK_TOO_DEEP] = "deep",         [WALK_NO_RULES] = "no-rules",
    [WALK_UNREADABLE] = "unreadable", [WALK_UNKNOWN_CODE] = "unknown-code",
    [WALK_BAD_STACK] = "bad",         [WALK_32_BIT] = "32-bit",
};

/* libdwfl goes through all of a file's symbols for each name. */
struct known_name {
    const struct mapping *mapping;
    uint64_t address;
    const char *name;
};

static const char *name_of(struct known_name *names, const struct space *space,
                           const struct walked_frame *frame)
{
    struct known_name *known = &names[frame->address % KNOWN_NAMES];
    if (!known->name || known->mapping != frame->mapping || known->address != frame->address)
        *known =
            (struct known_name){frame->mapping, frame->address, peer_name(space, frame->address)};
    return known->name;
}

static void print_sample(struct known_name *names, const struct space *space,
                         const struct walk *walk, const struct peer *peer)
{
    bool is_same = walk->count == peer->count;
    for (size_t i = 0; is_same && i < walk->count; i++)
        is_same = walk->frames[i].address == peer->addresses[i];
    printf("%s %s %s", end_names[walk->end], peer->is_copy_too_short ? "cut" : "held",
           is_same ? "same" : "different");
    for (const struct walked_frame *frame = walk->frames; frame < walk->frames + walk->count;
         frame++)
        printf(" %s:%s", frame->mapping ? frame->mapping->binary->name : "?",
               name_of(names, space, frame));
    putchar('\n');
}

static void compare(struct capture *capture)
{
    struct readers readers = {0};
    struct unwinder *unwinder = unwinder_create(&readers);
    struct peer peer;
    struct known_name names[KNOWN_NAMES] = {0};
    for (size_t i = 0; unwinder && i < capture->count; i++) {
        struct space *space = capture->records[i].space;
        if (!space)
            continue;
        struct record sample = record_decode(capture->records[i].header, &capture->format);
        struct walk walk;
        unwinder_walk(unwinder, &sample, &space->mappings, INT64_MAX, &walk);
        peer_walk(&peer, space, &sample);
        print_sample(names, space, &walk, &peer);
    }
    peer_end(capture);
    unwinder_destroy(unwinder);
    readers_deinit(&readers);
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fputs("usage: unwind_compare COMMAND...\n", stderr);
        return 2;
    }
    struct capture capture;
    struct error err;
    int status = capture_run(&capture, arguments + 1, RATE_HZ, STACK_BYTES, &err);
    if (status < 0)
        fprintf(stderr, "unwind_compare: %s\n", err.message);
    else
        compare(&capture);
    capture_deinit(&capture);
    return status < 0;
}
