/*
 * The time that a run loses, and how it is shared out among the findings. Each amount comes with
 * the bounds that the clocks leave, and only its least can raise a finding.
 */
#include <math.h>

#include "trace/analysis/balance.h"
#include "trace/diagnosis/findings/diagnosis.h"

static const double LEAST_SHARE = 0.10, LEAST_SECONDS = 0.001;

/* Where nearly all of a run is lost CPU time, the rest is within the error of that estimate. */
bool diagnosis_matters(const struct diagnosis *diagnosis, double seconds)
{
    return seconds >= LEAST_SHARE * (diagnosis->run - diagnosis->lost_cpu) &&
           seconds >= LEAST_SECONDS && diagnosis_notices(diagnosis, seconds);
}

/* The edges of a window or a gap fall at different true times on different hosts. */
static double error_of_cuts(const struct model *model)
{
    bool cut = diagnosis_is_cut(model);
    return model_seconds(model,
                         clock_error_of_spans(&model->clock_error, model->unrecorded.count + cut));
}

double diagnosis_window_error(const struct diagnosis *diagnosis, uint32_t rank)
{
    const struct model *model = diagnosis->model;
    unsigned edges =
        model->windowed ? (model->begin == model->from) + (model->end == model->to) : 0;
    return edges * model_seconds(model, model_clock_error(model, 0, rank));
}

/* Whichever rank computes longest in the true window, its time in MPI is lost. */
static double least_mpi_in_window(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    if (!diagnosis->model->windowed || diagnosis->model->unrecorded.count)
        return 0;
    double least = diagnosis->run;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double mpi = diagnosis_seconds(diagnosis, results->ranks.items[rank].judged.mpi);
        double displaced =
            diagnosis_seconds(diagnosis, results_rank_uncertainty(results, rank).displaced);
        least = fmin(least, fdim(mpi, displaced + diagnosis_window_error(diagnosis, rank)));
    }
    return least;
}

/* The run's two ends may be on different hosts, but it lasts as long as any rank's part of it. */
static struct estimate communication_loss(const struct diagnosis *diagnosis, double longest_part)
{
    double ends =
        diagnosis_seconds(diagnosis, clock_error_of_spans(&diagnosis->model->clock_error, 1));
    double least =
        fmax(diagnosis->run - ends, longest_part) - diagnosis->cut_error - diagnosis->longest_rise;
    double value = fdim(diagnosis->run, diagnosis->most_compute);
    least = fmax(fdim(least, diagnosis->most_compute), fmin(least_mpi_in_window(diagnosis), value));
    return (struct estimate){value, least, value};
}

static void split_communication(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    struct estimate rest = diagnosis->communication;
    /* Without an ideal replay, what the totals do not tell apart counts as transfer. */
    if (isnan(results->efficiency.transfer)) {
        const struct calibration *known = &results->calibration;
        double waiting = known->bins.count && results->coverage.lacks_sample
                             ? fdim(rest.least, diagnosis_seconds(diagnosis, known->least_transfer +
                                                                                 known->untold))
                             : 0;
        diagnosis->serialization = estimate_exact(waiting);
        diagnosis->transfer =
            (struct estimate){rest.value - waiting, rest.least - waiting, rest.most - waiting};
        return;
    }
    double transfer = fmin(rest.value, diagnosis->run * (1 - results->efficiency.transfer));
    double serialization = rest.value - transfer;
    double shorter =
        diagnosis_seconds(diagnosis, results->ideal_ticks - results->least_ideal_ticks) +
        diagnosis->cut_error;
    double longer = diagnosis_seconds(diagnosis, results->most_ideal_ticks - results->ideal_ticks) +
                    diagnosis->cut_error;
    diagnosis->transfer =
        (struct estimate){transfer, fdim(transfer, longer), fmin(transfer + shorter, rest.most)};
    diagnosis->serialization =
        (struct estimate){serialization, fdim(serialization, shorter + diagnosis->longest_rise),
                          fmin(serialization + longer, rest.most)};
}

void diagnosis_measure_losses(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    double longest_part = 0, longest_possible = 0;
    diagnosis->recorded_ranks = balance_ranks(diagnosis->model, results);
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        const struct rank_row *row = &results->ranks.items[rank];
        double compute = diagnosis_seconds(diagnosis, row->judged.compute);
        diagnosis->mean_compute += compute / diagnosis->recorded_ranks;
        diagnosis->most_compute = fmax(diagnosis->most_compute, compute);
        longest_part = fmax(longest_part, compute + diagnosis_seconds(diagnosis, row->judged.mpi));
        double displaced =
            diagnosis_seconds(diagnosis, results_rank_uncertainty(results, rank).displaced);
        diagnosis->mean_displaced += displaced / diagnosis->recorded_ranks;
        diagnosis->most_displaced = fmax(diagnosis->most_displaced, displaced);
        longest_possible = fmax(longest_possible, compute + displaced);
    }
    diagnosis->longest_rise = longest_possible - diagnosis->most_compute;
    diagnosis->cut_error = error_of_cuts(diagnosis->model);
    diagnosis->imbalance = estimate_around(fdim(diagnosis->most_compute, diagnosis->mean_compute),
                                           diagnosis->cut_error + diagnosis->mean_displaced,
                                           diagnosis->cut_error + diagnosis->longest_rise);
    diagnosis->communication = communication_loss(diagnosis, longest_part);
    split_communication(diagnosis);
    lost_cpu_take(diagnosis);
}

void diagnosis_withhold(struct diagnosis *diagnosis, const char *kind, struct estimate stake,
                        struct words looks_like)
{
    struct findings *findings = diagnosis->findings;
    findings->withheld.items[findings->withheld.count++] =
        (struct withheld_finding){kind, stake.value, stake.least, looks_like};
}

bool diagnosis_weigh(struct diagnosis *diagnosis, const char *kind, struct estimate stake,
                     struct words looks_like)
{
    if (!diagnosis->model->clock_error.most)
        return diagnosis_matters(diagnosis, stake.value);
    stake.least = fmin(stake.least, stake.value);
    diagnosis->uncertain = stake.value - stake.least;
    if (diagnosis_matters(diagnosis, stake.least))
        return true;
    if (diagnosis_matters(diagnosis, stake.value))
        diagnosis_withhold(diagnosis, kind, stake, looks_like);
    else if (diagnosis_matters(diagnosis, stake.most) &&
             diagnosis_notices(diagnosis, stake.most - stake.value))
        diagnosis->hidden = fmax(diagnosis->hidden, stake.most);
    return false;
}

struct estimate diagnosis_claim(const struct diagnosis *diagnosis, struct estimate stake)
{
    return (struct estimate){diagnosis_matters(diagnosis, stake.value) ? stake.value : 0,
                             diagnosis_matters(diagnosis, stake.least) ? stake.least : 0,
                             diagnosis_matters(diagnosis, stake.most) ? stake.most : 0};
}

static struct estimate remainder_of(struct estimate loss, struct estimate claim)
{
    return (struct estimate){fdim(loss.value, claim.value), fdim(loss.least, claim.most),
                             fdim(loss.most, claim.least)};
}

void diagnosis_attribute(struct diagnosis *diagnosis, struct estimate claim, struct estimate *first,
                         struct estimate *second)
{
    double left = fdim(second->value, fdim(claim.value, first->value));
    *first = remainder_of(*first, claim);
    diagnosis->communication = remainder_of(diagnosis->communication, claim);
    *second = estimate_min(*second, diagnosis->communication);
    second->value = left;
    diagnosis->communication.value = first->value + second->value;
}
