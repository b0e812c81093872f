/* Where each rank's and each host's time goes, and the efficiencies. */
#include "trace/analysis/balance.h"

#include <math.h>

#include "trace/analysis/coverage.h"
#include "trace/analysis/tally.h"

struct efficiency balance_efficiency(uint64_t compute, uint64_t most_compute, uint64_t ranks,
                                     uint64_t ticks)
{
    struct efficiency efficiency = {NAN, NAN, NAN, NAN, NAN};
    if (ranks == 0 || ticks == 0)
        return efficiency;
    double mean = (double)compute / ranks;
    efficiency.parallel = mean / ticks;
    efficiency.communication = (double)most_compute / ticks;
    if (most_compute)
        efficiency.load_balance = mean / most_compute;
    return efficiency;
}

uint64_t balance_ranks(const struct model *model, const struct results *results)
{
    return model->defs.has_mpi ? results->recorded_ranks : 0;
}

static void add_call(struct rank_row *row, const struct model *model, const struct rank *rank,
                     const struct call *call, const struct region *region)
{
    uint64_t ticks = overlap(call->enter, call->leave, rank->begin, rank->end);
    if (region->kind == REGION_PAUSE) {
        row->unrecorded += ticks;
        return;
    }
    row->mpi += ticks;
    row->wait += call_waiting(rank, call);
    row->io += call_is_io(model, rank, call) ? ticks - call_waiting(rank, call) : 0;
    row->polling += call->idle_poll ? ticks : 0;
}

/* The rank's own pauses lie in gaps, and so add nothing. */
static void measure_judged(struct rank_row *row, const struct model *model, const struct rank *rank)
{
    if (model->gaps.count == 0) {
        row->judged =
            (__typeof__(row->judged)){row->compute, row->mpi, row->wait, row->io, row->polling};
        return;
    }
    for (uint32_t i = rank_leader(rank)->first_call; i < rank_leader(rank)->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        uint64_t ticks = rank_judged(model, rank, call->enter, call->leave);
        row->judged.mpi += ticks;
        uint64_t waiting = model_judged(model, call->enter, call->enter + call_waiting(rank, call));
        row->judged.wait += waiting;
        row->judged.io += call_is_io(model, rank, call) ? ticks - waiting : 0;
        row->judged.polling += call->idle_poll ? ticks : 0;
    }
    row->judged.compute = model_judged(model, rank->begin, rank->end) - row->judged.mpi;
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct tally *tally = context;
    const struct model *model = tally->study->model;
    const struct rank *rank = model_rank(model, number);
    const struct timeline *leader = rank_leader(rank);
    struct rank_row row = {.missing = rank->missing};
    for (uint32_t i = 0; i < rank->calls.count; i++) {
        const struct call *call = &rank->calls.items[i];
        const struct region *region = call_region(model, call);
        if (region->kind == REGION_MPI)
            row.calls += call->folded ? call_count(rank, i) : !call->continued;
        if (i >= leader->first_call && i < leader->end_call)
            add_call(&row, model, rank, call, region);
    }
    row.compute = rank->end - rank->begin - row.mpi - row.unrecorded;
    measure_judged(&row, model, rank);
    if (rank->missing) {
        row.unrecorded = model->end - model->begin;
    } else {
        row.startup = overlap(rank->first_event, rank->begin, model->from, model->to);
        row.shutdown = overlap(rank->end, rank->last_event, model->from, model->to);
    }
    return tally_add(tally, worker, number, &row);
}

static trace_status sum_hosts(const struct model *model, struct results *results)
{
    size_t count = model->defs.hosts.count;
    TRACE_TRY(allocate_items(results->hosts.items, count));
    results->hosts.count = results->hosts.capacity = count;
    for (size_t i = 0; i < results->ranks.count; i++) {
        const struct rank_row *rank = &results->ranks.items[i];
        struct host_row *host = &results->hosts.items[model->defs.ranks.items[i].host];
        if (rank->missing)
            continue;
        host->least_compute =
            host->ranks++ ? earlier(host->least_compute, rank->compute) : rank->compute;
        host->most_compute = later(host->most_compute, rank->compute);
        host->compute += rank->compute;
        host->mpi += rank->mpi;
        host->wait += rank->wait;
    }
    return TRACE_OK;
}

static void find_efficiency(const struct model *model, struct results *results)
{
    uint64_t compute = 0, most = 0;
    for (size_t i = 0; i < results->ranks.count; i++) {
        compute += results->ranks.items[i].judged.compute;
        most = later(most, results->ranks.items[i].judged.compute);
    }
    struct efficiency *efficiency = &results->efficiency;
    *efficiency =
        balance_efficiency(compute, most, balance_ranks(model, results),
                           results->coverage.level <= COVERAGE_PARTIAL ? results->judged_ticks : 0);
    results->ideal_ticks = clamped(results->ideal_ticks, most, results->judged_ticks);
    results->least_ideal_ticks = clamped(results->least_ideal_ticks, most, results->ideal_ticks);
    results->most_ideal_ticks =
        clamped(results->most_ideal_ticks, results->ideal_ticks, results->judged_ticks);
    /*
     * Waiting for a missing rank would pass for transfer. No trace shows that there was none, since
     * the merger leaves out the receives from such a rank.
     */
    if (results->analysed & ANALYSE_IDEAL && !isnan(efficiency->load_balance) &&
        !results_lack_ranks(results)) {
        efficiency->serialization = (double)most / results->ideal_ticks;
        efficiency->transfer = (double)results->ideal_ticks / results->judged_ticks;
    }
}

static trace_status run(struct study *study)
{
    TRACE_TRY(tally_ranks(study, &study->results->ranks, NULL, measure_rank));
    coverage_find(study);
    if (study->team->member != 0)
        return TRACE_OK;
    find_efficiency(study->model, study->results);
    return sum_hosts(study->model, study->results);
}

static void release(struct results *results)
{
    array_free(&results->ranks);
    array_free(&results->hosts);
}

const struct analysis balance_analysis = {ANALYSE_SUMMARY, 0, run, release};
