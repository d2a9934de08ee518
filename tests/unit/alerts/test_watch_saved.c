/*
 * A state of each format that was ever released must stay readable. With PERFGAUGE_SAVE_FIXTURE set
 * to a path, the first test saves there what today's code writes.
 */
#include <stdio.h>

#include "host/file.h"
#include "tests/unit/alerts/node.h"

#define RULES                                                                                      \
    "rule faults { metric = page_faults }  rule bus { metric = mem_bytes_per_sec above = 9G }"

/* A slower build and a limit that is passed, both still open. */
static struct program *story_tell(struct node *node)
{
    struct program *web = node_service(node, "web.service");
    node_run(node, 60);
    node_rerun(node, web, "7806");
    web->costs[1].time = 6;
    node->bandwidth = 10e9;
    node_run(node, 20);
    assert_news(node, 2);
    return web;
}

static void story_end(struct node *node, struct program *web)
{
    ck_assert_uint_eq(watch_open_count(node->watch), 2);
    struct finding open = *watch_open(node->watch, 0);
    ck_assert_str_eq(open.function, "render");
    ck_assert_str_eq(open.build_before, "1e2e");
    node->now += 7200;
    node_run(node, 10);
    assert_news(node, 2);
    web->costs[1].time = 2;
    node_run(node, 30);
    assert_news(node, 3);
    ck_assert_uint_eq(node->news[2].id, open.id);
    ck_assert_int_eq(node->news[2].state, FINDING_RECOVERED);
}

TEST(findings_outlive_a_restart_under_the_same_id)
{
    NODE(node, RULES);
    struct program *web = story_tell(node);
    CLEANUP(buffer_deinit) struct buffer before = {0}, after = {0};
    watch_encode(node->watch, &before);
    const char *path = getenv("PERFGAUGE_SAVE_FIXTURE");
    FILE *file = path ? fopen(path, "w") : NULL;
    ck_assert(!path || (file && fwrite(before.data, before.size, 1, file) && fclose(file) == 0));
    node_restart(node, RULES);
    watch_encode(node->watch, &after);
    ck_assert_uint_eq(after.size, before.size);
    ck_assert_mem_eq(after.data, before.data, before.size);
    node_restart(node, "rule first { metric = ipc }" RULES);
    story_end(node, web);
}

TEST(format_1_is_read)
{
    NODE(node, RULES);
    struct program *web = story_tell(node);
    struct error err;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    ck_assert_int_eq(file_read(SOURCE_DIR "/tests/unit/alerts/format1.watch", 1 << 20, &bytes), 0);
    assert_ok(node_configure(node, RULES, &err), &err);
    assert_ok(watch_restore(node->watch, bytes.data, bytes.size, &err), &err);
    story_end(node, web);
}

TEST(a_baseline_and_a_young_shift_outlive_a_restart)
{
    NODE(node, "");
    struct program *web = node_service(node, "web.service");
    node_run(node, 60);
    web->costs[1].time = 6;
    for (int i = 0; i < 16; i++) {
        node_restart(node, "");
        node_run(node, 1);
    }
    assert_news(node, 1);
}

static void checksum_mend(struct buffer *bytes)
{
    uint64_t sum = 0xcbf29ce484222325;
    for (size_t i = 0; i < bytes->size - 8; i++)
        sum = (sum ^ (uint8_t)bytes->data[i]) * 0x100000001b3;
    for (size_t i = 0; i < 8; i++)
        bytes->data[bytes->size - 8 + i] = (char)(sum >> 8 * i);
}

TEST(damage_is_refused_and_changes_nothing)
{
    NODE(node, RULES);
    story_tell(node);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    watch_encode(node->watch, &bytes);
    for (size_t size = 0; size < bytes.size; size += 97)
        ck_assert_int_eq(watch_restore(node->watch, bytes.data, size, NULL), -EBADMSG);
    bytes.data[100] ^= 1;
    ck_assert_int_eq(watch_restore(node->watch, bytes.data, bytes.size, NULL), -EBADMSG);
    bytes.data[16] = 2;
    ck_assert_int_eq(watch_restore(node->watch, bytes.data, bytes.size, NULL), -EPROTO);
    ck_assert_uint_eq(watch_open_count(node->watch), 2);
}

TEST(a_state_with_a_good_checksum_is_not_trusted_either)
{
    NODE(node, RULES);
    story_tell(node);
    CLEANUP(buffer_deinit) struct buffer good = {0}, bad = {0};
    watch_encode(node->watch, &good);
    int refused = 0;
    for (int i = 0; i < 200; i++) {
        buffer_truncate(&bad, 0);
        buffer_append(&bad, good.data, good.size);
        for (int j = 0; j < 3; j++)
            bad.data[17 + unit_random(&node->random) % (bad.size - 17)] ^= (char)(1 << (i + j) % 8);
        checksum_mend(&bad);
        refused += watch_restore(node->watch, bad.data, bad.size, NULL) == -EBADMSG;
        node_run(node, 2);
        ck_assert_str_ne(node_state(node, "page_faults"), "");
    }
    ck_assert(refused > 0 && refused < 200);
}
