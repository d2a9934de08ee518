#include "tests/unit/profiler/planted_code.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/clock.h"
#include "tests/unit/unit.h"

#define SECTION_NAMES "\0.names\0.eh_frame\0.plt\0.dynamic"

/* The start of the file. */
struct headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[5];
    Elf64_Nhdr note;
    char owner[4];
    uint8_t build_id[8];
    Elf64_Dyn tag;
    char names[sizeof SECTION_NAMES];
};

static void put_u32(struct buffer *out, uint64_t number)
{
    buffer_append(out, &(uint32_t){(uint32_t)number}, 4);
}

/* The CFA starts as it is at a function's first instruction. The data factor is -8. */
static size_t put_common(struct buffer *out, bool is_arm, bool is_signal_frame)
{
    struct bytes letters = is_signal_frame ? BYTES("\0\0\0\0\1zRS\0") : BYTES("\0\0\0\0\1zR\0");
    struct bytes rest =
        is_arm ? BYTES("\1\x78\x1e\1\x1b\x0c\x1f\0") : BYTES("\1\x78\x10\1\x1b\x0c\7\x08\x90\1");
    size_t start = out->size;
    put_u32(out, letters.size + rest.size);
    buffer_append(out, letters.data, letters.size);
    buffer_append(out, rest.data, rest.size);
    return start;
}

static void put_entries(const struct planted_file *file, struct buffer *out, struct buffer *table)
{
    size_t plain = put_common(out, file->is_arm, false);
    size_t signal = put_common(out, file->is_arm, true);
    for (size_t i = 0; i < file->count; i++) {
        const struct planted_function *function = &file->functions[i];
        if (!function->rules.data)
            continue;
        put_u32(table, CODE + FUNCTION_BYTES * i);
        put_u32(table, out->size);
        put_u32(out, 13 + function->rules.size);
        put_u32(out, out->size - (function->is_signal_frame ? signal : plain));
        put_u32(out, CODE + FUNCTION_BYTES * i - out->size);
        put_u32(out, FUNCTION_BYTES);
        buffer_append(out, "", 1);
        buffer_append(out, function->rules.data, function->rules.size);
    }
    put_u32(out, 0);
}

static void put_header(const struct planted_file *file, size_t entries, const struct buffer *table,
                       struct buffer *out)
{
    size_t start = out->size;
    buffer_append(out, file->lacks_table ? "\1\x1b\xff\xff" : "\1\x1b\x03\x3b", 4);
    put_u32(out, entries - out->size);
    put_u32(out, table->size / 8);
    for (size_t i = 0; !file->lacks_table && i < table->size / 4; i++)
        put_u32(out, ((const uint32_t *)table->data)[i] - start);
}

static Elf64_Shdr section(uint32_t name, uint32_t type, size_t offset, size_t size)
{
    return (Elf64_Shdr){name, type, 0, BASE + offset, offset, .sh_size = size};
}

static void set_headers(const struct planted_file *file, size_t entries, size_t header,
                        struct buffer *out)
{
    *(struct headers *)out->data = (struct headers){
        .file = {{ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                 .e_machine = file->is_arm ? EM_AARCH64 : EM_X86_64,
                 .e_entry = file->entry,
                 .e_phoff = offsetof(struct headers, segments),
                 .e_shoff = offsetof(struct headers, sections),
                 .e_phnum = 3,
                 .e_shnum = 5,
                 .e_shstrndx = 1},
        .segments = {{PT_LOAD, PF_R | PF_X, 0, BASE, .p_filesz = out->size},
                     {file->lacks_header ? PT_NULL : PT_GNU_EH_FRAME, .p_vaddr = BASE + header,
                      .p_filesz = out->size - header},
                     {file->build_id ? PT_NOTE : PT_NULL,
                      .p_offset = offsetof(struct headers, note), .p_filesz = 24}},
        .sections = {[1] = section(1, SHT_STRTAB, offsetof(struct headers, names),
                                   sizeof SECTION_NAMES),
                     section(file->lacks_table ? 0 : 8, SHT_PROGBITS, entries, header - entries),
                     section(18, SHT_PROGBITS, PLT, file->plt.size),
                     section(23, SHT_DYNAMIC, offsetof(struct headers, tag), sizeof(Elf64_Dyn))},
        .note = {4, 8, NT_GNU_BUILD_ID},
        .owner = "GNU",
        .build_id = {file->build_id},
        .tag = {.d_tag = file->needs_library ? DT_NEEDED : DT_NULL},
        .names = SECTION_NAMES,
    };
}

size_t planted_file_build(const struct planted_file *file, struct buffer *out)
{
    size_t entries = CODE + FUNCTION_BYTES * file->count;
    CLEANUP(free) char *code = calloc(1, entries);
    ck_assert_ptr_nonnull(code);
    if (file->plt.data)
        memcpy(code + PLT, file->plt.data, file->plt.size);
    for (size_t i = 0; i < file->count; i++)
        if (file->functions[i].code.data)
            memcpy(code + CODE + FUNCTION_BYTES * i, file->functions[i].code.data,
                   file->functions[i].code.size);
    buffer_append(out, code, entries);
    CLEANUP(buffer_deinit) struct buffer table = {0};
    put_entries(file, out, &table);
    size_t header = out->size;
    put_header(file, entries, &table, out);
    set_headers(file, entries, header, out);
    return entries;
}

void planted_bytes_write(const char *path, const void *bytes, size_t size)
{
    CLEANUP(close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    ck_assert(write(fd, bytes, size) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
}

void planted_file_write(const struct planted_file *file, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    planted_file_build(file, &bytes);
    planted_bytes_write(path, bytes.data, bytes.size);
}

static void scene_map(struct scene *scene, struct record_map map)
{
    mappings_put(&scene->mappings, &scene->binaries,
                 mapping_from(&scene->binaries, &map, clock_monotonic_ns()));
}

void scene_start_process(struct scene *scene, const char *path, uint8_t build_id)
{
    char whole[PATH_MAX];
    struct stat info = {0};
    ck_assert(realpath(path, whole) && stat(path, &info) == 0);
    struct file_identity by_inode = {.device = info.st_dev, .inode = info.st_ino};
    struct file_identity by_build = {.build_id = {8, {build_id}}};
    scene->pid++;
    scene_map(scene, (struct record_map){BASE, JIT / 2, 0, build_id ? by_build : by_inode, whole});
    scene_map(scene, (struct record_map){JIT, JIT + 4096, .path = "//anon"});
}

struct scene *scene_create(const struct planted_file *file)
{
    struct scene *scene = calloc(1, sizeof *scene);
    ck_assert_ptr_nonnull(scene);
    scene->machine = file->is_arm ? machine_arm64((UINT64_C(1) << 48) - 1) : machine_x86_64();
    scene->unwinder = unwinder_create_for(&scene->machine, &scene->readers);
    scene->pid = 5000000;
    scene->registers[scene->machine.stack_column] = STACK;
    scene->copy_bytes = sizeof scene->stack;
    scene->deadline_ns = INT64_MAX;
    binaries_init(&scene->binaries);
    planted_file_write(file, "file");
    scene_start_process(scene, "file", file->build_id);
    return scene;
}

void scene_destroy(struct scene *scene)
{
    unwinder_destroy(scene->unwinder);
    readers_deinit(&scene->readers);
    mappings_clear(&scene->mappings, &scene->binaries);
    binaries_deinit(&scene->binaries);
    free(scene);
}

static const char *describe(const struct walk *walk)
{
    static const char *const ends[] = {"whole",      "short",   "deep", "no rules",
                                       "unreadable", "unknown", "bad",  "32"};
    static char text[UNWIND_MAX_FRAMES * 24];
    char *next = text;
    for (size_t i = 0; i < walk->count; i++) {
        uint64_t offset = walk->frames[i].address - address_in(0, 0);
        if (walk->frames[i].address >= JIT)
            next += sprintf(next, "jit ");
        else if (offset > JIT)
            next += sprintf(next, "plt ");
        else
            next += sprintf(next, "%x+%x ", (unsigned)(offset / FUNCTION_BYTES),
                            (unsigned)(offset % FUNCTION_BYTES));
    }
    sprintf(next, "%s", ends[walk->end]);
    return text;
}

const char *scene_walk(struct scene *scene, uint64_t address)
{
    const struct machine *machine = &scene->machine;
    scene->registers[machine->address_column] = address;
    uint64_t registers[MACHINE_COLUMNS];
    for (size_t i = 0; i < machine->column_count; i++)
        registers[i] = scene->registers[machine->column_in_sample[i]];
    /* On the heap and no longer than it says, so that the sanitizer sees a read past its end. */
    CLEANUP(free) uint8_t *copy = malloc(scene->copy_bytes);
    if (!copy)
        abort();
    memcpy(copy, scene->stack, scene->copy_bytes);
    struct record sample = {RECORD_SAMPLE, .pid = scene->pid, .tid = scene->pid,
                            .sample.stacks = {.registers = registers,
                                              .copy = copy,
                                              .copy_bytes = scene->copy_bytes,
                                              .is_copy_full = true}};
    unwinder_walk(scene->unwinder, &sample, &scene->mappings, scene->deadline_ns, &scene->walk);
    return describe(&scene->walk);
}
