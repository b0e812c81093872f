/* What the totals show and the detail lacks. See results.h, and docs/analysis.md. */
#ifndef MPITRACE_ANALYSIS_CALIBRATION_RESULTS_H
#define MPITRACE_ANALYSIS_CALIBRATION_RESULTS_H

#include "trace/analysis/profile_results.h"

/* A slice of the run, short enough to show a stall. Its ticks are judged ones. */
struct fine_bin {
    uint64_t begin, end;
    struct rank_spread compute;
    uint64_t most_compute; /* of all ranks, however it lies within the totals' own bins */
};

/* A line or a segment, summed over the ranks. */
struct unsampled_row {
    uint64_t ticks; /* beyond what its calls or visits would take if they were like the detail's */
    uint64_t usual; /* one of those in the detail; 0 if that has none */
};

/* Empty unless the model is totalled. */
struct calibration {
    ARRAY(struct fine_bin) bins;
    /* If the coverage lacks a sample, the loss to communication is these two and serialization. */
    uint64_t least_transfer, untold;
    /* Parts of that loss which the detail lacks: by their kind, and of no known kind. */
    uint64_t serialization, transfer, unknown;
    struct unsampled_row *lines, *segments; /* by site and by segment; NULL without any detail */
};

#endif
