/*
 * Whom a rank's part in a collective must wait for: all that give, those of the other group of an
 * intercommunicator, or those of lower ranks in a scan. Only certain dependencies count, since only
 * those may move an event or a clock.
 */
#ifndef MPITRACE_MERGE_RANKS_COLLECTIVE_PARTS_H
#define MPITRACE_MERGE_RANKS_COLLECTIVE_PARTS_H

#include "trace/merge/definitions/local.h"

enum part_flags {
    PART_GIVES = 1, /* others wait for it */
    PART_TAKES = 2, /* it waits for those */
    PART_SCAN = 4,
    PART_INTER = 8,
    PART_SECOND_GROUP = 16,
};

#define NO_PART SIZE_MAX

/* The part_flags of a JOURNAL_COLLECTIVE or JOURNAL_ICOLLECTIVE with these fields. */
uint32_t collective_part_flags(const struct local_comm *comm, const uint64_t *fields);

/* Groups are numbered 0 and 1. */
static inline unsigned part_own_group(uint32_t flags)
{
    return (flags & PART_SECOND_GROUP) != 0;
}

/* The group that a part waits for, which is also the one that waits for it. */
static inline unsigned part_other_group(uint32_t flags)
{
    return flags & PART_INTER && !(flags & PART_SECOND_GROUP);
}

/*
 * Finds the part that began last among those that each waits for. Start from GIVERS_NONE, call
 * givers_announce() for all parts of one collective, and then givers_next() for all in the order of
 * the communicator. `index` is the caller's name for a part.
 */
struct latest_givers {
    size_t index[2]; /* by group */
    uint64_t begin[2];
};

#define GIVERS_NONE ((struct latest_givers){{NO_PART, NO_PART}, {0, 0}})

void givers_announce(struct latest_givers *givers, size_t index, uint32_t flags, uint64_t begin);

/* Returns the index of that part, or NO_PART. */
size_t givers_next(struct latest_givers *givers, size_t index, uint32_t flags, uint64_t begin);

#endif
