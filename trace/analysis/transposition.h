/*
 * Takes items from all ranks to all ranks when the model is in scratch files, where a rank with
 * many peers would map a part of each of them. The items are first written out, apart for each
 * block of receiving ranks that fits the memory, and then handled block by block. Both steps go
 * through the scratch in order. For a member that owns all ranks.
 */
#ifndef MPITRACE_ANALYSIS_TRANSPOSITION_H
#define MPITRACE_ANALYSIS_TRANSPOSITION_H

#include "trace/analysis/study.h"

struct transposition {
    const struct study *study;
    uint32_t ranks_per_block, blocks;
    size_t item_size;
    byte_array *items; /* by worker, then by block */
};

/* Each of these is called on threads, but for one rank on one thread only. */
struct transposed_work {
    void *context;
    rank_job *send;
    rank_job *prepare; /* before the first item for the rank; may be NULL, like `finish` */
    batch_handler *handle;
    rank_job *finish;
    size_t item_size;
};

/* Of the messages, or the epochs, of all of this member's ranks. */
struct traffic_size {
    uint64_t channels, ends;
    bool has_many_peers; /* for each rank */
};

struct traffic_size transposition_measure(const struct study *study, bool epochs);

/* Returns whether so many ends should be transposed, and if so chooses the blocks. */
bool transposition_plan(struct transposition *transposition, const struct study *study,
                        struct traffic_size size);

/* May be repeated with one plan. */
trace_status transposition_run(struct transposition *transposition, struct transposed_work work);

/* For `send`. */
static inline trace_status transposition_send(const struct transposition *transposition,
                                              unsigned worker, uint32_t rank, const void *item)
{
    size_t block = rank / transposition->ranks_per_block;
    return bytes_append(&transposition->items[(size_t)worker * transposition->blocks + block], item,
                        transposition->item_size);
}

#endif
