/*
 * Records OpenMP's constructs, whichever runtime has them. The wrappers in runtimes/ call these on
 * the thread concerned, in pairs that nest, and keep each structure in between. None changes errno
 * or fails: a construct that cannot be recorded is passed over, as is one inside an MPI call.
 *
 * A body is the function that the compiler made of a construct's code.
 */
#ifndef MPITRACE_SOURCES_OPENMP_CONSTRUCTS_H
#define MPITRACE_SOURCES_OPENMP_CONSTRUCTS_H

#include "pmpi/record/thread.h"

struct open_construct {
    struct construct *construct; /* NULL if it is passed over */
    struct openmp_thread *own;
};

/* The forking thread fills it in. The parts may be given a copy. */
struct team_fork {
    const void *body;
    uint64_t time;             /* or that of an earlier fork: see team.h */
    uint64_t place;            /* of the forking thread; 0 if the fork is passed over */
    struct openmp_team *level; /* of the forks at this depth, or NULL */
    struct openmp_team *team;  /* the same if it may be taken back, or else NULL */
    uint32_t streak;
    bool is_paused;
    struct open_construct open;
};

/*
 * `requested` is 0 if the runtime chooses the team's size. The wrapper must have saved the caller's
 * registers on the stack, as __builtin_unwind_init() does: the call path may depend on them.
 */
void construct_fork(struct team_fork *fork, const void *body, struct call_origin origin,
                    unsigned requested);
void construct_join(struct open_construct fork);

/* On each thread of the team, the forking one too, around its call of the body. */
void construct_begin_part(struct open_construct *part, const struct team_fork *fork, unsigned index,
                          unsigned size);
void construct_end_part(const struct open_construct *part);

void construct_begin_task(struct open_construct *task, const void *body);
void construct_end_task(struct open_construct *task);

/* `lock` is NULL for a wait that acquires none. */
void construct_begin_wait(struct open_construct *wait, enum journal_wait kind,
                          struct call_origin origin, const void *lock);
void construct_end_wait(struct open_construct *wait);
void construct_release_lock(const void *lock);

#endif
