/*
 * Writes the archive's global definitions on member 0, and gives each unified definition its global
 * number. globals.c writes the machine, globals_code.c regions and call paths, globals_objects.c
 * MPI's objects and the metrics, globals_openmp.c the teams, and globals_properties.c what is said
 * about the run.
 */
#ifndef MPITRACE_MERGE_OUTPUT_GLOBALS_H
#define MPITRACE_MERGE_OUTPUT_GLOBALS_H

#include "trace/merge/output/output.h"

/* Events name these without a mapping. */
enum { GLOBALS_EMPTY_STRING = 0, GLOBALS_SAMPLE_PARAMETER = 0 };

/* Parameters are numbered without gaps. */
static inline uint32_t globals_totalled_parameter(const struct run_survey *survey)
{
    return survey->totals.sample_streams ? GLOBALS_SAMPLE_PARAMETER + 1 : 0;
}

#define GLOBALS_RESOURCES UINT32_MAX /* in place of a thread's number, in a UNIFIED_LOCATION */

/* The unified_numberer for a merge_output. */
trace_status globals_write(void *context);

/* The rest is shared by those files only. */

struct globals_writer {
    const struct merge_output *output;
    struct unified_defs *unified;
    const struct source_lines *lines;
    number_array by_kind[UNIFIED_KINDS];
    OTF2_GlobalDefWriter *writer;
    OTF2_ErrorCode code;
    trace_status status;
    struct pool strings, regions, code_locations; /* those that have been written */
    struct map contexts;                          /* the same, by hash: they can be very many */
    size_t paid_contexts;                         /* how many the budget has made room for */
};

enum { GLOBALS_ROOT_NODE = 0 }; /* of the system tree */

#define GLOBALS_WRITE(globals, definition, ...)                                                    \
    ARCHIVE_WRITE((globals)->code,                                                                 \
                  OTF2_GlobalDefWriter_Write##definition((globals)->writer, __VA_ARGS__))

/* Runs its body with `entry` and `number` set for each entry of a kind, in order. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names to declare */
#define GLOBALS_EACH(globals, kind, entry, number)                                                 \
    for (size_t at_ = 0; at_ < (globals)->by_kind[kind].count; at_++)                              \
        for (uint32_t index_ = (globals)->by_kind[kind].items[at_],                                \
                      *number = &(globals)->unified->numbers.items[index_];                        \
             number; number = NULL)                                                                \
            for (const struct unified_def *entry = unified_at((globals)->unified, index_); entry;  \
                 entry = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Keeps the first failure. Returns whether all is still well. */
bool globals_check(struct globals_writer *globals, trace_status status);

/* Gives a key a number in a pool, and returns whether it is new, so that it must be defined. */
bool globals_intern(struct globals_writer *globals, struct pool *pool, const void *key, size_t size,
                    uint32_t *number);

/*
 * Defines a string at its first use. That is a write, so call these before GLOBALS_WRITE() and not
 * among its arguments.
 */
OTF2_StringRef globals_string(struct globals_writer *globals, const char *text);
OTF2_StringRef globals_format(struct globals_writer *globals, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The global number of the entry with that hash, or OTF2's "undefined". */
uint32_t globals_number(const struct globals_writer *globals, uint64_t hash,
                        enum unified_kind kind);

static inline bool globals_have_openmp(const struct globals_writer *globals)
{
    return globals->by_kind[UNIFIED_CONSTRUCT].count > 0;
}

void globals_write_openmp(struct globals_writer *globals);
void globals_write_teams(struct globals_writer *globals, uint32_t next_group, uint32_t next_comm);
void globals_write_code(struct globals_writer *globals);
void globals_write_objects(struct globals_writer *globals);
void globals_write_properties(struct globals_writer *globals);

#endif
