/*
 * Turns a rank's addresses into definitions of call sites and instrumented functions. Those are
 * (module, offset) pairs, which are the same on every rank however the modules were loaded. A call
 * path is a chain of sites, innermost last.
 */
#ifndef MPITRACE_MERGE_DEFINITIONS_SITES_H
#define MPITRACE_MERGE_DEFINITIONS_SITES_H

#include "trace/merge/definitions/local.h"

enum { SITES_MAX_FRAMES = 256 };

/* The FRAME records in front of a call or a sample. */
struct site_frames {
    uint32_t count;
    uint64_t addresses[SITES_MAX_FRAMES];
};

static inline void site_frames_add(struct site_frames *frames, uint64_t address)
{
    if (frames->count < SITES_MAX_FRAMES)
        frames->addresses[frames->count++] = address;
}

/* Call it once the rank's modules are all known. */
void sites_sort_modules(struct local_defs *defs);

/*
 * The local number of the site of an ENTER or a SAMPLE, with as much of its path as the budget
 * keeps. LOCAL_UNDEFINED if it has none, or there is no room.
 */
trace_status sites_find(struct local_defs *defs, const struct journal_record *record,
                        const struct site_frames *callers, uint64_t tick, uint32_t *site);

/* The local number of the call, region or instrumented function that a record enters. */
trace_status sites_find_region(struct local_defs *defs, const struct journal_record *record,
                               uint64_t tick, uint32_t *region);

/* The hash and the local number of the instrumented function that is at an address at a time. */
trace_status sites_find_function(struct local_defs *defs, uint64_t address, uint64_t tick,
                                 uint64_t *hash, uint32_t *region);

/*
 * Defines the sites and functions of an open journal, without writing events. Unless `as_paths`,
 * each address becomes a site without a caller, which is enough to find its source line.
 */
trace_status sites_collect(struct local_defs *defs, const struct journal *journal, bool as_paths);

#endif
