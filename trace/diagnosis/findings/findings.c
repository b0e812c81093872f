#include <math.h>
#include <string.h>

#include "trace/analysis/balance.h"
#include "trace/diagnosis/findings/inquiry.h"

/* Where two have as much at stake, the earlier stays first: a cause before its symptom. */
static finding_kind *const kinds[] = {
    find_slow_node,        find_load_imbalance, find_late_receivers, find_slow_io,
    find_heavy_polling,    find_tiny_messages,  find_serialization,  find_transfer,
    find_startup,          find_crowding,       find_single_rank_io, find_memory_growth,
    find_memory_imbalance,
};

static const double HEALTHY_EFFICIENCY = 0.8, SHORTEST_RUN = 0.01;

static void measure_losses(struct inquiry *inquiry)
{
    const struct results *results = inquiry->results;
    inquiry->recorded_ranks = balance_ranks(inquiry->model, results);
    for (uint32_t rank = 0; rank < inquiry->ranks; rank++) {
        double compute = inquiry_seconds(inquiry, results->ranks.items[rank].compute);
        inquiry->mean_compute += compute / inquiry->recorded_ranks;
        inquiry->most_compute = fmax(inquiry->most_compute, compute);
    }
    inquiry->imbalance = fdim(inquiry->most_compute, inquiry->mean_compute);
    /* Without an ideal replay the rest cannot be told apart, and counts as transfer. */
    double rest = fdim(inquiry->run, inquiry->most_compute);
    inquiry->transfer = fmin(rest, inquiry->run * (1 - results->efficiency.transfer));
    inquiry->serialization = rest - inquiry->transfer;
}

static void rank_by_stake(struct findings *findings)
{
    struct finding *list = findings->list.items;
    for (size_t i = 1; i < findings->list.count; i++) {
        struct finding finding = list[i];
        size_t at = i;
        for (; at > 0 && list[at - 1].seconds < finding.seconds; at--)
            list[at] = list[at - 1];
        list[at] = finding;
    }
}

static struct words verdict_without_findings(const struct inquiry *inquiry, const struct hang *hang)
{
    double parallel = inquiry->results->efficiency.parallel;
    if (hang->unfinished)
        return words_format("Nothing stands out in the part of the run that was recorded.");
    if (!isfinite(parallel) || inquiry->run < SHORTEST_RUN)
        return words_format("The run is too short to judge.");
    if (parallel >= HEALTHY_EFFICIENCY)
        return words_format("The run is healthy: its ranks compute for %s of their time, and no "
                            "cause costs a tenth of it.",
                            words_percent(parallel).text);
    return words_format("No single cause stands out, though the ranks compute for only %s of "
                        "their time.",
                        words_percent(parallel).text);
}

trace_status findings_draw(const struct model *model, const struct results *results,
                           const struct hang *hang, struct findings *findings)
{
    *findings = (struct findings){0};
    struct inquiry inquiry = {.model = model,
                              .results = results,
                              .findings = findings,
                              .ranks = results->ranks.count,
                              .run = model_seconds(model, results->recorded_ticks)};
    if (!model->defs.has_mpi) {
        findings->verdict = words_format("The trace holds no MPI calls.");
        return TRACE_OK;
    }
    /* The time in a hang would pass for a slow network, or for imbalance. */
    double standstill = hang->since && hang->since < model->end
                            ? model_seconds(model, model->end - hang->since)
                            : 0;
    findings->stalled = inquiry_matters(&inquiry, standstill);
    if (findings->stalled) {
        findings->verdict = words_format(
            "No rank progresses in the last %s. Give --to %.6f to judge the time before that.",
            words_seconds(standstill).text, model_moment(model, hang->since));
        return TRACE_OK;
    }
    measure_losses(&inquiry);
    inquiry.blame = calloc(inquiry.ranks + 1, sizeof *inquiry.blame);
    trace_status status = inquiry.blame ? TRACE_OK : trace_no_memory();
    for (size_t i = 0; i < COUNT_OF(kinds) && status == TRACE_OK; i++) {
        memset(inquiry.blame, 0, inquiry.ranks * sizeof *inquiry.blame);
        status = kinds[i](&inquiry);
    }
    free(inquiry.blame);
    rank_by_stake(findings);
    if (findings->list.count == 0)
        findings->verdict = verdict_without_findings(&inquiry, hang);
    return status;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        free(findings->list.items[i].text);
        array_free(&findings->list.items[i].ranks);
    }
    array_free(&findings->list);
}
