/*
 * Adds up one thread's times for a digest, straight from its journal. It converts each time as the
 * merge does, so the sums are those of the analysis, but for what the merge corrects between hosts'
 * clocks and at the edges of OpenMP's teams.
 */
#ifndef MPITRACE_FOLDER_THREAD_SUMS_H
#define MPITRACE_FOLDER_THREAD_SUMS_H

#include "trace/merge/ranks/rank.h"

/* Times are in ns, and of the rank's part of the run. */
struct thread_sums {
    uint64_t begin, end; /* the end of MPI_Init and the start of MPI_Finalize */
    uint64_t mpi;
    /*
     * What OpenMP's constructs add to the rank's useful time: the work of the other threads, less
     * the waiting of the first. So it may wrap below zero.
     */
    uint64_t of_constructs;
    uint64_t largest_team; /* 0 if it was in none */
    bool has_kept_fork;    /* one that is not in a totalled stretch */
    bool has_calls;
    bool needs_analysis; /* then the rest means nothing */
};

/* The rank's journal is open. */
struct thread_sums thread_sums_of_first(struct recorded_rank *rank);
struct thread_sums thread_sums_of_further(struct recorded_rank *rank, uint32_t thread,
                                          const struct thread_sums *first);

#endif
