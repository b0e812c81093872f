/* mpitrace-report --jobs: ranks jobs, programs and users by the core-hours that they lose. */
#ifndef MPITRACE_REPORT_JOBS_JOBS_H
#define MPITRACE_REPORT_JOBS_JOBS_H

#include "viewer/cli/cli.h"
#include "viewer/printer/printer.h"

enum jobs_table { JOBS_JOBS, JOBS_PROGRAMS, JOBS_USERS, JOBS_TABLES };

extern const char *const jobs_table_names[JOBS_TABLES];

struct jobs_request {
    unsigned tables; /* a bit for each to print */
    /* How many of the worst jobs must have their finding. By default those that are printed do. */
    size_t findings;
    bool has_findings;
};

/* A job that cannot be read is no failure. */
trace_status jobs_report(char *const *paths, int count, const struct cli_options *options,
                         struct jobs_request request, struct printer printer);

#endif
