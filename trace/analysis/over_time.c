/* Computation, MPI time, waiting and efficiency in equal slices of the run. */
#include "trace/analysis/activity.h"
#include "trace/analysis/balance.h"
#include "trace/analysis/tally.h"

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
    bin->most_compute = later(bin->most_compute, other->most_compute);
}

static uint64_t bin_edge(const struct model *model, uint64_t bin, uint64_t bins)
{
    uint64_t ticks = model->end - model->begin;
    return model->begin + ticks / bins * bin + ticks % bins * bin / bins;
}

static trace_status slice_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    unsigned wanted = tally->study->request->time_bins;
    uint64_t bins = earlier(wanted ? wanted : DEFAULT_BINS, model->end - model->begin);
    bool pauses = model->flaws[FLAW_PAUSED];
    struct walk walk = {0};
    for (uint64_t i = 0; i < bins; i++) {
        struct time_bin own = {.begin = bin_edge(model, i, bins),
                               .end = bin_edge(model, i + 1, bins)};
        walk = walk_start(rank, rank_leader(rank), later(own.begin, rank->begin),
                          earlier(own.end, rank->end), walk.call);
        for (struct stretch stretch; walk_next(&walk, &stretch);) {
            own.compute += stretch.compute;
            own.wait += stretch.waiting;
            own.mpi += stretch.waiting;
            if (!pauses ||
                (stretch.in_call &&
                 site_region(model, model->segments.items[stretch.segment].to)->kind == REGION_MPI))
                own.mpi += stretch.in_call;
        }
        own.most_compute = own.compute;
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
        bin->efficiency = balance_efficiency(bin->compute, bin->most_compute, ranks,
                                             recorded ? bin->end - bin->begin : 0);
    }
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->over_time);
}

const struct analysis over_time_analysis = {ANALYSE_OVER_TIME, ANALYSE_SUMMARY, run, release};
