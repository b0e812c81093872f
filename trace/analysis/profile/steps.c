/* Each step of a marked loop, over all ranks. */
#include "trace/analysis/profile/meter.h"
#include "trace/analysis/profile/stays.h"
#include "trace/analysis/tally.h"

static void fold_steps(void *into, const void *from)
{
    struct step_row *row = into;
    const struct step_row *other = from;
    row->region = other->region;
    row->number = other->number;
    row->begin = row->compute.ranks ? earlier(row->begin, other->begin) : other->begin;
    row->end = later(row->end, other->end);
    spread_fold(&row->compute, other->compute);
    row->mpi += other->mpi;
    row->wait += other->wait;
    row->longest_stay = later(row->longest_stay, other->longest_stay);
}

struct pacer {
    struct tally *tally;
    unsigned worker;
    uint32_t rank;
    struct map thread_of, taken; /* by region: the first thread with such steps, and their count */
};

static trace_status number_step(struct pacer *pacer, const struct timeline *line, uint32_t region,
                                uint32_t *number)
{
    uint64_t taken = map_get(&pacer->taken, region);
    taken = taken == MAP_ABSENT ? map_get(&line->steps_before, region) : taken;
    *number = taken == MAP_ABSENT ? 0 : taken;
    return map_put(&pacer->taken, region, *number + 1);
}

static trace_status pace_thread(struct pacer *pacer, uint32_t thread)
{
    const struct model *model = pacer->tally->study->model;
    const struct rank *rank = model_rank(model, pacer->rank);
    const struct timeline *line = &rank->timelines[thread];
    struct meter meter = meter_start(model, rank, line);
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        if (model->defs.regions.items[visit->region].kind != REGION_STEP ||
            map_get(&pacer->thread_of, visit->region) < thread)
            continue;
        uint32_t number;
        TRACE_TRY(map_put(&pacer->thread_of, visit->region, thread));
        TRACE_TRY(number_step(pacer, line, visit->region, &number));
        if (!visit_counts(model, visit))
            continue;
        struct usage before = meter_read(&meter, visit->enter);
        struct meter ahead = meter; /* the next step may lie inside this one */
        struct usage used = usage_between(before, meter_read(&ahead, visit->leave));
        struct step_row *row =
            tally_row(pacer->tally, pacer->worker, tally_key(visit->region, number));
        if (!row)
            return TRACE_NO_MEMORY;
        fold_steps(row, &(struct step_row){visit->region, number, visit->enter, visit->leave,
                                           spread_of(pacer->rank, used.compute), used.mpi,
                                           used.wait, used.compute + used.mpi});
    }
    return TRACE_OK;
}

static trace_status pace_rank(void *tally, uint32_t number, unsigned worker)
{
    struct pacer pacer = {.tally = tally, .worker = worker, .rank = number};
    uint32_t threads = pacer.tally->study->model->defs.ranks.items[number].locations;
    trace_status status = TRACE_OK;
    for (uint32_t thread = 0; thread < threads && status == TRACE_OK; thread++)
        status = pace_thread(&pacer, thread);
    map_free(&pacer.thread_of);
    map_free(&pacer.taken);
    return status;
}

static trace_status run(struct study *study)
{
    return tally_ranks(study, &study->results->profile.steps, fold_steps, pace_rank);
}

static void release(struct results *results)
{
    array_free(&results->profile.steps);
}

const struct analysis steps_analysis = {ANALYSE_STEPS, ANALYSE_SUMMARY, run, release};
