/* What the files of the symbol resolver share. */
#ifndef MPITRACE_SYMBOLS_INTERNAL_H
#define MPITRACE_SYMBOLS_INTERNAL_H

#include <elfutils/libdw.h>

#include "trace/symbols/symbols.h"

/* The index of the first symbol at or after an address. */
size_t symbols_lower_bound(const struct symbol_query *query, uint64_t address);

/* A text that is NULL or empty gets SYMBOL_NO_TEXT. */
trace_status symbols_intern(struct pool *texts, const char *text, uint32_t *number);

trace_status symbols_read_dwarf(const struct symbol_query *query, Dwarf *dwarf);

/* Names functions without a symbol like libfoo.so+0x1200. `elf` may be NULL. */
trace_status symbols_name_the_rest(const struct symbol_query *query, Elf *elf);

#endif
