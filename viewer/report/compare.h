/*
 * --compare: runs side by side. Only a summary of each is kept, so one trace at a time is in
 * memory. The reference is the run with the fewest ranks, or of several the first.
 */
#ifndef MPITRACE_REPORT_COMPARE_H
#define MPITRACE_REPORT_COMPARE_H

#include "trace/base/keyed_array.h"
#include "viewer/report/thresholds.h"
#include "viewer/sections/report.h"

enum compare_table {
    COMPARE_RUNS,
    COMPARE_FUNCTIONS,
    COMPARE_LINES,
    COMPARE_SITES,
    COMPARE_HOTSPOTS,
    COMPARE_REGIONS,
    COMPARE_FILE_LINES,
    COMPARE_TABLES,
};

/* Their keys in JSON, and their names for --section. */
extern const char *const compare_table_names[COMPARE_TABLES];

struct compared_calls {
    uint64_t calls; /* or samples */
    double seconds; /* the mean of the ranks */
};

static inline void compared_calls_add(struct compared_calls *sum, struct compared_calls more)
{
    sum->calls += more.calls;
    sum->seconds += more.seconds;
}

/* Names, here and below, are numbers in the comparison's pool, or NONE. */
struct compared_place {
    uint32_t function, via, caller, words;
    uint32_t caller_key;   /* the caller's name as another build has it too */
    uint32_t file, module; /* the second only without the first */
    uint32_t caller_line;  /* where the caller starts in `file`, or 0 */
    uint64_t position;     /* the line, or else the offset */
};

struct compared_site {
    struct compared_place own, direct;
    struct compared_calls sum;
    bool climbs; /* the user's line is further out than the direct caller */
    bool is_of_file;
    bool could_climb; /* that caller is the user's, and the trace has its callers */
};

/* Where a function starts. */
struct compared_function {
    uint32_t name, file, line;
};

/* An MPI function, a hot spot or a region. */
struct named_calls {
    uint32_t name;
    enum region_kind kind; /* REGION_MARKED also for a step */
    bool is_throttled;     /* its time lacks that of the later calls */
    struct compared_calls sum;
};

struct compared_run {
    const char *trace;
    uint32_t threads; /* of all ranks; 0 without OpenMP */
    uint32_t ranks;
    bool complete;
    bool has_all_work;  /* its totals lack nothing but what the user paused */
    struct words doubt; /* see coverage_words() */
    double recorded_seconds;
    double least_ideal, most_ideal; /* the run time on an ideal network, or NAN */
    bool ideal_is_uncertain;
    double detail_share;
    bool has_estimates, cuts_totals;
    double seconds, compute;                      /* the second is summed over the ranks */
    double cycles, instructions, ipc;             /* in the computation of all ranks, or NAN */
    double of_instructions, of_ipc, of_frequency; /* the factors of computation scalability */
    double blocked, preempted;                    /* parts of `compute`, or NAN */
    double in_files;                              /* another, which may overlap those */
    struct lost_cpu lost_cpu;
    double figures[FIGURE_COUNT];
    double sample_seconds; /* what one sample adds to the mean of the ranks */
    unsigned region_kinds; /* a bit for each kind of named_calls that it can have */
    ARRAY(struct compared_site) sites;
    ARRAY(struct compared_function) declared;
    KEYED_ARRAY(struct named_calls) named[COMPARE_TABLES]; /* by name */
};

/* A zeroed comparison is empty. */
struct run_comparison {
    bool weak;                       /* the work grows with the ranks */
    ARRAY(struct compared_run) runs; /* by ranks */
    struct pool names;
};

/* The ANALYSE_ flags that compare_add() needs for these tables, which have a bit each. */
unsigned compare_needs(unsigned tables);

/* `trace` must outlive the comparison. */
trace_status compare_add(struct run_comparison *comparison, const char *trace,
                         const struct report *report);

/* `tables` has a bit for each compare_table. */
trace_status compare_print(const struct run_comparison *comparison, unsigned tables,
                           struct printer printer);

void compare_free(struct run_comparison *comparison);

/* The rest is for compare_print(). */

/* A line or site in the reference and in `run`. Those that cannot be told apart are added up. */
struct place_change {
    const struct compared_run *run;
    bool is_unclear;
    uint32_t place_counts[2];
    struct compared_place places[2]; /* one of each run's, if it has any */
    struct compared_calls sums[2];
};

typedef ARRAY(struct place_change) place_changes;

/* Why some lines are compared at their direct caller. */
struct short_stops {
    bool lacks_path;  /* one run knows no other */
    uint32_t wrapper; /* a function that is a wrapper in only one run, or NONE */
};

trace_status compare_places(const struct run_comparison *comparison, const struct compared_run *run,
                            enum compare_table table, place_changes *changes,
                            struct short_stops *stopped_short);

void compare_print_changes(const struct run_comparison *comparison, enum compare_table kind,
                           struct printer *printer);

#endif
