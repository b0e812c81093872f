/*
 * A study is one run of the analyses on one trace: the model, the team, its threads and the results
 * so far. An analysis is one file that defines a `struct analysis`, is named in the list in
 * analysis.c, and keeps what it finds in `struct results`.
 */
#ifndef MPITRACE_ANALYSIS_STUDY_H
#define MPITRACE_ANALYSIS_STUDY_H

#include "trace/analysis/analysis.h"
#include "trace/base/order.h"
#include "trace/team/batch.h"

struct study {
    const struct analysis_request *request;
    const struct team *team;
    unsigned threads;
    struct batch *batch; /* for items to other members; empty between analyses */
    struct model *model;
    uint32_t first_location, locations; /* that this member owns */
    struct results *results;            /* complete on member 0 only */
    struct matches *matches;            /* from matching to the ideal replay */
};

struct analysis {
    unsigned flags; /* it runs if any of these is wanted */
    unsigned needs; /* flags of analyses that come earlier in the list */
    /* Called on every member, in the order of the list. The caller agrees on the status. */
    trace_status (*run)(struct study *study);
    /* Frees its part of the results, whether it ran or not. May be NULL. */
    void (*release)(struct results *results);
};

/* `worker` is below study->threads. */
typedef trace_status rank_job(void *context, uint32_t rank, unsigned worker);

/* Calls `job` for each rank of this member, on threads. Collective, with an agreed status. */
trace_status study_each_rank(const struct study *study, rank_job *job, void *context);

/* The rank, in the model, of one of this member's locations. */
static inline struct rank *study_rank_at(const struct study *study, uint32_t location)
{
    return model_rank(study->model, study->model->defs.locations.items[location].rank);
}

/* The member that owns a rank. */
static inline uint32_t study_owner(const struct study *study, uint32_t rank)
{
    return team_owner(study->team, study->model->defs.ranks.count, rank);
}

/* Queues an item for the member that owns `rank`. */
static inline trace_status study_send(const struct study *study, unsigned worker, uint32_t rank,
                                      const void *item, size_t size)
{
    return batch_send(study->batch, worker, study_owner(study, rank), item, size);
}

/*
 * Work that sends an item for each of many goes in rounds, so that few are under way at once. The
 * ranks then also advance together, which keeps their partners' calls in the cache.
 */
struct round {
    uint64_t index, count;
};

/*
 * How many items a visit to all ranks should take in, if the model is in scratch files, where each
 * visit pays for mapping a rank again. Otherwise 0. Collective.
 */
uint64_t study_items_at_once(const struct study *study, size_t item_bytes);

/* The first round, for a member with this many items. Collective. */
struct round study_first_round(const struct study *study, uint64_t items);

/* A round's share of a list starts here, and ends where the next round's starts. */
static inline size_t round_first(struct round round, size_t items)
{
    return items * round.index / round.count;
}

static inline size_t round_end(struct round round, size_t items)
{
    return items * (round.index + 1) / round.count;
}

/* Zeroed memory that starts a cache line, on every member, or NULL on all. Collective. */
void *study_allocate(const struct study *study, size_t count, size_t size);

/* Keeps the longer of two, and returns whether that is the new one. Ties fall alike in any order.
 */
static inline bool instance_offer(struct instance *kept, struct instance offered)
{
    uint64_t old = kept->end - kept->begin, new = offered.end - offered.begin;
    bool better = new != old                     ? new > old
                  : offered.begin != kept->begin ? new &&offered.begin < kept->begin
                                                 : offered.location < kept->location;
    if (better)
        *kept = offered;
    return better;
}

#endif
