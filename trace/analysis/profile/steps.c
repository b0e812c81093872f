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
    row->longest_stay = later(row->longest_stay, other->longest_stay);
}

struct step_counter {
    struct tally *tally;
    unsigned worker;
    uint32_t rank;
    struct map thread_of, taken; /* by region: the first thread with such steps, and their count */
};

static trace_status number_step(struct step_counter *step_counter, const struct timeline *line,
                                uint32_t region, uint32_t *number)
{
    uint64_t taken = map_get(&step_counter->taken, region);
    taken = taken == MAP_ABSENT ? map_get(&line->steps_before, region) : taken;
    *number = taken == MAP_ABSENT ? 0 : taken;
    return map_put(&step_counter->taken, region, *number + 1);
}

static trace_status measure_thread(struct step_counter *step_counter, uint32_t thread)
{
    const struct model *model = step_counter->tally->study->model;
    const struct rank *rank = model_rank(model, step_counter->rank);
    const struct timeline *line = &rank->timelines[thread];
    struct usage_cursor cursor = usage_start(model, rank, line);
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        if (model->defs.regions.items[visit->region].kind != REGION_STEP ||
            map_get(&step_counter->thread_of, visit->region) < thread)
            continue;
        uint32_t number;
        TRACE_TRY(map_put(&step_counter->thread_of, visit->region, thread));
        TRACE_TRY(number_step(step_counter, line, visit->region, &number));
        if (!visit_counts(model, visit))
            continue;
        struct usage before = usage_read(&cursor, visit->enter);
        struct usage_cursor ahead = cursor; /* the next step may lie inside this one */
        struct usage used = usage_between(before, usage_read(&ahead, visit->leave));
        struct step_row *row =
            tally_row(step_counter->tally, step_counter->worker, tally_key(visit->region, number));
        if (!row)
            return TRACE_NO_MEMORY;
        fold_steps(row, &(struct step_row){visit->region, number, visit->enter, visit->leave,
                                           spread_of(step_counter->rank, used.compute), used.mpi,
                                           used.wait, used.compute + used.mpi});
    }
    return TRACE_OK;
}

static trace_status measure_rank(void *tally, uint32_t number, unsigned worker)
{
    struct step_counter step_counter = {.tally = tally, .worker = worker, .rank = number};
    uint32_t threads = step_counter.tally->study->model->defs.ranks.items[number].locations;
    trace_status status = TRACE_OK;
    for (uint32_t thread = 0; thread < threads && status == TRACE_OK; thread++)
        status = measure_thread(&step_counter, thread);
    map_free(&step_counter.thread_of);
    map_free(&step_counter.taken);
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
