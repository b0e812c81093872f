/* mpitrace-report --jobs: ranks jobs, programs and users by the core-hours that they lose. */
#ifndef MPITRACE_REPORT_JOBS_JOBS_H
#define MPITRACE_REPORT_JOBS_JOBS_H

#include "viewer/cli/cli.h"
#include "viewer/printer/printer.h"

enum jobs_table { JOBS_JOBS, JOBS_PROGRAMS, JOBS_USERS, JOBS_TABLES };

extern const char *const jobs_table_names[JOBS_TABLES];

/* `tables` has a bit for each to print. A job that cannot be read is no failure. */
trace_status jobs_report(char *const *paths, int count, const struct cli_options *options,
                         unsigned tables, struct printer printer);

#endif
