/*
 * Turns a rank's addresses into (module, offset) pairs in the catalog, which are the same on every
 * rank however the modules were loaded. A call path is a chain of sites, innermost last.
 */
#ifndef MPITRACE_MERGE_SITES_H
#define MPITRACE_MERGE_SITES_H

#include "trace/merge/rank.h"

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
void sites_sort_modules(struct rank *rank);

/* The local number of the site of an ENTER or a SAMPLE, or RANK_UNDEFINED if it has none. */
trace_status sites_find(struct rank *rank, const struct journal_record *record,
                        const struct site_frames *callers, uint64_t tick, uint32_t *site);

/* The local number of the region of an instrumented function. */
trace_status sites_find_function(struct rank *rank, uint64_t address, uint64_t tick,
                                 uint32_t *region);

trace_status sites_define_throttled(struct rank *rank, uint64_t address, uint64_t calls);

/* Enters the sites of an open journal's samples, or of all its records, without writing events. */
trace_status sites_collect(struct rank *rank, bool samples_only);

#endif
