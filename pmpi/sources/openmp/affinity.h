/*
 * The CPUs on which each thread of a team may run. The rank's own list does not tell: a runtime
 * that binds its threads leaves the first with a single place.
 */
#ifndef MPITRACE_SOURCES_OPENMP_AFFINITY_H
#define MPITRACE_SOURCES_OPENMP_AFFINITY_H

#include "pmpi/record/thread.h"

/*
 * In a section, on any thread: defines the thread's PROPERTY_THREAD_CPUS if that has changed.
 * `defined` is the hash of the last, or 0.
 */
void affinity_define(const struct thread *thread, uint64_t *defined);

#endif
