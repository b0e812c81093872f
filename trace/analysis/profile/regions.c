/* The calls and the time of each region other than MPI's, and how the ranks share its work. */
#include <string.h>

#include "trace/analysis/profile/region_totals.h"
#include "trace/analysis/tally.h"
#include "trace/analysis/usage.h"

/* A region with less of the run as its own explains no imbalance. */
enum { SMALLEST_SHARE = 100 };

enum region_figure { COMPUTE, MPI, WAIT, RUN_COMPUTE, RUN_MPI, INACTIVE, RUN_WORK, SAMPLED_MPI };

struct region_tallies {
    const struct model *model;
    struct tally regions, shares;
    struct map by_id; /* the regions that can be throttled, by their ids in the archive */
};

struct cursors {
    struct usage_cursor whole, run, sample;
};

static void read_cursors(void *context, uint64_t time, uint64_t figures[TOTAL_FIGURES])
{
    struct cursors *cursors = context;
    const struct rank *rank = cursors->run.rank;
    struct usage whole = usage_read(&cursors->whole, time);
    struct usage run = usage_read(&cursors->run, clamped(time, rank->begin, rank->end));
    figures[COMPUTE] = whole.compute;
    figures[MPI] = whole.mpi;
    struct usage sample = cursors->sample.scales ? usage_read(&cursors->sample, time) : whole;
    figures[WAIT] = sample.wait;
    figures[SAMPLED_MPI] = sample.mpi;
    figures[RUN_COMPUTE] = run.compute;
    figures[RUN_MPI] = run.mpi;
    figures[INACTIVE] = whole.inactive;
    figures[RUN_WORK] = run.compute - run.inactive;
}

static void fold_regions(void *into, const void *from)
{
    struct region_row *row = into;
    const struct region_row *other = from;
    if (other->calls)
        row->parent = !row->calls || row->parent == other->parent ? other->parent : NONE;
    else if (!row->calls)
        row->parent = NONE;
    row->region = other->region;
    row->calls += other->calls;
    row->unrecorded += other->unrecorded;
    row->ticks += other->ticks;
    row->self += other->self;
    row->mpi += other->mpi;
    row->wait += other->wait;
    row->inactive += other->inactive;
    spread_fold(&row->compute, other->compute);
    row->longest_stay = later(row->longest_stay, other->longest_stay);
}

static trace_status add_row(struct region_tallies *tallies, unsigned worker, struct region_row own)
{
    return tally_add(&tallies->regions, worker, own.region, &own);
}

static uint64_t ticks_in_run(const struct region_total *total)
{
    return total->total[RUN_COMPUTE] + total->total[RUN_MPI];
}

/*
 * Every thread adds to the sums, but the one that is longest in a region stands for the rank. Its
 * share of the work is that of the thread that works longest there.
 */
static trace_status add_total(struct region_tallies *tallies, unsigned worker,
                              const struct region_total *total, region_totals *longest)
{
    TRACE_TRY(add_row(
        tallies, worker,
        (struct region_row){.region = total->region,
                            .parent = total->parent,
                            .calls = total->visits,
                            .ticks = total->total[COMPUTE] + total->total[MPI],
                            .self = total->self[COMPUTE] + total->self[MPI] - total->self[INACTIVE],
                            .mpi = total->total[MPI],
                            .wait = total->total[WAIT],
                            .inactive = total->total[INACTIVE]}));
    struct region_total *kept;
    TRY_KEYED_ITEM(kept, longest, total->region, *total);
    struct region_total before = *kept;
    if (ticks_in_run(total) > ticks_in_run(kept))
        *kept = *total;
    const struct region_total *busier =
        total->total[RUN_WORK] > before.total[RUN_WORK] ? total : &before;
    kept->total[RUN_WORK] = busier->total[RUN_WORK];
    kept->self[RUN_WORK] = busier->self[RUN_WORK];
    return TRACE_OK;
}

static void add_times(uint64_t figures[TOTAL_FIGURES], struct totalled_times times)
{
    figures[COMPUTE] += times.ticks - times.mpi;
    figures[RUN_COMPUTE] += times.ticks - times.mpi;
    figures[MPI] += times.mpi;
    figures[RUN_MPI] += times.mpi;
    figures[INACTIVE] += times.inactive;
    figures[RUN_WORK] += times.ticks - times.mpi - times.inactive;
}

/* A region waits for the share of its time in MPI that it does in the detail, or else the thread.
 */
static trace_status add_totalled(const struct model *model, const struct rank *rank,
                                 const struct timeline *line, region_totals *totals)
{
    ARRAY_EACH (row, line->totals.visits) {
        struct region_total *total;
        if (!region_counts(model, row->region))
            continue;
        TRY_KEYED_ITEM(total, totals, row->region,
                       (struct region_total){.region = row->region, .parent = row->parent});
        total->parent =
            total->parent == row->parent || row->parent == row->region ? total->parent : NONE;
        total->visits += row->visits;
        add_times(total->total, row->all);
        add_times(total->self, row->self);
    }
    struct usage sample = usage_of_sample(model, rank, line);
    ARRAY_EACH (total, *totals) {
        uint64_t *figures = total->total;
        figures[WAIT] = figures[SAMPLED_MPI]
                            ? scale_figure(figures[MPI], figures[WAIT], figures[SAMPLED_MPI])
                            : scale_figure(figures[MPI], sample.wait, sample.mpi);
    }
    return TRACE_OK;
}

static trace_status summarise_thread(struct region_tallies *tallies, unsigned worker,
                                     const struct rank *rank, const struct timeline *line,
                                     region_totals *longest)
{
    struct usage_cursor cursor = usage_start(tallies->model, rank, line);
    struct cursors cursors = {cursor, cursor, cursor};
    cursors.sample.scales = tallies->model->is_totalled;
    region_totals totals = {0};
    trace_status status =
        region_totals_measure(&totals, tallies->model, line, read_cursors, &cursors);
    if (status == TRACE_OK && tallies->model->is_totalled)
        status = add_totalled(tallies->model, rank, line, &totals);
    for (size_t i = 0; i < totals.count && status == TRACE_OK; i++)
        status = add_total(tallies, worker, &totals.items[i], longest);
    keyed_free(&totals);
    return status;
}

static trace_status add_balance(struct region_tallies *tallies, unsigned worker, uint32_t rank,
                                const struct region_total *total)
{
    TRACE_TRY(add_row(tallies, worker,
                      (struct region_row){.region = total->region,
                                          .compute = spread_of(rank, total->total[RUN_COMPUTE]),
                                          .longest_stay = ticks_in_run(total)}));
    const struct model *model = tallies->model;
    /* OpenMP's constructs are visited where the teams are unknown, and may hold only waiting. */
    if (total->self[RUN_WORK] <= (model->end - model->begin) / SMALLEST_SHARE ||
        region_is_construct(&model->defs.regions.items[total->region]))
        return TRACE_OK;
    struct share_row share = {total->region, rank, total->self[RUN_WORK], total->total[RUN_WORK]};
    return tally_add(&tallies->shares, worker, tally_key(total->region, rank), &share);
}

static trace_status add_unrecorded(struct region_tallies *tallies, unsigned worker, uint32_t rank)
{
    const struct definitions *defs = &tallies->model->defs;
    const struct process *process = &defs->ranks.items[rank];
    for (uint32_t i = 0; i < process->properties; i++) {
        const struct property *property = &defs->properties.items[process->first_property + i];
        if (strncmp(property->name, PROPERTY_UNRECORDED_CALLS, strlen(PROPERTY_UNRECORDED_CALLS)) !=
            0)
            continue;
        uint64_t id = strtoull(property->name + strlen(PROPERTY_UNRECORDED_CALLS), NULL, 10);
        uint64_t region = map_get(&tallies->by_id, id);
        uint64_t calls = strtoull(property->value, NULL, 10);
        if (region != MAP_ABSENT && calls)
            TRACE_TRY(add_row(tallies, worker,
                              (struct region_row){.region = region, .unrecorded = calls}));
    }
    return TRACE_OK;
}

static trace_status summarise_rank(void *context, uint32_t number, unsigned worker)
{
    struct region_tallies *tallies = context;
    const struct rank *rank = model_rank(tallies->model, number);
    region_totals longest = {0};
    trace_status status = add_unrecorded(tallies, worker, number);
    RANK_EACH_LOCATION (at, &tallies->model->defs, number)
        if (status == TRACE_OK && tallies->model->defs.locations.items[at].device == NONE)
            status = summarise_thread(tallies, worker, rank, model_timeline(tallies->model, at),
                                      &longest);
    for (size_t i = 0; i < longest.count && status == TRACE_OK; i++)
        status = add_balance(tallies, worker, number, &longest.items[i]);
    keyed_free(&longest);
    return status;
}

static trace_status index_regions(struct region_tallies *tallies)
{
    const struct definitions *defs = &tallies->model->defs;
    for (size_t i = 0; i < defs->regions.count; i++)
        if (defs->regions.items[i].kind == REGION_FUNCTION ||
            defs->regions.items[i].kind == REGION_MARKED)
            TRACE_TRY(map_put(&tallies->by_id, defs->regions.items[i].id, i));
    return TRACE_OK;
}

static trace_status run(struct study *study)
{
    struct profile *profile = &study->results->profile;
    struct region_tallies tallies = {study->model, TALLY(&profile->regions, fold_regions),
                                     .shares = TALLY(&profile->region_shares, NULL)};
    trace_status status = team_agree(study->team, index_regions(&tallies));
    if (status == TRACE_OK)
        status = tally_fill(study, summarise_rank, &tallies, &tallies.regions, &tallies.shares);
    map_free(&tallies.by_id);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->profile.regions);
    array_free(&results->profile.region_shares);
}

const struct analysis regions_analysis = {ANALYSE_REGIONS, ANALYSE_SUMMARY, run, release};
