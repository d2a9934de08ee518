#include "profiler/symbols/entries.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "model/profile.h"
#include "profiler/symbols/demangle.h"

enum {
    MAX_SYMBOLS = 8 << 20,
    MAX_NAME_BYTES = 512 << 20,
    BATCH_SYMBOLS = 1024,
    VERSION_IS_HIDDEN = 0x8000,
};

typedef void symbol_visit_fn(const Elf64_Sym *symbol, uint64_t number, const char *name,
                             void *context);

struct search {
    const struct elf *binary;
    const char *name;
    char word[64]; /* a part of `name` that any mangled form of it has too */
    struct suggestion *nearest;
    struct entries found;
};

static void symbols_visit(const struct elf *elf, const Elf64_Shdr *table, symbol_visit_fn *visit,
                          void *context)
{
    const Elf64_Shdr *strings = table ? elf_section(elf, table->sh_link) : NULL;
    CLEANUP(free) char *names = strings ? elf_load(elf, strings, MAX_NAME_BYTES) : NULL;
    uint64_t total = names ? MIN(elf_symbol_count(elf, table), MAX_SYMBOLS) : 0;
    Elf64_Sym batch[BATCH_SYMBOLS];
    for (uint64_t first = 0; first < total; first += BATCH_SYMBOLS) {
        size_t count = MIN(total - first, BATCH_SYMBOLS);
        if (elf_read_symbols(elf, table, first, count, batch) < 0)
            return;
        for (size_t i = 0; i < count; i++)
            if (batch[i].st_name < strings->sh_size)
                visit(&batch[i], first + i, names + batch[i].st_name, context);
    }
}

/* The last identifier before any parameters. Operators and much of std:: are abbreviated. */
static void word_find(const char *name, char *out, size_t size)
{
    size_t end = strcspn(name, "(<[{.");
    size_t start = end;
    while (start > 0 && (isalnum((unsigned char)name[start - 1]) || name[start - 1] == '_'))
        start--;
    bool is_spelled_out = !strstr(name, "operator") && !text_starts_with(name, "std::");
    text_copy(out, is_spelled_out ? MIN(size, end - start + 1) : 1, name + start);
}

/* The parts that the compiler splits off, `.cold` and `.part.0`, are not entered by each call. */
static bool is_whole_copy(const char *suffix)
{
    return !strstr(suffix, ".cold") && !strstr(suffix, ".part");
}

/* Where the parameters of a demangled name begin, or its length if it has none. */
static size_t length_before_parameters(const char *shown)
{
    const char *next = strrchr(shown, ')');
    for (int depth = 0; next && next > shown; next--)
        if ((depth += (*next == ')') - (*next == '(')) == 0)
            return strstr(next, ")::") ? strlen(shown) : (size_t)(next - shown);
    return strlen(shown);
}

static bool is_called(struct search *search, char *shown)
{
    if (strcmp(shown, search->name) == 0)
        return true;
    char *suffix = strstr(shown, " [clone .");
    if (!suffix && !strchr(shown, '('))
        suffix = strchr(shown, '.');
    if (suffix && !is_whole_copy(suffix))
        return false;
    if (suffix)
        *suffix = '\0';
    if (strcmp(shown, search->name) == 0)
        return true;
    size_t bare_length = length_before_parameters(shown);
    bool is_bare = strlen(search->name) == bare_length && !memcmp(shown, search->name, bare_length);
    if (!strchr(search->name, '('))
        shown[bare_length] = '\0';
    return is_bare;
}

/* Who leaves out a namespace or a module is as near as can be. */
static void name_offer(struct search *search, const char *shown)
{
    size_t lead = strlen(shown) - MIN(strlen(shown), strlen(search->name));
    if (lead > 0 && shown[lead - 1] == ':' && strcasecmp(shown + lead, search->name) == 0) {
        TEXT_COPY(search->nearest->best, shown);
        search->nearest->distance = 0;
    } else {
        suggestion_offer(search->nearest, shown);
    }
}

static bool symbol_matches(struct search *search, const char *symbol)
{
    if (!search->nearest && !strstr(symbol, search->word))
        return false;
    char bare[PROFILE_MAX_NAME + 1];
    char shown[PROFILE_MAX_NAME + 1];
    text_copy(bare, MIN(sizeof bare, strcspn(symbol, "@") + 1), symbol);
    if (!demangle(bare, shown, sizeof shown))
        TEXT_COPY(shown, bare);
    if (strcmp(bare, search->name) == 0 || is_called(search, shown))
        return true;
    if (search->nearest)
        name_offer(search, shown);
    return false;
}

static void entries_add(struct entries *entries, uint64_t offset)
{
    for (size_t i = 0; i < entries->count; i++)
        if (entries->offsets[i] == offset)
            return;
    if (entries->count < MAX_ENTRIES)
        entries->offsets[entries->count++] = offset;
    else
        entries->has_more = true;
}

static void on_symbol(const Elf64_Sym *symbol, uint64_t number UNUSED, const char *name,
                      void *context)
{
    struct search *search = context;
    int type = ELF64_ST_TYPE(symbol->st_info);
    bool is_code =
        type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol->st_size > 0);
    uint64_t offset;
    if (!is_code || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS ||
        !elf_code_offset(search->binary, symbol->st_value, &offset) ||
        !symbol_matches(search, name))
        return;
    if (type == STT_GNU_IFUNC)
        search->found.is_indirect = true;
    else
        entries_add(&search->found, offset);
}

struct versions {
    const char *name;
    const Elf64_Versym *of_symbols;
    uint64_t count;
    bool has_old;
    bool has_current;
};

static void on_export(const Elf64_Sym *symbol, uint64_t number, const char *name, void *context)
{
    struct versions *versions = context;
    if (symbol->st_shndx == SHN_UNDEF || number >= versions->count ||
        strcmp(name, versions->name) != 0)
        return;
    bool is_old = versions->of_symbols[number] & VERSION_IS_HIDDEN;
    versions->has_old |= is_old;
    versions->has_current |= !is_old;
}

/* glibc keeps a step() and an advance() for old programs, which would hide that ours is missing. */
static bool is_withdrawn(const struct elf *binary, const char *name)
{
    const Elf64_Shdr *section = elf_section_of_type(binary, SHT_GNU_versym);
    CLEANUP(free) Elf64_Versym *all = elf_load(binary, section, MAX_SYMBOLS * sizeof *all);
    struct versions versions = {name, all, .count = all ? section->sh_size / sizeof *all : 0};
    symbols_visit(binary, elf_section_of_type(binary, SHT_DYNSYM), on_export, &versions);
    return versions.has_old && !versions.has_current;
}

struct entries entries_find(const struct elf *binary, const struct elf *source, const char *name,
                            struct suggestion *nearest)
{
    struct search search = {.binary = binary, .name = name, .nearest = nearest};
    word_find(name, search.word, sizeof search.word);
    const Elf64_Shdr *table = elf_section_of_type(source, SHT_SYMTAB);
    symbols_visit(source, table ? table : elf_section_of_type(source, SHT_DYNSYM), on_symbol,
                  &search);
    return search.found.count > 0 && is_withdrawn(binary, name) ? (struct entries){0}
                                                                : search.found;
}

static void on_import(const Elf64_Sym *symbol, uint64_t number UNUSED, const char *name,
                      void *is_any)
{
    static const char *const leads[] = {"dlopen", "dlmopen",     "execl",
                                        "execv",  "fexecve",     "popen",
                                        "system", "posix_spawn", "Py_BytesMain"};
    for (size_t i = 0; symbol->st_shndx == SHN_UNDEF && i < ARRAY_SIZE(leads); i++)
        *(bool *)is_any |= text_starts_with(name, leads[i]);
}

bool entries_may_come_later(const struct elf *program)
{
    bool is_any = false;
    symbols_visit(program, elf_section_of_type(program, SHT_DYNSYM), on_import, &is_any);
    return is_any;
}
