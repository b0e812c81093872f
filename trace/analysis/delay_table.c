/* Sums the charges by rank and activity, and adds how long that rank and the others spend there. */
#include "trace/analysis/balance.h"
#include "trace/analysis/delays.h"

struct comparison {
    const struct study *study;
    const struct location_costs *each;
    struct activities *activities;
    byte_array keys; /* of the rows: a rank, then an activity */
    uint64_t *ticks; /* for each row; then, for each thread, by activity */
    size_t rows, width;
};

static uint64_t row_key(const struct delay_row *row)
{
    return (uint64_t)row->rank << 32 | activity_of(row->segment, row->in_call);
}

/* The charges come with a row for each site at which ranks wait. */
static void merge_sites(const struct definitions *defs, struct results *results)
{
    struct delay_row *rows = results->delays.items;
    size_t kept = 0;
    for (size_t first = 0, end; first < results->delays.count; first = end) {
        struct delay_row largest = rows[first];
        uint64_t direct = 0, indirect = 0, uncertain = 0;
        for (end = first; end < results->delays.count && row_key(&rows[end]) == row_key(&largest);
             end++) {
            direct += rows[end].direct;
            indirect += rows[end].indirect;
            uncertain += rows[end].uncertain;
            if (rows[end].direct > largest.direct)
                largest = rows[end];
        }
        largest.direct = direct;
        largest.indirect = indirect;
        /* No more than all the uncertain waiting, unless that passes on other waiting. */
        largest.uncertain = earlier(earlier(uncertain, direct + indirect),
                                    results->uncertainty.of_threads.uncertain + indirect);
        if (direct + indirect)
            rows[kept++] = largest;
        results->ranks.items[largest.rank].delay_direct += direct;
        results->ranks.items[largest.rank].delay_indirect += indirect;
        results->hosts.items[defs->ranks.items[largest.rank].host].delay_cost += direct + indirect;
    }
    results->delays.count = kept;
}

/* The computation is known, and the time in calls less their waiting is an estimate. */
static void measure_with_totals(const struct model *model, const struct rank *rank,
                                struct activities *own)
{
    const struct timeline *line = rank_leader(rank);
    uint64_t since = rank->begin;
    for (uint32_t i = line->first_call; i < line->end_call; i++) {
        const struct call *call = &rank->calls.items[i];
        const struct site_pair *pair = &rank->pairs[call->pair];
        activities_add(own, activity_of(pair->segment, false),
                       rank_recorded(model, rank, since, call->enter));
        since = call->leave;
        if (call->enter >= rank->begin && call->leave <= rank->end)
            activities_add(own, activity_of(pair->call_segment, true),
                           call_scale(model, rank, line, call, call->leave - call->enter).judged -
                               call_scale_waiting(model, rank, line, call).judged);
    }
    activities_add(own, activity_of(line->last_segment, false),
                   rank_recorded(model, rank, since, rank->end));
    ARRAY_EACH (total, line->totals.pairs)
        activities_add(own, activity_of(rank->pairs[total->pair].segment, false),
                       thread_totals_judged(&line->totals, total->ticks));
}

static trace_status measure_rank(void *context, uint32_t number, unsigned worker)
{
    const struct comparison *comparison = context;
    const struct study *study = comparison->study;
    const struct rank *rank = model_rank(study->model, number);
    struct activities *own = &comparison->activities[worker];
    uint32_t location = study->model->defs.ranks.items[number].first_location + rank->leader,
             hint = 0;
    if (study->model->is_totalled)
        measure_with_totals(study->model, rank, own);
    for (uint64_t to = rank->end, begin, end;
         !study->model->is_totalled &&
         gaps_take_last_part(&study->model->gaps, rank->begin, &to, &begin, &end);)
        delay_measure(study, location, comparison->each[location - study->first_location].totals,
                      begin, end, 1, &hint, own);
    const uint64_t *keys = (const void *)comparison->keys.items;
    size_t row =
        number ? gallop(keys, sizeof *keys, 0, comparison->rows, ((uint64_t)number << 32) - 1, 0)
               : 0;
    for (; row < comparison->rows && keys[row] >> 32 == number; row++)
        comparison->ticks[row] = own->ticks[(uint32_t)keys[row]];
    uint64_t *totals = &comparison->ticks[comparison->rows + worker * comparison->width];
    for (uint32_t i = 0; i < own->count; i++)
        totals[own->touched[i]] += own->ticks[own->touched[i]];
    activities_clear(own);
    return TRACE_OK;
}

static trace_status compare_ranks(struct comparison *comparison)
{
    const struct study *study = comparison->study;
    struct results *results = study->results;
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < results->delays.count && status == TRACE_OK; i++)
        status = bytes_append(&comparison->keys, &(uint64_t){row_key(&results->delays.items[i])},
                              sizeof(uint64_t));
    TRACE_TRY(team_agree(study->team, status));
    TRACE_TRY(team_broadcast(study->team, 0, &comparison->keys));
    size_t rows = comparison->rows = comparison->keys.count / sizeof(uint64_t),
           width = comparison->width;
    if (!(comparison->ticks =
              study_allocate(study, rows + study->threads * width, sizeof(uint64_t))))
        return TRACE_NO_MEMORY;
    TRACE_TRY(study_each_rank(study, measure_rank, comparison));
    uint64_t *totals = &comparison->ticks[rows], ranks = balance_ranks(study->model, results);
    for (size_t i = width; i < study->threads * width; i++)
        totals[i % width] += totals[i];
    team_reduce(study->team, comparison->ticks, rows + width, TEAM_SUM);
    for (size_t i = 0; i < results->delays.count; i++) {
        struct delay_row *row = &results->delays.items[i];
        row->own_ticks = comparison->ticks[i];
        row->others_ticks =
            ranks > 1 ? (totals[(uint32_t)row_key(row)] - row->own_ticks) / (ranks - 1) : 0;
    }
    return TRACE_OK;
}

trace_status delay_finish_table(const struct study *study, const struct location_costs *each,
                                struct activities *activities)
{
    merge_sites(&study->model->defs, study->results);
    struct comparison comparison = {study, each, activities,
                                    .width = activity_of(study->model->segments.count, false)};
    trace_status status = compare_ranks(&comparison);
    array_free(&comparison.keys);
    free(comparison.ticks);
    return status;
}
