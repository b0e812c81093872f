/*
 * A totalled stretch cuts the chains of dependences, so the replay would let a window's work
 * overlap that of the window before. A barrier in each gap starts the ranks level instead. A rank
 * that neither waits nor is waited for in any window stays out of it, as it may be far ahead.
 */
#include "trace/analysis/matching.h"
#include "trace/model/scaling.h"

/* Apart from the keys of pairs, which start with a rank. */
static const uint64_t GAP_KEY = UINT64_C(1) << 60;

/* A rank whose computation or call lasts through the whole gap goes on with that. */
static bool find_calls(const struct rank *rank, const struct gap *gap, uint32_t *first,
                       uint32_t *last)
{
    const struct timeline *line = rank_leader(rank);
    uint32_t end = timeline_find(rank, line, gap->end, 0);
    *first = timeline_find(rank, line, gap->begin, end);
    *first += *first < end && rank->calls.items[*first].enter < gap->begin;
    *last = end - 1;
    return *first < end;
}

static trace_status add_links(const struct study *study, const uint64_t *counts,
                              const uint64_t *is_coupled)
{
    const struct model *model = study->model;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        for (size_t i = 0; is_coupled[rank] && i < model->gaps.count; i++) {
            uint32_t calls[2];
            if (!find_calls(model_rank(model, rank), &model->gaps.items[i], calls, calls + 1))
                continue;
            for (int awaits = 0; awaits < 2; awaits++)
                TRACE_TRY(array_push(&matches_of(study, rank)->links,
                                     (struct pairwise_link){GAP_KEY | i, calls[awaits], awaits,
                                                            .ranks = counts[i]}));
        }
    }
    return TRACE_OK;
}

static void mark_coupled(const struct model *model, uint32_t number, uint64_t *is_coupled)
{
    const struct rank *rank = model_rank(model, number);
    ARRAY_EACH (wait, rank->waits) {
        const struct call *call = &rank->calls.items[wait->call];
        if (model_further(model, call->enter, call->enter + call_waiting(rank, call)))
            is_coupled[number] = is_coupled[model->defs.locations.items[wait->cause].rank] = true;
    }
}

trace_status match_gaps(const struct study *study)
{
    const struct model *model = study->model;
    if (!model->is_totalled)
        return TRACE_OK;
    uint64_t *counts =
        study_allocate(study, model->gaps.count + model->defs.ranks.count, sizeof *counts);
    if (!counts)
        return TRACE_NO_MEMORY;
    uint64_t *is_coupled = counts + model->gaps.count;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++)
        mark_coupled(model, rank, is_coupled);
    team_reduce(study->team, is_coupled, model->defs.ranks.count, TEAM_MAX);
    for (uint32_t rank = model->first_rank, first, last; rank < model->end_rank; rank++)
        for (size_t i = 0; is_coupled[rank] && i < model->gaps.count; i++)
            counts[i] += find_calls(model_rank(model, rank), &model->gaps.items[i], &first, &last);
    team_reduce(study->team, counts, model->gaps.count, TEAM_SUM);
    trace_status status = add_links(study, counts, is_coupled);
    free(counts);
    return team_agree(study->team, status);
}
