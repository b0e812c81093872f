/*
 * Gives each job a row and puts them in order, with as few analyses as that takes. A row comes from
 * the cache, or else from the pack's digest if it needs no finding, or else from an analysis.
 */
#ifndef MPITRACE_REPORT_JOBS_RANKING_H
#define MPITRACE_REPORT_JOBS_RANKING_H

#include "viewer/report/jobs/cache.h"

/* The greater loss comes first, and an unknown one last. */
int ranking_compare(double a, double b);

/* Afterwards none of the first `findings` rows is from a digest. */
trace_status ranking_make(job_array *jobs, size_t findings, const struct cli_options *options,
                          const struct job_cache *cache);

#endif
