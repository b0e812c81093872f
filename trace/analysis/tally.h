/*
 * Builds a table of results from many ranks. Each thread adds to rows of its own, found by a key.
 * Gathering folds the rows that have the same key, over threads and over the team, and leaves them
 * on member 0 in the order of their keys. Folding must give the same in any order.
 */
#ifndef MPITRACE_ANALYSIS_TALLY_H
#define MPITRACE_ANALYSIS_TALLY_H

#include "trace/analysis/study.h"

typedef void tally_fold(void *row, const void *other);

struct tally_part {
    _Alignas(64) struct map offsets; /* a cache line for each thread */
    byte_array entries;              /* a key, then its row */
};

struct tally {
    const struct study *study;
    size_t row_size;
    tally_fold *fold; /* may be NULL if no two ranks share a key */
    struct tally_part *parts;
};

/* Collective, with an agreed status. */
trace_status tally_open(struct tally *tally, const struct study *study, size_t row_size,
                        tally_fold *fold);

void *tally_add_row(struct tally *tally, unsigned worker, uint64_t key);

/* The key's row, zeroed if it is new, and valid until the next call. NULL if memory ran out. */
static inline void *tally_row(struct tally *tally, unsigned worker, uint64_t key)
{
    struct tally_part *part = &tally->parts[worker];
    uint64_t offset = map_get(&part->offsets, key);
    return offset == MAP_ABSENT ? tally_add_row(tally, worker, key) : part->entries.items + offset;
}

/* Makes the rows the items of an empty ARRAY. Collective, with an agreed status. */
#define tally_gather(tally, array)                                                                 \
    tally_gather_rows(tally, &(array)->items, &(array)->count, &(array)->capacity)

trace_status tally_gather_rows(struct tally *tally, void *items, size_t *count, size_t *capacity);

/* Also for a zeroed tally. */
void tally_close(struct tally *tally);

/* All the above in one: fills an empty ARRAY by a job for each rank, whose context is the tally. */
#define tally_ranks(study, array, fold, job)                                                       \
    tally_ranks_rows(study, sizeof *(array)->items, fold, job, &(array)->items, &(array)->count,   \
                     &(array)->capacity)

trace_status tally_ranks_rows(const struct study *study, size_t row_size, tally_fold *fold,
                              rank_job *job, void *items, size_t *count, size_t *capacity);

static inline uint64_t tally_key(uint32_t major, uint32_t minor)
{
    return (uint64_t)major << 32 | minor;
}

#endif
