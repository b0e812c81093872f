/*
 * The functions and source lines of a run's call sites and instrumented functions, each distinct
 * (module, offset) resolved once. A pack carries them, so that it needs none of the executables.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_SOURCE_LINES_H
#define MPITRACE_MERGE_DEFINITIONS_SOURCE_LINES_H

#include "trace/base/keyed_array.h"
#include "trace/base/varint.h"
#include "trace/merge/definitions/budget.h"
#include "trace/symbols/symbols.h"

/* Beside the journals, if they came out of a pack. */
#define SOURCE_LINES_FILE "places"

/* Or a route from a call at that address, whose number plus one is in the top byte of `offset`. */
struct resolved_address {
    uint64_t module, offset;
    uint32_t first_frame, frames; /* there is at least one */
    union {
        enum symbol_file_state state;
        enum route_end end;
    };
};

/* A zeroed one is empty. */
struct source_lines {
    KEYED_ARRAY(struct resolved_address) list; /* by module and offset */
    ARRAY(struct symbol_frame) frames;
    struct pool texts;
    struct map shared_routes; /* by module and offset: the offset whose routes a call has too */
    struct symbol_room room;
    struct symbol_effort *effort; /* NULL for no limit */
    uint32_t missing_modules;     /* whose files were wanted, but are gone or were rebuilt */
    bool is_from_pack;            /* so open only the files that its job has partly read */
    bool is_in_job;
};

/* Whether source_lines_resolve() reads this definition. */
static inline bool source_lines_need(const struct unified_def *entry)
{
    return entry->kind == UNIFIED_MODULE || entry->kind == UNIFIED_FUNCTION ||
           entry->kind == UNIFIED_SITE || entry->kind == UNIFIED_CONSTRUCT ||
           entry->kind == UNIFIED_DIRECTIVE;
}

/* Resolves what `unified` holds and `lines` does not yet, within the budget. */
trace_status source_lines_resolve(struct source_lines *lines, const struct unified_defs *unified,
                                  const struct budget *budget);

/* For a site, function or construct that was defined at the last source_lines_resolve(). */
const struct resolved_address *source_lines_find(const struct source_lines *lines,
                                                 const struct unified_def *entry);

/* One of the routes from a site's call, as symbols.h describes them, or NULL after the last. */
const struct resolved_address *source_lines_find_route(const struct source_lines *lines,
                                                       const struct unified_def *site,
                                                       uint32_t number);

trace_status source_lines_save(const struct source_lines *lines, byte_array *bytes);
trace_status source_lines_load(struct source_lines *lines, const char *path);

void source_lines_free(struct source_lines *lines);

#endif
