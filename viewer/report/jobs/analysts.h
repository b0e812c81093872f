/*
 * Analyses jobs in child processes, so that several are done at once, and so that one which ends
 * its process, as for lack of memory, costs only its own row.
 */
#ifndef MPITRACE_REPORT_JOBS_ANALYSTS_H
#define MPITRACE_REPORT_JOBS_ANALYSTS_H

#include "viewer/report/jobs/cache.h"

/* Sets every row that is missing, and stores it in the cache. */
trace_status analysts_fill_rows(job_array *jobs, const struct cli_options *options,
                                const struct job_cache *cache);

#endif
