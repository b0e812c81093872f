/*
 * Matching finds each message's two ends, and each collective's participants. A call that was there
 * before its partner gets a wait state, and the dependencies are kept for the ideal replay. Members
 * exchange only what concerns ranks on both sides.
 */
#ifndef MPITRACE_ANALYSIS_MATCHING_H
#define MPITRACE_ANALYSIS_MATCHING_H

#include "trace/analysis/study.h"

/* One collective, as all its participants see it. On an intercommunicator, one side of it. */
struct slot {
    uint64_t latest;                       /* the last arrival of the ranks that give, or 0 */
    uint64_t latest_with_data;             /* the same, without those whose part is empty */
    uint32_t location, location_with_data; /* of those arrivals */
    uint32_t present;
    uint32_t posts, awaits; /* how many give and take in the window */
};

/* A communicator's slots on this member. */
struct comm_slots {
    uint64_t first, end; /* the numbers of its collectives */
    size_t offset;       /* of its first slot */
};

/* One end of a dependency in a scan, a neighbourhood collective or a gap. */
struct pairwise_link {
    uint64_t key;
    uint32_t call;
    bool awaits : 1;
    bool doubtful : 1;   /* that it awaits may be due to the clocks */
    uint32_t ranks : 30; /* if it is a barrier: those that meet in it; or else 0 */
};

/* A rank's struct collective_role, as far as it can cause waiting. */
struct wait_role {
    uint8_t pattern; /* of its waiting */
    bool gives : 1, takes : 1;
    bool is_empty : 1; /* it gives no data, so MPI may or may not wait for it */
    bool pairwise : 1; /* it waits for some participants only, and uses no slot */
    bool strict : 1;   /* it cannot end before those whom it waits for have come */
    bool doubtful : 1; /* that it waits for them may be due to the clocks */
};

/* How long a call may have waited, given the clocks' error. Floats are to save memory. */
struct possible_wait {
    float any, for_receiver;
    float unreplayed; /* that the ideal replay does not know of, with displaced computation */
};

struct rank_matches {
    struct wait_role *roles; /* by collective */
    uint64_t *sent;          /* by end: when its partner was posted, if that state was sent */
    ARRAY(struct pairwise_link) links;
    ARRAY(struct unreceived_total) unreceived; /* of an unfinished run, whatever the window */
    struct possible_wait *possible;            /* by call; NULL without a clock error */
    uint64_t overhang; /* hidden waiting beyond the error that it takes to hide it */
};

struct matches {
    struct rank_matches *ranks; /* this member's */
    struct comm_slots *comms;   /* by communicator */
    struct slot *slots;
    size_t slot_count;
    bool has_all_sent; /* so `sent` also holds the partners on this member */
    bool *spans_hosts; /* by group; NULL without a clock error */
};

static inline struct rank_matches *matches_of(const struct study *study, uint32_t rank)
{
    return &study->matches->ranks[rank - study->model->first_rank];
}

struct wait_role collective_wait_role(const struct model *model, uint32_t rank,
                                      const struct collective *collective);

struct arrival {
    uint64_t time; /* 0 if before the window */
    uint32_t location;
};

struct arrival collective_arrival(const struct model *model, uint32_t rank,
                                  const struct collective *collective);

/* wait_propose() for a collective that completes in the window. */
trace_status collective_propose_wait(const struct model *model, uint32_t rank,
                                     const struct collective *collective, struct wait_role role,
                                     struct arrival awaited);

/* The most by which the arrivals at a rank's collective can be off against the rank's own time. */
uint64_t collective_clock_error(const struct study *study, uint32_t rank,
                                const struct collective *collective);

static inline bool is_solitary(const struct definitions *defs, uint32_t comm)
{
    const struct communicator *found = &defs->comms.items[comm];
    return found->remote_group == NONE && defs->groups.items[found->group].size < 2;
}

/* The slot that a rank gives to or takes from, and a key that all members give it. */
struct slot *collective_slot(const struct study *study, uint32_t rank, uint32_t collective,
                             bool taking, uint64_t *key);

/* These are collective, with an agreed status. The last comes after match_collectives(). */
trace_status match_messages(struct study *study);
trace_status match_collectives(struct study *study);
trace_status match_pairwise(struct study *study);

/* Marks the calls that wait for ever, in place of any candidate. Likewise collective. */
trace_status match_blocked(const struct study *study);

/* Adds a barrier for the replay in each gap of a trace with totals. Likewise collective. */
trace_status match_gaps(const struct study *study);

/*
 * Says that call `index` of rank `number` could not complete before `until`. Of a call's candidates
 * the latest is kept, in whatever order they come. Only one thread at a time may propose for a
 * rank.
 */
trace_status wait_propose(const struct model *model, uint32_t number, uint32_t index,
                          enum pattern pattern, uint64_t until, uint32_t cause);

/* Turns a rank's candidates into its wait states. */
trace_status wait_finish(const struct study *study, uint32_t rank);

void matches_free(struct study *study);

#endif
