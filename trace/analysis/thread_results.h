/*
 * What the analyses find about threads: a part of `struct results`, whose tables follow the rules
 * of the others there. All is about the judged time. docs/analysis.md defines each figure.
 *
 * A construct is a region of the model at one of the user's lines: see construct_frame(). Each of
 * their tables comes by rank, and summed over the ranks with `rank` NONE.
 */
#ifndef MPITRACE_ANALYSIS_THREAD_RESULTS_H
#define MPITRACE_ANALYSIS_THREAD_RESULTS_H

#include "trace/analysis/profile_results.h"

/* Ticks, summed over threads. The first six add up to all their time. */
struct thread_time {
    uint64_t useful, mpi;
    uint64_t mpi_idle; /* idle or waiting while another thread of the rank is in MPI */
    uint64_t serial;   /* idle outside every team */
    uint64_t imbalance, scheduling;
    uint64_t waiting; /* the part of those in the runtime's waits, the closing barrier included */
    uint64_t lock_waiting; /* the part of that for locks and critical sections */
    uint64_t lock_loss;    /* and the part of that which is not in `mpi_idle` */
};

static inline uint64_t thread_time_loss(const struct thread_time *time)
{
    return time->serial + time->imbalance + time->scheduling;
}

static inline uint64_t thread_time_all(const struct thread_time *time)
{
    return time->useful + time->mpi + time->mpi_idle + thread_time_loss(time);
}

/* With `useful`, `mpi` and `waiting`, this too adds up to all the time. */
static inline uint64_t thread_time_idle(const struct thread_time *time)
{
    return time->mpi_idle + thread_time_loss(time) - time->waiting;
}

void thread_time_add(struct thread_time *sum, const struct thread_time *other);

/* Fractions; NAN where the trace cannot give one. */
struct hybrid_efficiency {
    double hybrid, openmp, serialization, load_balance, scheduling;
};

struct hybrid_efficiency hybrid_efficiency_of(const struct thread_time *time);

struct thread_row {
    uint32_t location;
    enum thread_role role;
    uint32_t number; /* that OpenMP gave it in its first team, or NONE */
    /*
     * Whether it is part of its rank's time: it is in teams, or is the leader. Any other has only
     * `mpi` and, if it calls MPI at all, the rest of its life as `useful`.
     */
    bool counts;
    bool calls_mpi, is_listener;
    struct thread_time time;
};

struct parallel_row {
    uint32_t region, rank;
    uint32_t context;              /* of its longest execution, or NONE */
    uint32_t ranks;                /* that run it */
    uint32_t segment;              /* of the model, in which its longest execution begins */
    bool is_nested;                /* in another, always */
    uint64_t executions, totalled; /* the second are among the first */
    uint64_t tasks;                /* that ran in it, but not in a totalled execution */
    uint64_t task_ticks;           /* of work in those */
    uint32_t least_size, most_size;
    uint64_t ticks, totalled_ticks; /* from fork to join; the second are among the first */
    uint64_t team_ticks;            /* the first, times the team's size */
    uint64_t recursive_ticks;       /* of `ticks`, those inside another of its executions */
    /* Less that of nested teams. `serial` is of the threads outside a team that is smaller. */
    struct thread_time time;
    uint64_t most_useful, least_useful; /* of its threads, summed over the executions */
    uint32_t busiest_index;             /* in the team, if it is mostly the same; else NONE */
    struct instance longest;            /* empty if all were totalled */
    uint32_t marked; /* by rank: the innermost marked region that holds most of that, or NONE */
};

/* A region that forks itself again has its time once. */
static inline uint64_t parallel_row_ticks(const struct parallel_row *row)
{
    return row->ticks - row->recursive_ticks;
}

/* The ends of a serial section: a parallel region, an MPI call, or with all NONE the run's. */
struct serial_end {
    uint32_t region, context;
    uint32_t site; /* of an MPI call, or NONE */
};

/* Computation that leaves threads outside every team. */
struct serial_row {
    uint32_t rank, ranks;
    struct serial_end from, to;
    bool is_inside; /* both ends are one parallel region, whose team is smaller than others */
    uint64_t visits, ticks;
    uint64_t idle;    /* of the other threads */
    uint32_t segment; /* of the model, in which the longest lies */
    /* The frame that most samples there fall into: the user's innermost, or NONE without any. */
    uint32_t sampled;
    uint64_t samples, samples_there;
    struct instance longest;
    uint32_t marked; /* as for a parallel region */
};

/*
 * The waiting at one construct. Of a parallel region that was totalled only the waiting for locks
 * is known, and its row has that region as `region`.
 */
struct thread_wait_row {
    uint32_t region, rank, ranks;
    uint32_t context, parallel_region; /* either may be NONE */
    bool is_lock, is_closing;          /* the second is the barrier that ends its parallel region */
    uint64_t count, ticks;
    uint64_t loss; /* the part in which no thread of the rank was in MPI */
    struct instance longest;
};

struct rank_threads_row {
    uint32_t threads; /* that count for its time; one that replaces another is not a further one */
    struct thread_time time;
};

/* One for each of the results' `over_time`. Here all of a team's idleness counts as imbalance. */
struct thread_bin {
    struct thread_time time;
};

struct thread_results {
    bool has_openmp;       /* some rank forks a team, if only of one thread */
    uint32_t most_threads; /* of any row of `ranks` */
    struct hybrid_efficiency efficiency;
    struct thread_time all;
    ARRAY(struct rank_threads_row) ranks; /* for each rank, if any has several threads or OpenMP */
    ARRAY(struct thread_row) threads;     /* likewise, for each thread */
    ARRAY(struct parallel_row) regions, regions_by_rank;
    ARRAY(struct serial_row) serial, serial_by_rank;
    ARRAY(struct thread_wait_row) waits, waits_by_rank;
    ARRAY(struct thread_bin) over_time; /* with OpenMP and ANALYSE_OVER_TIME */
};

/* The frame that stands for a construct: its own or, in a library, the user's that led there. */
static inline uint32_t construct_frame(const struct model *model, uint32_t context)
{
    uint32_t own = context_is_own(model, context) ? context : context_own_frame(model, context);
    return own == NONE ? context : own;
}

#endif
