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
    size_t row_size;
    tally_fold *fold; /* may be NULL if no two ranks share a key */
    void *items;      /* these three point into the ARRAY that gets the rows */
    size_t *count, *capacity;
    const struct study *study;
    struct tally_part *parts; /* by thread, while it is open */
};

/* A tally whose rows become the items of an empty ARRAY. */
#define TALLY(array, fold)                                                                         \
    ((struct tally){sizeof *(array)->items, fold, &(array)->items, &(array)->count,                \
                    &(array)->capacity, NULL, NULL})

void *tally_add_row(struct tally *tally, unsigned worker, uint64_t key);

/* The key's row, zeroed if it is new, and valid until the next call. NULL if memory ran out. */
static inline void *tally_row(struct tally *tally, unsigned worker, uint64_t key)
{
    struct tally_part *part = &tally->parts[worker];
    uint64_t offset = map_get(&part->offsets, key);
    return offset == MAP_ABSENT ? tally_add_row(tally, worker, key) : part->entries.items + offset;
}

/* Folds a row into the key's or, without a fold, stores it. */
trace_status tally_add(struct tally *tally, unsigned worker, uint64_t key, const void *row);

/* Opens the tallies named last, calls `job` for each rank, and gathers them. Collective, with an
 * agreed status. */
#define tally_fill(study, job, context, ...)                                                       \
    tally_fill_list(study, job, context, (struct tally *[]){__VA_ARGS__, NULL})
trace_status tally_fill_list(const struct study *study, rank_job *job, void *context,
                             struct tally *const *tallies);

/* The same for one table. The job's context is the tally. */
#define tally_ranks(study, array, fold, job) tally_fill_one(study, TALLY(array, fold), job)
trace_status tally_fill_one(const struct study *study, struct tally tally, rank_job *job);

/* The steps, for rows that no single job adds. The first two are collective, with an agreed status.
 */
trace_status tally_open(struct tally *tally, const struct study *study);
trace_status tally_gather(struct tally *tally);
void tally_close(struct tally *tally);

static inline uint64_t tally_key(uint32_t major, uint32_t minor)
{
    return (uint64_t)major << 32 | minor;
}

#endif
