/*
 * One rank does nearly all the reading and writing of the run. No time is attributed to that: what
 * it costs shows as imbalance or serialization or, if the trace times it, as slow I/O.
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

/* The line whose MPI-IO moves a good part of so many bytes, or NULL. */
static const struct call_row *line_that_moves(const struct diagnosis *diagnosis, double bytes)
{
    const struct call_row *most = NULL;
    double sum = 0;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        if (site_region(diagnosis->model, row->site)->group != GROUP_FILE)
            continue;
        sum += row->bytes;
        if (!most || row->bytes > most->bytes)
            most = row;
    }
    return sum >= bytes / 2 ? most : NULL;
}

static bool ranks_share_the_largest_file(const struct results *results)
{
    uint64_t most = 0;
    bool shared = false;
    for (size_t i = 0; i < results->files.count; i++) {
        const struct file_row *file = &results->files.items[i];
        if (io_bytes(&file->sums) > most) {
            most = io_bytes(&file->sums);
            shared = file->ranks > 1;
        }
    }
    return shared;
}

static const char *remedy_outside_mpi(const struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const char *remedy = remedy_for(diagnosis->model, diagnosis->results->lines.items[i].site,
                                        PROBLEM_IO_OUTSIDE_MPI);
        if (*remedy)
            return remedy;
    }
    return "Share it out with MPI-IO or a parallel library such as HDF5.";
}

/* Names the line outside MPI that moves a good part of so many bytes, if there is one. */
static trace_status say_file_line(const struct diagnosis *diagnosis, struct finding *finding,
                                  double bytes)
{
    const struct file_io_results *found = &diagnosis->results->file_io;
    for (size_t i = 0; i < found->lines.count; i++) {
        const struct file_line_row *line = &found->lines.items[i];
        if (io_bytes(&line->sums) <= bytes / 2)
            continue;
        finding_locate(finding, diagnosis->model, line->site, (struct instance){0});
        return finding_say(finding, "It is above all in %s, on %s, and takes %s.",
                           place_call_words(diagnosis->model, line->site).text,
                           file_short_name(&diagnosis->model->defs, line->main.file),
                           words_seconds(diagnosis_seconds(diagnosis, line->spread.most)).text);
    }
    return TRACE_OK;
}

/*
 * How long a rank's reading and writing takes outside MPI. NAN if the thread that stands for the
 * rank does not move most of those bytes, or the trace does not tell.
 */
static double seconds_outside_mpi(const struct diagnosis *diagnosis, uint32_t rank, double bytes)
{
    const struct results *results = diagnosis->results;
    const struct file_io_results *found = &results->file_io;
    double recorded = 0;
    for (size_t i = 0; i < found->segments.count; i++)
        if (found->segments.items[i].rank == rank)
            recorded +=
                found->segments.items[i].bytes_read + found->segments.items[i].bytes_written;
    if (fmax(recorded, off_cpu_bytes(&results->off_cpu.ranks.items[rank].judged)) < bytes / 2)
        return NAN;
    return diagnosis->stalls.ranks[rank].in_io +
           (found->is_recorded ? diagnosis_seconds(diagnosis, found->ranks.items[rank].judged_ticks)
                               : 0);
}

static bool is_brief(const struct diagnosis *diagnosis, double seconds)
{
    return !isnan(seconds) && !diagnosis_matters(diagnosis, seconds);
}

static trace_status say_it_is_brief(const struct diagnosis *diagnosis, struct finding *finding,
                                    const char *what, double seconds)
{
    return finding_say(finding, "But %s only %s, so parallel I/O would save little in this run.",
                       what, diagnosis_cost(diagnosis, seconds).text);
}

/* Turning numbers into text passes for computation, unless --io or samples show it. */
static trace_status advise_outside_mpi(const struct diagnosis *diagnosis, struct finding *finding,
                                       double bytes)
{
    TRACE_TRY(say_file_line(diagnosis, finding, bytes));
    double seconds = seconds_outside_mpi(diagnosis, finding->ranks.items[0], bytes);
    if (!is_brief(diagnosis, seconds))
        return finding_say(finding, "%s", remedy_outside_mpi(diagnosis));
    bool is_recorded = diagnosis->results->file_io.is_recorded;
    TRACE_TRY(say_it_is_brief(
        diagnosis, finding,
        is_recorded ? "its calls on files take" : "the system calls for it seem to take", seconds));
    if (diagnosis->results->profile.compute_samples)
        return TRACE_OK;
    return finding_say(finding, "If the data is text, converting it may take far longer: mpitrace "
                                "--sample tells.");
}

/* Whoever uses MPI-IO already, perhaps through a library, is not told to begin. */
static trace_status advise(const struct diagnosis *diagnosis, struct finding *finding, double bytes)
{
    const struct model *model = diagnosis->model;
    const struct call_row *line = line_that_moves(diagnosis, bytes);
    if (!line)
        return advise_outside_mpi(diagnosis, finding, bytes);
    finding_locate(finding, model, line->site, line->longest);
    bool aggregates = site_region(model, line->site)->traits & TRAIT_FILE_COLLECTIVE &&
                      ranks_share_the_largest_file(diagnosis->results);
    TRACE_TRY(finding_say(
        finding, aggregates ? "It is MPI-IO's only aggregator for %s." : "It is above all in %s.",
        place_call_words(model, line->site).text));
    double seconds = diagnosis_seconds(
        diagnosis, diagnosis->results->ranks.items[finding->ranks.items[0]].judged.io);
    if (is_brief(diagnosis, seconds))
        return say_it_is_brief(diagnosis, finding, "its MPI-IO takes", seconds);
    return finding_advise(diagnosis, finding, line->site,
                          aggregates ? PROBLEM_IO_ONE_AGGREGATOR : PROBLEM_IO_ON_ONE_RANK);
}

/* A finding from the records of that I/O has given its line, its cost and its remedy. */
static bool is_explained(const struct diagnosis *diagnosis, uint32_t rank)
{
    for (size_t i = 0; i < diagnosis->findings->list.count; i++) {
        const struct finding *finding = &diagnosis->findings->list.items[i];
        if (finding->site != NONE && diagnosis->model->sites.items[finding->site].is_of_file &&
            finding_blames(finding, rank))
            return true;
    }
    return false;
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
    if (diagnosis_serves(diagnosis, busiest->rank))
        return TRACE_OK;
    bool has_remedy = is_explained(diagnosis, busiest->rank);
    diagnosis->blame[busiest->rank] = 1;
    struct finding *finding = diagnosis_add_finding(diagnosis, "single_rank_io", 0);
    if (!finding)
        return TRACE_NO_MEMORY;
    TRACE_TRY(
        finding_say(finding,
                    "One rank does %s of the I/O: rank %u reads %s and writes %s. That gets no "
                    "faster with more ranks.",
                    words_percent(bytes_moved(busiest) / sum).text, busiest->rank,
                    words_bytes(busiest->in_run[RESOURCE_BYTES_READ]).text,
                    words_bytes(busiest->in_run[RESOURCE_BYTES_WRITTEN]).text));
    return has_remedy ? say_file_line(diagnosis, finding, bytes_moved(busiest))
                      : advise(diagnosis, finding, bytes_moved(busiest));
}
