/* Which of a rank's OpenMP threads had long been waiting when it stopped, and for which other. */
#ifndef MPITRACE_DIAGNOSIS_HANG_LAST_THREADS_H
#define MPITRACE_DIAGNOSIS_HANG_LAST_THREADS_H

#include "trace/model/model.h"

struct last_thread {
    uint32_t number; /* as OpenMP counts; NONE if there is no such thread */
    uint32_t site;   /* of the MPI call that it is in, or NONE */
    bool works;
    struct thread_stop stop;
};

struct last_threads {
    uint32_t waiting;           /* for long, at the same construct as `waiter`; may be 0 */
    uint64_t ticks;             /* that `waiter` had waited */
    struct last_thread waiter;  /* one for a lock if there is such, and the earliest */
    struct last_thread awaited; /* holds a lock, or else is of that team and elsewhere */
    bool awaits_itself;         /* that is the waiter. In nested teams, numbers repeat */
    bool is_cycle;              /* each thread that may hold a lock waits for one */
    uint64_t stuck_since;       /* from when no thread works or is in MPI; 0 if one does or is */
};

/* For a rank of this member. Does not depend on the window. */
struct last_threads last_threads_find(const struct model *model, uint32_t number);

/* Whether a thread was outside MPI, and neither waiting for another nor idle. */
bool thread_was_working(const struct timeline *line);

#endif
