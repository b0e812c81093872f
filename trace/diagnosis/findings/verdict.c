#include "trace/diagnosis/findings/verdict.h"

#include "trace/analysis/coverage.h"
#include "trace/diagnosis/devices.h"
#include "trace/diagnosis/findings/diagnosis.h"

static const double HEALTHY_EFFICIENCY = 0.8;

static const struct words NO_WORDS;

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
            model_moment(model, model->unrecorded.items[model->unrecorded.count - 1].begin));
    if (results->coverage.unplaced_loss)
        return words_format(
            "Only a part of the run was recorded, and the trace does not say which.");
    struct words ranks =
        results->recorded_ranks == results->ranks.count
            ? words_format("all ranks")
            : words_format("%u of the %zu ranks", results->recorded_ranks, results->ranks.count);
    if (model->unrecorded.count == 0)
        return words_format("The run was recorded on only %s.", ranks.text);
    return words_format("Only %s of the %s's %s was recorded on %s%s.", judged.text,
                        diagnosis_extent(model), run.text, ranks.text,
                        results->coverage.level == COVERAGE_TOO_LITTLE ? ", too little to judge"
                                                                       : "");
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

static struct words on_threads(const struct diagnosis *diagnosis)
{
    if (!diagnosis->results->threads.has_openmp || diagnosis->results->threads.most_threads < 2)
        return NO_WORDS;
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

static struct words on_suspension(const struct diagnosis *diagnosis)
{
    return diagnosis->suspension;
}

static struct words on_missing_ranks(const struct diagnosis *diagnosis)
{
    const struct results *results = diagnosis->results;
    if (!results_lack_ranks(results) || !(results->efficiency.parallel < HEALTHY_EFFICIENCY))
        return NO_WORDS;
    return words_format(
        "%s%sMPI takes %s, which may be waiting for a missing rank.",
        coverage_words(diagnosis->model, results).text,
        results->coverage.level == COVERAGE_ENOUGH ? "" : " ",
        diagnosis_cost(diagnosis, fdim(diagnosis->run, diagnosis->mean_compute)).text);
}

static struct words on_coverage(const struct diagnosis *diagnosis)
{
    if (diagnosis->results->coverage.level != COVERAGE_PARTIAL)
        return NO_WORDS;
    return words_format("%s%s", coverage_words(diagnosis->model, diagnosis->results).text,
                        diagnosis->findings->list.count ? " The findings are about that part."
                        : diagnosis->findings->doubt    ? ""
                                                        : " Nothing stands out in that part.");
}

static struct words on_few_windows(const struct diagnosis *diagnosis)
{
    static const double MOST_OF_RUN = 0.5;
    const struct coverage *coverage = &diagnosis->results->coverage;
    bool estimates = false;
    /* The kernel counts lost CPU time over the whole run. */
    ARRAY_EACH (finding, diagnosis->findings->list)
        estimates |= finding->is_estimate && finding->seconds != diagnosis->lost_cpu;
    if (!estimates || coverage->detail_share > MOST_OF_RUN || !diagnosis->model->detail.ticks ||
        !coverage_has_few_windows(diagnosis->model, coverage))
        return NO_WORDS;
    return words_format("Causes with an estimated cost were seen in only a few parts of the run, "
                        "%s of it. The rest may lose its time in other ways.",
                        words_percent(coverage->detail_share).text);
}

/* The doubt is printed in the verdict's place. */
static bool clocks_leave_doubt(const struct diagnosis *diagnosis)
{
    return diagnosis->findings->doubt;
}

static struct words on_unfinished_run(const struct diagnosis *diagnosis)
{
    return diagnosis->hang->unfinished
               ? words_format("Nothing stands out in the part of the run that was recorded.")
               : NO_WORDS;
}

static struct words on_short_run(const struct diagnosis *diagnosis)
{
    return !isfinite(diagnosis->results->efficiency.parallel) || diagnosis->run < SHORTEST_RUN
               ? words_format("The %s is too short to judge.", diagnosis_extent(diagnosis->model))
               : NO_WORDS;
}

static struct words threads_may_idle(const struct diagnosis *diagnosis, const char *why)
{
    return words_format(
        "The ranks are outside MPI for %s of their time, but their threads may idle in it: %s",
        words_percent(diagnosis->results->efficiency.parallel).text, why);
}

static struct words on_unrecorded_teams(const struct diagnosis *diagnosis)
{
    const char *why = why_openmp_is_unrecorded(&diagnosis->model->defs);
    if (why)
        return threads_may_idle(
            diagnosis,
            words_format("OpenMP was not recorded (%.80s). mpitrace --sample shows where they run.",
                         why)
                .text);
    return diagnosis->model->flaws[FLAW_UNKNOWN_TEAMS]
               ? threads_may_idle(diagnosis,
                                  "the trace does not say which of them form OpenMP's teams.")
               : NO_WORDS;
}

/* The host's time says little there: it may wait for the devices, in MPI or outside. */
static struct words on_devices(const struct diagnosis *diagnosis)
{
    const struct device_results *devices = &diagnosis->results->devices;
    struct words fault = devices_verdict(diagnosis->results, HEALTHY_EFFICIENCY);
    return *fault.text || !devices->ranks.count
               ? fault
               : health_verdict(diagnosis, "its GPUs run kernels", devices->efficiency.device);
}

/* roles_introduce() says that. */
static bool roles_only_sleep(const struct diagnosis *diagnosis)
{
    return diagnosis->roles.only_sleep;
}

static struct words on_stalls(const struct diagnosis *diagnosis)
{
    return stalls_verdict(diagnosis, HEALTHY_EFFICIENCY);
}

static struct words on_unexplained_threads(const struct diagnosis *diagnosis)
{
    bool seems_healthy =
        diagnosis->results->efficiency.parallel >= HEALTHY_EFFICIENCY || diagnosis->roles.slowest;
    return seems_healthy && has_unexplained_threads(diagnosis)
               ? threads_may_idle(diagnosis, "the trace does not say when those work.")
               : NO_WORDS;
}

static struct words on_roles(const struct diagnosis *diagnosis)
{
    return roles_verdict(diagnosis, HEALTHY_EFFICIENCY);
}

static struct words on_efficiency(const struct diagnosis *diagnosis)
{
    double parallel = diagnosis->results->efficiency.parallel;
    if (parallel >= HEALTHY_EFFICIENCY)
        return words_format("%s%s", health_verdict(diagnosis, "its ranks compute", parallel).text,
                            single_thread_words(diagnosis));
    return words_format("No single cause stands out, though the ranks compute for only %s of "
                        "their time.%s",
                        words_percent(parallel).text, health_losses_words(diagnosis).text);
}

enum occasion { ALWAYS, WITH_FINDINGS, WITHOUT_FINDINGS };

/* A rule has one of the two functions. */
struct verdict_rule {
    enum occasion occasion;
    bool is_warning; /* it puts the whole report in doubt, so nothing is added on the roles */
    struct words (*say)(const struct diagnosis *); /* empty if the rule does not apply */
    bool (*silences)(const struct diagnosis *);
};

/* The first that applies gives the verdict. */
static const struct verdict_rule RULES[] = {
    {ALWAYS, .say = on_suspension, .is_warning = true},
    {ALWAYS, .say = stalls_verdict_on_cut, .is_warning = true},
    {WITHOUT_FINDINGS, .say = on_missing_ranks},
    {ALWAYS, .say = on_coverage},
    {WITHOUT_FINDINGS, .silences = clocks_leave_doubt},
    {WITHOUT_FINDINGS, .say = on_unfinished_run},
    {WITHOUT_FINDINGS, .say = on_short_run},
    {ALWAYS, .say = other_worlds_verdict},
    {WITH_FINDINGS, .say = on_few_windows},
    {WITH_FINDINGS, .say = health_tracer_words},
    {WITH_FINDINGS, .say = health_text_words},
    {WITHOUT_FINDINGS, .say = on_unrecorded_teams},
    {WITHOUT_FINDINGS, .say = on_devices},
    {WITHOUT_FINDINGS, .silences = roles_only_sleep},
    {WITHOUT_FINDINGS, .say = on_stalls},
    {WITHOUT_FINDINGS, .say = on_threads},
    {WITHOUT_FINDINGS, .say = on_unexplained_threads},
    {WITHOUT_FINDINGS, .say = on_roles},
    {WITHOUT_FINDINGS, .say = on_efficiency},
};

struct words verdict_of(const struct diagnosis *diagnosis)
{
    enum occasion occasion = diagnosis->findings->list.count ? WITH_FINDINGS : WITHOUT_FINDINGS;
    for (const struct verdict_rule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++) {
        if (rule->occasion != ALWAYS && rule->occasion != occasion)
            continue;
        if (rule->silences && rule->silences(diagnosis))
            break;
        struct words verdict = rule->say ? rule->say(diagnosis) : NO_WORDS;
        if (*verdict.text)
            return rule->is_warning ? verdict : roles_introduce(diagnosis, verdict);
    }
    return roles_introduce(diagnosis, NO_WORDS);
}
