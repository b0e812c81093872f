/*
 * Restores the clock condition: no receive ends before its send has begun, and no rank leaves a
 * collective before those that it waits for have entered. Clocks of different hosts break it, and
 * losses leave events without their partners. A pass over the journals matches messages and
 * collectives, and yields corrections for the writer: times to shift, and events to leave out.
 *
 * Readers pair the messages of a channel by the order of their records. Where that would be wrong,
 * because threads share the channel or a receive was freed, the pass also amends those records.
 *
 * The shifts are those of Lamport's logical clock. An event moves to the latest time of anything
 * that precedes it, and no further, so the result is the same in any order of work. Unlike the
 * controlled logical clock, this does not preserve the lengths of the intervals that follow.
 *
 * This is the folder's only header for use outside it.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_CAUSALITY_H
#define MPITRACE_MERGE_CAUSALITY_CAUSALITY_H

#include "trace/base/paged_array.h"
#include "trace/merge/ranks/survey.h"

/* A request that was open, and waited for, when its rank was last seen. */
struct awaited_request {
    uint64_t request;
    uint32_t kind, comm; /* JOURNAL_ISEND, JOURNAL_IRECV or JOURNAL_ICOLLECTIVE */
    uint32_t peer, tag;  /* or the root and the operation */
};

enum amendment_kind {
    AMEND_DELAY,    /* write this send or post at `time`, later in its call */
    AMEND_POST,     /* of an ENTER: write the call's receive as a request, posted at `time` */
    AMEND_SIZE,     /* write this receive with `bytes` */
    AMEND_COMPLETE, /* complete a receive here, in place of an ABANDONED or before a LEAVE */
};

/* A change to one of a walker's items. */
struct amendment {
    uint64_t place; /* the index of its thread, then its ordinal */
    union {
        uint64_t time, bytes;
    };
    uint64_t request;
    uint32_t comm, peer, tag; /* as in a record */
    uint32_t rank_index;      /* among the survey's own */
    uint8_t kind;
    bool is_freed; /* the receive completed at some unknown time before */
};

/* What the pass has found. A zeroed one corrects nothing. */
struct causality {
    uint64_t left_out; /* receives and collectives, over the whole run */
    /* The rest is private. */
    struct paged_array nodes, amendments;
    struct paged_array unmatched; /* words with a bit for each of the walkers' items */
    struct rank_graph *ranks;     /* by the survey's own ranks */
    size_t rank_count;
    bool has_shifts;
};

/* With clocks that agree and everything recorded plainly, the events are consistent as they are. */
static inline bool causality_is_needed(const struct run_survey *survey, const struct clocks *clocks)
{
    return clocks->may_break_order || survey->totals.with_gaps || survey->totals.needs_matching ||
           survey->totals.finalized < survey->ranks;
}

/* Collective, with an agreed status. */
trace_status causality_restore(struct causality *causality, struct run_survey *survey,
                               const struct clocks *clocks, const char *scratch_folder);

/*
 * A pass of its own, in edges/, for a run with totalled stretches. It sets the `edges` of the own
 * ranks, so that their walkers leave out the records without partners. It goes by counts alone, and
 * so precedes the alignment of the clocks. Collective, with an agreed status. `marks` is zeroed;
 * free it after the last walk, whatever the status.
 */
trace_status causality_pair_edges(struct run_survey *survey, struct paged_array *marks,
                                  const char *scratch_folder);

/* Frees the corrections, and keeps `left_out`. */
void causality_free(struct causality *causality);

/* Goes through the corrections of one thread, beside its walker. UINT64_MAX stands for no more. */
struct corrections {
    uint64_t earliest;       /* no event may now be written before this time */
    uint64_t next_shift;     /* the uncorrected time at which `earliest` next grows */
    uint64_t next_unmatched; /* the ordinal of the next item whose partner was not recorded */
    uint64_t next_amended;   /* the ordinal of the next item with an amendment */
    /* For the writer: what is left to do of an AMEND_POST. */
    enum { POST_NONE, POST_DUE, POST_WRITTEN } post;
    uint64_t post_time;
    /* The rest is private. */
    const struct rank_graph *rank;
    struct correction_readers *readers;
};

/* Several threads may each use their own. Call corrections_finish() whatever the status. */
trace_status corrections_start(struct corrections *corrections, struct causality *causality,
                               size_t rank_index, size_t thread_index);

/* Call them when the thread's time has reached `next_shift`, and its walker `next_unmatched`. */
void corrections_pass_shift(struct corrections *corrections);
void corrections_pass_unmatched(struct corrections *corrections);

/* Takes the next amendment, if that is one of the item with this ordinal. */
const struct amendment *corrections_take_amendment(struct corrections *corrections,
                                                   uint64_t ordinal);

/* What a request is that an unfinished call waits for, or NULL if that is unknown. */
const struct awaited_request *corrections_find_request(const struct corrections *corrections,
                                                       uint64_t request);

/* Returns whether all corrections could be read. */
trace_status corrections_finish(struct corrections *corrections);

#endif
