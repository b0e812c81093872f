/*
 * Finds the source lines and inlined functions of addresses in DWARF debug information. It walks
 * each compilation unit that holds a wanted address, and in it only the functions that do.
 */
#include <dwarf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/symbols/internal.h"

enum { MAX_NESTING = 512 };

/* With their share of a trace's definitions. A text is held there and here. */
enum { INLINED_FRAME_COST = 160, TEXT_COST = 200, TEXT_COPIES = 2 };

/* Of a unit's first entry, of each range of its code, and of decoding and sorting its lines. */
enum { UNIT_EFFORT = 256, RANGE_EFFORT = 32, LINE_BYTE_EFFORT = 8 };

struct compilation_unit {
    const struct symbol_query *query;
    struct symbol_entries *entries;
    Dwarf_Die die;
    Dwarf_Files *files;
    const char *folder;
    bool walks_all; /* every scope, and not only those whose code holds an address */
};

/* An entry, and where it is. */
struct scope {
    Dwarf_Die die;
    Dwarf_Die *function; /* the outermost around it, or NULL */
    unsigned depth;
    bool is_wanted;            /* its function holds an address */
    struct symbol_frame frame; /* of a function, once `is_described` */
    bool is_described;
};

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static trace_status intern_file(const struct compilation_unit *unit, const char *name,
                                uint32_t *number)
{
    char path[PATH_MAX];
    if (name && name[0] != '/' && unit->folder && unit->folder[0] == '/' &&
        snprintf(path, sizeof path, "%s/%s", unit->folder, name) < (int)sizeof path)
        name = path;
    return symbols_intern(unit->query->texts, name, number);
}

static trace_status describe_function(const struct compilation_unit *unit, struct scope *scope)
{
    struct symbol_frame *frame = &scope->frame;
    int line;
    scope->is_described = true;
    *frame = SYMBOL_UNKNOWN_FRAME;
    frame->declared_line = dwarf_decl_line(&scope->die, &line) == 0 ? line : 0;
    TRACE_TRY(intern_file(unit, symbols_declaring_file(&scope->die), &frame->declared_file));
    return symbols_name_entry(unit->query->texts, &scope->die, scope->function, frame);
}

/* An inlined function adds a frame, and gives the one before the line of its call. */
static trace_status add_frame(const struct compilation_unit *unit, struct scope *scope,
                              size_t index)
{
    struct symbol *symbol = &unit->query->symbols[index];
    Dwarf_Die *die = &scope->die;
    struct symbol_entries *entries = &unit->entries[index];
    struct pool *texts = unit->query->texts;
    bool is_inlined = dwarf_tag(die) != DW_TAG_subprogram;
    if (is_inlined && entries->is_cut)
        return TRACE_OK;
    uint64_t cost = INLINED_FRAME_COST;
    size_t known = texts->list.count;
    if (!scope->is_described && !(is_inlined && unit->query->room->was_short))
        TRACE_TRY(describe_function(unit, scope));
    for (; known < texts->list.count; known++)
        cost += TEXT_COST + TEXT_COPIES * texts->list.items[known].size;
    if (!is_inlined) {
        symbol->frames.count = 0;
        entries->function = *die;
        entries->is_cut = false;
    } else if (symbol->frames.count) {
        struct symbol_frame *caller = &symbol->frames.items[symbol->frames.count - 1];
        /* clang makes two functions of one construct. */
        if (scope->is_described && caller->name == scope->frame.name && symbols_is_outlined(die))
            return TRACE_OK;
        Dwarf_Word file = number_attribute(die, DW_AT_call_file);
        caller->line = number_attribute(die, DW_AT_call_line);
        if (caller->line && unit->files)
            TRACE_TRY(
                intern_file(unit, dwarf_filesrc(unit->files, file, NULL, NULL), &caller->file));
    }
    entries->is_cut = is_inlined && !symbol_room_take(unit->query->room, cost);
    return entries->is_cut ? TRACE_OK : array_push(&symbol->frames, scope->frame);
}

/* Of several rows at one address libdw finds the last. flang starts with rows that have no line. */
static Dwarf_Line *first_row_in(Dwarf_Die *unit, uint64_t address, uint64_t end)
{
    Dwarf_Lines *rows;
    size_t count, low = 0;
    Dwarf_Addr found;
    int line;
    if (dwarf_getsrclines(unit, &rows, &count) != 0)
        return NULL;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (dwarf_lineaddr(dwarf_onesrcline(rows, middle), &found) == 0 && found < address)
            low = middle + 1;
        else
            high = middle;
    }
    for (bool is_end; low < count; low++) {
        Dwarf_Line *row = dwarf_onesrcline(rows, low);
        if (dwarf_lineaddr(row, &found) != 0 || found >= end)
            break;
        if (dwarf_lineendsequence(row, &is_end) == 0 && !is_end && dwarf_lineno(row, &line) == 0 &&
            line > 0)
            return row;
    }
    return NULL;
}

static bool starts_outlined(Dwarf_Die *function, uint64_t address, Dwarf_Addr *end)
{
    Dwarf_Addr base, start;
    return function->addr && dwarf_ranges(function, 0, &base, &start, end) > 0 &&
           start == address && symbols_is_outlined(function);
}

/* The first row of an outlined function is its pragma, whatever else starts at that address. */
static trace_status add_line(const struct compilation_unit *unit, struct scope *scope, size_t index)
{
    struct symbol *symbol = &unit->query->symbols[index];
    Dwarf_Addr end = 0;
    bool is_pragma = starts_outlined(&unit->entries[index].function, symbol->address, &end);
    if (is_pragma) {
        symbol->frames.count = 1;
        unit->entries[index].is_cut = false;
    }
    Dwarf_Line *found = is_pragma ? first_row_in(&scope->die, symbol->address, end)
                                  : dwarf_getsrc_die(&scope->die, symbol->address);
    int line;
    if (unit->entries[index].is_cut || !found || dwarf_lineno(found, &line) != 0 || line <= 0)
        return TRACE_OK;
    if (symbol->frames.count == 0)
        TRACE_TRY(array_push(&symbol->frames, SYMBOL_UNKNOWN_FRAME));
    struct symbol_frame *frame = &symbol->frames.items[symbol->frames.count - 1];
    frame->line = line;
    return intern_file(unit, dwarf_linesrc(found, NULL, NULL), &frame->file);
}

static trace_status check_found(const struct compilation_unit *unit, struct scope *scope,
                                size_t index)
{
    scope->is_wanted |= !unit->entries[index].function.addr;
    return TRACE_OK;
}

typedef trace_status symbol_visitor(const struct compilation_unit *unit, struct scope *scope,
                                    size_t index);

/* Visits the symbols that a scope's code holds, unless `visit` is NULL, and counts them. */
static trace_status visit_symbols(const struct compilation_unit *unit, struct scope *scope,
                                  symbol_visitor *visit, size_t *count)
{
    const struct symbol_query *query = unit->query;
    Dwarf_Addr base, start, end;
    *count = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&scope->die, next, &base, &start, &end)) > 0;) {
        if (!visit && !symbols_take_effort(query, RANGE_EFFORT))
            break;
        if (start == 0)
            continue; /* The linker has discarded this copy. */
        for (size_t i = symbols_lower_bound(query, start);
             i < query->count && query->symbols[i].address < end; i++, ++*count)
            if (visit)
                TRACE_TRY(visit(unit, scope, i));
    }
    return TRACE_OK;
}

uint64_t symbols_call_address(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    unsigned after = dwarf_tag(die) == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
    if (dwarf_formaddr(dwarf_attr(die, after, &attribute), &address) == 0 && address)
        return address - 1;
    return dwarf_formaddr(dwarf_attr(die, DW_AT_call_pc, &attribute), &address) == 0 ? address : 0;
}

static void note_call(const struct compilation_unit *unit, Dwarf_Die *die)
{
    uint64_t address = symbols_call_address(die);
    size_t index = symbols_lower_bound(unit->query, address);
    if (index < unit->query->count && unit->query->symbols[index].address == address)
        unit->entries[index].call = *die;
}

static trace_status walk(const struct compilation_unit *unit, struct scope *parent);

static trace_status visit_entry(const struct compilation_unit *unit, struct scope *scope)
{
    int tag = dwarf_tag(&scope->die);
    size_t held;
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
        TRACE_TRY(visit_symbols(unit, scope, add_frame, &held));
        scope->is_wanted = held;
        if (!scope->function)
            scope->function = &scope->die;
        return held || (unit->walks_all && tag == DW_TAG_subprogram) ? walk(unit, scope) : TRACE_OK;
    case DW_TAG_call_site:
    case DW_TAG_GNU_call_site:
        if (scope->is_wanted)
            note_call(unit, &scope->die);
        return TRACE_OK;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subroutine_type:
        return unit->walks_all ? walk(unit, scope) : TRACE_OK;
    default:
        return walk(unit, scope);
    }
}

static trace_status walk(const struct compilation_unit *unit, struct scope *parent)
{
    Dwarf_Die die;
    if (parent->depth == MAX_NESTING || dwarf_child(&parent->die, &die) != 0)
        return TRACE_OK;
    do {
        struct scope scope = {die, parent->function, parent->depth + 1, parent->is_wanted,
                              .is_described = false};
        TRACE_TRY(visit_entry(unit, &scope));
    } while (dwarf_siblingof(&die, &die) == 0);
    return TRACE_OK;
}

/* `split` is the unit's entry in a .dwo file, if it has one. */
static trace_status read_unit(struct compilation_unit *unit, const Dwarf_Die *split)
{
    struct scope whole = {.die = unit->die}, root = {.die = split->addr ? *split : unit->die};
    size_t held;
    unit->folder = symbols_text_attribute(&unit->die, DW_AT_comp_dir);
    if (dwarf_getsrcfiles(&unit->die, &unit->files, NULL) != 0)
        unit->files = NULL;
    unit->walks_all = false;
    TRACE_TRY(walk(unit, &root));
    /* Functions nest in scopes whose code does not hold theirs, such as Fortran's and lambdas. */
    TRACE_TRY(visit_symbols(unit, &whole, check_found, &held));
    unit->walks_all = whole.is_wanted;
    if (unit->walks_all)
        TRACE_TRY(walk(unit, &root));
    return visit_symbols(unit, &whole, add_line, &held);
}

static uint64_t size_of_entries(Dwarf_Die *unit)
{
    Dwarf_Off start = dwarf_dieoffset(unit) - dwarf_cuoffset(unit), end;
    return dwarf_nextcu(dwarf_cu_getdwarf(unit->cu), start, &end, NULL, NULL, NULL, NULL) == 0
               ? end - start
               : 0;
}

/* libdw tells that only by decoding the table. One of 64 bits counts as all the rest. */
static uint64_t size_of_lines(Dwarf *dwarf, Dwarf_Die *unit)
{
    Elf *elf = dwarf_getelf(dwarf);
    uint64_t start = number_attribute(unit, DW_AT_stmt_list);
    uint32_t size;
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data =
            name && strcmp(name, ".debug_line") == 0 ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && start < data->d_size && data->d_size - start >= sizeof size) {
            memcpy(&size, (const char *)data->d_buf + start, sizeof size);
            return earlier(size, data->d_size - start);
        }
    }
    return 0;
}

static bool affords_unit(const struct symbol_query *query, Dwarf *dwarf, Dwarf_Die *unit,
                         Dwarf_Die *split)
{
    if (!query->effort)
        return true;
    struct map *paid = &query->effort->paid_tables;
    uint64_t effort = size_of_entries(split->addr ? split : unit);
    if (map_get(paid, (uintptr_t)unit->cu) == MAP_ABSENT)
        effort += size_of_lines(dwarf, unit) * LINE_BYTE_EFFORT;
    if (!symbols_take_effort(query, effort))
        return false;
    (void)map_put(paid, (uintptr_t)unit->cu, 0); /* or else it is paid again */
    return true;
}

trace_status symbols_read_dwarf(const struct symbol_query *query, Dwarf *dwarf,
                                struct symbol_entries *entries)
{
    struct compilation_unit unit = {.query = query, .entries = entries};
    uint8_t type;
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(dwarf, next, &next, NULL, &type, &unit.die, NULL) == 0 &&
         symbols_take_effort(query, UNIT_EFFORT);) {
        size_t held = 0;
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            TRACE_TRY(visit_symbols(&unit, &(struct scope){.die = unit.die}, NULL, &held));
        if (held == 0)
            continue;
        Dwarf_Die split = {0};
        if (type == DW_UT_skeleton)
            dwarf_cu_info(next, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        if (affords_unit(query, dwarf, &unit.die, &split))
            TRACE_TRY(read_unit(&unit, &split));
    }
    return TRACE_OK;
}
