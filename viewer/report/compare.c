#include "viewer/report/compare.h"

#include <fnmatch.h>
#include <string.h>

#include "trace/diagnosis/place.h"

const char *const compare_table_names[COMPARE_TABLES] = {
    "runs", "functions", "lines", "sites", "hotspots", "regions", "file_lines"};

/* A total that lacks more of the run than this would pass for a change in the program. */
static const double NEARLY_ALL = 0.99;

static trace_status number_name(struct run_comparison *comparison, const char *name,
                                uint32_t *number)
{
    *number = NONE;
    return name && *name ? pool_intern_text(&comparison->names, name, number) : TRACE_OK;
}

/*
 * A function's name without what changes from build to build: the suffix of a compiler's copy, as
 * in solve.constprop.0, and the address that names a function without a symbol.
 */
static trace_status number_function(struct run_comparison *comparison, const char *name,
                                    uint32_t *number)
{
    if (!name)
        return number_name(comparison, name, number);
    const char *end = name + strlen(name), *address = strstr(name, "+0x");
    for (const char *dot = name; !address && (dot = strchr(dot, '.')) && dot < end; dot++)
        if (fnmatch(".@(constprop|isra|part|cold|lto_priv|llvm)*([.0-9]*)", dot, FNM_EXTMATCH) == 0)
            end = dot;
    if (address)
        return number_name(
            comparison, words_format("%.*s (no symbol)", (int)(address - name), name).text, number);
    return pool_intern(&comparison->names, name, end - name, number);
}

static trace_status describe_place(struct run_comparison *comparison, const struct model *model,
                                   struct place place, uint32_t context, struct compared_place *to)
{
    const struct definitions *defs = &model->defs;
    bool has_line = place.file && place.line;
    uint32_t region = context == NONE ? NONE : defs->contexts.items[context].region;
    const struct region *caller = region == NONE ? NULL : &defs->regions.items[region];
    *to = (struct compared_place){
        .caller_line =
            has_line && caller && strcmp(caller->file, place.file) == 0 ? caller->line : 0,
        .position = has_line       ? place.line
                    : place.offset ? strtoull(place.offset, NULL, 0)
                                   : 0};
    TRACE_TRY(number_name(comparison, place.function, &to->function));
    TRACE_TRY(number_function(comparison, place.via, &to->via));
    TRACE_TRY(number_name(comparison, place.caller, &to->caller));
    TRACE_TRY(number_function(comparison, place.caller, &to->caller_key));
    TRACE_TRY(number_name(comparison, has_line ? place.file : NULL, &to->file));
    TRACE_TRY(number_name(comparison, has_line ? NULL : place.module, &to->module));
    return number_name(comparison, place_words(place).text, &to->words);
}

static trace_status add_named(struct compared_run *run, enum compare_table table,
                              struct named_calls more)
{
    struct named_calls *named;
    TRY_KEYED_ITEM(named, &run->named[table], more.name,
                   (struct named_calls){.name = more.name, .kind = more.kind});
    named->is_throttled |= more.is_throttled;
    compared_calls_add(&named->sum, more.sum);
    run->region_kinds |= 1U << more.kind;
    return TRACE_OK;
}

static trace_status add_sites(struct run_comparison *comparison, struct compared_run *run,
                              const struct report *report)
{
    const struct model *model = &report->model;
    run->region_kinds |= 1U << REGION_MPI;
    for (size_t i = 0; i < report->results.sites.count; i++) {
        const struct call_row *row = &report->results.sites.items[i];
        const struct site *where = &model->sites.items[row->site];
        struct compared_site site = {
            .sum = {row->calls, model_seconds(model, row->ticks) / run->ranks},
            .climbs = where->own != where->context,
            .could_climb = where->context != NONE && context_is_own(model, where->context) &&
                           model->defs.contexts.items[where->context].parent != NONE};
        TRACE_TRY(describe_place(comparison, model, place_of_site(model, row->site), where->own,
                                 &site.own));
        TRACE_TRY(describe_place(comparison, model, place_of_caller(model, row->site),
                                 where->context, &site.direct));
        TRACE_TRY(array_push(&run->sites, site));
        TRACE_TRY(add_named(run, COMPARE_FUNCTIONS,
                            (struct named_calls){site.own.function, REGION_MPI, false, site.sum}));
    }
    return TRACE_OK;
}

static trace_status add_file_lines(struct run_comparison *comparison, struct compared_run *run,
                                   const struct report *report)
{
    const struct model *model = &report->model;
    const struct file_io_results *found = &report->results.file_io;
    run->in_files = found->is_recorded ? 0 : NAN;
    run->region_kinds |= found->is_recorded ? 1U << REGION_FILE : 0;
    for (size_t rank = 0; rank < found->ranks.count; rank++)
        run->in_files += model_seconds(model, found->ranks.items[rank].ticks);
    for (size_t i = 0; i < found->lines.count; i++) {
        const struct file_line_row *row = &found->lines.items[i];
        struct compared_site site = {
            .sum = {row->sums.calls, model_seconds(model, io_ticks(&row->sums)) / run->ranks},
            .is_of_file = true};
        TRACE_TRY(describe_place(comparison, model, place_of_site(model, row->site),
                                 model->sites.items[row->site].own, &site.own));
        site.direct = site.own;
        TRACE_TRY(array_push(&run->sites, site));
    }
    return TRACE_OK;
}

static trace_status add_declared(struct run_comparison *comparison, struct compared_run *run,
                                 const struct definitions *defs)
{
    for (size_t i = 0; i < defs->regions.count; i++) {
        const struct region *region = &defs->regions.items[i];
        struct compared_function function = {.line = region->line};
        if (!region->line || (region->kind != REGION_SAMPLED && region->kind != REGION_FUNCTION))
            continue;
        TRACE_TRY(number_name(comparison, region->name, &function.name));
        TRACE_TRY(number_name(comparison, region->file, &function.file));
        TRACE_TRY(array_push(&run->declared, function));
    }
    return TRACE_OK;
}

static trace_status add_profile(struct run_comparison *comparison, struct compared_run *run,
                                const struct report *report)
{
    const struct model *model = &report->model;
    const struct profile *profile = &report->results.profile;
    run->sample_seconds = model_seconds(model, model->defs.sample_period) / run->ranks;
    run->region_kinds |= model->defs.sample_period ? 1U << REGION_SAMPLED : 0;
    for (size_t i = 0; i < profile->hotspots.count; i++) {
        const struct hotspot_row *row = &profile->hotspots.items[i];
        struct named_calls named = {.kind = REGION_SAMPLED,
                                    .sum = {row->self.sum, row->self.sum * run->sample_seconds}};
        if (!row->self.sum)
            continue;
        TRACE_TRY(
            number_function(comparison, model->defs.regions.items[row->region].name, &named.name));
        TRACE_TRY(add_named(run, COMPARE_HOTSPOTS, named));
    }
    for (size_t i = 0; i < profile->regions.count; i++) {
        const struct region_row *row = &profile->regions.items[i];
        const struct region *region = &model->defs.regions.items[row->region];
        bool is_function = region->kind == REGION_FUNCTION || region->kind == REGION_SAMPLED;
        struct named_calls named = {.kind = is_function ? REGION_FUNCTION : REGION_MARKED,
                                    .is_throttled = row->unrecorded > 0,
                                    .sum = {row->calls + (model->windowed ? 0 : row->unrecorded),
                                            model_seconds(model, row->ticks) / run->ranks}};
        TRACE_TRY(pool_intern_text(&comparison->names, region->name, &named.name));
        TRACE_TRY(add_named(run, COMPARE_REGIONS, named));
    }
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
    run->detail_share = results->coverage.detail_share;
    run->has_estimates = model->is_totalled;
    run->cuts_totals = model->cuts_totals;
    run->has_all_work =
        results->coverage.level == COVERAGE_ENOUGH && results->coverage.share >= NEARLY_ALL;
    const struct profile *profile = &results->profile;
    run->cycles = profile_count(profile, profile->cycles, results->recorded_ranks);
    run->instructions = profile_count(profile, profile->instructions, results->recorded_ranks);
    run->ipc = run->instructions / run->cycles;
    efficiency_figures(results, run->figures);
    for (size_t rank = 0; results->threads.has_openmp && rank < results->threads.ranks.count;
         rank++)
        run->threads += results->threads.ranks.items[rank].threads;
    for (size_t rank = 0; rank < results->ranks.count; rank++)
        run->compute += model_seconds(model, results->ranks.items[rank].compute);
    run->blocked = run->preempted = results->off_cpu.is_known ? 0 : NAN;
    for (size_t rank = 0; rank < results->off_cpu.ranks.count; rank++) {
        run->blocked += model_seconds(model, results->off_cpu.ranks.items[rank].all.blocked);
        run->preempted += model_seconds(model, results->off_cpu.ranks.items[rank].all.preempted);
    }
    run->lost_cpu = findings_lost_cpu(model, results);
    TRACE_TRY(add_sites(comparison, run, report));
    TRACE_TRY(add_file_lines(comparison, run, report));
    TRACE_TRY(add_declared(comparison, run, &model->defs));
    return add_profile(comparison, run, report);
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

unsigned compare_needs(unsigned tables)
{
    return ANALYSE_IDEAL | ANALYSE_THREADS | ANALYSE_COUNTERS |
           (tables & 1U << COMPARE_HOTSPOTS ? ANALYSE_SAMPLES : 0) |
           (tables & 1U << COMPARE_REGIONS ? ANALYSE_REGIONS : 0);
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
    for (size_t i = 0; i < comparison->runs.count; i++) {
        struct compared_run *run = &comparison->runs.items[i];
        array_free(&run->sites);
        array_free(&run->declared);
        for (enum compare_table table = 0; table < COMPARE_TABLES; table++)
            keyed_free(&run->named[table]);
    }
    array_free(&comparison->runs);
    pool_free(&comparison->names);
}
