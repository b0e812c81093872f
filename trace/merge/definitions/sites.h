/*
 * Turns a rank's addresses into definitions of call sites and instrumented functions. Those are
 * (module, offset) pairs, which are the same on every rank however the modules were loaded, or
 * lines of a script's functions. A call path is a chain of sites, innermost last.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_SITES_H
#define MPITRACE_MERGE_DEFINITIONS_SITES_H

#include "trace/merge/definitions/stacks.h"

/* What one pass over a rank's calls and samples keeps. Only the table of sites outlives it. */
struct site_finder {
    struct local_defs *defs;
    const struct journal *journal;
    bool as_paths;

    struct recorded_paths paths;
    bool has_read_paths, has_lost_paths;
    struct map sites;     /* the definition's hash, to its local number << 32 | its unified index */
    struct map addresses; /* the distinct ones of the sites, in a job */
    struct map calls;     /* an ENTER's return address and path, to the local number */

    /* The last path and the hashes of its sites. The next mostly begins with the same frames. */
    uint32_t last_count;
    struct stack_frame last_frames[STACK_MOST_FRAMES];
    uint64_t last_hashes[STACK_MOST_FRAMES];
};

/* Empties the rank's table of sites, for a pass to fill. The journal is open until it ends. */
void sites_start(struct site_finder *finder, struct local_defs *defs,
                 const struct journal *journal);
void sites_finish(struct site_finder *finder);

/*
 * The local number of a record's site, with as much of its path as the budget keeps.
 * LOCAL_UNDEFINED if it has none, or there is no room. `callers` are its FRAME records.
 */
trace_status sites_find(struct site_finder *finder, const struct journal_record *record,
                        const struct site_frames *callers, uint64_t tick, uint32_t *site);

/* Local numbers. */
struct entered_code {
    uint32_t region, site;
};

/* The slow path of sites_find_code(). */
trace_status sites_look_up_code(struct site_finder *finder, struct journal_record *record,
                                const struct site_frames *callers,
                                const struct journal_cursor *cursor, struct entered_code *code);

/*
 * What the cursor's record enters or totals. The record remembers it, if no FRAME or reused address
 * can change that.
 */
static inline trace_status sites_find_code(struct site_finder *finder,
                                           struct journal_record *record,
                                           const struct site_frames *callers,
                                           const struct journal_cursor *cursor,
                                           struct entered_code *code)
{
    *code = (struct entered_code){record->memo[0] - 1, record->memo[1]};
    return record->memo[0] && !callers->count
               ? TRACE_OK
               : sites_look_up_code(finder, record, callers, cursor, code);
}

/* The same for a record that is not from a block, and has no FRAME records. */
trace_status sites_find_code_at(struct site_finder *finder, const struct journal_record *record,
                                uint64_t tick, struct entered_code *code);

static inline bool sites_can_be_totalled(uint64_t kind)
{
    return kind == JOURNAL_FORK || kind == JOURNAL_TASK_BEGIN || kind == JOURNAL_WAIT_BEGIN;
}

/* The local number of the region of a construct whose body or call is at an address at a time. */
trace_status sites_find_construct(struct local_defs *defs, enum merged_construct construct,
                                  uint64_t address, uint64_t tick, uint32_t *region);

/* The hash and the local number of the instrumented function that is at an address at a time. */
trace_status sites_find_function(struct local_defs *defs, uint64_t address, uint64_t tick,
                                 uint64_t *hash, uint32_t *region);

/*
 * Defines the sites and functions of an open journal, without writing events. Unless `as_paths`,
 * each address becomes a site without a caller, which is enough to find its source line.
 */
trace_status sites_collect(struct local_defs *defs, const struct journal *journal, bool as_paths);

#endif
