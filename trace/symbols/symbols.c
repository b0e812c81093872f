/*
 * Finds a module's files and reads their symbol tables. It uses libelf and libdw without libdwfl,
 * which would ask debuginfod servers and searches the whole table for each address.
 */
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "trace/base/order.h"
#include "trace/symbols/internal.h"

#define DEBUG_ROOT "/usr/lib/debug"

enum { LONGEST_BUILD_ID = 64, MOST_INFLATED_SIZE = 512 << 10 };

enum { INFLATED_BYTE_EFFORT = 2, CHECKED_BYTES_PER_EFFORT = 4 };

struct elf_file {
    int file;
    Elf *elf; /* NULL if the file is not open */
};

size_t symbols_lower_bound(const struct symbol_query *query, uint64_t address)
{
    size_t low = 0, high = query->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (query->symbols[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool symbols_take_effort(const struct symbol_query *query, uint64_t effort)
{
    struct symbol_effort *limit = query->effort;
    if (limit && effort > limit->left) {
        limit->was_short = true;
        return false;
    }
    if (limit)
        limit->left -= effort;
    return true;
}

static void elf_close(struct elf_file *file)
{
    if (file->elf) {
        elf_end(file->elf);
        close(file->file);
    }
    file->elf = NULL;
}

static __attribute__((format(printf, 2, 3))) bool elf_open(struct elf_file *file,
                                                           const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        (file->file = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return false;
    file->elf = elf_begin(file->file, ELF_C_READ_MMAP, NULL);
    if (!file->elf)
        close(file->file);
    else if (elf_kind(file->elf) != ELF_K_ELF)
        elf_close(file);
    return file->elf != NULL;
}

static bool has_build_id(const struct symbol_query *query, Elf *elf)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    return size > 0 ? (size_t)size == query->build_id_size && memcmp(id, query->build_id, size) == 0
                    : query->build_id_size == 0;
}

/* Closes a debug file that is another build's. Without a build id, the link's checksum tells. */
static bool keep_if_matching(const struct symbol_query *query, struct elf_file *debug,
                             GElf_Word checksum)
{
    size_t size;
    const void *bytes = query->build_id_size ? NULL : elf_rawfile(debug->elf, &size);
    if (!has_build_id(query, debug->elf) ||
        (bytes && (!symbols_take_effort(query, size / CHECKED_BYTES_PER_EFFORT) ||
                   crc32_z(0, bytes, size) != checksum)))
        elf_close(debug);
    return debug->elf != NULL;
}

static bool find_by_build_id(const struct symbol_query *query, struct elf_file *debug)
{
    char id[2 * LONGEST_BUILD_ID + 1];
    if (query->build_id_size < 2 || query->build_id_size > LONGEST_BUILD_ID)
        return false;
    for (size_t i = 0; i < query->build_id_size; i++)
        sprintf(id + 2 * i, "%02x", query->build_id[i]);
    return elf_open(debug, DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2) &&
           keep_if_matching(query, debug, 0);
}

/* Looks where gdb does. */
static bool find_by_link(const struct symbol_query *query, Elf *elf, struct elf_file *debug)
{
    static const char *const folders[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(elf, &checksum);
    int folder = basename(query->path) - query->path;
    for (size_t i = 0; name && i < COUNT_OF(folders); i++)
        if (elf_open(debug, "%s%.*s%s%s", folders[i][0], folder, query->path, folders[i][1],
                     name) &&
            keep_if_matching(query, debug, checksum))
            return true;
    return false;
}

/* libdw inflates all compressed sections at once, and every call path goes through glibc. */
static uint64_t inflated_size(Elf *elf)
{
    uint64_t size = 0;
    GElf_Chdr compression;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getchdr(section, &compression))
            size += compression.ch_size;
    return size;
}

static Dwarf *open_dwarf(const struct symbol_query *query, Elf *elf)
{
    return elf && symbols_take_effort(query, inflated_size(elf) * INFLATED_BYTE_EFFORT)
               ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
               : NULL;
}

static trace_status name_symbols_in(const void *context, const struct table_symbol *function)
{
    const struct symbol_query *query = context;
    const GElf_Sym *entry = &function->entry;
    if (entry->st_shndx == SHN_UNDEF)
        return TRACE_OK;
    struct symbol_frame named = SYMBOL_UNKNOWN_FRAME;
    for (size_t i = symbols_lower_bound(query, entry->st_value);
         i < query->count && query->symbols[i].address - entry->st_value < entry->st_size; i++) {
        struct symbol *symbol = &query->symbols[i];
        if (symbol->frames.count == 0)
            TRACE_TRY(array_push(&symbol->frames, SYMBOL_UNKNOWN_FRAME));
        /* Debug information gives a static C++ function neither its scope nor its linker's name. */
        struct symbol_frame *frame = &symbol->frames.items[0];
        if (frame->name != SYMBOL_NO_TEXT && (frame->linkage_name != SYMBOL_NO_TEXT ||
                                              strncmp(table_symbol_name(function), "_Z", 2) != 0))
            continue;
        if (named.name == SYMBOL_NO_TEXT)
            TRACE_TRY(symbols_name_frame(query->texts, table_symbol_name(function), NULL, &named));
        frame->name = named.name;
        frame->linkage_name = named.linkage_name;
    }
    return TRACE_OK;
}

static bool is_symbol_table(Elf_Scn *section, GElf_Shdr *header)
{
    return gelf_getshdr(section, header) &&
           (header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM);
}

static uint64_t size_of_tables(Elf *elf)
{
    uint64_t size = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        size += is_symbol_table(section, &header) ? header.sh_size : 0;
    return size;
}

bool symbols_afford_tables(const struct symbol_query *query, const struct symbol_files *files)
{
    return symbols_take_effort(query, size_of_tables(files->module) + size_of_tables(files->debug));
}

static trace_status visit_tables(Elf *elf, function_visitor *visit, const void *context)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!is_symbol_table(section, &header))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        struct table_symbol symbol = {.elf = elf, .names = header.sh_link};
        for (int i = 0; data && gelf_getsym(data, i, &symbol.entry); i++)
            if (GELF_ST_TYPE(symbol.entry.st_info) == STT_FUNC)
                TRACE_TRY(visit(context, &symbol));
    }
    return TRACE_OK;
}

trace_status symbols_visit_functions(const struct symbol_files *files, function_visitor *visit,
                                     const void *context)
{
    TRACE_TRY(visit_tables(files->module, visit, context));
    return visit_tables(files->debug, visit, context);
}

trace_status symbols_describe(const struct symbol_query *query, const struct symbol_files *files,
                              struct symbol_entries *entries)
{
    if (files->dwarf)
        TRACE_TRY(symbols_read_dwarf(query, files->dwarf, entries));
    TRACE_TRY(symbols_visit_functions(files, name_symbols_in, query));
    return symbols_name_the_rest(query, files->module);
}

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct symbol *)left)->address, ((const struct symbol *)right)->address);
}

trace_status symbols_look_up(const struct symbol_query *query, const struct symbol_files *files,
                             struct symbol_lookup *lookup)
{
    array_sort(&lookup->symbols, compare_symbols);
    lookup->query = *query;
    lookup->query.symbols = lookup->symbols.items;
    lookup->query.count = lookup->symbols.count;
    TRACE_TRY(allocate_items(lookup->entries, lookup->symbols.count));
    return lookup->symbols.count ? symbols_describe(&lookup->query, files, lookup->entries)
                                 : TRACE_OK;
}

void symbols_free_lookup(struct symbol_lookup *lookup)
{
    for (size_t i = 0; i < lookup->symbols.count; i++)
        array_free(&lookup->symbols.items[i].frames);
    array_free(&lookup->symbols);
    free(lookup->entries);
}

static trace_status read_files(const struct symbol_query *query, const struct symbol_files *files)
{
    struct symbol_entries *entries = NULL;
    if (files->dwarf)
        TRACE_TRY(allocate_items(entries, query->count));
    trace_status status = symbols_describe(query, files, entries);
    if (status == TRACE_OK && entries && !symbols_lacked_effort(query))
        status = symbols_find_routes(query, files, entries);
    free(entries);
    return status;
}

trace_status symbols_resolve(const struct symbol_query *query, enum symbol_file_state *state)
{
    struct elf_file module = {0}, debug = {0};
    elf_version(EV_CURRENT);
    *state = !elf_open(&module, "%s", query->path) ? SYMBOL_FILE_MISSING
             : has_build_id(query, module.elf)     ? SYMBOL_FILE_FOUND
                                                   : SYMBOL_FILE_REBUILT;
    if (*state != SYMBOL_FILE_FOUND)
        elf_close(&module);
    Dwarf *dwarf = open_dwarf(query, module.elf);
    bool is_of_system = !dwarf && find_by_build_id(query, &debug);
    if (is_of_system ? !query->saves_memory || inflated_size(debug.elf) <= MOST_INFLATED_SIZE
                     : !dwarf && module.elf && find_by_link(query, module.elf, &debug))
        dwarf = open_dwarf(query, debug.elf);
    trace_status status = read_files(query, &(struct symbol_files){module.elf, debug.elf, dwarf});
    if (*state == SYMBOL_FILE_FOUND && symbols_lacked_effort(query))
        *state = SYMBOL_FILE_PARTLY_READ;
    if (query->effort) {
        query->effort->was_short = false;
        map_free(&query->effort->paid_tables);
    }
    dwarf_end(dwarf);
    elf_close(&module);
    elf_close(&debug);
    return status;
}

struct function_list {
    uint64_t bias;
    struct map *names;
};

/* An undefined function has an address too if the program takes that of its PLT entry. */
static trace_status list_function(const void *context, const struct table_symbol *function)
{
    const struct function_list *list = context;
    return function->entry.st_value ? map_put(list->names, list->bias + function->entry.st_value,
                                              (uintptr_t)table_symbol_name(function))
                                    : TRACE_OK;
}

trace_status symbols_list_functions(const char *path, uint64_t bias, struct map *names)
{
    struct elf_file module = {0};
    elf_version(EV_CURRENT);
    if (!elf_open(&module, "%s", path))
        return TRACE_OK;
    trace_status status =
        visit_tables(module.elf, list_function, &(struct function_list){bias, names});
    close(module.file);
    return status;
}
