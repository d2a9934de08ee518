/* What tells one executable file from another: plain values, zeroed where they are not known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct build_id {
    uint32_t size;
    uint8_t bytes[20]; /* the kernel reports no longer ones */
};

/* As the kernel describes a mapped file: by build id, or else by inode. It has no padding. */
struct file_identity {
    struct build_id build_id;
    uint64_t device;
    uint64_t inode;
};

static inline bool build_id_equal(const struct build_id *left, const struct build_id *right)
{
    /* Some kernels pad every build id with zeros to the full length, so sizes may differ. */
    return left->size && right->size && memcmp(left->bytes, right->bytes, sizeof left->bytes) == 0;
}

/* In hex; empty if there is none. */
struct build_id_text {
    char text[41];
};
struct build_id_text build_id_format(const struct build_id *id);
bool build_id_parse(const char *text, struct build_id *out);
