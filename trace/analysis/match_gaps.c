/*
 * A totalled stretch cuts the chains of dependences, so the replay would let a window's work
 * overlap that of the window before. A barrier in each gap starts the ranks level instead.
 */
#include "trace/analysis/matching.h"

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

static trace_status add_links(const struct study *study, const uint64_t *counts)
{
    const struct model *model = study->model;
    for (uint32_t rank = model->first_rank; rank < model->end_rank; rank++) {
        for (size_t i = 0; i < model->gaps.count; i++) {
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

trace_status match_gaps(const struct study *study)
{
    const struct model *model = study->model;
    if (!model->is_totalled)
        return TRACE_OK;
    uint64_t *counts = study_allocate(study, model->gaps.count, sizeof *counts);
    if (!counts)
        return TRACE_NO_MEMORY;
    for (uint32_t rank = model->first_rank, first, last; rank < model->end_rank; rank++)
        for (size_t i = 0; i < model->gaps.count; i++)
            counts[i] += find_calls(model_rank(model, rank), &model->gaps.items[i], &first, &last);
    team_reduce(study->team, counts, model->gaps.count, TEAM_SUM);
    trace_status status = add_links(study, counts);
    free(counts);
    return team_agree(study->team, status);
}
