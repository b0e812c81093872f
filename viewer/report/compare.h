/*
 * --compare: runs side by side. Only a summary of each is kept, so one trace at a time is in
 * memory. The reference is the run with the fewest ranks, or of several the first.
 */
#ifndef MPITRACE_REPORT_COMPARE_H
#define MPITRACE_REPORT_COMPARE_H

#include "viewer/report/thresholds.h"
#include "viewer/sections/report.h"

enum compare_table { COMPARE_RUNS, COMPARE_FUNCTIONS, COMPARE_SITES, COMPARE_TABLES };

/* Their keys in JSON, and their names for --section. */
extern const char *const compare_table_names[COMPARE_TABLES];

/* The calls of a function or a site. Names are numbers in the comparison's pool, or NONE. */
struct compared_calls {
    uint32_t function, caller, file, line, words;
    uint64_t calls;
    double seconds; /* the mean of the ranks */
};

struct compared_run {
    const char *trace;
    uint32_t ranks;
    bool complete;
    bool has_all_work;  /* its totals lack nothing but what the user paused */
    struct words doubt; /* see coverage_words() */
    double recorded_seconds;
    double least_ideal, most_ideal; /* the run time on an ideal network, or NAN */
    bool ideal_is_uncertain;
    double seconds, compute;                      /* the second is summed over the ranks */
    double cycles, instructions, ipc;             /* in the computation of all ranks, or NAN */
    double of_instructions, of_ipc, of_frequency; /* the factors of computation scalability */
    double figures[FIGURE_COUNT];
    ARRAY(struct compared_calls) calls[COMPARE_TABLES]; /* by the number of their key */
};

/* A zeroed comparison is empty. */
struct run_comparison {
    bool weak;                       /* the work grows with the ranks */
    ARRAY(struct compared_run) runs; /* by ranks */
    struct pool names, keys[COMPARE_TABLES];
};

/* Needs ANALYSE_IDEAL and ANALYSE_COUNTERS. `trace` must outlive the comparison. */
trace_status compare_add(struct run_comparison *comparison, const char *trace,
                         const struct report *report);

/* `tables` has a bit for each compare_table. */
trace_status compare_print(const struct run_comparison *comparison, unsigned tables,
                           struct printer printer);

void compare_free(struct run_comparison *comparison);

#endif
