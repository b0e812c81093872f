/*
 * Finds the source lines and inlined functions of addresses in DWARF debug information. It walks
 * each compilation unit that holds a wanted address once.
 */
#include <dwarf.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

#include "trace/symbols/internal.h"

enum { MAX_NESTING = 512 };

struct compilation_unit {
    const struct symbol_query *query;
    Dwarf_Die die;
    Dwarf_Files *files;
    const char *folder;
};

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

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

/* dwarf_decl_file() aborts on split debug information in elfutils 0.188. */
static const char *declaring_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, number, NULL, NULL);
}

static trace_status describe_function(const struct compilation_unit *unit, Dwarf_Die *die,
                                      struct symbol_frame *frame)
{
    const char *linkage_name = text_attribute(die, DW_AT_linkage_name);
    if (!linkage_name)
        linkage_name = text_attribute(die, DW_AT_MIPS_linkage_name);
    int line;
    *frame = SYMBOL_UNKNOWN_FRAME;
    frame->declared_line = dwarf_decl_line(die, &line) == 0 ? line : 0;
    TRACE_TRY(intern_file(unit, declaring_file(die), &frame->declared_file));
    return symbols_name_frame(unit->query->texts, linkage_name, text_attribute(die, DW_AT_name),
                              frame);
}

/* An inlined function adds a frame, and gives the one before the line of its call. */
static trace_status add_frame(const struct compilation_unit *unit, Dwarf_Die *die,
                              struct symbol *symbol)
{
    struct symbol_frame frame;
    TRACE_TRY(describe_function(unit, die, &frame));
    if (dwarf_tag(die) == DW_TAG_subprogram) {
        symbol->frames.count = 0;
    } else if (symbol->frames.count) {
        struct symbol_frame *caller = &symbol->frames.items[symbol->frames.count - 1];
        Dwarf_Word file = number_attribute(die, DW_AT_call_file);
        caller->line = number_attribute(die, DW_AT_call_line);
        if (caller->line && unit->files)
            TRACE_TRY(
                intern_file(unit, dwarf_filesrc(unit->files, file, NULL, NULL), &caller->file));
    }
    return array_push(&symbol->frames, frame);
}

static trace_status add_line(const struct compilation_unit *unit, Dwarf_Die *die,
                             struct symbol *symbol)
{
    Dwarf_Line *found = dwarf_getsrc_die(die, symbol->address);
    int line;
    if (!found || dwarf_lineno(found, &line) != 0 || line <= 0)
        return TRACE_OK;
    if (symbol->frames.count == 0)
        TRACE_TRY(array_push(&symbol->frames, SYMBOL_UNKNOWN_FRAME));
    struct symbol_frame *frame = &symbol->frames.items[symbol->frames.count - 1];
    frame->line = line;
    return intern_file(unit, dwarf_linesrc(found, NULL, NULL), &frame->file);
}

typedef trace_status symbol_visitor(const struct compilation_unit *unit, Dwarf_Die *die,
                                    struct symbol *symbol);

/* Visits the symbols that a DIE's code holds, unless `visit` is NULL, and counts them. */
static trace_status visit_symbols(const struct compilation_unit *unit, Dwarf_Die *die,
                                  symbol_visitor *visit, size_t *count)
{
    const struct symbol_query *query = unit->query;
    Dwarf_Addr base, start, end;
    *count = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        if (start == 0)
            continue; /* The linker has discarded this copy. */
        for (size_t i = symbols_lower_bound(query, start);
             i < query->count && query->symbols[i].address < end; i++, ++*count)
            if (visit)
                TRACE_TRY(visit(unit, die, &query->symbols[i]));
    }
    return TRACE_OK;
}

/* Functions nest in scopes whose code does not hold theirs, such as Fortran's and lambdas. */
static trace_status walk(const struct compilation_unit *unit, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
        return TRACE_OK;
    do {
        int tag = dwarf_tag(&die);
        size_t held = 0;
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            TRACE_TRY(visit_symbols(unit, &die, add_frame, &held));
        if (tag != DW_TAG_inlined_subroutine || held)
            TRACE_TRY(walk(unit, &die, depth + 1));
    } while (dwarf_siblingof(&die, &die) == 0);
    return TRACE_OK;
}

trace_status symbols_read_dwarf(const struct symbol_query *query, Dwarf *dwarf)
{
    struct compilation_unit unit = {.query = query};
    uint8_t type;
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(dwarf, next, &next, NULL, &type, &unit.die, NULL) == 0;) {
        size_t held = 0;
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            TRACE_TRY(visit_symbols(&unit, &unit.die, NULL, &held));
        if (held == 0)
            continue;
        unit.folder = text_attribute(&unit.die, DW_AT_comp_dir);
        if (dwarf_getsrcfiles(&unit.die, &unit.files, NULL) != 0)
            unit.files = NULL;
        Dwarf_Die split = {0}; /* in a .dwo file */
        if (type == DW_UT_skeleton)
            dwarf_cu_info(next, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        TRACE_TRY(walk(&unit, split.addr ? &split : &unit.die, 0));
        TRACE_TRY(visit_symbols(&unit, &unit.die, add_line, &held));
    }
    return TRACE_OK;
}
