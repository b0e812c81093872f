#include <math.h>
#include <stdio.h>
#include <string.h>

#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/findings/suspension.h"
#include "trace/diagnosis/findings/verdict.h"

#define LIST(function) function,

static finding_kind *const kinds[] = {FINDING_KINDS(LIST)};

static bool precedes(const struct finding *a, const struct finding *b)
{
    return a->comes_first != b->comes_first ? a->comes_first : a->seconds > b->seconds;
}

static void sort_by_cost(struct findings *findings)
{
    struct finding *list = findings->list.items;
    for (size_t i = 1; i < findings->list.count; i++) {
        struct finding finding = list[i];
        size_t at = i;
        for (; at > 0 && precedes(&finding, &list[at - 1]); at--)
            list[at] = list[at - 1];
        list[at] = finding;
    }
}

/* Stakes overlap, so only the largest is named. Start-up alone lies outside the run's loss. */
static const struct withheld_finding *costliest_withheld(const struct diagnosis *diagnosis,
                                                         double *seconds)
{
    const struct withheld_finding *costliest = NULL;
    double lost = fdim(diagnosis->run, diagnosis->mean_compute);
    for (size_t i = 0; i < diagnosis->findings->withheld.count; i++) {
        const struct withheld_finding *finding = &diagnosis->findings->withheld.items[i];
        double cost =
            strcmp(finding->kind, "startup") == 0 ? finding->seconds : fmin(finding->seconds, lost);
        if (!costliest || cost > *seconds) {
            costliest = finding;
            *seconds = cost;
        }
    }
    return costliest;
}

/* A cause that may be hidden is only worth a word where the run would pass for sound. */
static struct words hidden_words(const struct diagnosis *diagnosis, struct words error)
{
    if (diagnosis->hidden == 0 || diagnosis->findings->list.count || diagnosis->run < SHORTEST_RUN)
        return (struct words){""};
    double in_mpi = 0;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++)
        in_mpi = fmax(
            in_mpi, diagnosis_seconds(diagnosis, diagnosis->results->ranks.items[rank].judged.mpi));
    in_mpi = fmin(fmin(in_mpi, diagnosis->hidden), diagnosis->run - diagnosis->most_compute);
    if (diagnosis_matters(diagnosis, in_mpi))
        return words_format("Time in MPI of %s cannot be told apart into kinds of waiting and "
                            "transfer, because the nodes' clocks are only known within %s.",
                            diagnosis_cost(diagnosis, in_mpi).text, error.text);
    return words_format(
        "The nodes' clocks are only known within %s, so a loss of a tenth of the %s "
        "cannot be told apart from none.",
        error.text, diagnosis_extent(diagnosis->model));
}

static trace_status state_doubt(const struct diagnosis *diagnosis)
{
    struct words error =
        words_seconds(diagnosis_seconds(diagnosis, diagnosis->model->clock_error.most));
    struct words hidden = hidden_words(diagnosis, error);
    double seconds = 0;
    const struct withheld_finding *withheld = costliest_withheld(diagnosis, &seconds);
    if (!withheld && !*hidden.text)
        return TRACE_OK;
    const char *advice = diagnosis->model->finished || diagnosis->results->quality.complete ||
                                 diagnosis->hang->uncertain
                             ? ""
                             : " A run that reaches MPI_Finalize has better clocks.";
    char *text;
    int length =
        withheld
            ? asprintf(&text,
                       "It looks like %s, at a cost of %s, but that cannot be told apart from an "
                       "error of the nodes' clocks, which are only known within %s.%s",
                       withheld->looks_like.text, words_seconds(seconds).text, error.text, advice)
            : asprintf(&text, "%s%s", hidden.text, advice);
    if (length < 0)
        return trace_no_memory();
    diagnosis->findings->doubt = text;
    return TRACE_OK;
}

/* Whether totals are enough to tell its cost. */
static bool is_exact(finding_kind *kind)
{
    return kind == find_file_io || kind == find_slow_node || kind == find_load_imbalance ||
           kind == find_blocked || kind == find_startup || kind == find_single_rank_io ||
           kind == find_leak || kind == find_memory_growth || kind == find_memory_imbalance;
}

static trace_status run_kind(struct diagnosis *diagnosis, finding_kind *kind)
{
    struct findings *findings = diagnosis->findings;
    size_t before = findings->list.count;
    memset(diagnosis->blame, 0, diagnosis->ranks * sizeof *diagnosis->blame);
    memset(diagnosis->uncertain_blame, 0, diagnosis->ranks * sizeof *diagnosis->uncertain_blame);
    diagnosis->uncertain = 0;
    diagnosis->estimates = diagnosis->model->is_totalled && !is_exact(kind);
    TRACE_TRY(kind(diagnosis));
    diagnosis->estimates = false;
    if (findings->list.count == before || !diagnosis_notices(diagnosis, diagnosis->uncertain))
        return TRACE_OK;
    return finding_say(&findings->list.items[before],
                       "The nodes' clocks could explain up to %s of this cost.",
                       words_seconds(diagnosis->uncertain).text);
}

static trace_status diagnose(struct diagnosis *diagnosis)
{
    struct findings *findings = diagnosis->findings;
    TRACE_TRY(allocate_items(diagnosis->blame, diagnosis->ranks));
    TRACE_TRY(allocate_items(diagnosis->uncertain_blame, diagnosis->ranks));
    TRACE_TRY(allocate_items(diagnosis->placements, diagnosis->ranks));
    TRACE_TRY(placement_find(diagnosis->model, diagnosis->results, diagnosis->placements));
    TRACE_TRY(suspension_take(diagnosis, &diagnosis->suspension));
    TRACE_TRY(file_losses_take(diagnosis));
    TRACE_TRY(roles_measure(diagnosis));
    TRACE_TRY(thread_losses_measure(diagnosis));
    TRACE_TRY(stalls_measure(diagnosis));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        TRACE_TRY(run_kind(diagnosis, kinds[i]));
    sort_by_cost(findings);
    TRACE_TRY(state_doubt(diagnosis));
    findings->verdict = verdict_of(diagnosis);
    return TRACE_OK;
}

/* Empty if it is too short to matter. No hang is explained in a window that ends before the run. */
static struct words standstill_words(const struct diagnosis *diagnosis)
{
    const struct model *model = diagnosis->model;
    const struct hang *hang = diagnosis->hang;
    uint64_t ticks = !hang->unfinished ? diagnosis->results->standstill_ticks
                     : hang->since     ? model_recorded(model, hang->since, model->end)
                                       : 0;
    double seconds = model_seconds(model, ticks);
    if (!diagnosis_matters(diagnosis, seconds))
        return (struct words){""};
    if (!hang->unfinished)
        return words_format(
            "No rank progresses in the window's last %s, or after it. Without --to, "
            "the report says why.",
            words_seconds(seconds).text);
    return words_format(
        "No rank progresses in the last %s. Give --to %.6f to judge the time before that.",
        words_seconds(seconds).text, model_moment(model, hang->since));
}

trace_status findings_derive(const struct model *model, const struct results *results,
                             const struct hang *hang, struct findings *findings)
{
    *findings = (struct findings){0};
    struct diagnosis diagnosis = {.model = model,
                                  .results = results,
                                  .findings = findings,
                                  .hang = hang,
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
    findings->verdict = standstill_words(&diagnosis);
    findings->stalled = *findings->verdict.text;
    if (findings->stalled)
        return TRACE_OK;
    diagnosis_measure_losses(&diagnosis);
    TRACE_TRY(array_reserve(&findings->withheld, COUNT_OF(kinds)));
    trace_status status = diagnose(&diagnosis);
    free(diagnosis.blame);
    free(diagnosis.uncertain_blame);
    free(diagnosis.placements);
    free(diagnosis.roles.by_group);
    free(diagnosis.stalls.ranks);
    free(diagnosis.files.taken);
    thread_losses_free(&diagnosis.threads);
    return status;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        free(findings->list.items[i].text);
        array_free(&findings->list.items[i].ranks);
    }
    array_free(&findings->list);
    array_free(&findings->withheld);
    free(findings->doubt);
}
