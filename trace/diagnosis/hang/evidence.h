/*
 * What the explanation of a hang rests on. Each member draws it from its own ranks, and member 0
 * gets it all: a few rows a rank, whatever the length of the trace.
 */
#ifndef MPITRACE_DIAGNOSIS_HANG_EVIDENCE_H
#define MPITRACE_DIAGNOSIS_HANG_EVIDENCE_H

#include "trace/analysis/leaks.h"
#include "trace/base/order.h"
#include "trace/diagnosis/hang/hang.h"

/* Where a rank stopped. */
struct stop {
    enum rank_state state;
    enum rank_end ending;
    uint32_t site;
    uint64_t since;
    struct last_samples samples;
    struct last_threads threads;
    struct device_wait device_wait;
    struct file_stop file_stop;
    /* stop_find() leaves these three out, since they take a pass over the rank's calls. */
    uint64_t longest_before;       /* that a call on its last line took, less its waiting */
    uint64_t longest_with_waiting; /* the same with it; 0 if none returned */
    struct leak leak;
    uint64_t most_bytes; /* of its operations that never completed */
    uint32_t awaited;    /* operations */
    bool in_call, awaits_collective;
    bool awaits_totalled;  /* a request whose partner the totals may not show */
    bool other_threads;    /* that use MPI, are outside it, and may still act */
    bool open_receives;    /* posted, for a sender that the trace does not name */
    bool open_collectives; /* posted, on a communicator that the trace does not name */
};

/*
 * Collectives are matched in the order of their series. That is their communicator or, since an
 * unfinished call does not name its window, all the windows of one group.
 */

/* An operation that a rank's unfinished call waits for. */
struct blocked_operation {
    uint32_t rank;
    uint32_t series; /* of a collective, and its number there */
    uint64_t sequence;
    struct pending what;
};

/* Messages that were sent and not received. */
struct unreceived {
    uint32_t to, comm, from, tag;
    uint64_t count;
};

/* A rank's part in a collective that some rank waits in. The operation is NONE if unknown. */
struct hang_arrival {
    uint32_t series, rank;
    uint64_t sequence;
    uint32_t operation, root, site;
    bool nonblocking;
};

/* Each is in the order of its leading fields; arrivals by series, sequence and rank. */
struct evidence {
    ARRAY(struct stop) stops;
    ARRAY(struct blocked_operation) blocked;
    ARRAY(struct unreceived) unreceived;
    ARRAY(struct hang_arrival) arrivals;
};

/* For a rank of this member. */
struct stop stop_find(const struct model *model, uint32_t rank);

/* Whether the call that one of its threads is in says nothing about where the rank stopped. */
bool stop_passes_over(const struct model *model, uint32_t location);

/* Whether some rank did not finish. Collective. */
bool evidence_exists(const struct team *team, const struct model *model);

/* Collective, with an agreed status. Call evidence_free() whatever the status. */
trace_status evidence_gather(const struct team *team, const struct model *model,
                             struct evidence *evidence);

/* The index of the first unreceived messages to a rank, or of the first arrival in a collective. */
size_t evidence_first_unreceived(const struct evidence *evidence, uint32_t to, uint32_t comm,
                                 uint32_t from, uint32_t tag);
size_t evidence_first_arrival(const struct evidence *evidence, uint32_t series, uint64_t sequence);

void evidence_free(struct evidence *evidence);

#endif
