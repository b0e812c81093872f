#include <math.h>
#include <stdio.h>
#include <string.h>

#include "trace/diagnosis/devices.h"
#include "trace/diagnosis/findings/diagnosis.h"
#include "trace/diagnosis/findings/suspension.h"

#define LIST(function) function,

static finding_kind *const kinds[] = {FINDING_KINDS(LIST)};

static const double HEALTHY_EFFICIENCY = 0.8;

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
        "The nodes' clocks are only known within %s, so a loss of a tenth of the run "
        "cannot be told apart from none.",
        error.text);
}

static trace_status state_doubt(const struct diagnosis *diagnosis, const struct hang *hang)
{
    struct words error =
        words_seconds(diagnosis_seconds(diagnosis, diagnosis->model->clock_error.most));
    struct words hidden = hidden_words(diagnosis, error);
    double seconds = 0;
    const struct withheld_finding *withheld = costliest_withheld(diagnosis, &seconds);
    if (!withheld && !*hidden.text)
        return TRACE_OK;
    const char *advice =
        diagnosis->model->finished || diagnosis->results->quality.complete || hang->uncertain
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

static const char *why_openmp_is_unrecorded(const struct definitions *defs)
{
    const char *why = NULL;
    for (uint32_t rank = 0; rank < defs->ranks.count && !why; rank++)
        why = definitions_property(defs, rank, PROPERTY_OPENMP_UNRECORDED);
    return why;
}

/* Another tool may have been run without its support for OpenMP. mpitrace would have noticed it. */
static bool has_unexplained_threads(const struct diagnosis *diagnosis)
{
    const struct thread_results *found = &diagnosis->results->threads;
    if (definitions_property(&diagnosis->model->defs, NONE, PROPERTY_COMPLETE))
        return false;
    for (size_t i = 0; i < found->threads.count; i++)
        if (!found->threads.items[i].counts && !found->threads.items[i].calls_mpi)
            return true;
    return false;
}

static struct words verdict_on_threads(const struct diagnosis *diagnosis)
{
    double hybrid = diagnosis->results->threads.efficiency.hybrid, lost = 0, saving = 0;
    bool teams_last = false, starved = false;
    for (uint32_t rank = 0; rank < diagnosis->ranks; rank++) {
        teams_last |= diagnosis->threads.ranks[rank].threads > 1;
        const struct rank_placement *placement = &diagnosis->placements[rank];
        /* Preemption while they spin does not stretch their work. */
        starved |= placement->stretch > 0 || (placement->preempted && hybrid < HEALTHY_EFFICIENCY);
    }
    if (starved)
        return words_format(
            "No single cause stands out, but the threads often lose their CPUs, "
            "which can hide one. Trace again with a core for each thread, and nothing else on it.");
    if (hybrid >= HEALTHY_EFFICIENCY)
        return health_verdict(diagnosis, "its threads compute", hybrid);
    if (!teams_last)
        return words_format("No single cause stands out. The ranks compute for %s of their time, "
                            "and their further threads run only for a moment.",
                            words_percent(diagnosis->results->efficiency.parallel).text);
    for (enum thread_cause cause = 0; cause < THREAD_CAUSES; cause++) {
        lost += diagnosis->threads.mean[cause];
        saving += diagnosis->threads.saving[cause];
    }
    return words_format(
        "No single cause stands out, though the threads compute for only %s of "
        "their time.%s",
        words_percent(hybrid).text,
        diagnosis_matters(diagnosis, lost - saving)
            ? " They idle above all on ranks that are no slower for it than the rest."
            : "");
}

/* A runtime starts a thread for each CPU of the process, and mpirun may have given it one. */
static const char *single_thread_words(const struct diagnosis *diagnosis)
{
    const struct thread_results *found = &diagnosis->results->threads;
    double seconds = 0;
    for (size_t i = 0; i < found->regions.count; i++)
        if (!found->regions.items[i].is_nested)
            seconds += diagnosis_seconds(diagnosis, parallel_row_ticks(&found->regions.items[i]));
    return diagnosis_matters(diagnosis, seconds / diagnosis->recorded_ranks)
               ? " Its parallel regions have only one thread. For more, set OMP_NUM_THREADS and "
                 "give each rank as many cores."
               : "";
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
    if (diagnosis->findings->doubt)
        return coverage_words(diagnosis->model, diagnosis->results);
    if (diagnosis->results->coverage.level == COVERAGE_PARTIAL)
        return words_format("%s Nothing stands out in that part.",
                            coverage_words(diagnosis->model, diagnosis->results).text);
    if (hang->unfinished)
        return words_format("Nothing stands out in the part of the run that was recorded.");
    if (!isfinite(parallel) || diagnosis->run < SHORTEST_RUN)
        return words_format("The run is too short to judge.");
    struct words of_worlds = other_worlds_verdict(diagnosis);
    if (*of_worlds.text)
        return of_worlds;
    const char *unrecorded = why_openmp_is_unrecorded(&diagnosis->model->defs);
    if (unrecorded)
        return words_format("The ranks are outside MPI for %s of their time, but their threads may "
                            "idle in it: OpenMP was not recorded (%.80s). mpitrace --sample shows "
                            "where they run.",
                            words_percent(parallel).text, unrecorded);
    if (diagnosis->model->flaws[FLAW_UNKNOWN_TEAMS])
        return words_format("The ranks are outside MPI for %s of their time, but their threads may "
                            "idle in it: the trace does not say which of them form OpenMP's teams.",
                            words_percent(parallel).text);
    struct words of_devices = devices_verdict(diagnosis->results, HEALTHY_EFFICIENCY);
    if (*of_devices.text)
        return of_devices;
    /* The host's time says little there: it may wait for the devices, in MPI or outside. */
    if (diagnosis->results->devices.ranks.count)
        return health_verdict(diagnosis, "its GPUs run kernels",
                              diagnosis->results->devices.efficiency.device);
    if (diagnosis->roles.only_sleep)
        return (struct words){""}; /* roles_introduce() says that */
    struct words of_stalls = stalls_verdict(diagnosis, HEALTHY_EFFICIENCY);
    if (*of_stalls.text)
        return of_stalls;
    if (diagnosis->results->threads.has_openmp && diagnosis->results->threads.most_threads > 1)
        return verdict_on_threads(diagnosis);
    if ((parallel >= HEALTHY_EFFICIENCY || diagnosis->roles.slowest) &&
        has_unexplained_threads(diagnosis))
        return words_format("The ranks are outside MPI for %s of their time, but their threads may "
                            "idle in it: the trace does not say when those work.",
                            words_percent(parallel).text);
    struct words of_roles = roles_verdict(diagnosis, HEALTHY_EFFICIENCY);
    if (*of_roles.text)
        return of_roles;
    if (parallel >= HEALTHY_EFFICIENCY)
        return words_format("%s%s", health_verdict(diagnosis, "its ranks compute", parallel).text,
                            single_thread_words(diagnosis));
    return words_format("No single cause stands out, though the ranks compute for only %s of "
                        "their time.%s",
                        words_percent(parallel).text, health_losses_words(diagnosis).text);
}

static trace_status run_kind(struct diagnosis *diagnosis, finding_kind *kind)
{
    struct findings *findings = diagnosis->findings;
    size_t before = findings->list.count;
    memset(diagnosis->blame, 0, diagnosis->ranks * sizeof *diagnosis->blame);
    memset(diagnosis->uncertain_blame, 0, diagnosis->ranks * sizeof *diagnosis->uncertain_blame);
    diagnosis->uncertain = 0;
    TRACE_TRY(kind(diagnosis));
    if (findings->list.count == before || !diagnosis_notices(diagnosis, diagnosis->uncertain))
        return TRACE_OK;
    return finding_say(&findings->list.items[before],
                       "The nodes' clocks could explain up to %s of this cost.",
                       words_seconds(diagnosis->uncertain).text);
}

static trace_status diagnose(struct diagnosis *diagnosis, const struct hang *hang)
{
    struct findings *findings = diagnosis->findings;
    TRACE_TRY(allocate_items(diagnosis->blame, diagnosis->ranks));
    TRACE_TRY(allocate_items(diagnosis->uncertain_blame, diagnosis->ranks));
    TRACE_TRY(allocate_items(diagnosis->placements, diagnosis->ranks));
    TRACE_TRY(placement_find(diagnosis->model, diagnosis->results, diagnosis->placements));
    struct words suspension;
    TRACE_TRY(suspension_take(diagnosis, &suspension));
    TRACE_TRY(file_losses_take(diagnosis));
    TRACE_TRY(roles_measure(diagnosis));
    TRACE_TRY(thread_losses_measure(diagnosis));
    TRACE_TRY(stalls_measure(diagnosis));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        TRACE_TRY(run_kind(diagnosis, kinds[i]));
    sort_by_cost(findings);
    TRACE_TRY(state_doubt(diagnosis, hang));
    if (findings->list.count == 0)
        findings->verdict = verdict_without_findings(diagnosis, hang);
    else if (diagnosis->results->coverage.level == COVERAGE_PARTIAL)
        findings->verdict = words_format("%s The findings are about that part.",
                                         coverage_words(diagnosis->model, diagnosis->results).text);
    else
        findings->verdict = other_worlds_verdict(diagnosis);
    if (!*findings->verdict.text && findings->list.count)
        findings->verdict = health_tracer_words(diagnosis);
    if (!*findings->verdict.text && findings->list.count)
        findings->verdict = health_text_words(diagnosis);
    struct words warning = *suspension.text ? suspension : stalls_verdict_on_cut(diagnosis);
    findings->verdict = *warning.text ? warning : roles_introduce(diagnosis, findings->verdict);
    return TRACE_OK;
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
    diagnosis_measure_losses(&diagnosis);
    TRACE_TRY(array_reserve(&findings->withheld, COUNT_OF(kinds)));
    trace_status status = diagnose(&diagnosis, hang);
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
