/* mpitrace-report's command line. */
#ifndef MPITRACE_REPORT_OPTIONS_H
#define MPITRACE_REPORT_OPTIONS_H

#include "viewer/cli/cli.h"
#include "viewer/report/compare.h"
#include "viewer/report/jobs/jobs.h"

enum { MAX_SECTIONS = 64 };

struct options {
    const struct format *format;
    const struct section *sections[MAX_SECTIONS + 1]; /* those named, ended by NULL */
    unsigned compare_tables;                          /* the same for --compare */
    struct jobs_request ranking;                      /* for --jobs */
    bool brief;                                       /* text, and no section was named */
    bool compare, jobs, weak, parallel;
    text_array remarks;
    struct cli_options common;
    struct thresholds thresholds;
    const char *trace; /* without --compare and --jobs */
    char **traces;
    int trace_count;
};

/* Exits after --help, --version or a usage error. */
void options_parse(int argc, char **argv, struct options *options);

#endif
