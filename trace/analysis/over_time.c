/* Computation, MPI time, waiting and efficiency in equal slices of the run. */
#include "trace/analysis/over_time.h"

#include "trace/analysis/activity.h"
#include "trace/analysis/balance.h"
#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

enum { DEFAULT_BINS = 20 };

static void fold_bins(void *into, const void *from)
{
    struct time_bin *bin = into;
    const struct time_bin *other = from;
    bin->begin = other->begin;
    bin->end = other->end;
    bin->compute += other->compute;
    bin->mpi += other->mpi;
    bin->wait += other->wait;
    bin->unrecorded += other->unrecorded;
    spread_fold(&bin->judged_compute, other->judged_compute);
}

uint64_t over_time_bins(const struct study *study)
{
    unsigned wanted = study->request->time_bins;
    return earlier(wanted ? wanted : DEFAULT_BINS, study->model->end - study->model->begin);
}

uint64_t over_time_edge(const struct model *model, uint64_t bin, uint64_t bins)
{
    uint64_t ticks = model->end - model->begin;
    return model->begin + ticks / bins * bin + ticks % bins * bin / bins;
}

static inline void add_stretches(const struct model *model, struct walk *walk, struct time_bin *bin)
{
    bool has_pauses = walk->line->unrecorded_until;
    struct stretch_time totalled = thread_totals_between(&walk->line->totals, walk->now, walk->to);
    bin->compute += totalled.compute;
    bin->mpi += totalled.mpi;
    bin->unrecorded += totalled.unrecorded;
    for (struct stretch stretch; walk_next(walk, &stretch);) {
        bin->compute += stretch.compute;
        bin->wait += stretch.waiting;
        if (segment_is_totalled(model, stretch.call_segment))
            continue;
        if (has_pauses && stretch.in_call &&
            site_region(model, model->segments.items[stretch.call_segment].to)->kind ==
                REGION_PAUSE)
            bin->unrecorded += stretch.in_call;
        else
            bin->mpi += stretch.in_call + stretch.waiting;
    }
}

uint64_t over_time_compute(const struct model *model, const struct rank *rank, uint64_t from,
                           uint64_t to)
{
    struct time_bin judged = {0};
    struct walk walk = {0};
    from = later(from, rank->begin);
    to = earlier(to, rank->end);
    for (uint64_t begin, end;
         from < to && gaps_take_last_part(&model->unrecorded, from, &to, &begin, &end);) {
        walk = walk_start(rank, rank_leader(rank), begin, end, walk.call);
        add_stretches(model, &walk, &judged);
    }
    return judged.compute;
}

/* The share of waiting in the MPI time that the detail in a span stands for, or else `otherwise`.
 */
static double waiting_share(const struct model *model, struct walk walk, double otherwise)
{
    double mpi = 0, waiting = 0;
    for (struct stretch stretch; walk_next(&walk, &stretch);) {
        uint64_t ticks = stretch.waiting + stretch.in_call;
        if (!ticks || segment_is_totalled(model, stretch.call_segment))
            continue;
        const struct call *call = &walk.rank->calls.items[walk.call - 1];
        uint64_t passed = walk.now - ticks - call->enter;
        uint64_t before = call_scale(model, walk.rank, walk.line, call, passed).all;
        if (model_further(model, call->enter + passed, walk.now) == 0)
            continue;
        mpi += call_scale(model, walk.rank, walk.line, call, passed + ticks).all - before;
        waiting +=
            call_scale(model, walk.rank, walk.line, call, passed + stretch.waiting).all - before;
    }
    return mpi ? waiting / mpi : otherwise;
}

static trace_status slice_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    uint64_t bins = over_time_bins(tally->study);
    struct walk walk = {0};
    double usual =
        model->is_totalled
            ? waiting_share(model, walk_start(rank, rank_leader(rank), rank->begin, rank->end, 0),
                            0)
            : 0;
    for (uint64_t i = 0; i < bins; i++) {
        struct time_bin own = {.begin = over_time_edge(model, i, bins),
                               .end = over_time_edge(model, i + 1, bins)};
        own.unrecorded = rank->missing ? own.end - own.begin : 0;
        const struct walk start = walk_start(rank, rank_leader(rank), later(own.begin, rank->begin),
                                             earlier(own.end, rank->end), walk.call);
        walk = start;
        add_stretches(model, &walk, &own);
        if (model->is_totalled)
            own.wait += waiting_share(model, start, usual) *
                        thread_totals_between(&start.line->totals, start.now, start.to).mpi;
        own.judged_compute = spread_of(
            number, model->unrecorded.count ? over_time_compute(model, rank, own.begin, own.end)
                                            : own.compute);
        TRACE_TRY(tally_add(tally, worker, i, &own));
    }
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct results *results = study->results;
    TRACE_TRY(tally_ranks(study, &results->over_time, fold_bins, slice_rank));
    uint64_t ranks = balance_ranks(study->model, results);
    for (size_t i = 0; i < results->over_time.count; i++) {
        struct time_bin *bin = &results->over_time.items[i];
        bool recorded = bin->compute || bin->mpi;
        bin->efficiency =
            balance_efficiency(bin->judged_compute.sum, bin->judged_compute.most, ranks,
                               recorded ? model_recorded(study->model, bin->begin, bin->end) : 0);
    }
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->over_time);
}

const struct analysis over_time_analysis = {ANALYSE_OVER_TIME, ANALYSE_SUMMARY, run, release};
