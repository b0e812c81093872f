/*
 * Fits the ideal replay of the detail to the whole run. The totals give the loss to communication,
 * and their bins bound its two parts: while no rank computes, time goes to transfer, and where the
 * busiest rank changes from bin to bin, to serialization. The detail divides the rest.
 */
#include <math.h>

#include "trace/analysis/coverage.h"
#include "trace/analysis/over_time.h"
#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

/* At least twice as many as the totals have. */
enum { FINE_BINS = 1024 };

/* Of the run. A cause of this size would be a finding, and could be given the wrong name. */
static const double MOST_MISJUDGED = 0.1;

/* As the detail gives them. */
struct sampled_rank {
    uint64_t work, wait; /* the first is computation and I/O */
    uint64_t unmatched;  /* in calls that lack a record, which the replay takes for transfer */
    uint64_t unlike;     /* its totalled time in MPI that the detail's calls do not account for */
};

struct sampled_sum {
    uint64_t count, ticks;
};

struct sampled_run {
    struct tally ranks, bins;
    struct sampled_sum *lines, *segments; /* by site and by segment */
};

static void add_sampled(struct sampled_sum *sum, uint64_t count, uint64_t ticks)
{
    if (!count && !ticks)
        return;
    __atomic_fetch_add(&sum->count, count, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sum->ticks, ticks, __ATOMIC_RELAXED);
}

/* A site's calls may take longer than its sample says, or be so much quicker as to be others. */
static uint64_t unlike_detail(const struct model *model, const struct thread_totals *totals)
{
    double sum = 0;
    ARRAY_EACH (site, totals->sites) {
        if (site_region(model, site->site)->group == GROUP_FILE)
            continue;
        double per_tick = site->per_further_tick + site->per_tick,
               expected = per_tick ? (site->per_further_call + site->per_call) / per_tick : 1;
        sum += site_total_unsampled(model, site) +
               (double)site->ticks * (expected > 2 ? 1 : fdim(1, expected));
    }
    return thread_totals_judged(totals, fmin(sum, 0x1p62));
}

static struct sampled_rank sample_calls(const struct sampled_run *sampling,
                                        const struct model *model, const struct rank *rank)
{
    const struct timeline *line = rank_leader(rank);
    struct sampled_rank row = {model_judged(model, rank->begin, rank->end), 0, 0,
                               unlike_detail(model, &line->totals)};
    uint64_t since = rank->begin;
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        uint64_t before = rank_judged(model, rank, since, call->enter),
                 copies = rank_judged(model, rank, call->enter, call->enter + 1),
                 waiting =
                     rank_judged(model, rank, call->enter, call->enter + call_waiting(rank, call)),
                 ticks = rank_judged(model, rank, call->enter, call->leave);
        since = call->leave;
        row.work -= call_is_io(model, rank, call) ? waiting : ticks;
        row.wait += waiting;
        add_sampled(&sampling->segments[call_segment(model, call)], copies, before);
        if (call_is_unmatched(rank, line, call)) {
            row.unmatched += call_is_io(model, rank, call) ? 0 : ticks;
            continue;
        }
        add_sampled(&sampling->lines[site_of_line(model, call_site(model, call))],
                    copies * (call->folded ? call_count(rank, i) : !call->continued), ticks);
    }
    return row;
}

static void fold_bins(void *into, const void *from)
{
    struct fine_bin *bin = into;
    const struct fine_bin *other = from;
    bin->begin = other->begin;
    bin->end = other->end;
    spread_fold(&bin->compute, other->compute);
    bin->most_compute += other->most_compute;
}

/* What a bin would gain if the totalled parts that it cuts had all their computation in it. */
static uint64_t hidden_compute(const struct thread_totals *totals, const struct fine_bin *bin)
{
    const struct totalled_part *parts = totals->parts.items;
    uint64_t gain = 0;
    if (!parts)
        return 0;
    for (size_t i = gallop(&parts->end, sizeof *parts, 0, totals->parts.count, bin->begin, 0);
         i < totals->parts.count && parts[i].begin < bin->end; i++) {
        uint64_t ticks = parts[i].end - parts[i].begin, compute = ticks - parts[i].mpi,
                 inside = overlap(parts[i].begin, parts[i].end, bin->begin, bin->end);
        if (!parts[i].is_unrecorded)
            gain += earlier(inside, compute) - ticks_share(compute, inside, ticks);
    }
    return gain;
}

static trace_status sample_rank(void *context, uint32_t number, unsigned worker)
{
    struct sampled_run *sampling = context;
    const struct model *model = sampling->ranks.study->model;
    const struct rank *rank = model_rank(model, number);
    uint64_t bins = earlier(FINE_BINS, model->end - model->begin);
    for (uint64_t i = 0; i < bins; i++) {
        struct fine_bin bin = {over_time_edge(model, i, bins),
                               .end = over_time_edge(model, i + 1, bins)};
        bin.compute = spread_of(number, over_time_compute(model, rank, bin.begin, bin.end));
        bin.most_compute = bin.compute.sum + hidden_compute(&rank_leader(rank)->totals, &bin);
        TRACE_TRY(tally_add(&sampling->bins, worker, i, &bin));
    }
    struct sampled_rank row = sample_calls(sampling, model, rank);
    return tally_add(&sampling->ranks, worker, number, &row);
}

static struct unsampled_row compare_with_detail(uint64_t count, uint64_t ticks,
                                                struct sampled_sum sampled)
{
    return (struct unsampled_row){
        ticks - earlier(ticks, scale_figure(count, sampled.ticks, sampled.count)),
        sampled.count ? later(sampled.ticks / sampled.count, 1) : 0};
}

static trace_status find_unsampled(const struct model *model, const struct sampled_run *sampling,
                                   struct results *results)
{
    struct calibration *found = &results->calibration;
    TRACE_TRY(allocate_items(found->lines, model->sites.count));
    TRACE_TRY(allocate_items(found->segments, model->segments.count));
    ARRAY_EACH (row, results->lines)
        found->lines[row->site] =
            compare_with_detail(row->calls, call_row_judged(row), sampling->lines[row->site]);
    ARRAY_EACH (row, results->segments)
        found->segments[row->segment] =
            compare_with_detail(row->visits, row->ticks.sum, sampling->segments[row->segment]);
    return TRACE_OK;
}

/* A loss to communication, and what is known of its parts. */
struct split_loss {
    double all, serialization, transfer;
};

/*
 * The busiest rank of each bin is taken to hold the others up. It need not: they may be moving data
 * meanwhile, or have another job. The bound is lowered by as much as the detail shows that, and
 * once more for what it may miss.
 */
static struct split_loss bound_by_bins(const struct model *model, const struct results *results,
                                       double work)
{
    double busiest = 0, sampled_busiest = 0, idle = 0, io = 0;
    ARRAY_EACH (bin, results->calibration.bins) {
        double ticks = model_recorded(model, bin->begin, bin->end);
        busiest += bin->compute.most;
        sampled_busiest +=
            ticks ? bin->compute.most / ticks * model_judged(model, bin->begin, bin->end) : 0;
        idle += fdim(ticks, bin->most_compute);
    }
    /* The bins do not tell MPI-IO from other calls. */
    ARRAY_EACH (rank, results->ranks)
        io += rank->judged.io;
    struct split_loss least = {.all = fdim(results->judged_ticks, work)};
    least.transfer = fmin(fdim(idle, io), least.all);
    if (results->groups.rows.count == 1)
        least.serialization =
            fmin(fdim(busiest, work + 2 * fdim(sampled_busiest, results->ideal_ticks)),
                 least.all - least.transfer);
    return least;
}

/*
 * By how much the transfer in `loss` may be misjudged. A loss that the detail lacks may be all
 * waiting, or all transfer. A detail that loses too much is of a slow phase, and speaks for that
 * much less of the run.
 */
static double error_of_transfer(double loss, struct split_loss sampled)
{
    if (sampled.all > loss)
        return loss * (1 - loss / sampled.all);
    double share = sampled.all ? sampled.transfer / sampled.all : 0;
    return (loss - sampled.all) * fmax(share, 1 - share);
}

static const struct rank_row *busiest_rank(const struct results *results)
{
    const struct rank_row *busiest = results->ranks.items;
    ARRAY_EACH (row, results->ranks)
        if (row->judged.compute + row->judged.io > busiest->judged.compute + busiest->judged.io)
            busiest = row;
    return busiest;
}

/* The time in which no rank computes, if the run were like the bins that hold its detail. */
static double sampled_idleness(const struct model *model, const struct results *results)
{
    double idle = 0;
    ARRAY_EACH (bin, results->calibration.bins) {
        double ticks = model_recorded(model, bin->begin, bin->end);
        if (ticks)
            idle += fdim(1, bin->most_compute / ticks) * model_judged(model, bin->begin, bin->end);
    }
    return idle;
}

/*
 * The bins do not show the detail's short transfers, so what they show comes on top of those. They
 * blur the two ends of a stall, and so show only a part of it.
 */
static struct split_loss lacking_in_detail(struct split_loss least, struct split_loss sampled,
                                           double sampled_idle, double unlike)
{
    struct split_loss lacking = {0, fdim(least.serialization, sampled.serialization),
                                 fdim(least.transfer, fmin(sampled.transfer, sampled_idle))};
    double shown = lacking.serialization + lacking.transfer,
           growth = shown < unlike && shown > unlike / 2 ? unlike / shown : 1;
    return (struct split_loss){growth * shown, growth * lacking.serialization,
                               growth * lacking.transfer};
}

static void calibrate(const struct model *model, const struct sampled_rank *ranks,
                      struct results *results)
{
    const struct rank_row *row = busiest_rank(results);
    const struct sampled_rank *own = &ranks[row - results->ranks.items];
    double run = results->judged_ticks;
    struct split_loss least = bound_by_bins(model, results, row->judged.compute + row->judged.io),
                      sampled = {.all = fdim(run, own->work)};
    sampled.transfer = fmin(fdim(run, results->ideal_ticks), sampled.all);
    sampled.serialization = sampled.all - sampled.transfer;
    double unlike = fmin(own->unlike, least.all);
    struct split_loss lacking =
        lacking_in_detail(least, sampled, sampled_idleness(model, results), unlike);
    /* If another rank is the detail's busiest, the wait for it is load imbalance there. */
    double in_turns = sampled.serialization;
    for (size_t i = 0; i < results->ranks.count; i++)
        in_turns = fmin(in_turns, fdim(results->ideal_ticks, ranks[i].work));
    double rest = fdim(least.all, lacking.all), scale = sampled.all ? rest / sampled.all : 0;

    uint64_t *ideals[] = {&results->ideal_ticks, &results->least_ideal_ticks,
                          &results->most_ideal_ticks};
    for (size_t i = 0; i < COUNT_OF(ideals); i++) {
        double saved = lacking.transfer + scale * fmin(fdim(run, *ideals[i]), sampled.all);
        *ideals[i] = fdim(run, fmin(fmax(saved, least.transfer), least.all - least.serialization));
    }
    results->variation.chain_ticks =
        scale_figure(results->variation.chain_ticks, rest, sampled.all);

    /* The run may lose as much as its detail, but in calls that wait more, or less. */
    double in_other_calls = fdim(fabs(row->judged.wait - scale * own->wait), lacking.all),
           unexplained = fdim(unlike, lacking.all),
           error = fmax(fmin(error_of_transfer(rest, sampled), unexplained), in_other_calls),
           open = least.all - least.serialization - least.transfer;
    results->coverage.lacks_sample =
        fmin(open, error) > MOST_MISJUDGED * run ||
        coverage_lacks_calls(results, fmin(open, fdim(row->unsampled, lacking.all)));

    struct calibration *found = &results->calibration;
    found->serialization = fmax(lacking.serialization, least.serialization - in_turns);
    found->transfer = lacking.transfer;
    found->unknown = fmin(fdim(rest, sampled.all), unexplained);
    /* The calls that are like the detail's divide as those do, whatever the others. */
    double like = in_other_calls > MOST_MISJUDGED * run
                      ? 0
                      : fdim(rest, fmax(unexplained, scale * own->unmatched)),
           transfer = fdim(sampled.transfer, own->unmatched),
           share = transfer ? transfer / (transfer + sampled.serialization) : 0;
    found->least_transfer = fmax(least.transfer, lacking.transfer + like * share);
    found->untold =
        fdim(least.all, found->least_transfer +
                            fmax(least.serialization, lacking.serialization + like * (1 - share)));
}

static trace_status run(struct study *study)
{
    const struct model *model = study->model;
    struct results *results = study->results;
    if (!model->is_totalled || !model->detail.ticks)
        return TRACE_OK;
    size_t sums = model->sites.count + model->segments.count;
    ARRAY(struct sampled_rank) ranks = {0};
    struct sampled_run sampling = {TALLY(&ranks, NULL),
                                   TALLY(&results->calibration.bins, fold_bins),
                                   study_allocate(study, sums, sizeof *sampling.lines), NULL};
    if (!sampling.lines)
        return TRACE_NO_MEMORY;
    sampling.segments = sampling.lines + model->sites.count;
    trace_status status =
        tally_fill(study, sample_rank, &sampling, &sampling.ranks, &sampling.bins);
    if (status == TRACE_OK)
        team_reduce(study->team, (uint64_t *)sampling.lines, 2 * sums, TEAM_SUM);
    if (status == TRACE_OK && study->team->member == 0) {
        calibrate(model, ranks.items, results);
        status = find_unsampled(model, &sampling, results);
    }
    free(sampling.lines);
    array_free(&ranks);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->calibration.bins);
    free(results->calibration.lines);
    free(results->calibration.segments);
}

const struct analysis calibration_analysis = {ANALYSE_IDEAL, ANALYSE_SUMMARY, run, release};
