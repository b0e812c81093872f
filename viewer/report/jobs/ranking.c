#include "viewer/report/jobs/ranking.h"

#include <math.h>
#include <string.h>

#include "trace/base/order.h"
#include "trace/diagnosis/words.h"
#include "viewer/report/jobs/analysts.h"

/*
 * Of a job's core-hours. Correcting the hosts' clocks moves a loss by less. If that moved the job
 * too, each of many equal jobs would come first in its turn, and be analysed.
 */
static const double SLIGHT_CORRECTION = 1e-4;

/* To analyse so much of packs takes about ten seconds of a core. */
enum { MANY_BYTES = 20 << 20 };

int ranking_compare(double a, double b)
{
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : COMPARE(b, a);
}

static int compare_jobs(const void *left, const void *right)
{
    const struct job *a = left, *b = right;
    int order = ranking_compare(a->ranked_by, b->ranked_by);
    return order ? order : strcmp(a->path, b->path);
}

static void sort_jobs(job_array *jobs, double slight)
{
    ARRAY_EACH (job, *jobs) {
        const struct job_row *row = job->row;
        if (!(fabs(row->lost_core_hours - job->ranked_by) <= slight * row->core_hours))
            job->ranked_by = row->lost_core_hours;
    }
    array_sort(jobs, compare_jobs);
}

/* Returns whether any of the first rows was from a digest. */
static bool drop_digests(job_array *jobs, size_t first)
{
    uint64_t count = 0, bytes = 0;
    for (struct job *job = jobs->items; job < jobs->items + earlier(first, jobs->count); job++) {
        if (!job->is_from_digest)
            continue;
        free(job->row);
        job->row = NULL;
        job->is_from_digest = false;
        count++;
        bytes += job->bytes;
    }
    if (bytes > MANY_BYTES)
        cli_note("the findings of %s will take a while; --findings 0 ranks them without",
                 words_counted(count, "job").text);
    return count > 0;
}

trace_status ranking_make(job_array *jobs, size_t findings, const struct cli_options *options,
                          const struct job_cache *cache)
{
    if (jobs->count == 0)
        return TRACE_OK;
    TRACE_TRY(job_cache_load(cache, jobs));
    for (size_t i = 0; i < jobs->count; i++) {
        struct job *job = &jobs->items[i];
        job->ranked_by = NAN;
        if (!job->row)
            TRACE_TRY(job_read_digest(job));
    }
    /* A job may prove unreadable, or unlike its digest. Another then moves up. */
    do {
        TRACE_TRY(analysts_fill_rows(jobs, options, cache));
        sort_jobs(jobs, findings < jobs->count ? SLIGHT_CORRECTION : 0);
    } while (drop_digests(jobs, findings));
    return TRACE_OK;
}
