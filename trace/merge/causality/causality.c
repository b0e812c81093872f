#include "trace/merge/causality/causality.h"

#include "trace/base/order.h"
#include "trace/merge/causality/pass.h"

/* For a paged array. A process with many ranks shifts a few pages of each rank's nodes at once. */
enum { LEAST_MEMORY = 1 << 20, MEMORY_PER_RANK = 8 << 10, MOST_MEMORY = 128 << 20 };

static bool has_first_gap(const struct recorded_rank *rank)
{
    return rank_has_gaps(rank) || rank->end == RANK_STOPPED || rank->end == RANK_RUNNING;
}

static trace_status share_gaps(struct causality_pass *pass)
{
    struct run_survey *survey = pass->survey;
    survey_update_totals(survey);
    uint64_t any = false;
    for (size_t i = 0; i < survey->own.count; i++)
        any |= has_first_gap(&survey->own.items[i]);
    team_reduce(pass->team, &any, 1, TEAM_MAX);
    trace_status status = any ? allocate_items(pass->first_gaps, survey->ranks) : TRACE_OK;
    TRACE_TRY(team_agree(pass->team, status == TRACE_OK ? pass_status(pass) : status));
    if (!any)
        return TRACE_OK;
    for (size_t i = 0; i < survey->own.count && pass->first_gaps; i++) {
        const struct recorded_rank *rank = &survey->own.items[i];
        uint64_t time = earlier(pass->result->ranks[i].first_gap, survey->last_time);
        if (has_first_gap(rank))
            pass->first_gaps[rank->number] = 1 + (rank_is_malformed(rank) ? 0 : time);
    }
    team_reduce(pass->team, pass->first_gaps, survey->ranks, TEAM_SUM);
    return TRACE_OK;
}

static bool threads_may_share_channels(const struct run_survey *survey)
{
    return survey->totals.needs_matching && survey->totals.further_threads;
}

/* Stops early, with `again` set, if the run needs more than the pass was set to keep. */
static trace_status run_steps(struct causality_pass *pass, bool *again)
{
    struct causality *result = pass->result;
    TRACE_TRY(event_graph_build(pass));
    TRACE_TRY(share_gaps(pass));
    if ((*again = !pass->orders_threads && threads_may_share_channels(pass->survey)))
        return TRACE_OK;
    TRACE_TRY(messages_match(pass));
    TRACE_TRY(collectives_match(pass));
    uint64_t counts[] = {pass->early_effects, pass->left_out};
    team_reduce(pass->team, counts, COUNT_OF(counts), TEAM_SUM);
    result->has_shifts = counts[0] > 0;
    result->left_out = counts[1];
    if ((*again = result->has_shifts && !pass->has_nodes))
        return TRACE_OK;
    trace_status status = updates_apply(pass);
    TRACE_TRY(
        team_agree(pass->team, status == TRACE_OK ? amendments_sort(&result->amendments) : status));
    return result->has_shifts ? shifts_propagate(pass) : TRACE_OK;
}

static trace_status run_pass(struct causality_pass *pass, bool *again)
{
    struct causality *result = pass->result;
    size_t memory = earlier(LEAST_MEMORY + pass->survey->own.count * MEMORY_PER_RANK, MOST_MEMORY);
    causality_free(result);
    paged_start(&result->nodes, sizeof(struct event_node), memory, pass->folder);
    paged_start(&result->unmatched, sizeof(uint64_t), memory, pass->folder);
    paged_start(&result->amendments, sizeof(struct amendment), AMENDMENTS_MEMORY, pass->folder);
    paged_start(&pass->held, sizeof(struct endpoint), LEAST_MEMORY, pass->folder);
    paged_start(&pass->bounds, sizeof(struct time_bound), LEAST_MEMORY / 4, pass->folder);
    store_start(&pass->store, pass->team, pass->survey->ranks, pass->folder);
    updates_start(pass);
    trace_status status = run_steps(pass, again);
    paged_free(&pass->held);
    paged_free(&pass->bounds);
    store_free(&pass->store);
    spool_free(&pass->node_updates);
    free(pass->first_gaps);
    return status;
}

trace_status causality_restore(struct causality *causality, struct run_survey *survey,
                               const struct clocks *clocks, const char *scratch_folder)
{
    for (bool again = true; again;) {
        struct causality_pass pass = {.result = causality,
                                      .team = survey->team,
                                      .survey = survey,
                                      .clocks = clocks,
                                      .folder = scratch_folder,
                                      .has_nodes = causality->has_shifts,
                                      .orders_threads = threads_may_share_channels(survey)};
        TRACE_TRY(run_pass(&pass, &again));
    }
    return TRACE_OK;
}

void causality_free(struct causality *causality)
{
    for (size_t i = 0; i < causality->rank_count; i++) {
        array_free(&causality->ranks[i].awaited);
        free(causality->ranks[i].first_bits);
    }
    free(causality->ranks);
    paged_free(&causality->nodes);
    paged_free(&causality->unmatched);
    paged_free(&causality->amendments);
    *causality = (struct causality){.left_out = causality->left_out};
}
