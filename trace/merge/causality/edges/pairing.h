/*
 * In a run with totalled stretches every rank keeps other calls, so a message or a collective may
 * have records on one side and only a count on the other. This pass numbers all of them by the
 * stretches' counts, and marks the records that lack a partner, or whose number is in doubt. Every
 * later step, and any reader of the trace, can pair the rest in order. Its steps are:
 *
 *   walk.c         lists a rank's operations as they were posted, with its stretches' counts
 *   order.c        finds those whose place in that order is in doubt, and sends all on
 *   messages.c     matches the messages of each pair of ranks, with remainder.c where it cannot
 *   collectives.c  matches the collectives of each communicator, window and file
 *
 * An operation is an endpoint whose items are the bits of its records in the marks, or 0. Its
 * `comm` is a key of the journal's, since the definitions of a merge may be shared, and
 * `local_comm` is the journal's number. It stands for `count` operations. A collective has the size
 * of its group in `peer`.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_EDGES_PAIRING_H
#define MPITRACE_MERGE_CAUSALITY_EDGES_PAIRING_H

#include "trace/journal/totals/edge.h"
#include "trace/merge/causality/pass.h"

/* Beside these it uses COMPLETE (nothing more is to be learnt), COLLECTIVE and UNSIZED. */
enum operation_flags {
    OPERATION_SEND = ENDPOINT_FIRST_UNUSED,
    OPERATION_ALONE = OPERATION_SEND << 1,   /* it needs no partner, as one-sided and file access */
    OPERATION_COUNTED = OPERATION_SEND << 2, /* it has no records, or those are left out */
    OPERATION_COARSE = OPERATION_SEND << 3,  /* messages on any channels, with a `sum` of hashes */
    OPERATION_OPEN = OPERATION_SEND << 4,    /* it never ended */
    OPERATION_AWAITED = OPERATION_SEND << 5, /* by a call that never returned */
    OPERATION_UNCOUNTED_BEFORE = OPERATION_SEND << 6, /* some before it on its rank are missing */
    /* It is counted elsewhere, so the numbers of those that it could precede are wrong until `end`.
     */
    OPERATION_MISPLACED = OPERATION_SEND << 7,
    OPERATION_OF_COMM = OPERATION_SEND << 8, /* a collective that is not on a window or a file */
    OPERATION_SOLE = OPERATION_SEND << 9,    /* the only request of the call that awaits it */
};

/* The key of a group of collectives has this bit. The others are a rank_group's. */
#define GROUP_OF_COLLECTIVES (UINT64_C(1) << 63)

struct edge_pairing {
    struct endpoint_store store; /* an own receiver's sends and receives by sender; collectives */
    struct batch_stream updates;
    struct run_survey *survey;
    const struct team *team;
    const char *folder;
    struct paged_array *marks;
    bool *lacks_receives; /* by own rank */
    bool has_epochs;      /* some stretch of an own rank */
};

/* One of a rank's stretches, in nanoseconds. */
struct listed_stretch {
    uint64_t begin;
    uint64_t posted; /* its thread's last request at its end, with the thread's bits */
    uint64_t
        blind_until; /* a receive that it posted was open until then, and is not in its state */
};

/* What walk.c makes of one rank. */
struct rank_operations {
    struct causality_pass queued; /* with the groups RECEIVES, for all but collectives, and PARTS */
    ARRAY(struct listed_stretch) stretches; /* by their begin */
};

trace_status operations_list(struct edge_pairing *pairing, struct recorded_rank *rank,
                             struct rank_operations *operations);
trace_status operations_distribute(struct edge_pairing *pairing, struct recorded_rank *rank,
                                   struct rank_operations *operations);

/* Neither is collective by itself, but they send updates. */
trace_status pair_messages(struct edge_pairing *pairing, struct recorded_rank *receiver);
trace_status pair_collectives(struct edge_pairing *pairing);

/* Marks the operation's records, on whichever member, and makes it COUNTED. */
void pairing_leave_out(struct edge_pairing *pairing, struct endpoint *operation);

/* A blocking send that never returned is its thread's last, and tells what that waits for. */
static inline bool operation_must_stay(const struct endpoint *operation)
{
    const uint32_t flags = OPERATION_SEND | OPERATION_AWAITED | ENDPOINT_BLOCKING;
    return (operation->flags & flags) == flags;
}

/* A send whose request never ended. Its `count` is 0 if a stretch counts it. */
static inline bool operation_is_open_send(const struct endpoint *operation)
{
    const uint32_t flags = OPERATION_SEND | OPERATION_OPEN;
    return (operation->flags & flags) == flags;
}

/* Adds to the findings of any rank. */
void pairing_report(struct edge_pairing *pairing, uint32_t rank, struct edge_finding finding);

/* The communicators, windows and files of one rank, by the journal's numbers. */
struct object_keys {
    struct paged_array objects;
};

struct object_key {
    uint64_t key;  /* 0 if it is not defined */
    uint64_t comm; /* the number of the one that it is on, or its own */
};

/* The journal is open. Call object_keys_free() whatever the status. */
trace_status object_keys_read(struct object_keys *keys, const struct recorded_rank *rank,
                              const char *folder);
void object_keys_free(struct object_keys *keys);

/* `kind` is EDGE_ON_COMM or one of the next two. The predefined communicators have keys too. */
struct object_key object_keys_find(struct object_keys *keys, enum edge_kind kind, uint64_t number);

/* Replaces the keys in the findings of a rank, whose journal is open, by the journal's numbers. */
trace_status object_keys_resolve(struct recorded_rank *rank);

#endif
