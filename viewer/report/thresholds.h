/* --fail-under: the least efficiencies that a run must reach. */
#ifndef MPITRACE_REPORT_THRESHOLDS_H
#define MPITRACE_REPORT_THRESHOLDS_H

#include "trace/analysis/results.h"

enum efficiency_figure {
    FIGURE_PARALLEL,
    FIGURE_LOAD_BALANCE,
    FIGURE_COMMUNICATION,
    FIGURE_SERIALIZATION,
    FIGURE_TRANSFER,
    FIGURE_HYBRID,
    FIGURE_OPENMP,
    FIGURE_OPENMP_SERIALIZATION,
    FIGURE_OPENMP_LOAD_BALANCE,
    FIGURE_OPENMP_SCHEDULING,
    FIGURE_COMPUTATION_SCALABILITY, /* this and the next come from a comparison */
    FIGURE_GLOBAL,
    FIGURE_COUNT,
};

/* A zeroed one asks for nothing. */
struct thresholds {
    bool set[FIGURE_COUNT];
    double least[FIGURE_COUNT];
    bool any, missed;
};

/* Adds "parallel=0.8,transfer=90%". A bad one is a usage error. */
void thresholds_parse(struct thresholds *thresholds, const char *text);

/* Sets the figures that a single run gives. */
void efficiency_figures(const struct results *results, double figures[FIGURE_COUNT]);

/*
 * Says which limits a run misses, and sets `missed`. Fails if the trace does not give a figure.
 * With a `doubt` that the figures stand for the run, they can miss a limit but not meet one.
 */
trace_status thresholds_check(struct thresholds *thresholds, const char *trace,
                              const double figures[FIGURE_COUNT], const char *doubt);

#endif
