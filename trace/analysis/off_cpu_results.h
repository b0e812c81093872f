/*
 * What the thread that stands for a rank did between its calls, besides running its own code: a
 * part of `struct results`, whose tables follow the rules of the others there. docs/off-cpu.md
 * says what is measured, and what is estimated.
 */
#ifndef MPITRACE_ANALYSIS_OFF_CPU_RESULTS_H
#define MPITRACE_ANALYSIS_OFF_CPU_RESULTS_H

#include "trace/model/model.h"

/* Of some computation. The first three do not overlap. */
struct off_cpu_time {
    uint64_t blocked, preempted;
    uint64_t system;      /* running in the kernel */
    uint64_t for_threads; /* the part of `blocked` that may be waiting in OpenMP */
    uint64_t children;    /* the CPU time of child processes that ended while it was blocked */
    uint64_t bytes_read, bytes_written, io_calls;
};

struct off_cpu_rank {
    bool is_known, has_bytes; /* otherwise those figures are zero */
    struct off_cpu_time all, judged;
    uint64_t preempted_in_mpi, blocked_in_mpi;
    uint64_t running; /* in MPI too */
    /* How far the bytes of `all` may be too high, if they are those of calls, pauses or an edge. */
    uint64_t doubtful_read, doubtful_written;
    /* Of the judged time in MPI that is no waiting: */
    uint64_t preempted_in_transfer, preempted_in_io;
    uint64_t
        slow_transfer; /* on the CPU, in calls long enough for a partner to have lost its own */
};

/* `rank` is NONE in the table by segment. */
struct off_cpu_row {
    uint32_t rank, segment;
    uint64_t ticks; /* of computation, in the table by rank */
    struct off_cpu_time time;
};

struct off_cpu_results {
    ARRAY(struct off_cpu_rank) ranks;
    ARRAY(struct off_cpu_row) segments;
    /* In the judged time, and only those with a thousandth of the rank's time or of its bytes. */
    ARRAY(struct off_cpu_row) segments_by_rank;
    bool is_known, has_bytes; /* of every rank that is not missing */
    bool is_noticeable;       /* some rank is off its CPU for a twentieth of the run */
};

static inline void off_cpu_time_add(struct off_cpu_time *sum, const struct off_cpu_time *more)
{
    sum->blocked += more->blocked;
    sum->preempted += more->preempted;
    sum->system += more->system;
    sum->for_threads += more->for_threads;
    sum->children += more->children;
    sum->io_calls += more->io_calls;
    sum->bytes_read += more->bytes_read;
    sum->bytes_written += more->bytes_written;
}

static inline uint64_t off_cpu_bytes(const struct off_cpu_time *time)
{
    return time->bytes_read + time->bytes_written;
}

#endif
