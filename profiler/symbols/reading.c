#include "profiler/symbols/reading.h"

#include "host/clock.h"
#include "profiler/symbols/debug_file.h"

#define DEBUG_FILE_RETRY_NS (600 * NS_PER_SEC)

void file_reading_destroy(struct file_reading *reading)
{
    if (!reading)
        return;
    free(reading->wanted.values);
    symbol_table_deinit(&reading->symbols);
    free(reading);
}

static int read_names(struct file_reading *reading, const struct elf *binary, pid_t tid)
{
    CLEANUP(elf_close) struct elf debug = ELF_CLOSED;
    bool has_debug_file = !elf_section_of_type(binary, SHT_SYMTAB) &&
                          debug_file_open(binary, reading->path, tid, &debug) == 0;
    const struct elf *source = has_debug_file ? &debug : binary;
    int64_t count = functions_read(binary, source, reading->wanted, &reading->symbols);
    if (count < 0)
        return (int)count;
    if (!elf_section_of_type(source, SHT_SYMTAB))
        reading->symbols.doubt_ns = clock_monotonic_ns() + DEBUG_FILE_RETRY_NS;
    reading->file_symbol_count = (uint64_t)count;
    return 0;
}

static int visit(struct file_reading *reading, const struct reached_file *file)
{
    reading->stamp = file->stamp;
    reading->is_still_mapped = file->is_still_mapped;
    if (file_stamp_equal(&reading->stamp, &reading->known_stamp))
        return 0;
    int status = read_names(reading, &file->elf, file->tid);
    return status < 0 ? status : file_confirm(file);
}

void file_reading_run(struct file_reading *reading)
{
    struct wanted_file wanted = {reading->path, reading->identity, reading->is_vdso,
                                 reading->witness};
    struct reached_file file;
    int status = file_reach(&wanted, &file);
    reading->status = status < 0 ? status : visit(reading, &file);
    elf_close(&file.elf);
}
