/*
 * Explains a run that did not finish: where each rank was, whom it waited for, and whether that is
 * a deadlock, a mismatch of collectives, or a rank that died or never arrived.
 */
#ifndef MPITRACE_DIAGNOSIS_HANG_HANG_H
#define MPITRACE_DIAGNOSIS_HANG_HANG_H

#include "trace/diagnosis/hang/last_samples.h"
#include "trace/diagnosis/hang/last_threads.h"
#include "trace/diagnosis/words.h"
#include "trace/model/model.h"
#include "trace/team/team.h"

enum rank_state {
    STATE_BLOCKED,     /* in a call that depends on other ranks */
    STATE_POLLING,     /* in a loop of tests or probes that fail */
    STATE_FINALIZING,  /* in MPI_Finalize */
    STATE_IN_CALL,     /* in a local call */
    STATE_IN_OPENMP,   /* outside MPI, with each thread idle or waiting for another */
    STATE_OUTSIDE_MPI, /* it was computing, or it crashed there */
    STATE_DIED,        /* while others still run */
    STATE_ABORTED,
    STATE_EXITED, /* without MPI_Finalize */
    STATE_FINISHED,
    STATE_UNRECORDED, /* its recording was paused, had stopped, or is missing */
};

/* Such as "outside_mpi". */
const char *rank_state_name(enum rank_state state);

/* Listing every absent rank for every waiting one would be quadratic. */
enum { HANG_MAX_LISTED = 256 };

/* The call in which a rank outside MPI waits for its GPU. */
struct device_wait {
    bool waits;
    uint32_t region, context;
};

struct last_call {
    enum rank_state state;
    enum rank_end ending;
    uint32_t site;             /* NONE if the rank made no call */
    uint64_t since;            /* the call's start or, if it returned, its end */
    bool blocked;              /* in one of the first three states */
    bool any_of;               /* one of the ranks that it waits for would do */
    bool known;                /* false if the trace does not say whom a blocked rank waits for */
    bool stuck;                /* it has long been in a call that waits for nobody */
    const uint32_t *waits_for; /* ascending; the first `listed` of `awaited` ranks */
    uint32_t listed, awaited;
    struct pending first; /* the first operation that cannot complete, if `awaited` is not 0 */
    struct last_samples samples; /* of a rank outside MPI */
    struct last_threads threads;
    struct device_wait device_wait;
    struct file_stop file_stop; /* of a rank outside MPI */
};

/* Ranks in the same state at the same line of the user's. */
struct hang_group {
    ARRAY(uint32_t) ranks;
    struct words state;     /* "blocked" */
    struct words waits_for; /* "rank 3 (tag 7)", "the next rank"; may be empty */
};

/* All empty for a run that finished, and for a window that ends before the run does. */
struct hang {
    bool unfinished;
    bool uncertain; /* it may have finished after all: no rank's end was recorded */
    bool running;   /* the trace is a snapshot of a job that goes on */
    uint64_t
        since; /* the last moment at which a rank progressed, if any waits or is stuck; else 0 */
    ARRAY(struct last_call) last_calls; /* by rank */
    ARRAY(struct hang_group) groups;    /* the rarest first: they are usually the cause */
    ARRAY(uint32_t) deadlock;           /* each waits for the next, and the last for the first */
    text_array explanation;             /* paragraphs in plain words, the most telling first */
    text_array
        paths; /* from main to where the ranks are, unless that is in main; the rarest first */
    struct pool lists;
};

/*
 * Needs ANALYSE_WAITS. Collective, with an agreed status, and only member 0 gets the answer. Call
 * hang_free() whatever the status.
 */
trace_status hang_explain(const struct team *team, const struct model *model, struct hang *hang);

/* Such as "The run did not finish". */
const char *hang_headline(const struct hang *hang);

/* The user's frames up to one of them: "main (a.c:9) > step (b.c:20)". Empty for another's. */
struct words hang_path_words(const struct model *model, uint32_t frame);

void hang_free(struct hang *hang);

#endif
