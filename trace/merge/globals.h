/*
 * Writes the archive's global definitions from the gathered catalog, on member 0, and leaves each
 * entry's global number in the catalog. globals.c writes the machine and what is said about the
 * run, globals_code.c regions and call paths, and globals_objects.c MPI's objects and the metrics.
 */
#ifndef MPITRACE_MERGE_GLOBALS_H
#define MPITRACE_MERGE_GLOBALS_H

#include "trace/merge/location.h"

trace_status globals_write(struct run *run, struct archive_writer *archive,
                           const struct location_totals *totals);

/* The rest is shared by the three files only. */

struct globals {
    struct run *run;
    struct catalog *catalog;
    number_array by_kind[CATALOG_KINDS];
    OTF2_GlobalDefWriter *writer;
    OTF2_ErrorCode code;
    trace_status status;
    struct pool strings, regions, lines, contexts;
};

#define GLOBALS_WRITE(globals, definition, ...)                                                    \
    ARCHIVE_WRITE((globals)->code,                                                                 \
                  OTF2_GlobalDefWriter_Write##definition((globals)->writer, __VA_ARGS__))

/* Runs its body with `entry` and `number` set for each entry of a kind, in order. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare */
#define GLOBALS_EACH(globals, kind, entry, number)                                                 \
    for (size_t at_ = 0; at_ < (globals)->by_kind[kind].count; at_++)                              \
        for (uint32_t index_ = (globals)->by_kind[kind].items[at_],                                \
                      *number = &(globals)->catalog->numbers.items[index_];                        \
             number; number = NULL)                                                                \
            for (const struct catalog_entry *entry = catalog_entry((globals)->catalog, index_);    \
                 entry; entry = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Keeps the first failure. Returns whether all is still well. */
bool globals_note(struct globals *globals, trace_status status);

/* Gives a key a number in a pool, and returns whether it is new, so that it must be defined. */
bool globals_intern(struct globals *globals, struct pool *pool, const void *key, size_t size,
                    uint32_t *number);

/*
 * Defines a string at its first use. That is a write, so call these before GLOBALS_WRITE() and not
 * among its arguments.
 */
OTF2_StringRef globals_string(struct globals *globals, const char *text);
OTF2_StringRef globals_format(struct globals *globals, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The global number of the entry with that hash, or OTF2's "undefined". */
uint32_t globals_number(const struct globals *globals, uint64_t hash, enum catalog_kind kind);

void globals_write_code(struct globals *globals);
void globals_write_objects(struct globals *globals);

#endif
