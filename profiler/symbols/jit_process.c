#include "profiler/symbols/jit_process.h"

#include "base/hash.h"
#include "base/search.h"
#include "host/clock.h"
#include "host/untrusted.h"
#include "profiler/symbols/perf_map.h"

enum {
    TAIL_BYTES = 256,
    ALLOCATION_BYTES = 16,
};

static size_t function_bytes(const struct jit_function *function)
{
    return sizeof *function + strlen(function->name) + ALLOCATION_BYTES;
}

void jit_process_drop_functions(struct jit_process *process)
{
    for (size_t i = 0; i < process->count; i++)
        free(process->functions[i].name);
    free(TAKE(process->functions));
    process->count = 0;
    process->bytes = 0;
}

static size_t first_ending_after(const struct jit_process *process, uint64_t address)
{
    return SEARCH_FIRST(i, process->count, process->functions[i].end > address);
}

static const struct jit_function *function_at(const struct jit_process *process, uint64_t address)
{
    size_t at = first_ending_after(process, address);
    bool is_there = at < process->count && process->functions[at].start <= address;
    return is_there ? &process->functions[at] : NULL;
}

static void functions_remove_under(const struct perf_map_line *line, void *context)
{
    struct jit_process *process = context;
    struct jit_function *functions = process->functions;
    size_t first = first_ending_after(process, line->start);
    size_t after = first;
    for (; after < process->count && functions[after].start < line->end; after++) {
        process->bytes -= function_bytes(&functions[after]);
        free(functions[after].name);
    }
    if (after > first)
        memmove(functions + first, functions + after, (process->count - after) * sizeof *functions);
    process->count -= after - first;
}

static bool function_keep(struct jit_process *process, int fd, const struct perf_map_line *line)
{
    const struct jit_function *known = function_at(process, line->start);
    if (known && known->offset == line->offset)
        return true;
    if (process->bytes >= JIT_MAX_PROCESS_BYTES)
        return false;
    functions_remove_under(line, process);
    CLEANUP(free) char *name = perf_map_name(fd, line);
    struct jit_function *grown =
        name ? reallocarray(process->functions, process->count + 1, sizeof *grown) : NULL;
    if (!grown)
        return false;
    process->functions = grown;
    size_t at = first_ending_after(process, line->start);
    memmove(grown + at + 1, grown + at, (process->count++ - at) * sizeof *grown);
    grown[at] = (struct jit_function){line->start, line->end, line->offset, TAKE(name)};
    process->bytes += function_bytes(&grown[at]);
    return true;
}

static bool was_written_by(const struct jit_process *process, uint64_t offset, int64_t time_ns)
{
    for (size_t i = 0; i < JIT_MARKS; i++)
        if (process->marks[i].time_ns <= time_ns && offset < process->marks[i].size_bytes)
            return true;
    return false;
}

bool jit_process_recall(const struct jit_process *process, struct jit_question *questions,
                        size_t count)
{
    bool is_all = true;
    for (size_t i = 0; i < count; i++) {
        const struct jit_point *point = &questions[i].point;
        const struct jit_function *function = function_at(process, point->address);
        questions[i].is_answered = function && point->time_ns <= process->read_ns &&
                                   was_written_by(process, function->offset, point->time_ns);
        is_all &= questions[i].is_answered;
    }
    return is_all;
}

const char *jit_process_answer(const struct jit_process *process,
                               const struct jit_question *question)
{
    const struct jit_function *function = function_at(process, question->point.address);
    return function && question->is_answered ? function->name : NULL;
}

static uint64_t tail_hash(int fd, uint64_t end)
{
    char tail[TAIL_BYTES];
    size_t size = MIN(sizeof tail, end);
    return untrusted_read(fd, end - size, tail, size) == 0 ? hash_bytes(tail, size, 0) : 0;
}

/* Whether it is the file that was read before, with nothing done to it but appending. */
static bool is_sequel(const struct jit_process *process, const struct jit_file *file)
{
    const struct stat *old = &process->info;
    const struct stat *new = &file->info;
    bool is_untouched = new->st_size ==
                        old->st_size &&memcmp(&new->st_mtim, &old->st_mtim, sizeof old->st_mtim) ==
                        0;
    return process->read_ns && new->st_dev == old->st_dev &&new->st_ino == old->st_ino &&
           (is_untouched || new->st_size > old->st_size) &&
           tail_hash(file->fd, process->read_bytes) == process->tail_hash;
}

static void start_over(struct jit_process *process)
{
    jit_process_drop_functions(process);
    *process = (struct jit_process){process->writer, .has_lost_lines = process->read_ns != 0};
}

static void mark_add(struct jit_process *process, const struct jit_file *file)
{
    struct jit_mark *marks = process->marks;
    if (marks[0].size_bytes == (uint64_t)file->info.st_size)
        return;
    memmove(marks + 1, marks, (JIT_MARKS - 1) * sizeof *marks);
    marks[0] = (struct jit_mark){jit_file_written_ns(file), (uint64_t)file->info.st_size};
}

/* `part` is all of the file that may be read. */
static void catch_up(struct jit_process *process, struct perf_map_part part)
{
    int64_t end = -ENODATA;
    if (process->count > 0 && process->read_bytes >= part.from) {
        part.from = process->read_bytes;
        end = perf_map_scan(&part, functions_remove_under, process);
    }
    /* With no functions there is nothing for a line to replace. */
    if (end < 0)
        jit_process_drop_functions(process);
    process->read_bytes = end < 0 ? part.to : (uint64_t)end;
}

static bool spot_answers(const struct jit_process *process, const struct perf_map_spot *spot,
                         int64_t time_ns)
{
    uint64_t since = spot->since || !process->has_lost_lines ? spot->since : spot->line.offset;
    return spot->is_named && (since == 0 || was_written_by(process, since, time_ns));
}

static void search(struct jit_process *process, const struct perf_map_part *part,
                   struct jit_question *questions, size_t count)
{
    CLEANUP(free) struct perf_map_spot *spots = calloc(count, sizeof *spots);
    if (!spots)
        return;
    size_t spot_count = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || questions[i].point.address != questions[i - 1].point.address)
            spots[spot_count++].address = questions[i].point.address;
    int64_t end = perf_map_find(part, spots, spot_count);
    if (end < 0)
        return;
    process->read_bytes = (uint64_t)end;
    if (process->bytes >= JIT_MAX_PROCESS_BYTES / 2)
        jit_process_drop_functions(process);
    const struct perf_map_spot *spot = spots;
    for (size_t i = 0; i < count; i++) {
        spot += spot->address != questions[i].point.address;
        bool is_kept = spot->is_named && function_keep(process, part->fd, &spot->line);
        questions[i].is_answered =
            is_kept && spot_answers(process, spot, questions[i].point.time_ns);
    }
}

static const struct jit_point *earliest_of(const struct jit_question *questions, size_t count)
{
    const struct jit_point *earliest = &questions[0].point;
    for (size_t i = 1; i < count; i++)
        if (questions[i].point.time_ns < earliest->time_ns)
            earliest = &questions[i].point;
    return earliest;
}

void jit_process_read(struct jit_process *process, struct jit_question *questions, size_t count,
                      bool may_search, int64_t deadline_ns)
{
    int64_t now_ns = clock_monotonic_ns();
    struct jit_file file;
    if (jit_file_open(earliest_of(questions, count), &process->writer, &file) < 0)
        return;
    CLEANUP(close) int fd = file.fd;
    if (!is_sequel(process, &file)) {
        if (!file.is_of_living)
            return;
        start_over(process);
    }
    uint64_t size = (uint64_t)file.info.st_size;
    struct perf_map_part part = {fd, size - MIN(size, JIT_MAX_MAP_BYTES), size, deadline_ns};
    process->has_lost_lines |= part.from > 0;
    process->info = file.info;
    process->read_ns = now_ns;
    mark_add(process, &file);
    catch_up(process, part);
    if (!jit_process_recall(process, questions, count) && may_search)
        search(process, &part, questions, count);
    process->tail_hash = tail_hash(fd, process->read_bytes);
}
