#include "profiler/symbols/build_search.h"

#include <fts.h>
#include <limits.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "host/untrusted.h"
#include "profiler/symbols/debug_file.h"
#include "profiler/symbols/layout.h"

DEFINE_CLEANUP(fts_close, FTS *)

struct search {
    struct build_files *builds;
    size_t count;
    size_t missing; /* two files for each build, at first */
};

static void path_keep(struct search *search, char **slot, const char *path)
{
    if (!*slot && (*slot = strdup(path)))
        search->missing--;
}

static void file_offer(struct search *search, const char *path)
{
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED;
    if (elf_open(&elf, untrusted_open(path)) < 0)
        return;
    for (size_t i = 0; i < search->count; i++) {
        struct build_files *build = &search->builds[i];
        if (!build_id_equal(&build->id, &elf.build_id))
            continue;
        if (layout_is_intact(&elf))
            path_keep(search, &build->binary, path);
        if (elf_section_of_type(&elf, SHT_SYMTAB))
            path_keep(search, &build->debug, path);
    }
}

static void tree_try(struct search *search, const char *folder)
{
    static const char *const endings[] = {"", ".debug"};
    for (size_t i = 0; i < 2 * search->count; i++) {
        struct build_id_text id = build_id_format(&search->builds[i / 2].id);
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/.build-id/%.2s/%s%s", folder, id.text, id.text + 2,
                 endings[i % 2]);
        file_offer(search, path);
    }
}

static void folder_walk(struct search *search, char *folder)
{
    CLEANUP(fts_close)
    FTS *walk =
        fts_open((char *[]){folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    for (int seen = 0; walk && search->missing > 0 && seen < BUILD_SEARCH_MAX_ENTRIES; seen++) {
        FTSENT *entry = fts_read(walk);
        if (!entry)
            return;
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            file_offer(search, entry->fts_path);
        else if (entry->fts_info == FTS_D && entry->fts_level >= BUILD_SEARCH_MAX_DEPTH)
            fts_set(walk, entry, FTS_SKIP);
    }
}

void build_search(struct build_files *builds, size_t count, char *const *folders,
                  size_t folder_count)
{
    struct search search = {builds, count, 2 * count};
    for (size_t i = 0; i < folder_count; i++)
        tree_try(&search, folders[i]);
    tree_try(&search, DEBUG_FOLDER);
    for (size_t i = 0; i < folder_count; i++)
        folder_walk(&search, folders[i]);
}
