/*
 * What the threads of a rank do besides calling MPI: the teams that they form, and when each works,
 * waits or idles. The reader derives it alike from our records and from other tools'.
 */
#ifndef MPITRACE_MODEL_THREADS_H
#define MPITRACE_MODEL_THREADS_H

#include "trace/model/definitions.h"

enum thread_role {
    THREAD_PRIMARY,  /* runs the rank's own code: it is a team of one between parallel regions */
    THREAD_WORKER,   /* runs only in teams that others fork */
    THREAD_LISTENER, /* does little but wait in MPI beside threads that work */
};

/* One execution of a parallel region. */
struct fork {
    uint64_t begin, end;
    uint32_t region, context; /* the second is NONE in other tools' traces */
    uint32_t location;        /* that forked it */
    uint32_t parent;          /* the rank's fork around it, or NONE */
    uint32_t size;
};

enum thread_state { THREAD_WORKING, THREAD_WAITING, THREAD_IDLE, THREAD_STATES };

/*
 * A thread's spans follow each other without gaps, and cover its rank's part of the run. Its MPI
 * calls and unrecorded time lie over them, and take precedence.
 */
struct thread_span {
    uint64_t begin, end;
    enum thread_state state;
    uint32_t fork;            /* the rank's innermost in whose team it is, or NONE */
    uint32_t region, context; /* the wait, task or parallel region; either may be NONE */
    /* Where constructs were only totalled, the span mixes the states: so many ticks of each. */
    uint32_t mix; /* in the timeline's mixes, or NONE */
};

struct thread_mix {
    uint64_t ticks[THREAD_STATES];
};

#endif
