/*
 * What the analyses find inside the computation: the part of `struct results` that comes from
 * samples, regions, counters and resources. Its tables follow the rules of the others there.
 * docs/profiling.md defines each figure.
 */
#ifndef MPITRACE_ANALYSIS_PROFILE_RESULTS_H
#define MPITRACE_ANALYSIS_PROFILE_RESULTS_H

#include "trace/model/model.h"

/* How a figure is spread over the ranks. */
struct rank_spread {
    uint64_t sum, least, most;
    uint32_t most_rank;
    uint32_t ranks; /* that were added */
};

static inline struct rank_spread spread_of(uint32_t rank, uint64_t figure)
{
    return (struct rank_spread){figure, figure, figure, rank, 1};
}

static inline void spread_fold(struct rank_spread *spread, struct rank_spread other)
{
    if (other.ranks == 0)
        return;
    if (spread->ranks == 0 || other.least < spread->least)
        spread->least = other.least;
    if (spread->ranks == 0 || other.most > spread->most ||
        (other.most == spread->most && other.most_rank < spread->most_rank)) {
        spread->most = other.most;
        spread->most_rank = other.most_rank;
    }
    spread->sum += other.sum;
    spread->ranks += other.ranks;
}

/* One rank's computation in a function or region, without and with what that calls. */
struct share_row {
    uint32_t region, rank;
    uint64_t self, total;
};

typedef ARRAY(struct share_row) share_table;

/* The next three count samples. Those inside MPI calls count under `mpi` alone. */
struct hotspot_row {
    uint32_t region;
    struct rank_spread self;
    uint64_t total, mpi;
};

struct arc_row {
    uint32_t caller, callee;
    uint64_t self, total, mpi; /* the callee's, when called from there */
};

/* Code without lines has a row for each address. */
struct line_row {
    uint32_t context; /* one of those at the line */
    uint64_t self;
};

struct region_row {
    uint32_t region;
    uint32_t parent;            /* that every visit lies in, or NONE */
    uint64_t calls, unrecorded; /* the second were throttled, and count in no other figure */
    uint64_t ticks, self, mpi, wait;
    /* Within the run, on the thread of each rank that is longest in it. */
    struct rank_spread compute;
    uint64_t longest_stay;
};

/* The n-th visit to a step's region, on every rank. */
struct step_row {
    uint32_t region, number;
    uint64_t begin, end;
    struct rank_spread compute;
    uint64_t mpi, wait, longest_stay;
};

/* `metric` is the first of those with the counter's name. */
struct counter_row {
    uint32_t metric;
    struct rank_spread compute;
    uint64_t mpi;
};

struct rank_count_row {
    uint32_t rank, metric;
    uint64_t compute, mpi;
};

struct region_count_row {
    uint32_t region, metric;
    struct rank_spread compute;
    uint64_t self;
};

enum { MEMORY_MARKS = 5 };

/* What the trace does not give is NAN. */
struct resource_row {
    uint32_t rank;
    uint32_t threads; /* that compute, going by the samples; at least 1 */
    double whole[RESOURCE_COUNT];
    uint64_t run_ticks;                /* of its part of the run, as far as the readings go */
    double in_run[RESOURCE_COUNT];     /* of those that accumulate */
    double memory_marks[MEMORY_MARKS]; /* in the middles of equal parts of the run */
};

struct profile {
    /* ANALYSE_SAMPLES */
    uint64_t compute_samples;
    ARRAY(struct hotspot_row) hotspots;
    share_table sample_shares;
    ARRAY(struct arc_row) arcs;
    ARRAY(struct line_row) lines; /* by file and line */

    /* ANALYSE_REGIONS */
    ARRAY(struct region_row) regions;
    share_table region_shares; /* in ticks; only those with a hundredth of the run as their own */

    /* ANALYSE_STEPS */
    ARRAY(struct step_row) steps;

    /* ANALYSE_COUNTERS */
    ARRAY(struct counter_row) counters;
    ARRAY(struct rank_count_row) rank_counts;
    ARRAY(struct region_count_row) region_counts;
    uint32_t cycles, instructions; /* metrics, or NONE */

    /* ANALYSE_RESOURCES: for each rank that has readings or an affinity */
    ARRAY(struct resource_row) resources;
};

/* The call that a sample fell into, or NULL. `hint` starts as 0 on each timeline. */
const struct call *sample_call(const struct rank *rank, const struct timeline *line,
                               const struct sample *sample, uint32_t *hint);

/* What a counter counted in the computation of all `ranks` ranks. NAN if one of them lacks it. */
double profile_count(const struct profile *profile, uint32_t metric, uint64_t ranks);

#endif
