#include "trace/merge/causality/causality.h"

#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

/* For a paged array. A process with many ranks works on a few pages of each rank at once. */
enum { LEAST_MEMORY = 1 << 20, MEMORY_PER_RANK = 8 << 10, MOST_MEMORY = 128 << 20 };

static trace_status share_gaps(struct causality_pass *pass)
{
    struct run_survey *survey = pass->survey;
    pass->first_gaps = calloc(survey->ranks, sizeof *pass->first_gaps);
    TRACE_TRY(team_agree(pass->team, pass->first_gaps ? pass_status(pass) : trace_no_memory()));
    survey_update_totals(survey);
    for (size_t i = 0; i < survey->own.count && pass->first_gaps; i++) {
        const struct recorded_rank *rank = &survey->own.items[i];
        uint64_t time = earlier(pass->result->ranks[i].first_gap, survey->last_time);
        if (rank_has_gaps(rank) || rank->end == RANK_STOPPED || rank->end == RANK_RUNNING)
            pass->first_gaps[rank->number] = 1 + (rank_is_malformed(rank) ? 0 : time);
    }
    team_reduce(pass->team, pass->first_gaps, survey->ranks, TEAM_SUM);
    return TRACE_OK;
}

static trace_status run_steps(struct causality_pass *pass)
{
    struct causality *result = pass->result;
    struct run_survey *survey = pass->survey;
    TRACE_TRY(event_graph_build(pass));
    TRACE_TRY(share_gaps(pass));
    TRACE_TRY(team_agree(pass->team, unseen_receives_assign(pass)));
    if (survey->totals.needs_matching && survey->totals.further_threads)
        TRACE_TRY(shared_channels_order(pass));
    TRACE_TRY(team_agree(pass->team, messages_match(pass)));
    TRACE_TRY(team_agree(pass->team, amendments_sort(&result->amendments)));
    TRACE_TRY(collectives_match(pass));
    uint64_t counts[] = {pass->bounds.count, pass->left_out};
    team_reduce(pass->team, counts, COUNT_OF(counts), TEAM_SUM);
    result->has_shifts = counts[0] > 0;
    result->left_out = counts[1];
    if (result->has_shifts || !survey_is_complete(survey) || survey->totals.with_gaps ||
        survey->totals.needs_matching)
        TRACE_TRY(shifts_link(pass, result->has_shifts));
    return result->has_shifts ? shifts_propagate(pass) : team_agree(pass->team, pass_status(pass));
}

trace_status causality_restore(struct causality *causality, struct run_survey *survey,
                               const struct clocks *clocks, const char *scratch_folder)
{
    size_t memory = LEAST_MEMORY + survey->own.count * MEMORY_PER_RANK;
    memory = memory < MOST_MEMORY ? memory : MOST_MEMORY;
    struct causality_pass pass = {
        .result = causality, .team = survey->team, .survey = survey, .clocks = clocks};
    causality_free(causality);
    paged_start(&causality->nodes, sizeof(struct event_node), memory, scratch_folder);
    paged_start(&causality->amendments, sizeof(struct amendment), AMENDMENTS_MEMORY,
                scratch_folder);
    paged_start(&pass.own, sizeof(struct endpoint), LEAST_MEMORY, scratch_folder);
    paged_start(&pass.arrivals, sizeof(struct endpoint), 2 * memory, scratch_folder);
    paged_start(&pass.bounds, sizeof(struct time_bound), LEAST_MEMORY / 4, scratch_folder);
    trace_status status = run_steps(&pass);
    paged_free(&pass.own);
    paged_free(&pass.arrivals);
    paged_free(&pass.bounds);
    keyed_free(&pass.lists);
    free(pass.first_gaps);
    return status;
}

void causality_free(struct causality *causality)
{
    for (size_t i = 0; i < causality->rank_count; i++)
        array_free(&causality->ranks[i].awaited);
    free(causality->ranks);
    paged_free(&causality->nodes);
    paged_free(&causality->amendments);
    *causality = (struct causality){.left_out = causality->left_out};
}
