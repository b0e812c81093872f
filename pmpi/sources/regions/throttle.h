/*
 * MPITRACE_THROTTLE: an instrumented function or a range that proves tiny and frequent on a thread
 * is from then on only counted there.
 */
#ifndef MPITRACE_SOURCES_REGIONS_THROTTLE_H
#define MPITRACE_SOURCES_REGIONS_THROTTLE_H

#include "pmpi/record/region.h"

enum { THROTTLE_CALLS_PER_CHECK = 10000 };

/* What one thread knows of one function or range. Only that thread writes to it. */
struct code_use {
    bool is_filtered, is_throttled;
    uint32_t open_unrecorded;
    unsigned checked_at; /* modules_unloaded, when a function was last looked up */
    uint32_t region;     /* a range's number in the journal */
    uint64_t unrecorded;
    struct function_totals recorded; /* since the last check */
    struct code_use *next;           /* another thread's */
};

/* The next three are for sections. */
void throttle_prepare(void);

/* Adds a use of a function's address or a region's number to a thread's map, or returns NULL. */
struct code_use *throttle_add_use(struct map *uses, uint64_t key, uint64_t subject, bool is_region);

/* Writes a THROTTLED record for each count that has grown. */
void throttle_define_counts(void);

void throttle_check(struct code_use *use);

static inline bool throttle_allows(struct code_use *use)
{
    if (unlikely(use->recorded.calls >= THROTTLE_CALLS_PER_CHECK))
        throttle_check(use);
    return !use->is_throttled;
}

static inline void throttle_count(struct code_use *use, const struct thread *thread)
{
    if (region_is_recorded(thread))
        __atomic_store_n(&use->unrecorded, use->unrecorded + 1, __ATOMIC_RELAXED);
}

#endif
