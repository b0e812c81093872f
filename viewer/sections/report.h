/*
 * A report: a trace with all that was found in it, and the sections that show it. mpitrace-report
 * prints one, and mpitrace-view embeds a few of its sections as JSON.
 */
#ifndef MPITRACE_SECTIONS_REPORT_H
#define MPITRACE_SECTIONS_REPORT_H

#include "trace/analysis/analysis.h"
#include "trace/base/order.h"
#include "trace/diagnosis/findings/findings.h"
#include "viewer/printer/printer.h"

/* All but the model is complete on member 0 only. */
struct report {
    const struct team *team;
    struct model model;
    struct results results;
    struct hang hang;             /* with ANALYSE_WAITS */
    struct findings findings;     /* with ANALYSE_FOR_FINDINGS */
    char *programs, *executables; /* see report_command(); the programs' paths, or NULL */
    struct line_remarks *remarks; /* with --remarks: see profile/line_remarks.h; else NULL */
};

/* A section gives JSON and CSV one table, under its name. Text may show more. */
struct section {
    const char *name;
    const char *summary; /* for --help */
    unsigned needs;      /* ANALYSE_ flags; ANALYSE_SUMMARY always runs */
    bool brief;          /* part of the default text */
    bool on_request;     /* too long for the whole JSON report */
    bool collective;     /* `print` is called on every member, but may print only on 0 */
    void (*print)(const struct report *report, struct printer *printer);
};

/* In the order of printing, and ended by NULL. A new section is named in list.c. */
extern const struct section *const report_sections[];

/* Those that the page embeds. */
extern const struct section section_run, section_efficiency, section_ranks, section_hottest_lines,
    section_threads, section_parallel_regions;

/* Collective, with an agreed status. Call report_close() whatever the status. */
trace_status report_open(const struct analysis_request *request, struct report *report);

/*
 * Prints the sections of a list that NULL ends. Without a list it prints the brief ones if the
 * printer is brief, and else all that are not on request. Collective, with an agreed status.
 */
trace_status report_print(const struct report *report, const struct section *const *sections,
                          struct printer printer);

/*
 * The job's command line without the program's folder, or NULL if the trace lacks it. For a job of
 * several programs it is their names: "ocean + atmosphere".
 */
const char *report_command(const struct report *report);

/* The value of PROPERTY_START_TIME, as "2026-03-01T14:05:09Z". Empty for NULL. */
struct words report_start_words(const char *start_time);

/* The most of any rank, or 0 if OpenMP's were not recorded. Needs ANALYSE_THREADS. */
uint32_t report_threads(const struct report *report);

/* What the clocks do to the waiting. Needs ANALYSE_WAITS, and is empty if that is slight. */
struct words report_clock_words(const struct report *report);

/* Whether the clocks noticeably blur the split between serialization and transfer. */
bool report_ideal_is_uncertain(const struct report *report);

void report_close(struct report *report);

#endif
