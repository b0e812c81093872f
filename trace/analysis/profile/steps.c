/* Each step of a marked loop, over all ranks. After a totalled stretch their numbers are unknown.
 */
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
    uint64_t until;
    struct map thread_of, taken; /* by region: the first thread with such steps, and their count */
};

static trace_status measure_thread(struct step_counter *steps, uint32_t thread)
{
    const struct model *model = steps->tally->study->model;
    const struct rank *rank = model_rank(model, steps->rank);
    const struct timeline *line = &rank->timelines[thread];
    struct usage_cursor cursor = usage_start(model, rank, line);
    cursor.scales = false;
    for (size_t i = 0; i < line->visits.count; i++) {
        const struct visit *visit = &line->visits.items[i];
        if (model->defs.regions.items[visit->region].kind != REGION_STEP ||
            visit->leave > steps->until || map_get(&steps->thread_of, visit->region) < thread)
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

struct step_search {
    struct tally tally;
    uint64_t first_stretch; /* of any thread */
};

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    struct step_search *search = context;
    struct step_counter steps = {&search->tally, worker, number, .until = search->first_stretch};
    uint32_t threads = steps.tally->study->model->defs.ranks.items[number].locations;
    trace_status status = TRACE_OK;
    for (uint32_t thread = 0; thread < threads && status == TRACE_OK; thread++)
        status = measure_thread(&steps, thread);
    map_free(&steps.thread_of);
    map_free(&steps.taken);
    return status;
}

/* A step that only some ranks ended before the stretch lacks the others' part. */
static void drop_cut_steps(struct profile *profile)
{
    struct step_row *rows = profile->steps.items;
    size_t kept = 0;
    for (size_t i = 0; i < profile->steps.count; i++)
        if (!kept || rows[kept - 1].region != rows[i].region ||
            rows[i].compute.ranks >= rows[kept - 1].compute.ranks)
            rows[kept++] = rows[i];
    profile->steps.count = kept;
}

static trace_status run(struct study *study)
{
    struct step_search search = {TALLY(&study->results->profile.steps, fold_steps), UINT64_MAX};
    for (uint32_t i = 0; i < study->locations; i++) {
        const gap_array *stretches =
            &model_timeline(study->model, study->first_location + i)->totals.stretches;
        if (stretches->count)
            search.first_stretch = earlier(search.first_stretch, stretches->items->begin);
    }
    team_reduce(study->team, &search.first_stretch, 1, TEAM_MIN);
    TRACE_TRY(tally_fill(study, measure_rank, &search, &search.tally));
    if (search.first_stretch < study->model->to)
        drop_cut_steps(&study->results->profile);
    return TRACE_OK;
}

static void release(struct results *results)
{
    array_free(&results->profile.steps);
}

const struct analysis steps_analysis = {ANALYSE_STEPS, ANALYSE_SUMMARY, run, release};
