/* Each step of a marked loop, over all ranks. */
#include "trace/analysis/profile/region_totals.h"
#include "trace/analysis/profile/usage.h"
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
    row->inactive += other->inactive;
    row->longest_stay = later(row->longest_stay, other->longest_stay);
}

struct step_counter {
    struct tally *tally;
    unsigned worker;
    uint32_t rank;
    struct map thread_of, taken; /* by region: the first thread with such steps, and their count */
};

static trace_status measure_thread(struct step_counter *steps, uint32_t thread)
{
    const struct model *model = steps->tally->study->model;
    const struct rank *rank = model_rank(model, steps->rank);
    const struct timeline *line = &rank->timelines[thread];
    struct usage_cursor cursor = usage_start(model, rank, line);
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        if (model->defs.regions.items[visit->region].kind != REGION_STEP ||
            map_get(&steps->thread_of, visit->region) < thread)
            continue;
        uint64_t number;
        TRACE_TRY(map_put(&steps->thread_of, visit->region, thread));
        TRACE_TRY(map_increment(&steps->taken, visit->region, &number));
        number += map_count(&line->steps_before, visit->region);
        if (!visit_counts(model, visit))
            continue;
        struct usage before = usage_read(&cursor, visit->enter);
        struct usage_cursor ahead = cursor; /* the next step may lie inside this one */
        struct usage used = usage_between(before, usage_read(&ahead, visit->leave));
        struct step_row row = {visit->region,
                               number,
                               visit->enter,
                               visit->leave,
                               spread_of(steps->rank, used.compute),
                               used.mpi,
                               used.wait,
                               used.compute + used.mpi,
                               used.inactive};
        TRACE_TRY(tally_add(steps->tally, steps->worker, tally_key(visit->region, number), &row));
    }
    return TRACE_OK;
}

static trace_status measure_rank(void *tally, uint32_t number, unsigned worker)
{
    struct step_counter steps = {.tally = tally, .worker = worker, .rank = number};
    uint32_t threads = steps.tally->study->model->defs.ranks.items[number].locations;
    trace_status status = TRACE_OK;
    for (uint32_t thread = 0; thread < threads && status == TRACE_OK; thread++)
        status = measure_thread(&steps, thread);
    map_free(&steps.thread_of);
    map_free(&steps.taken);
    return status;
}

static trace_status run(struct study *study)
{
    return tally_ranks(study, &study->results->profile.steps, fold_steps, measure_rank);
}

static void release(struct results *results)
{
    array_free(&results->profile.steps);
}

const struct analysis steps_analysis = {ANALYSE_STEPS, ANALYSE_SUMMARY, run, release};
