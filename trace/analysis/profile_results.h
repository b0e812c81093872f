/*
 * What the analyses find inside the computation: the part of `struct results` that comes from
 * samples, regions, counters and resources. Its tables follow the rules of the others there.
 * docs/profiling.md defines each figure.
 */
#ifndef MPITRACE_ANALYSIS_PROFILE_RESULTS_H
#define MPITRACE_ANALYSIS_PROFILE_RESULTS_H

#include "trace/model/model.h"

/* The longest occurrence of something. It is empty if there is none. */
struct instance {
    uint64_t begin, end;
    uint32_t location;
};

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
    uint64_t inactive; /* the part of `ticks` spent waiting for other threads; not in `self` */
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
    uint64_t inactive; /* the part of `compute` spent waiting for other threads */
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
    /* The longest time in its run in which the whole process seems to have stood still, if any. */
    uint64_t still_from, still_until;
};

/* Ticks with all that is called. */
struct inclusive {
    uint64_t calls;              /* of MPI */
    uint64_t compute, mpi, wait; /* the last is a part of the second */
    uint64_t self;               /* the part of the first two without callees */
    uint64_t possible; /* further computation that paths cannot place; see between_calls.h */
};

/* The ways in which frames share a row. */
enum grouping {
    BY_PATH,         /* the call tree */
    BY_LINE,         /* of the user's */
    BY_LIBRARY,      /* the user's code and MPI count as one each */
    BY_ENTRY,        /* the function through which a library was entered */
    BY_LIBRARY_CALL, /* the user's line and what it called; `self` is all but MPI and callbacks */
    GROUPINGS,
};

struct inclusive_row {
    uint64_t key, parent_key; /* of a node's caller, or of an entry's library */
    uint32_t parent, depth;   /* in the call tree: an index or NONE, and from 0 */
    uint32_t context;         /* one of its frames; NONE for an MPI function or a recorded region */
    uint32_t region;          /* that frame's; NONE for time whose place is unknown */
    struct inclusive times;
    struct rank_spread ticks, compute;
};

typedef ARRAY(struct inclusive_row) inclusive_table;

/* One rank's `self` of a library call. */
struct library_call_share {
    uint32_t context, rank;
    uint64_t self;
};

/* What the computation comes from. Regions serve the call tree alone, and paths the rest. */
enum tree_basis { BASIS_PATHS, BASIS_SAMPLES, BASIS_REGIONS };

struct top_down {
    enum tree_basis basis;
    struct inclusive all;              /* the sum of the tree's outermost nodes */
    inclusive_table tables[GROUPINGS]; /* the tree is in depth-first order, the longest first */
    ARRAY(struct library_call_share) library_call_shares; /* only with samples */
};

/* Whose code a row's frame is. NULL if it is the user's, or unknown. */
static inline const char *top_down_library(const struct model *model, uint32_t context,
                                           uint32_t region)
{
    if (context != NONE)
        return context_library(model, context);
    return region != NONE && model->defs.regions.items[region].kind == REGION_MPI ? "mpi" : NULL;
}

/*
 * What these tables call a frame whose own name tells the user nothing, or else NULL: "import" for
 * Python's import machinery, and for a library's function without a name that library.
 */
const char *top_down_alias(const struct model *model, uint32_t context);

/* Equal for the frames that these tables take for one function. */
uint64_t top_down_function(const struct model *model, uint32_t context, uint32_t region);

/*
 * The library call whose computation, weighted by rank, is largest and positive: the frame of the
 * function called, whose parent is the user's line. NONE if there is none.
 */
uint32_t top_down_excess(const struct top_down *found, const double *weights, double *ticks);

struct profile {
    /* ANALYSE_SAMPLES */
    uint64_t compute_samples;
    ARRAY(struct hotspot_row) hotspots;
    share_table sample_shares;
    ARRAY(struct arc_row) arcs;
    ARRAY(struct line_row) lines; /* by file and line */

    /* ANALYSE_TOP_DOWN */
    struct top_down top_down;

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
