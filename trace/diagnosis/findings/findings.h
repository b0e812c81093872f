/*
 * Findings say in plain words why a run is slow, who causes it, where, and what to do. They are
 * drawn from the results of the analyses, on the member that holds those.
 */
#ifndef MPITRACE_DIAGNOSIS_FINDINGS_FINDINGS_H
#define MPITRACE_DIAGNOSIS_FINDINGS_FINDINGS_H

#include "trace/analysis/results.h"
#include "trace/diagnosis/hang/hang.h"
#include "trace/diagnosis/place.h"

struct finding {
    const char *kind;      /* such as "load_imbalance" */
    char *text;            /* holds names from the trace, which can hold any byte */
    double seconds;        /* the run time at stake */
    double uncertain;      /* the part of it that the clocks could explain */
    ARRAY(uint32_t) ranks; /* that cause it, ascending */
    uint32_t site;         /* the MPI call where it shows, or NONE */
    struct place place;    /* of that, or of an OpenMP construct */
    bool is_estimate;      /* its cost was scaled from the detail */
    bool comes_first;      /* whatever its cost: the other findings may be its symptoms */
    /* Its worst instance, in ticks. The rank is NONE if it has none. */
    uint64_t begin, end;
    uint32_t rank;
};

/* One that the measured times give, but that the clocks could explain. */
struct withheld_finding {
    const char *kind;
    double seconds, least_seconds;
    struct words looks_like; /* "late receivers in MPI_Send at halo.c:41" */
};

struct findings {
    ARRAY(struct finding) list; /* the costliest first */
    ARRAY(struct withheld_finding) withheld;
    bool stalled;         /* a hang takes so much of the run that its figures say nothing */
    struct words verdict; /* that the run is healthy, or why not to say so; else empty */
    char *doubt;          /* what the clocks leave open, if that could be a finding; else NULL */
};

/* Needs ANALYSE_DEFAULT. Call findings_free() whatever the status. */
trace_status findings_derive(const struct model *model, const struct results *results,
                             const struct hang *hang, struct findings *findings);

void findings_free(struct findings *findings);

/* Why the trace does not stand for the whole run. Empty if it does. */
struct words coverage_words(const struct model *model, const struct results *results);

struct lost_cpu {
    double seconds;    /* of run time; NAN if the trace cannot tell */
    struct words cost; /* "3.1 s (76% of the run)", if it is worth a finding */
};

/* Needs only ANALYSE_IDEAL and ANALYSE_THREADS. */
struct lost_cpu findings_lost_cpu(const struct model *model, const struct results *results);

/* Whether something takes the ranks' CPUs from them. The figures are the means of the ranks. */
struct contention {
    bool suspected;
    double cpu_share, switches_a_second;
};

enum { CONTENDED_SWITCHES_A_SECOND = 20 };

/* Needs only ANALYSE_RESOURCES. */
struct contention findings_contention(const struct model *model, const struct results *results);

#endif
