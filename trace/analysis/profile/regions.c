/* The calls and the time of each region other than MPI's, and how the ranks share its work. */
#include <string.h>

#include "trace/analysis/profile/meter.h"
#include "trace/analysis/profile/stays.h"
#include "trace/analysis/tally.h"

/* A region with less of the run as its own explains no imbalance. */
enum { SMALLEST_SHARE = 100 };

enum figure { COMPUTE, MPI, WAIT, RUN_COMPUTE, RUN_MPI };

struct survey {
    const struct model *model;
    struct tally regions, shares;
    struct map functions; /* the regions of instrumented functions, by their ids in the archive */
};

struct meters {
    struct meter whole, run;
};

static void read_meters(void *context, uint64_t time, uint64_t figures[STAY_FIGURES])
{
    struct meters *meters = context;
    const struct rank *rank = meters->run.rank;
    struct usage whole = meter_read(&meters->whole, time);
    struct usage run = meter_read(&meters->run, clamped(time, rank->begin, rank->end));
    figures[COMPUTE] = whole.compute;
    figures[MPI] = whole.mpi;
    figures[WAIT] = whole.wait;
    figures[RUN_COMPUTE] = run.compute;
    figures[RUN_MPI] = run.mpi;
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
    spread_fold(&row->compute, other->compute);
    row->longest_stay = later(row->longest_stay, other->longest_stay);
}

static trace_status add_row(struct survey *survey, unsigned worker, struct region_row own)
{
    struct region_row *row = tally_row(&survey->regions, worker, own.region);
    if (!row)
        return TRACE_NO_MEMORY;
    fold_regions(row, &own);
    return TRACE_OK;
}

static uint64_t ticks_in_run(const struct stay *stay)
{
    return stay->total[RUN_COMPUTE] + stay->total[RUN_MPI];
}

/* Every thread adds to the sums, but only the longest stay in a region stands for the rank. */
static trace_status add_stay(struct survey *survey, unsigned worker, const struct stay *stay,
                             struct stays *longest)
{
    TRACE_TRY(add_row(survey, worker,
                      (struct region_row){.region = stay->region,
                                          .parent = stay->parent,
                                          .calls = stay->visits,
                                          .ticks = stay->total[COMPUTE] + stay->total[MPI],
                                          .self = stay->self[COMPUTE] + stay->self[MPI],
                                          .mpi = stay->total[MPI],
                                          .wait = stay->total[WAIT]}));
    uint64_t at = map_get(&longest->places, stay->region);
    if (at == MAP_ABSENT) {
        TRACE_TRY(map_put(&longest->places, stay->region, longest->list.count));
        return array_push(&longest->list, *stay);
    }
    if (ticks_in_run(stay) > ticks_in_run(&longest->list.items[at]))
        longest->list.items[at] = *stay;
    return TRACE_OK;
}

static trace_status survey_thread(struct survey *survey, unsigned worker, const struct rank *rank,
                                  const struct timeline *line, struct stays *longest)
{
    struct meter meter = meter_start(survey->model, rank, line);
    struct stays stays = {0};
    trace_status status =
        stays_measure(&stays, survey->model, line, read_meters, &(struct meters){meter, meter});
    for (size_t i = 0; i < stays.list.count && status == TRACE_OK; i++)
        status = add_stay(survey, worker, &stays.list.items[i], longest);
    stays_free(&stays);
    return status;
}

static trace_status add_balance(struct survey *survey, unsigned worker, uint32_t rank,
                                const struct stay *stay)
{
    TRACE_TRY(add_row(survey, worker,
                      (struct region_row){.region = stay->region,
                                          .compute = spread_of(rank, stay->total[RUN_COMPUTE]),
                                          .longest_stay = ticks_in_run(stay)}));
    if (stay->self[RUN_COMPUTE] <= (survey->model->end - survey->model->begin) / SMALLEST_SHARE)
        return TRACE_OK;
    struct share_row *share = tally_row(&survey->shares, worker, tally_key(stay->region, rank));
    if (!share)
        return TRACE_NO_MEMORY;
    *share =
        (struct share_row){stay->region, rank, stay->self[RUN_COMPUTE], stay->total[RUN_COMPUTE]};
    return TRACE_OK;
}

static trace_status add_unrecorded(struct survey *survey, unsigned worker, uint32_t rank)
{
    const struct definitions *defs = &survey->model->defs;
    const struct process *process = &defs->ranks.items[rank];
    for (uint32_t i = 0; i < process->properties; i++) {
        const struct property *property = &defs->properties.items[process->first_property + i];
        if (strncmp(property->name, PROPERTY_UNRECORDED_CALLS, strlen(PROPERTY_UNRECORDED_CALLS)) !=
            0)
            continue;
        uint64_t id = strtoull(property->name + strlen(PROPERTY_UNRECORDED_CALLS), NULL, 10);
        uint64_t region = map_get(&survey->functions, id);
        uint64_t calls = strtoull(property->value, NULL, 10);
        if (region != MAP_ABSENT && calls)
            TRACE_TRY(add_row(survey, worker,
                              (struct region_row){.region = region, .unrecorded = calls}));
    }
    return TRACE_OK;
}

static trace_status survey_rank(void *context, uint32_t number, unsigned worker)
{
    struct survey *survey = context;
    const struct rank *rank = model_rank(survey->model, number);
    uint32_t threads = survey->model->defs.ranks.items[number].locations;
    struct stays longest = {0};
    trace_status status = add_unrecorded(survey, worker, number);
    for (uint32_t i = 0; i < threads && status == TRACE_OK; i++)
        status = survey_thread(survey, worker, rank, &rank->timelines[i], &longest);
    for (size_t i = 0; i < longest.list.count && status == TRACE_OK; i++)
        status = add_balance(survey, worker, number, &longest.list.items[i]);
    stays_free(&longest);
    return status;
}

static trace_status index_functions(struct survey *survey)
{
    const struct definitions *defs = &survey->model->defs;
    for (size_t i = 0; i < defs->regions.count; i++)
        if (defs->regions.items[i].kind == REGION_FUNCTION)
            TRACE_TRY(map_put(&survey->functions, defs->regions.items[i].id, i));
    return TRACE_OK;
}

static trace_status take_survey(struct study *study, struct survey *survey)
{
    TRACE_TRY(team_agree(study->team, index_functions(survey)));
    TRACE_TRY(tally_open(&survey->regions, study, sizeof(struct region_row), fold_regions));
    TRACE_TRY(tally_open(&survey->shares, study, sizeof(struct share_row), NULL));
    TRACE_TRY(study_each_rank(study, survey_rank, survey));
    TRACE_TRY(tally_gather(&survey->regions, &study->results->profile.regions));
    return tally_gather(&survey->shares, &study->results->profile.region_shares);
}

static trace_status run(struct study *study)
{
    struct survey survey = {.model = study->model};
    trace_status status = take_survey(study, &survey);
    tally_close(&survey.regions);
    tally_close(&survey.shares);
    map_free(&survey.functions);
    return status;
}

static void release(struct results *results)
{
    array_free(&results->profile.regions);
    array_free(&results->profile.region_shares);
}

const struct analysis regions_analysis = {ANALYSE_REGIONS, ANALYSE_SUMMARY, run, release};
