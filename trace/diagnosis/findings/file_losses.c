#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/findings/unsampled.h"

static const double MOST = 2.0 / 3;

static int compare_segments(const void *left, const void *right)
{
    const struct io_segment_row *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->segment, b->segment);
}

struct io_segment_row file_io_in_segment(const struct results *results, uint32_t rank,
                                         uint32_t segment)
{
    const struct io_segment_row none = {rank, .segment = segment};
    const struct io_segment_row *row =
        results->file_io.segments.count
            ? bsearch(&none, results->file_io.segments.items, results->file_io.segments.count,
                      sizeof none, compare_segments)
            : NULL;
    return row ? *row : none;
}

bool file_io_causes_delay(const struct results *results, const struct delay_row *delay)
{
    uint64_t ticks = file_io_in_segment(results, delay->rank, delay->segment).ticks;
    return !delay->in_call && ticks && ticks >= MOST * delay->own_ticks;
}

double file_losses_spare(const struct diagnosis *diagnosis, const struct serial_row *row)
{
    const struct thread_results *found = &diagnosis->results->threads;
    double io = stall_around_section(diagnosis, row).in_io;
    if (diagnosis->files.taken)
        io += diagnosis_seconds(
            diagnosis, file_io_in_segment(diagnosis->results, row->rank, row->segment).ticks);
    if (io == 0)
        return 1;
    uint64_t all = 0;
    const struct serial_row *first = found->serial_by_rank.items,
                            *end = first + found->serial_by_rank.count, *other = row;
    while (other > first && other[-1].rank == row->rank)
        other--;
    for (; other < end && other->rank == row->rank; other++)
        all += other->segment == row->segment ? other->ticks : 0;
    return fdim(1, io / diagnosis_seconds(diagnosis, later(all, 1)));
}

/* Waiting for a CPU is counted already. It falls on all time alike in which the rank could run. */
static double io_of_rank(const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct results *results = diagnosis->results;
    double io = diagnosis_seconds(diagnosis, results->file_io.ranks.items[rank].judged_ticks);
    double all = diagnosis_seconds(diagnosis, results->ranks.items[rank].judged.compute);
    double compute = diagnosis_compute(diagnosis, rank);
    double blocked =
        diagnosis_seconds(diagnosis, results->off_cpu.ranks.items[rank].judged.blocked);
    if (diagnosis->excludes_lost_cpu && all > blocked)
        io -= diagnosis_seconds(diagnosis, lost_cpu_in_computation(results, rank)) *
              fdim(io, blocked) / (all - blocked);
    return fmin(fmax(io, 0), compute);
}

/* The part of the waiting that only totals show which is for file I/O, in ticks of the run. */
static double unsampled_waiting_for_io(const struct results *results)
{
    const struct segment_row *code = unsampled_segment(results);
    double io = 0;
    ARRAY_EACH (row, results->file_io.segments)
        io += code && row->segment == code->segment ? row->ticks : 0;
    return code && io >= MOST * code->ticks.sum
               ? fmin(1, io / code->ticks.sum) * results->calibration.serialization
               : 0;
}

/* Summed over the ranks that wait. */
static struct estimate waiting_for_io(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    struct estimate sum =
        estimate_exact(diagnosis_seconds(diagnosis, unsampled_waiting_for_io(results)) *
                       (diagnosis->recorded_ranks - 1));
    for (size_t i = 0; i < results->delays.count; i++) {
        const struct delay_row *row = &results->delays.items[i];
        if (!file_io_causes_delay(results, row))
            continue;
        double part = fmin(1, (double)file_io_in_segment(results, row->rank, row->segment).ticks /
                                  later(row->own_ticks, 1));
        sum = estimate_sum(
            sum, estimate_around(part * diagnosis_seconds(diagnosis, row->direct + row->indirect),
                                 part * diagnosis_seconds(diagnosis, row->uncertain), 0));
    }
    return sum;
}

/*
 * I/O and the waiting for it fill a part of the mean rank's time. No more of the run is lost than
 * the others wait, since a rank may also do its I/O while they compute.
 */
static double part_of_serialization(const struct diagnosis *diagnosis, double of_computation,
                                    double waiting, double serialization)
{
    double ranks = diagnosis->recorded_ranks;
    return fmin(fmin(serialization, waiting / fmax(ranks - 1, 1)),
                fdim(diagnosis->files.mean + waiting / ranks, of_computation));
}

trace_status file_losses_take(struct diagnosis *diagnosis)
{
    struct file_losses *losses = &diagnosis->files;
    if (!diagnosis->results->file_io.is_recorded || !diagnosis->recorded_ranks)
        return TRACE_OK;
    double *taken, most = 0, most_with_io = 0;
    TRACE_TRY(allocate_items(taken, diagnosis->ranks));
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double compute = diagnosis_compute(diagnosis, rank);
        taken[rank] = io_of_rank(diagnosis, rank);
        losses->mean += taken[rank] / diagnosis->recorded_ranks;
        if (compute - taken[rank] > most) {
            most = compute - taken[rank];
            most_with_io = compute;
        }
    }
    double of_computation = fdim(diagnosis->most_compute, most);
    struct estimate waiting = waiting_for_io(diagnosis), all = diagnosis->serialization;
    struct estimate in_turns = {
        part_of_serialization(diagnosis, of_computation, waiting.value, all.value),
        part_of_serialization(diagnosis, of_computation, waiting.least, all.least),
        part_of_serialization(diagnosis, of_computation, waiting.most, all.most)};
    if (!diagnosis_notices(diagnosis, of_computation + in_turns.value)) {
        free(taken);
        return TRACE_OK;
    }
    double error = diagnosis->cut_error + diagnosis->longest_rise;
    losses->taken = taken;
    losses->stake = estimate_sum(estimate_around(of_computation, error, error), in_turns);
    losses->in_turns = in_turns.value;
    /* A rank that works while another does I/O keeps nobody waiting, whatever it would without. */
    double mean = fdim(diagnosis->mean_compute, losses->mean);
    double imbalance = fmin(fdim(most, mean), fdim(most_with_io, diagnosis->mean_compute));
    struct estimate before = diagnosis->imbalance;
    diagnosis->imbalance = estimate_around(fmin(imbalance, before.value),
                                           before.value - before.least, before.most - before.value);
    diagnosis->most_compute = most;
    diagnosis->mean_compute = mean;
    diagnosis_attribute(diagnosis, in_turns, &diagnosis->serialization, &diagnosis->transfer);
    return TRACE_OK;
}
