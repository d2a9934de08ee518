#include "profiler/symbols/debug_file.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/macros.h"
#include "host/untrusted.h"

enum {
    MAX_LINK_BYTES = NAME_MAX + 8,
    MAX_CHECKSUMMED_BYTES = 64 << 20,
};

struct search {
    const struct elf *binary;
    pid_t tid;
    uint32_t checksum;
    struct elf *found;
};

static bool has_checksum(int fd, uint32_t wanted)
{
    struct stat info;
    if (fstat(fd, &info) < 0 || info.st_size > MAX_CHECKSUMMED_BYTES)
        return false;
    uLong checksum = 0;
    unsigned char block[16384];
    for (off_t offset = 0; offset < info.st_size; offset += (off_t)sizeof block) {
        size_t size = MIN(sizeof block, (size_t)(info.st_size - offset));
        if (untrusted_read(fd, (uint64_t)offset, block, size) < 0)
            return false;
        checksum = crc32(checksum, block, (uInt)size);
    }
    return checksum == wanted;
}

static bool belongs(const struct search *search, const struct elf *debug)
{
    if (!elf_section_of_type(debug, SHT_SYMTAB))
        return false;
    if (search->binary->build_id.size)
        return build_id_equal(&search->binary->build_id, &debug->build_id);
    return has_checksum(debug->fd, search->checksum);
}

static bool try_file(const struct search *search, int fd)
{
    if (elf_open(search->found, fd) == 0 && belongs(search, search->found))
        return true;
    elf_close(search->found);
    return false;
}

static bool try_path(const struct search *search, const char *path)
{
    return try_file(search, untrusted_open(path)) ||
           (search->tid && try_file(search, untrusted_open_as(search->tid, path)));
}

static bool try_build_id(const struct search *search)
{
    const struct build_id *id = &search->binary->build_id;
    if (id->size < 2)
        return false;
    struct build_id_text hex = build_id_format(id);
    char path[128];
    snprintf(path, sizeof path, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    return try_path(search, path);
}

static bool try_link(struct search *search, const char *binary_path)
{
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};
    const Elf64_Shdr *section = elf_section_named(search->binary, ".gnu_debuglink");
    CLEANUP(free) char *link = elf_load(search->binary, section, MAX_LINK_BYTES);
    const char *slash = strrchr(binary_path, '/');
    if (!link || !slash)
        return false;
    struct cursor cursor = cursor_over(link, section->sh_size);
    const char *name = cursor_text(&cursor);
    cursor_bytes(&cursor, 3 - strlen(name) % 4);
    search->checksum = cursor_u32(&cursor);
    if (cursor.failed || strchr(name, '/'))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        char path[PATH_MAX];
        int length = snprintf(path, sizeof path, "%s%.*s%s/%s", places[i][0],
                              (int)(slash - binary_path), binary_path, places[i][1], name);
        if (length < (int)sizeof path && try_path(search, path))
            return true;
    }
    return false;
}

int debug_file_open(const struct elf *binary, const char *path, pid_t tid, struct elf *out)
{
    struct search search = {.binary = binary, .tid = tid, .found = out};
    return try_build_id(&search) || try_link(&search, path) ? 0 : -ENOENT;
}
