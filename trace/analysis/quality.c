/* How far the trace can be trusted: whether it is whole, its clocks, the tracer's cost, warnings.
 */
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "trace/analysis/coverage.h"
#include "trace/analysis/study.h"

enum total { FLUSH_TICKS, UNFINALIZED, UNFINISHED, INITIALIZED, OPEN_RECEIVES, TOTALS };

static void add_up(const struct study *study, uint64_t totals[TOTALS])
{
    const struct model *model = study->model;
    for (uint32_t number = model->first_rank; number < model->end_rank; number++) {
        const struct rank *rank = model_rank(model, number);
        totals[FLUSH_TICKS] += rank_leader(rank)->flush_ticks;
        totals[UNFINALIZED] += !rank->finalized;
        totals[INITIALIZED] += rank->initialized;
        for (uint32_t i = 0; i < model->defs.ranks.items[number].locations; i++)
            totals[UNFINISHED] += rank->timelines[i].unfinished;
        for (size_t i = 0; i < rank->pending.count; i++)
            totals[OPEN_RECEIVES] += rank->pending.items[i].kind == PENDING_RECEIVE;
    }
    team_reduce(study->team, totals, TOTALS, TEAM_SUM);
}

#define warn_if(quality, applies, ...)                                                             \
    ((applies) ? texts_append(&(quality)->warnings, __VA_ARGS__) : TRACE_OK)

#define doubt_if(quality, applies, ...)                                                            \
    warn_if(quality, (applies) && ((quality)->casts_doubt = true), __VA_ARGS__)

static trace_status warn_of_counts(const struct model *model, struct quality *quality,
                                   uint64_t open_receives)
{
    const struct {
        uint64_t count;
        const char *text;
    } warnings[] = {
        {open_receives,
         "Some nonblocking receives have no recorded completion. If the tracer left those out, "
         "their messages are listed as never received and waiting for them is not counted"},
        {quality->unsent_receives,
         "Some receives have no recorded send, so waiting for them is not counted"},
        {quality->backward_messages,
         "Some messages arrive before they were sent: the clocks disagree or records are missing, "
         "so waiting times are uncertain"},
        {quality->partial_collectives,
         "Some collectives were not recorded on every rank, so waiting in them may be too low"},
        {model->flaws[FLAW_UNBALANCED], "Some regions are entered and never left, or the reverse; "
                                        "they end with the region around them"},
        {model->flaws[FLAW_UNKNOWN_REQUEST], "Some requests start twice, or complete without "
                                             "having started, so messages may be paired wrongly"},
        {model->flaws[FLAW_UNDEFINED],
         "Some records name a region, communicator or peer that is not defined, and were skipped"},
        {model->flaws[FLAW_UNKNOWN_RECORD],
         "Some records are of a kind that this mpitrace does not know, and were skipped, so "
         "messages may be missing or paired wrongly"},
        {model->defs.unknown_definitions,
         "Some groups or other definitions are of a kind that this mpitrace does not know, and "
         "were skipped, so ranks or communicators may be missing"},
        {model->flaws[FLAW_UNKNOWN_TEAMS],
         "Some ranks run OpenMP, but the trace does not say which threads form a team, so their "
         "waiting counts as computation and there are no hybrid efficiencies"},
        {model->flaws[FLAW_TIME_REVERSED],
         "Some records are earlier than the one before them, and were moved to its time"},
    };
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        TRACE_TRY(doubt_if(quality, warnings[i].count, "%s (%" PRIu64 " in all).", warnings[i].text,
                           warnings[i].count));
    return TRACE_OK;
}

static trace_status warn_of_gaps(const struct model *model, struct results *results)
{
    struct quality *quality = &results->quality;
    TRACE_TRY(
        warn_if(quality, results->judged_ticks < results->run_ticks,
                "For %.6f s of the run's %.6f s, recording was %s on at least one rank. A "
                "rank's unrecorded time counts neither as computation nor as MPI. Efficiencies, "
                "findings, critical path and delay costs are about the other %.6f s.",
                model_seconds(model, results->run_ticks - results->judged_ticks),
                model_seconds(model, results->run_ticks),
                !model->flaws[FLAW_LOST]    ? "switched off"
                : model->flaws[FLAW_PAUSED] ? "switched off, stopped or lost"
                                            : "stopped or lost",
                model_seconds(model, results->judged_ticks)));
    TRACE_TRY(warn_if(quality, results_lack_ranks(results),
                      "Nothing was recorded of %zu of the %zu ranks, so all figures are about the "
                      "others, whose waiting for a missing rank cannot be told from transfer.",
                      results->ranks.count - results->recorded_ranks, results->ranks.count));
    return warn_if(quality, results->coverage.unplaced_loss,
                   "The trace does not say when records were lost, so that time counts as "
                   "computation. Merge its journals again.");
}

static bool has_steps(const struct definitions *defs)
{
    ARRAY_EACH (region, defs->regions)
        if (region->kind == REGION_STEP)
            return true;
    return false;
}

static trace_status warn_of_totals(const struct model *model, struct results *results)
{
    struct quality *quality = &results->quality;
    const struct coverage *coverage = &results->coverage;
    TRACE_TRY(warn_if(
        quality, model->cuts_samples,
        "Some samples in the window were totalled, so those that were kept stand for them."));
    if (!model->is_totalled)
        return TRACE_OK;
    if (model->detail.ticks == 0)
        return doubt_if(
            quality, true,
            "At no time%s do all ranks have their events, so there are no wait states%s.",
            model->windowed ? " in the window" : "",
            model->cuts_totals ? ", and the tables lack the totalled calls" : "");
    TRACE_TRY(warn_if(quality, results->analysed & ANALYSE_STEPS && has_steps(&model->defs),
                      "Steps are listed only where all ranks have their events. The section "
                      "regions has the sum of all."));
    TRACE_TRY(warn_if(quality, model->cuts_totals,
                      "The window cuts a stretch that has only totals, so its tables of calls, "
                      "messages and regions are estimates too."));
    TRACE_TRY(warn_if(quality, coverage_has_few_windows(model, coverage),
                      "The estimates come from only a few parts of the run, and hold only if the "
                      "rest is like those."));
    quality->casts_doubt |= coverage->lacks_sample;
    const char *split =
        coverage->lacks_sample ? ", and serialization cannot be told from transfer" : "";
    if (coverage->unsampled_site != NONE)
        return warn_if(quality, true,
                       "Much time goes into calls of which none was kept with its partners, above "
                       "all %s. Their waiting is not counted%s. A larger MPITRACE_MAX_SIZE keeps "
                       "more.",
                       site_region(model, coverage->unsampled_site)->name, split);
    const struct calibration *lacking = &results->calibration;
    return warn_if(quality,
                   coverage->lacks_sample ||
                       coverage_lacks_calls(results, lacking->serialization + lacking->transfer +
                                                         lacking->unknown),
                   "The events that were kept are not typical: the totals spend their time in MPI "
                   "differently. So waiting may be far off%s. Find the phase in --section "
                   "over_time, and trace it with mpitrace --start and --stop.",
                   split);
}

/*
 * Some notes say only that places or files are named less exactly. Others explain lost records,
 * whose time is left out of the figures.
 */
static trace_status pass_on_notes(const struct model *model, struct quality *quality)
{
    const struct definitions *defs = &model->defs;
    for (size_t i = 0; i < defs->properties.count; i++) {
        const char *name = defs->properties.items[i].name;
        if (strncmp(name, PROPERTY_NOTE, strlen(PROPERTY_NOTE)) != 0)
            continue;
        quality->casts_doubt |= !model->flaws[FLAW_LOST] &&
                                fnmatch(PROPERTY_NOTE "::@(recursion|paths|python|files|totals)",
                                        name, FNM_EXTMATCH) != 0;
        TRACE_TRY(texts_append(&quality->warnings, "%s", defs->properties.items[i].value));
    }
    return TRACE_OK;
}

static trace_status warn(const struct model *model, struct quality *quality,
                         const uint64_t totals[TOTALS], bool ours)
{
    const struct definitions *defs = &model->defs;
    TRACE_TRY(pass_on_notes(model, quality));
    TRACE_TRY(
        warn_if(quality, !defs->has_mpi,
                "The trace holds no MPI, so it has no messages, waiting or MPI efficiencies."));
    TRACE_TRY(warn_if(quality, model->paths_cut,
                      "The trace has more than %d call paths or %d pairs of them, so each call is "
                      "shown with %sits direct caller alone.",
                      LIMIT_SITES, LIMIT_SEGMENTS,
                      model->paths_cut == PATHS_OWN_LINES ? "your nearest lines and " : ""));
    bool foreign_mpi = defs->has_mpi && !ours;
    TRACE_TRY(warn_if(quality, foreign_mpi && !totals[INITIALIZED],
                      "The trace lacks MPI_Init, so the run starts at its first event."));
    TRACE_TRY(warn_if(quality, foreign_mpi && totals[UNFINALIZED],
                      "The trace lacks MPI_Finalize on %" PRIu64
                      " of %zu ranks, so the run ends at its last event.",
                      totals[UNFINALIZED], defs->ranks.count));
    TRACE_TRY(doubt_if(quality, !ours && !defs->communication_complete,
                       "The tracer says that it left out some messages or collectives."));
    return warn_of_counts(model, quality, ours ? 0 : totals[OPEN_RECEIVES]);
}

static uint64_t job_number(const struct definitions *defs, const char *name)
{
    uint64_t value = UNKNOWN;
    definitions_number(defs, NONE, name, &value);
    return value;
}

static double tracer_share(const struct model *model, const struct results *results)
{
    uint64_t cost = job_number(&model->defs, PROPERTY_CALL_COST), calls = 0, ticks = 0;
    for (size_t i = 0; i < results->ranks.count; i++) {
        calls += results->ranks.items[i].calls;
        ticks += results->ranks.items[i].compute + results->ranks.items[i].mpi;
    }
    if (cost == UNKNOWN || ticks == 0)
        return NAN;
    double seconds = 1e-9 * cost * calls + model_seconds(model, results->quality.flush_ticks);
    return fmin(1, seconds / model_seconds(model, ticks));
}

static trace_status run(struct study *study)
{
    const struct definitions *defs = &study->model->defs;
    struct quality *quality = &study->results->quality;
    uint64_t totals[TOTALS] = {0};
    add_up(study, totals);
    const char *complete = definitions_property(defs, NONE, PROPERTY_COMPLETE);
    /* Some tracers leave MPI_Finalize out on every rank. On only some, the run was cut short. */
    bool all_alike = totals[UNFINALIZED] == 0 || totals[UNFINALIZED] == defs->ranks.count;
    quality->complete = complete ? !strcmp(complete, "true") : all_alike && !totals[UNFINISHED];
    quality->clock_uncertainty_ns = job_number(defs, PROPERTY_CLOCK_UNCERTAINTY);
    quality->clock_mean_uncertainty_ns = job_number(defs, PROPERTY_CLOCK_MEAN_UNCERTAINTY);
    quality->shifted_events = job_number(defs, PROPERTY_SHIFTED_EVENTS);
    quality->largest_shift_ns = job_number(defs, PROPERTY_LARGEST_SHIFT);
    quality->flush_ticks = totals[FLUSH_TICKS];
    quality->tracer_share = tracer_share(study->model, study->results);
    TRACE_TRY(warn_of_gaps(study->model, study->results));
    TRACE_TRY(warn_of_totals(study->model, study->results));
    return warn(study->model, quality, totals, complete);
}

static void release(struct results *results)
{
    texts_free(&results->quality.warnings);
}

const struct analysis quality_analysis = {ANALYSE_SUMMARY, 0, run, release};
