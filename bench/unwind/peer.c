#include "bench/unwind/peer.h"

#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "host/maps.h"

enum {
    MAX_STACK_BYTES = 64 << 20
};

/* Where perf puts each of DWARF's registers: worked out apart from the unwinder's own table. */
#if defined(__x86_64__)
static const uint8_t places[] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8};
#define STACK_POINTER 7
#define REGISTER_COUNT 17
#define PLACE_OF(number) places[number]
#else
#define STACK_POINTER 31
#define REGISTER_COUNT 32
#define PLACE_OF(number) (number)
#endif

static pid_t next_thread(Dwfl *session UNUSED, void *peer UNUSED, void **thread UNUSED)
{
    return 0;
}

static bool get_thread(Dwfl *session UNUSED, pid_t tid UNUSED, void *peer, void **thread)
{
    *thread = peer;
    return true;
}

static bool read_word(Dwfl *session UNUSED, Dwarf_Addr address, Dwarf_Word *out, void *context)
{
    struct peer *peer = context;
    const struct record_stacks *stacks = &peer->sample->sample.stacks;
    uint64_t distance = address - stacks->registers[STACK_POINTER];
    if (distance > MAX_STACK_BYTES)
        return false;
    if (distance + sizeof *out > stacks->copy_bytes) {
        peer->is_copy_too_short = true;
        return false;
    }
    memcpy(out, stacks->copy + distance, sizeof *out);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    const uint64_t *registers = ((struct peer *)context)->sample->sample.stacks.registers;
    Dwarf_Word values[REGISTER_COUNT];
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        values[i] = registers[PLACE_OF(i)];
    dwfl_thread_state_register_pc(thread, registers[RECORD_REGISTER_OF_ADDRESS]);
    return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, values);
}

/* The standard search would also ask a debuginfod server. */
static int find_no_debug_file(Dwfl_Module *module UNUSED, void **data UNUSED,
                              const char *name UNUSED, Dwarf_Addr base UNUSED,
                              const char *path UNUSED, const char *link UNUSED,
                              GElf_Word checksum UNUSED, char **found UNUSED)
{
    return -1;
}

static uint64_t bias_of(int fd, const struct mapping *mapping)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    uint64_t bias = mapping->start - mapping->offset;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            bias -= segment.p_vaddr - segment.p_offset;
            break;
        }
    }
    elf_end(elf);
    return bias;
}

static void report_mapping(Dwfl *session, const struct mapping *mapping)
{
    const struct binary *binary = mapping->binary;
    int fd = binary->kind == BINARY_KIND_VDSO ? maps_open_vdso()
                                              : open(binary->path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 &&
        !dwfl_report_elf(session, binary->name, binary->path, fd, bias_of(fd, mapping), true))
        close(fd);
}

static bool is_same_file(const struct binary *binary, const struct binary *other)
{
    return other && strcmp(binary->path, other->path) == 0;
}

static Dwfl *session_create(struct peer *peer, const struct space *space)
{
    static const Dwfl_Callbacks files = {.find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {next_thread, get_thread, read_word,
                                                  .set_initial_registers = set_registers};
    /* Each session keeps all its files open. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    Dwfl *session = dwfl_begin(&files);
    /* A library that patches another's code splits its mapping, and a file is reported only once.
     */
    const struct mapping *all = space->mappings.items;
    for (size_t i = 0; i < space->mappings.count; i++)
        if (all[i].binary && (i == 0 || !is_same_file(all[i].binary, all[i - 1].binary)))
            report_mapping(session, &all[i]);
    dwfl_report_end(session, NULL, NULL);
    dwfl_attach_state(session, NULL, space->pid, &threads, peer);
    return session;
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct peer *peer = context;
    Dwarf_Addr address;
    bool is_interrupted;
    if (peer->count == UNWIND_MAX_FRAMES || !dwfl_frame_pc(frame, &address, &is_interrupted))
        return DWARF_CB_ABORT;
    peer->addresses[peer->count++] = address - !is_interrupted;
    return DWARF_CB_OK;
}

void peer_walk(struct peer *peer, struct space *space, const struct record *sample)
{
    if (!space->peer)
        space->peer = session_create(peer, space);
    peer->sample = sample;
    peer->count = 0;
    peer->is_copy_too_short = false;
    dwfl_getthread_frames(space->peer, sample->tid, add_frame, peer);
}

void peer_end(struct capture *capture)
{
    for (struct space *space = capture->spaces; space; space = space->older)
        dwfl_end(TAKE(space->peer));
}

const char *peer_name(const struct space *space, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(space->peer, address);
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    if (name && offset < symbol.st_size)
        return name;
    Dwarf_Addr bias;
    Elf_Scn *section = dwfl_module_address_section(module, &address, &bias);
    Elf *elf = dwfl_module_getelf(module, &bias);
    GElf_Shdr header;
    size_t names;
    if (!section || !gelf_getshdr(section, &header) || elf_getshdrstrndx(elf, &names) < 0)
        return "?";
    return elf_strptr(elf, names, header.sh_name);
}
