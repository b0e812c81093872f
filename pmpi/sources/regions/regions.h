/*
 * The source of the program's own regions: the markers of mpitrace.h, the functions of code built
 * with -finstrument-functions, and in ranges.h those of NVTX and Kokkos. The front passes them on.
 */
#ifndef MPITRACE_SOURCES_REGIONS_REGIONS_H
#define MPITRACE_SOURCES_REGIONS_REGIONS_H

#include "pmpi/front/backend.h"
#include "pmpi/record/source.h"

extern struct source regions_source;

/* A thread's map from a function's address, or a hash of a range's name, to its code_use. */
static inline struct map *regions_uses(struct thread *thread)
{
    return source_state(&regions_source, thread);
}

/* Call before the first thread is registered. */
void regions_connect(const struct front_services *front);

/* The front lets no second mark in while a thread is in this function. */
void regions_mark(enum mark_kind kind, const void *subject);

#endif
