/*
 * Keeps the rows of jobs that have ended from one call to the next, in their store or else in the
 * user's cache folder. A row counts only for the same files, the same mpitrace-report, and the same
 * --skip and --keep. Whatever fails here only costs time.
 */
#ifndef MPITRACE_REPORT_JOBS_CACHE_H
#define MPITRACE_REPORT_JOBS_CACHE_H

#include <limits.h>

#include "viewer/report/jobs/job.h"

struct job_cache {
    char folder[PATH_MAX]; /* empty if there is none */
    bool is_shared;        /* by a store's group */
    uint64_t analysis;     /* a hash of what a row depends on besides its job */
};

void job_cache_open(struct job_cache *cache, char *const *paths, int count,
                    const struct cli_options *options);

/* Sets the rows that it has. */
trace_status job_cache_load(const struct job_cache *cache, job_array *jobs);

void job_cache_store(const struct job_cache *cache, const struct job *job);

#endif
