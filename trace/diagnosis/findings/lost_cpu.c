#include "trace/diagnosis/findings/diagnosis.h"

/* A rank that loses less of its time than this meets only the noise of any node. */
static const double CONTENDED = 0.05;

/* In a step that others wait for, a rank may lose this many times its usual share. */
static const double WORST_STEP = 3;

/* Of an estimated loss. What it leaves of another loss within this much is taken for none. */
static const double ERROR = 0.05;

/* No transfer is much faster, so its bytes show that some of a long call was real. */
static const double FASTEST_BYTES_A_SECOND = 10e9;

/* A rank's mean time in collective MPI-IO that moves little, and so mostly exchanges messages. */
static double time_in_file_meetings(const struct diagnosis *diagnosis)
{
    enum { FEW_BYTES = 64 << 10 };
    double seconds = 0;
    for (size_t i = 0; i < diagnosis->results->lines.count; i++) {
        const struct call_row *row = &diagnosis->results->lines.items[i];
        if (site_region(diagnosis->model, row->site)->traits & TRAIT_FILE_COLLECTIVE &&
            row->bytes / later(row->calls, 1) < FEW_BYTES)
            seconds += diagnosis_site_busy_time(diagnosis, row).value;
    }
    return seconds / diagnosis->recorded_ranks;
}

/* What MPI-IO loses, and in `real` what remains. In a meeting a rank also bears the others' loss.
 */
static double part_of_io(const struct diagnosis *diagnosis, double *real)
{
    const struct results *results = diagnosis->results;
    double most = 0, sum = 0, rest = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double io = diagnosis_seconds(diagnosis, results->ranks.items[rank].judged.io),
               lost =
                   diagnosis_seconds(diagnosis, results->off_cpu.ranks.items[rank].preempted_in_io);
        most = fmax(most, lost);
        sum += lost > CONTENDED * io ? lost : 0;
        rest = fmax(rest, io - lost);
    }
    double of_others = fmin(fmin(fdim(sum, most), rest), time_in_file_meetings(diagnosis));
    *real = rest - of_others;
    return most + of_others;
}

double lost_cpu_longest_io(const struct diagnosis *diagnosis)
{
    double real;
    part_of_io(diagnosis, &real);
    return real;
}

/* Any rank's loss can hold up all the others, but only as far as a path can be stretched. The ideal
 * run also holds MPI-IO, of which only the preempted part is lost. */
static double part_of_serialization(const struct diagnosis *diagnosis, double of_computation)
{
    double sum = 0, worst_share = 0, real_io, in_io = part_of_io(diagnosis, &real_io);
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double lost =
            diagnosis_seconds(diagnosis, lost_cpu_in_computation(diagnosis->results, rank));
        double compute = diagnosis_compute(diagnosis, rank);
        if (lost <= CONTENDED * compute || !diagnosis_notices(diagnosis, lost))
            continue;
        sum += lost;
        /* A rank that computes little can stretch only so little of a path. */
        worst_share = fmax(worst_share, lost / diagnosis->most_compute);
    }
    double ideal = diagnosis->most_compute + diagnosis->serialization.value;
    return fmin(fdim(diagnosis->serialization.value, real_io),
                in_io + fdim(fmin(sum, WORST_STEP * worst_share * ideal), of_computation));
}

static double bytes_of_mean_rank(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    double bytes = 2.0 * results->messages.bytes;
    for (size_t i = 0; i < results->collectives.count; i++)
        bytes += results->collectives.items[i].received;
    return bytes / diagnosis->recorded_ranks * results->judged_ticks / results->run_ticks;
}

/*
 * The worst rank's loss is measured. The others' may add to it, since a rank spins while its
 * partner has no CPU. That cannot explain short calls, nor the time that the bytes need.
 */
static double part_of_transfer(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    double most = 0, sum = 0, real = bytes_of_mean_rank(diagnosis) / FASTEST_BYTES_A_SECOND;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct off_cpu_rank *row = &results->off_cpu.ranks.items[rank];
        const struct rank_row *time = &results->ranks.items[rank];
        double busy = fdim(diagnosis_seconds(diagnosis, time->judged.mpi),
                           diagnosis_seconds(diagnosis, time->judged.wait + time->judged.io));
        double lost = diagnosis_seconds(diagnosis, row->preempted_in_transfer);
        most = fmax(most, lost);
        sum += lost > CONTENDED * busy ? lost : 0;
        if (row->is_known)
            real += fdim(busy, lost + diagnosis_seconds(diagnosis, row->slow_transfer)) /
                    diagnosis->recorded_ranks;
    }
    double transfer = diagnosis->transfer.value;
    return fmin(transfer, fmax(most, fmin((1 + ERROR) * sum, transfer - real)));
}

static struct estimate moved_to(struct estimate amount, double value)
{
    return estimate_around(value, amount.value - amount.least, amount.most - amount.value);
}

void lost_cpu_take(struct diagnosis *diagnosis)
{
    if (!(diagnosis->run > 0) || diagnosis->recorded_ranks == 0)
        return;
    double most = 0, mean = 0, mean_lost = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double lost =
            diagnosis_seconds(diagnosis, lost_cpu_in_computation(diagnosis->results, rank));
        double compute = fdim(diagnosis_compute(diagnosis, rank), lost);
        most = fmax(most, compute);
        mean += compute / diagnosis->recorded_ranks;
        mean_lost += lost / diagnosis->recorded_ranks;
    }
    double of_computation = diagnosis->most_compute - most;
    double of_serialization = part_of_serialization(diagnosis, of_computation);
    double of_transfer = part_of_transfer(diagnosis);
    if (diagnosis->serialization.value - of_serialization <
        ERROR * (of_serialization + of_transfer))
        of_serialization = diagnosis->serialization.value;
    double lost = of_computation + of_serialization + of_transfer;
    if (!diagnosis_notices(diagnosis, fmax(lost, mean_lost)))
        return;
    diagnosis->lost_cpu = lost;
    diagnosis->excludes_lost_cpu = true;
    diagnosis->most_compute = most;
    diagnosis->mean_compute = mean;
    /* Some of what seems to be lost in calls may have been lost beside them. */
    diagnosis->imbalance = moved_to(diagnosis->imbalance,
                                    most - mean < ERROR / 2 * of_transfer ? 0 : fdim(most, mean));
    diagnosis_attribute(diagnosis, estimate_exact(of_serialization), &diagnosis->serialization,
                        &diagnosis->transfer);
    diagnosis_attribute(diagnosis, estimate_exact(of_transfer), &diagnosis->transfer,
                        &diagnosis->serialization);
}

struct lost_cpu findings_lost_cpu(const struct model *model, const struct results *results)
{
    struct diagnosis diagnosis = {model, results, .ranks = results->ranks.count,
                                  .run = model_seconds(model, results->judged_ticks)};
    if (!model->defs.has_mpi || !results->off_cpu.is_known ||
        results->coverage.level > COVERAGE_PARTIAL)
        return (struct lost_cpu){NAN, {""}};
    diagnosis_measure_losses(&diagnosis);
    return (struct lost_cpu){diagnosis.lost_cpu,
                             diagnosis_matters(&diagnosis, diagnosis.lost_cpu)
                                 ? diagnosis_cost(&diagnosis, diagnosis.lost_cpu)
                                 : (struct words){""}};
}
