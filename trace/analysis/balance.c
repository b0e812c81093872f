/* Where each rank's and each host's time goes, and the efficiencies. */
#include "trace/analysis/balance.h"

#include <math.h>

#include "trace/analysis/coverage.h"
#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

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
        row->unrecorded += call_is_totalled(model, call) ? 0 : ticks;
        return;
    }
    uint64_t waiting = call_waiting(rank, call);
    if (model->is_totalled)
        waiting = call_scale_waiting(model, rank, rank_leader(rank), call).all;
    row->mpi += ticks;
    row->wait += waiting;
    row->io += call_is_io(model, rank, call) ? ticks - waiting : 0;
    row->polling += call->idle_poll ? ticks : 0;
}

struct totalled_kinds {
    uint64_t io, polling;
};

static struct totalled_kinds totalled_kinds(const struct model *model, const struct timeline *line)
{
    struct totalled_kinds kinds = {0};
    ARRAY_EACH (row, line->totals.sites) {
        kinds.io += site_region(model, row->site)->group == GROUP_FILE ? row->ticks : row->io_wait;
        kinds.polling += row->polling;
    }
    return kinds;
}

/* The kept calls have taken off the waiting of the totalled ones too, which may have been more. */
static uint64_t add_io(uint64_t kept, uint64_t totalled, uint64_t mpi)
{
    return (int64_t)(kept + totalled) < 0 ? 0 : earlier(kept + totalled, mpi);
}

static void add_totals(struct rank_row *row, const struct model *model, const struct rank *rank)
{
    const struct timeline *line = rank_leader(rank);
    struct stretch_time time = thread_totals_between(&line->totals, rank->begin, rank->end);
    struct totalled_kinds kinds = totalled_kinds(model, line);
    row->mpi += time.mpi;
    row->unrecorded += time.unrecorded;
    row->wait = earlier(row->wait, row->mpi);
    row->io = add_io(row->io, kinds.io, row->mpi);
    row->polling = earlier(row->polling + kinds.polling, row->mpi);
    row->unsampled = timeline_unsampled(model, line, &row->unsampled_site);
}

static void add_judged_totals(struct rank_row *row, const struct model *model,
                              const struct rank *rank)
{
    const struct thread_totals *totals = &rank_leader(rank)->totals;
    struct totalled_kinds kinds = totalled_kinds(model, rank_leader(rank));
    uint64_t mpi = row->judged.mpi +=
        thread_totals_outside(totals, &model->unrecorded, rank->begin, rank->end).mpi;
    row->judged.wait = earlier(row->judged.wait, mpi);
    row->judged.io = add_io(row->judged.io, thread_totals_judged(totals, kinds.io), mpi);
    row->judged.polling =
        earlier(row->judged.polling + thread_totals_judged(totals, kinds.polling), mpi);
}

/* The rank's own pauses lie in gaps, and so add nothing. */
static void measure_judged(struct rank_row *row, const struct model *model, const struct rank *rank)
{
    if (model->unrecorded.count == 0) {
        row->judged =
            (__typeof__(row->judged)){row->compute, row->mpi, row->wait, row->io, row->polling};
        return;
    }
    for (uint32_t i = rank_leader(rank)->first_call; i < rank_leader(rank)->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        if (call_is_totalled(model, call))
            continue;
        uint64_t ticks = rank_recorded(model, rank, call->enter, call->leave);
        row->judged.mpi += ticks;
        uint64_t waiting = call_scale_waiting(model, rank, rank_leader(rank), call).judged;
        row->judged.wait += waiting;
        row->judged.io += call_is_io(model, rank, call) ? ticks - waiting : 0;
        row->judged.polling += call->idle_poll ? ticks : 0;
    }
    if (model->is_totalled)
        add_judged_totals(row, model, rank);
    row->judged.compute = model_recorded(model, rank->begin, rank->end) - row->judged.mpi;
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
    RANK_EACH_LOCATION (at, &model->defs, number)
        ARRAY_EACH (site, model_timeline(model, at)->totals.sites)
            row.calls += site->calls;
    if (model->is_totalled)
        add_totals(&row, model, rank);
    row.compute = rank->end - rank->begin - row.mpi - row.unrecorded;
    measure_judged(&row, model, rank);
    const struct call *blocked = timeline_blocked_call(rank, leader);
    row.progress_until = rank->missing ? 0 : blocked ? blocked->enter : rank->end;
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

static struct rank_spread judged_compute(const struct results *results)
{
    struct rank_spread spread = {0};
    for (uint32_t rank = 0; rank < results->ranks.count; rank++)
        spread_fold(&spread, spread_of(rank, results->ranks.items[rank].judged.compute));
    return spread;
}

static uint64_t standstill_ticks(const struct model *model, const struct results *results)
{
    uint64_t since = model->begin;
    ARRAY_EACH (row, results->ranks)
        since = later(since, row->progress_until);
    return model_recorded(model, since, model->end);
}

static trace_status run(struct study *study)
{
    TRACE_TRY(tally_ranks(study, &study->results->ranks, NULL, measure_rank));
    coverage_find(study);
    if (study->team->member != 0)
        return TRACE_OK;
    struct results *results = study->results;
    struct rank_spread compute = judged_compute(results);
    results->efficiency =
        balance_efficiency(compute.sum, compute.most, balance_ranks(study->model, results),
                           results->coverage.level <= COVERAGE_PARTIAL ? results->judged_ticks : 0);
    results->standstill_ticks = standstill_ticks(study->model, results);
    return sum_hosts(study->model, results);
}

static void release(struct results *results)
{
    array_free(&results->ranks);
    array_free(&results->hosts);
}

const struct analysis balance_analysis = {ANALYSE_SUMMARY, 0, run, release};

static trace_status split_communication(struct study *study)
{
    struct results *results = study->results;
    if (study->team->member != 0)
        return TRACE_OK;
    uint64_t most = judged_compute(results).most;
    results->ideal_ticks = clamped(results->ideal_ticks, most, results->judged_ticks);
    results->least_ideal_ticks = clamped(results->least_ideal_ticks, most, results->ideal_ticks);
    results->most_ideal_ticks =
        clamped(results->most_ideal_ticks, results->ideal_ticks, results->judged_ticks);
    /*
     * Waiting for a missing rank would pass for transfer. No trace shows that there was none, since
     * the merger leaves out the receives from such a rank. So would a deadlock.
     */
    if (!isnan(results->efficiency.load_balance) && !results_lack_ranks(results) &&
        !results->coverage.lacks_sample &&
        results->standstill_ticks <= results->judged_ticks / 10) {
        results->efficiency.serialization = (double)most / results->ideal_ticks;
        results->efficiency.transfer = (double)results->ideal_ticks / results->judged_ticks;
    }
    return TRACE_OK;
}

const struct analysis communication_analysis = {ANALYSE_IDEAL, ANALYSE_SUMMARY, split_communication,
                                                NULL};
