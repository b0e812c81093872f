#include "viewer/report/compare.h"

#include "trace/diagnosis/place.h"

const char *const compare_table_names[COMPARE_TABLES] = {"runs", "functions", "sites"};

/* A total that lacks more of the run than this would pass for a change in the program. */
static const double NEARLY_ALL = 0.99;

static trace_status number_name(struct run_comparison *comparison, const char *name,
                                uint32_t *number)
{
    *number = NONE;
    return name && *name ? pool_intern_text(&comparison->names, name, number) : TRACE_OK;
}

/* A site's description holds no folder, so two builds in different folders still compare. */
static trace_status add_calls(struct run_comparison *comparison, struct compared_run *run,
                              enum compare_table table, struct place place, uint64_t calls,
                              double seconds)
{
    struct compared_calls named = {.line = place.line};
    TRACE_TRY(number_name(comparison, place.function, &named.function));
    TRACE_TRY(number_name(comparison, place.caller, &named.caller));
    TRACE_TRY(number_name(comparison, place.file, &named.file));
    TRACE_TRY(number_name(comparison, place_words(place).text, &named.words));
    uint32_t key[] = {named.function, named.caller, named.words}, number;
    TRACE_TRY(pool_intern(&comparison->keys[table], key, sizeof key, &number));
    while (run->calls[table].count <= number)
        TRACE_TRY(array_push(&run->calls[table], (struct compared_calls){0}));
    struct compared_calls *sum = &run->calls[table].items[number];
    named.calls = sum->calls + calls;
    named.seconds = sum->seconds + seconds / run->ranks;
    *sum = named;
    return TRACE_OK;
}

static trace_status summarise(struct run_comparison *comparison, struct compared_run *run,
                              const struct report *report)
{
    const struct model *model = &report->model;
    const struct results *results = &report->results;
    run->complete = results->quality.complete;
    run->seconds = model_seconds(model, results->run_ticks);
    run->recorded_seconds = model_seconds(model, results_recorded_on_all(results));
    bool has_bounds = model->clock_error.known && isfinite(results->efficiency.transfer);
    run->least_ideal = has_bounds ? model_seconds(model, results->least_ideal_ticks) : NAN;
    run->most_ideal = has_bounds ? model_seconds(model, results->most_ideal_ticks) : NAN;
    run->ideal_is_uncertain = has_bounds && report_ideal_is_uncertain(report);
    run->doubt = coverage_words(model, results);
    run->has_all_work =
        results->coverage.level == COVERAGE_ENOUGH && results->coverage.share >= NEARLY_ALL;
    const struct profile *profile = &results->profile;
    run->cycles = profile_count(profile, profile->cycles, results->recorded_ranks);
    run->instructions = profile_count(profile, profile->instructions, results->recorded_ranks);
    run->ipc = run->instructions / run->cycles;
    efficiency_figures(&results->efficiency, run->figures);
    for (size_t rank = 0; rank < results->ranks.count; rank++)
        run->compute += model_seconds(model, results->ranks.items[rank].compute);
    for (size_t i = 0; i < results->sites.count; i++) {
        const struct call_row *row = &results->sites.items[i];
        struct place place = place_of_site(model, row->site);
        double seconds = model_seconds(model, row->ticks);
        TRACE_TRY(add_calls(comparison, run, COMPARE_SITES, place, row->calls, seconds));
        TRACE_TRY(add_calls(comparison, run, COMPARE_FUNCTIONS,
                            (struct place){.function = place.function}, row->calls, seconds));
    }
    return TRACE_OK;
}

static void scale_to_reference(struct run_comparison *comparison)
{
    const struct compared_run *reference = &comparison->runs.items[0];
    for (size_t i = 0; i < comparison->runs.count; i++) {
        struct compared_run *run = &comparison->runs.items[i];
        double growth = comparison->weak ? (double)run->ranks / reference->ranks : 1;
        if (!run->has_all_work || !reference->has_all_work)
            growth = NAN;
        double scalability = run->compute > 0 ? growth * reference->compute / run->compute : NAN;
        run->figures[FIGURE_COMPUTATION_SCALABILITY] = scalability;
        run->figures[FIGURE_GLOBAL] = scalability * run->figures[FIGURE_PARALLEL];
        run->of_instructions = growth * reference->instructions / run->instructions;
        run->of_ipc = run->ipc / reference->ipc;
        run->of_frequency = (run->cycles / run->compute) / (reference->cycles / reference->compute);
    }
}

trace_status compare_add(struct run_comparison *comparison, const char *trace,
                         const struct report *report)
{
    struct compared_run run = {.trace = trace, .ranks = report->model.defs.ranks.count};
    TRACE_TRY(array_push(&comparison->runs, run));
    struct compared_run *at = &comparison->runs.items[comparison->runs.count - 1];
    for (; at > comparison->runs.items && at[-1].ranks > run.ranks; at--)
        at[0] = at[-1];
    *at = run;
    TRACE_TRY(summarise(comparison, at, report));
    scale_to_reference(comparison);
    return TRACE_OK;
}

void compare_free(struct run_comparison *comparison)
{
    for (enum compare_table table = 0; table < COMPARE_TABLES; table++) {
        for (size_t i = 0; i < comparison->runs.count; i++)
            array_free(&comparison->runs.items[i].calls[table]);
        pool_free(&comparison->keys[table]);
    }
    array_free(&comparison->runs);
    pool_free(&comparison->names);
}
