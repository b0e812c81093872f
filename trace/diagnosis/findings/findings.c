#include <math.h>
#include <string.h>

#include "trace/analysis/balance.h"
#include "trace/diagnosis/findings/diagnosis.h"

#define LIST(function) function,

static finding_kind *const kinds[] = {FINDING_KINDS(LIST)};

static const double HEALTHY_EFFICIENCY = 0.8, SHORTEST_RUN = 0.01;

static void measure_losses(struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    diagnosis->recorded_ranks = balance_ranks(diagnosis->model, results);
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        double compute = diagnosis_seconds(diagnosis, results->ranks.items[rank].judged.compute);
        diagnosis->mean_compute += compute / diagnosis->recorded_ranks;
        diagnosis->most_compute = fmax(diagnosis->most_compute, compute);
    }
    diagnosis->imbalance = fdim(diagnosis->most_compute, diagnosis->mean_compute);
    /* Without an ideal replay the rest cannot be told apart, and counts as transfer. */
    double rest = fdim(diagnosis->run, diagnosis->most_compute);
    diagnosis->transfer = fmin(rest, diagnosis->run * (1 - results->efficiency.transfer));
    diagnosis->serialization = rest - diagnosis->transfer;
}

static void sort_by_cost(struct findings *findings)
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

struct words coverage_words(const struct model *model, const struct results *results)
{
    struct words judged = words_seconds(model_seconds(model, results->judged_ticks)),
                 run = words_seconds(model_seconds(model, results->run_ticks));
    if (results->coverage.level == COVERAGE_ENOUGH)
        return (struct words){""};
    if (results->coverage.level == COVERAGE_HIDES_END)
        return words_format(
            "The job did not finish, and its end was not recorded: it may have hung. "
            "Give --to %.6f to judge the time before that.",
            model_moment(model, model->gaps.items[model->gaps.count - 1].begin));
    if (results->coverage.unplaced_loss)
        return words_format(
            "Only a part of the run was recorded, and the trace does not say which.");
    struct words ranks =
        results->recorded_ranks == results->ranks.count
            ? words_format("all ranks")
            : words_format("%u of the %zu ranks", results->recorded_ranks, results->ranks.count);
    if (model->gaps.count == 0)
        return words_format("The run was recorded on only %s.", ranks.text);
    return words_format(
        "Only %s of the run's %s was recorded on %s%s.", judged.text, run.text, ranks.text,
        results->coverage.level == COVERAGE_TOO_LITTLE ? ", too little to judge" : "");
}

static struct words verdict_without_findings(const struct diagnosis *diagnosis,
                                             const struct hang *hang)
{
    double parallel = diagnosis->results->efficiency.parallel;
    double in_mpi = fdim(diagnosis->run, diagnosis->mean_compute);
    if (results_lack_ranks(diagnosis->results) && parallel < HEALTHY_EFFICIENCY)
        return words_format("%s%sMPI takes %s, which may be waiting for a missing rank.",
                            coverage_words(diagnosis->model, diagnosis->results).text,
                            diagnosis->results->coverage.level == COVERAGE_ENOUGH ? "" : " ",
                            diagnosis_cost(diagnosis, in_mpi).text);
    if (diagnosis->results->coverage.level == COVERAGE_PARTIAL)
        return words_format("%s Nothing stands out in that part.",
                            coverage_words(diagnosis->model, diagnosis->results).text);
    if (hang->unfinished)
        return words_format("Nothing stands out in the part of the run that was recorded.");
    if (!isfinite(parallel) || diagnosis->run < SHORTEST_RUN)
        return words_format("The run is too short to judge.");
    if (parallel >= HEALTHY_EFFICIENCY)
        return words_format("The run is healthy%s: its ranks compute for %s of their time, and no "
                            "cause costs a tenth of it.",
                            diagnosis->model->gaps.count ? " where it was recorded" : "",
                            words_percent(parallel).text);
    return words_format("No single cause stands out, though the ranks compute for only %s of "
                        "their time.",
                        words_percent(parallel).text);
}

trace_status findings_derive(const struct model *model, const struct results *results,
                             const struct hang *hang, struct findings *findings)
{
    *findings = (struct findings){0};
    struct diagnosis diagnosis = {.model = model,
                                  .results = results,
                                  .findings = findings,
                                  .ranks = results->ranks.count,
                                  .run = model_seconds(model, results->judged_ticks)};
    if (!model->defs.has_mpi) {
        findings->verdict = words_format("The trace holds no MPI calls.");
        return TRACE_OK;
    }
    if (results->coverage.level > COVERAGE_PARTIAL) {
        findings->verdict = coverage_words(model, results);
        return TRACE_OK;
    }
    /* The time in a hang would pass for a slow network, or for imbalance. */
    double standstill =
        hang->since ? model_seconds(model, model_judged(model, hang->since, model->end)) : 0;
    findings->stalled = diagnosis_matters(&diagnosis, standstill);
    if (findings->stalled) {
        findings->verdict = words_format(
            "No rank progresses in the last %s. Give --to %.6f to judge the time before that.",
            words_seconds(standstill).text, model_moment(model, hang->since));
        return TRACE_OK;
    }
    measure_losses(&diagnosis);
    TRACE_TRY(allocate_items(diagnosis.blame, diagnosis.ranks));
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < COUNT_OF(kinds) && status == TRACE_OK; i++) {
        memset(diagnosis.blame, 0, diagnosis.ranks * sizeof *diagnosis.blame);
        status = kinds[i](&diagnosis);
    }
    free(diagnosis.blame);
    sort_by_cost(findings);
    if (findings->list.count == 0)
        findings->verdict = verdict_without_findings(&diagnosis, hang);
    else if (results->coverage.level == COVERAGE_PARTIAL)
        findings->verdict = words_format("%s The findings are about that part.",
                                         coverage_words(model, results).text);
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
