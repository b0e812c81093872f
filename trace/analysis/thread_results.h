/*
 * What the analyses find about threads: a part of `struct results`, whose tables follow the rules
 * of the others there. All is about the judged time. docs/hybrid.md defines each figure.
 */
#ifndef MPITRACE_ANALYSIS_THREAD_RESULTS_H
#define MPITRACE_ANALYSIS_THREAD_RESULTS_H

#include "trace/analysis/profile_results.h"

/* Ticks, summed over threads. The first six add up to all their time. */
struct thread_time {
    uint64_t useful, mpi;
    uint64_t mpi_idle; /* idle or waiting while another thread of the rank is in MPI */
    uint64_t serial, imbalance, scheduling;
    uint64_t waiting; /* the part of those in the runtime's waits, the closing barrier included */
    uint64_t lock_waiting; /* the part of that for locks and critical sections */
};

/* Fractions; NAN where the trace cannot give one. */
struct hybrid_efficiency {
    double hybrid, openmp, serialization, load_balance, scheduling;
};

struct thread_row {
    uint32_t location;
    enum thread_role role;
    struct thread_time time;
};

/* A parallel region on one rank, or with `rank` NONE on all. */
struct parallel_row {
    uint32_t region, rank;
    uint32_t context;              /* of its longest execution, or NONE */
    uint64_t executions, totalled; /* the second are among the first */
    uint32_t least_size, most_size;
    uint64_t ticks; /* from fork to join */
    struct thread_time time;
    uint64_t most_useful, least_useful; /* of its threads, summed over the executions */
    uint32_t busiest_index;             /* in the team, if it is mostly the same; else NONE */
    struct instance longest;
};

/* The ends of a serial section: a parallel region, an MPI call, or with both NONE the run's. */
struct serial_end {
    uint32_t region, context;
};

/* Computation on one thread alone, on one rank. */
struct serial_row {
    uint32_t rank;
    struct serial_end from, to;
    uint64_t visits, ticks;
    uint64_t idle; /* of the other threads */
    struct instance longest;
};

/* The waiting at one construct, on one rank. */
struct thread_wait_row {
    uint32_t region, rank;
    uint32_t context, parallel_region; /* either may be NONE */
    uint64_t count, ticks;
    struct instance longest;
};

struct rank_threads_row {
    uint32_t threads; /* that count for its time */
    struct thread_time time;
};

struct thread_results {
    bool has_openmp;
    struct hybrid_efficiency efficiency;
    struct thread_time all;
    ARRAY(struct rank_threads_row) ranks; /* for each rank, if any has several threads */
    ARRAY(struct thread_row) threads;     /* likewise, for each thread */
    ARRAY(struct parallel_row) regions, regions_by_rank;
    ARRAY(struct serial_row) serial;
    ARRAY(struct thread_wait_row) waits;
};

#endif
