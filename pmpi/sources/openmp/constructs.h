/*
 * Records OpenMP's constructs, whichever runtime has them. The wrappers in runtimes/ call these on
 * the thread concerned, in pairs that nest, and keep each structure in between. None changes errno
 * or fails: a construct that cannot be recorded is passed over, as is one inside an MPI call.
 *
 * A body is the function that the compiler made of a construct's code. Parallel regions are in
 * parallel.h.
 */
#ifndef MPITRACE_SOURCES_OPENMP_CONSTRUCTS_H
#define MPITRACE_SOURCES_OPENMP_CONSTRUCTS_H

#include "pmpi/record/thread.h"

struct open_construct {
    struct construct *construct; /* NULL if it is passed over */
    struct openmp_thread *own;
};

void construct_begin_task(struct open_construct *task, const void *body);
void construct_end_task(struct open_construct *task);

/* `lock` is NULL for a wait that acquires none. */
void construct_begin_wait(struct open_construct *wait, enum journal_wait kind,
                          struct call_origin origin, const void *lock);
void construct_end_wait(struct open_construct *wait);
void construct_release_lock(const void *lock);

#endif
