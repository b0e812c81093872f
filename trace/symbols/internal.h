/* What the files of the symbol resolver share. */
#ifndef MPITRACE_SYMBOLS_INTERNAL_H
#define MPITRACE_SYMBOLS_INTERNAL_H

#include <elfutils/libdw.h>
#include <gelf.h>

#include "trace/symbols/symbols.h"

/* What has been opened of a module. Any may be NULL. */
struct symbol_files {
    Elf *module, *debug;
    Dwarf *dwarf;
};

/* The entries of the debug information for one symbol. One that was not found has no `addr`. */
struct symbol_entries {
    Dwarf_Die function; /* that holds it, not an inlined one */
    Dwarf_Die call;     /* that ends at it */
    bool is_cut;        /* there was no room for the next inlined function */
};

/* A query for further addresses of the same module. A zeroed one is empty. */
struct symbol_lookup {
    ARRAY(struct symbol) symbols;
    struct symbol_query query;
    struct symbol_entries *entries;
};

/* Sorts the lookup's symbols, and describes them. */
trace_status symbols_look_up(const struct symbol_query *query, const struct symbol_files *files,
                             struct symbol_lookup *lookup);
void symbols_free_lookup(struct symbol_lookup *lookup);

enum symbol_doubt {
    DOUBT_NO_SYMBOL = 1,   /* as for a weak function that the linker has replaced */
    DOUBT_SHARED = 2,      /* several functions have this address */
    DOUBT_STANDS_IN = 4,   /* calls of an identical function may be described as its */
    DOUBT_PREEMPTIBLE = 8, /* another file's function of that name may run instead */
};

/* Maps each address of a lookup, at which functions start, to its set of doubts. */
trace_status symbols_find_doubts(const struct symbol_lookup *functions,
                                 const struct symbol_files *files, struct map *doubts);

/* Whether the query may do that much more work. Less may still be granted after a refusal. */
bool symbols_take_effort(const struct symbol_query *query, uint64_t effort);

static inline bool symbols_lacked_effort(const struct symbol_query *query)
{
    return query->effort && query->effort->was_short;
}

/* The index of the first symbol at or after an address. */
size_t symbols_lower_bound(const struct symbol_query *query, uint64_t address);

/* Fills in the symbols' frames, and as many `entries`, which are zeroed. */
trace_status symbols_describe(const struct symbol_query *query, const struct symbol_files *files,
                              struct symbol_entries *entries);

/* The part of that which debug information gives. */
trace_status symbols_read_dwarf(const struct symbol_query *query, Dwarf *dwarf,
                                struct symbol_entries *entries);

/* Names functions without a symbol like libfoo.so+0x1200. `elf` may be NULL. */
trace_status symbols_name_the_rest(const struct symbol_query *query, Elf *elf);

/* Gives the query's `add_route` the routes from the calls among `entries`. */
trace_status symbols_find_routes(const struct symbol_query *query, const struct symbol_files *files,
                                 struct symbol_entries *entries);

/* A function in a symbol table. Its name is looked up only on demand, as most are not wanted. */
struct table_symbol {
    GElf_Sym entry;
    Elf *elf;
    size_t names; /* the index of their section */
};

static inline const char *table_symbol_name(const struct table_symbol *symbol)
{
    const char *name = elf_strptr(symbol->elf, symbol->names, symbol->entry.st_name);
    return name ? name : "";
}

typedef trace_status function_visitor(const void *context, const struct table_symbol *function);

/* Takes the effort of a round of the search for routes, which goes through them a few times. */
bool symbols_afford_tables(const struct symbol_query *query, const struct symbol_files *files);

trace_status symbols_visit_functions(const struct symbol_files *files, function_visitor *visit,
                                     const void *context);

/* A text that is NULL or empty gets SYMBOL_NO_TEXT. */
trace_status symbols_intern(struct pool *texts, const char *text, uint32_t *number);

/* These follow an entry's origin or declaration, and return NULL if none has the attribute. */
const char *symbols_text_attribute(Dwarf_Die *die, unsigned name);
const char *symbols_linkage_name(Dwarf_Die *function);
const char *symbols_declaring_file(Dwarf_Die *die);

/* Sets a frame's names from a function's entry. `outer` is the one around it, or NULL. */
trace_status symbols_name_entry(struct pool *texts, Dwarf_Die *function, Dwarf_Die *outer,
                                struct symbol_frame *frame);

bool symbols_is_outlined(Dwarf_Die *function);

/* The last byte of the call that an entry describes, or for some tail calls the first. Else 0. */
uint64_t symbols_call_address(Dwarf_Die *die);

#endif
