/*
 * Records OpenMP's constructs, whichever runtime has them. The wrappers in runtimes/ call these on
 * the thread concerned, in pairs that nest, and keep each structure on their stack in between. None
 * takes a lock, changes errno, or fails: a construct that cannot be recorded is passed over.
 *
 * A body is the function that the compiler made of a construct's code.
 */
#ifndef MPITRACE_SOURCES_OPENMP_CONSTRUCTS_H
#define MPITRACE_SOURCES_OPENMP_CONSTRUCTS_H

#include "pmpi/record/thread.h"

struct team_fork {
    const void *body;
};

struct open_construct {
    uint64_t entered;
};

/* `requested` is 0 if the runtime chooses the team's size. */
void construct_fork(struct team_fork *fork, const void *body, struct call_origin origin,
                    unsigned requested);
void construct_join(struct team_fork *fork);

/* On each thread of the team, the forking one too, around its call of the body. */
void construct_begin_part(struct open_construct *part, const struct team_fork *fork, unsigned index,
                          unsigned size);
void construct_end_part(struct open_construct *part);

void construct_begin_task(struct open_construct *task, const void *body);
void construct_end_task(struct open_construct *task);

/* `lock` is NULL for a wait that acquires none. */
void construct_begin_wait(struct open_construct *wait, enum journal_wait kind,
                          struct call_origin origin, const void *lock);
void construct_end_wait(struct open_construct *wait);
void construct_release_lock(const void *lock);

#endif
