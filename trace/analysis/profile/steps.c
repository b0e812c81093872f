/* Each step of a marked loop, over all ranks. Past the budget, those that all of them have kept. */
#include "trace/analysis/profile/region_totals.h"
#include "trace/analysis/tally.h"
#include "trace/analysis/usage.h"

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

/* The row that counts a region's ranks. It follows the region's steps. */
#define ALL_STEPS NONE

/* Returns false if it is not known how many steps were totalled before one. */
static bool add_totalled(const struct thread_totals *totals, const struct visit *visit,
                         uint64_t *number)
{
    bool is_known = !totals->stretches.count || visit->enter < totals->stretches.items->begin;
    ARRAY_EACH (steps, totals->steps) {
        is_known |= steps->region == visit->region;
        *number +=
            steps->region == visit->region && steps->until <= visit->enter ? steps->count : 0;
    }
    return is_known && *number < ALL_STEPS;
}

/* One that ends in a stretch is left at its start. */
static bool meets_stretch(const struct thread_totals *totals, const struct visit *visit)
{
    return totals->stretches.count &&
           gaps_inside(&totals->stretches, visit->enter, visit->leave + 1);
}

static trace_status measure_thread(struct step_counter *steps, uint32_t thread)
{
    const struct model *model = steps->tally->study->model;
    const struct rank *rank = model_rank(model, steps->rank);
    const struct timeline *line = &rank->timelines[thread];
    struct usage_cursor cursor = usage_start(model, rank, line);
    cursor.scales = false;
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        if (model->defs.regions.items[visit->region].kind != REGION_STEP || visit->continued ||
            map_get(&steps->thread_of, visit->region) < thread)
            continue;
        uint64_t number;
        TRACE_TRY(map_put(&steps->thread_of, visit->region, thread));
        TRACE_TRY(map_increment(&steps->taken, visit->region, &number));
        number += map_count(&line->steps_before, visit->region);
        if (!visit_counts(model, visit) || !add_totalled(&line->totals, visit, &number) ||
            meets_stretch(&line->totals, visit))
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

static trace_status count_rank(struct step_counter *steps)
{
    const struct model *model = steps->tally->study->model;
    RANK_EACH_LOCATION (at, &model->defs, steps->rank)
        ARRAY_EACH (total, model_timeline(model, at)->totals.steps)
            TRACE_TRY(map_put(&steps->thread_of, total->region, 0));
    for (size_t i = 0; i < steps->thread_of.capacity; i++) {
        struct map_cell cell = steps->thread_of.cells[i];
        if (cell.value != MAP_ABSENT)
            TRACE_TRY(tally_add(
                steps->tally, steps->worker, tally_key(cell.key, ALL_STEPS),
                &(struct step_row){cell.key, ALL_STEPS, .compute = spread_of(steps->rank, 0)}));
    }
    return TRACE_OK;
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct step_counter steps = {context, worker, .rank = number};
    const struct model *model = steps.tally->study->model;
    trace_status status = TRACE_OK;
    for (uint32_t thread = 0;
         thread < model->defs.ranks.items[number].locations && status == TRACE_OK; thread++)
        status = measure_thread(&steps, thread);
    if (status == TRACE_OK && model->is_totalled)
        status = count_rank(&steps);
    map_free(&steps.thread_of);
    map_free(&steps.taken);
    return status;
}

/* A step that only some ranks have kept lacks the others' part. */
static void drop_partial_steps(struct profile *profile)
{
    struct step_row *rows = profile->steps.items;
    size_t kept = 0;
    for (size_t first = 0, last = 0; last < profile->steps.count; last++) {
        if (rows[last].number != ALL_STEPS)
            continue;
        for (; first < last; first++)
            if (rows[first].compute.ranks == rows[last].compute.ranks)
                rows[kept++] = rows[first];
        first++;
    }
    profile->steps.count = kept;
}

static trace_status run(struct study *study)
{
    TRACE_TRY(tally_ranks(study, &study->results->profile.steps, fold_steps, measure_rank));
    if (study->model->is_totalled)
        drop_partial_steps(&study->results->profile);
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->profile.steps);
}

const struct analysis steps_analysis = {ANALYSE_STEPS, ANALYSE_SUMMARY, run, release};
