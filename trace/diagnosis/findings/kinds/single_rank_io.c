/*
 * One rank does nearly all the reading and writing of the run. The trace does not time that, so
 * no time is attributed to it: what it costs shows as imbalance or serialization.
 */
#include <math.h>

#include "trace/diagnosis/findings/diagnosis.h"

/* Messages over sockets count on both sides, so they never give one rank more than half. */
static const double NEARLY_ALL = 0.9;

/* A log or a small input is no reason for parallel I/O. */
static const double LEAST_BYTES = 16 << 20, LEAST_BYTES_A_SECOND = 1 << 20;

static double bytes_moved(const struct resource_row *row)
{
    return row->in_run[RESOURCE_BYTES_READ] + row->in_run[RESOURCE_BYTES_WRITTEN];
}

trace_status find_single_rank_io(struct diagnosis *diagnosis)
{
    const struct profile *profile = &diagnosis->results->profile;
    const struct resource_row *busiest = NULL;
    double sum = 0;
    uint32_t measured = 0;
    for (size_t i = 0; i < profile->resources.count; i++) {
        const struct resource_row *row = &profile->resources.items[i];
        if (diagnosis->model->defs.ranks.items[row->rank].end == RANK_STOPPED)
            return TRACE_OK; /* its readings end early */
        if (isnan(bytes_moved(row)))
            continue;
        measured++;
        sum += bytes_moved(row);
        if (!busiest || bytes_moved(row) > bytes_moved(busiest))
            busiest = row;
    }
    if (measured < 2 ||
        bytes_moved(busiest) <
            fmax(NEARLY_ALL * sum, fmax(LEAST_BYTES, LEAST_BYTES_A_SECOND * diagnosis->run)))
        return TRACE_OK;
    diagnosis->blame[busiest->rank] = 1;
    struct finding *finding = diagnosis_add_finding(diagnosis, "single_rank_io", 0);
    if (!finding)
        return TRACE_NO_MEMORY;
    return finding_say(finding,
                       "One rank does %s of the I/O: rank %u reads %s and writes %s. That gets no "
                       "faster with more ranks. Share it out with MPI-IO or a parallel library "
                       "such as HDF5.",
                       words_percent(bytes_moved(busiest) / sum).text, busiest->rank,
                       words_bytes(busiest->in_run[RESOURCE_BYTES_READ]).text,
                       words_bytes(busiest->in_run[RESOURCE_BYTES_WRITTEN]).text);
}
