#include "profiler/record.h"

#include <sys/sysmacros.h>

#include "base/cursor.h"
#include "base/macros.h"

enum {
    TRAILER_BYTES = 16 /* pid, tid and time end every record that is not a sample */
};

uint64_t record_sample_type(const struct record_format *format)
{
    uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    /* Asked for the period, a software event ignores its fixed one and samples every event. */
    return PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
           (format->period ? 0 : PERF_SAMPLE_PERIOD) | (format->has_stacks ? stacks : 0) |
           (format->has_cgroups ? PERF_SAMPLE_CGROUP : 0);
}

static enum sample_mode mode_of(uint16_t misc)
{
    switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
    case PERF_RECORD_MISC_USER:
        return SAMPLE_USER;
    case PERF_RECORD_MISC_KERNEL:
        return SAMPLE_KERNEL;
    case PERF_RECORD_MISC_GUEST_KERNEL:
    case PERF_RECORD_MISC_GUEST_USER:
        return SAMPLE_GUEST;
    default:
        return SAMPLE_ELSEWHERE;
    }
}

static void decode_task(struct cursor *body, struct record *out)
{
    out->pid = (pid_t)cursor_u32(body);
    out->tid = (pid_t)cursor_u32(body);
}

static void decode_chain(struct cursor *body, struct record_stacks *out)
{
    uint64_t count = cursor_u64(body);
    const uint64_t *chain = cursor_bytes(body, MIN(count, UINT16_MAX) * sizeof *chain);
    if (!chain || count == 0 || chain[0] != PERF_CONTEXT_KERNEL)
        return;
    out->kernel = chain + 1;
    while (out->kernel_count < count - 1 && out->kernel[out->kernel_count] < PERF_CONTEXT_MAX)
        out->kernel_count++;
}

static void decode_stacks(struct cursor *body, struct record_stacks *out)
{
    decode_chain(body, out);
    uint64_t abi = cursor_u64(body);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE)
        out->registers =
            cursor_bytes(body, sizeof(uint64_t) * (size_t)__builtin_popcountll(RECORD_REGISTERS));
    out->is_32_bit = abi == PERF_SAMPLE_REGS_ABI_32;
    uint64_t room = cursor_u64(body);
    out->copy = cursor_bytes(body, room);
    uint64_t used = room > 0 ? cursor_u64(body) : 0;
    out->copy_bytes = MIN(used, room);
    out->is_copy_full = room > 0 && used >= room;
}

static enum record_kind decode_sample(struct cursor *body, uint16_t misc,
                                      const struct record_format *format, struct record *out)
{
    out->sample.mode = mode_of(misc);
    out->sample.address = cursor_u64(body);
    decode_task(body, out);
    out->time_ns = (int64_t)cursor_u64(body);
    out->sample.weight = format->period ? format->period : cursor_u64(body);
    if (format->has_stacks)
        decode_stacks(body, &out->sample.stacks);
    out->sample.cgroup_id = format->has_cgroups ? cursor_u64(body) : 0;
    return RECORD_SAMPLE;
}

static struct file_identity decode_build_id(struct cursor *body)
{
    struct file_identity identity = {.build_id.size = cursor_u8(body)};
    cursor_bytes(body, 3);
    const void *bytes = cursor_bytes(body, sizeof identity.build_id.bytes);
    if (!bytes || identity.build_id.size > sizeof identity.build_id.bytes)
        return (struct file_identity){0};
    memcpy(identity.build_id.bytes, bytes, identity.build_id.size);
    return identity;
}

static struct file_identity decode_inode(struct cursor *body)
{
    uint32_t major = cursor_u32(body);
    uint32_t minor = cursor_u32(body);
    uint64_t inode = cursor_u64(body);
    cursor_u64(body); /* the generation, which /proc/PID/maps lacks */
    return (struct file_identity){.device = makedev(major, minor), .inode = inode};
}

static enum record_kind decode_map(struct cursor *body, uint16_t misc,
                                   const struct record_format *format, struct record *out)
{
    decode_task(body, out);
    out->map.start = cursor_u64(body);
    out->map.end = out->map.start + cursor_u64(body);
    out->map.offset = cursor_u64(body);
    bool has_build_id = format->has_build_ids && (misc & PERF_RECORD_MISC_MMAP_BUILD_ID);
    out->map.identity = has_build_id ? decode_build_id(body) : decode_inode(body);
    cursor_u64(body); /* protection and flags */
    out->map.path = cursor_text(body);
    return out->map.start < out->map.end ? RECORD_MAP : RECORD_OTHER;
}

static void decode_family(struct cursor *body, struct record *out)
{
    out->pid = (pid_t)cursor_u32(body);
    out->parent_pid = (pid_t)cursor_u32(body);
    out->tid = (pid_t)cursor_u32(body);
}

static enum record_kind decode_symbol(struct cursor *body, struct record *out)
{
    out->symbol.start = cursor_u64(body);
    out->symbol.size = cursor_u32(body);
    uint16_t type = cursor_u16(body);
    out->symbol.is_removed = cursor_u16(body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    out->symbol.name = cursor_text(body);
    return type == PERF_RECORD_KSYMBOL_TYPE_BPF ? RECORD_KERNEL_SYMBOL : RECORD_OTHER;
}

static enum record_kind decode_body(const struct perf_event_header *header, struct cursor *body,
                                    const struct record_format *format, struct record *out)
{
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return decode_sample(body, header->misc, format, out);
    case PERF_RECORD_MMAP2:
        return decode_map(body, header->misc, format, out);
    case PERF_RECORD_COMM:
        decode_task(body, out);
        return header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_OTHER;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_family(body, out);
        return header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    case PERF_RECORD_KSYMBOL:
        return decode_symbol(body, out);
    case PERF_RECORD_LOST:
        cursor_u64(body); /* the event's id */
        out->lost.count = cursor_u64(body);
        out->lost.until_ns = out->time_ns;
        return RECORD_GAP;
    case PERF_RECORD_LOST_SAMPLES:
        out->lost.count = cursor_u64(body);
        return RECORD_LOST_SAMPLES;
    case PERF_RECORD_THROTTLE:
        return RECORD_THROTTLE;
    case PERF_RECORD_UNTHROTTLE:
        return RECORD_UNTHROTTLE;
    default:
        return RECORD_OTHER;
    }
}

/*
 * Many kernels count the trailer of each earlier listener into a KSYMBOL record's size. It then
 * ends in whatever the ring held before, and its own trailer is found only behind its name.
 */
static size_t written_bytes(const struct perf_event_header *header)
{
    size_t name_at = sizeof *header + 2 * sizeof(uint64_t);
    if (header->type != PERF_RECORD_KSYMBOL || header->size < name_at)
        return header->size;
    size_t name_words = strnlen((const char *)header + name_at, header->size - name_at) / 8 + 1;
    return MIN(header->size, name_at + 8 * name_words + TRAILER_BYTES);
}

struct record record_decode(const struct perf_event_header *header,
                            const struct record_format *format)
{
    struct record record = {0};
    size_t trailer_bytes = header->type == PERF_RECORD_SAMPLE ? 0 : TRAILER_BYTES;
    size_t size = written_bytes(header);
    if (size < sizeof *header + trailer_bytes)
        return record;
    if (trailer_bytes)
        memcpy(&record.time_ns, (const char *)header + size - 8, 8);
    struct cursor body = cursor_over(header + 1, size - sizeof *header - trailer_bytes);
    enum record_kind kind = decode_body(header, &body, format, &record);
    record.kind = body.failed ? RECORD_OTHER : kind;
    return record;
}
