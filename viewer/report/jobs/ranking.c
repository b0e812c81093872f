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

/* Of its loss: the same for what the analysis corrects at the edges of a hybrid job's teams. */
static const double SLIGHT_WITH_THREADS = 5e-3;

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

static bool has_changed_slightly(const struct job *job)
{
    const struct job_row *row = job->row;
    return fabs(row->lost_core_hours - job->ranked_by) <=
           SLIGHT_CORRECTION * row->core_hours +
               (row->threads > 1 ? SLIGHT_WITH_THREADS * row->lost_core_hours : 0);
}

static void sort_first(job_array *jobs, size_t count, bool is_exact)
{
    for (struct job *job = jobs->items; job < jobs->items + count; job++)
        if (is_exact || !has_changed_slightly(job))
            job->ranked_by = job->row->lost_core_hours;
    qsort(jobs->items, count, sizeof *jobs->items, compare_jobs);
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
        sort_first(jobs, jobs->count, false);
    } while (drop_digests(jobs, findings));
    sort_first(jobs, earlier(findings, jobs->count), true);
    return TRACE_OK;
}
