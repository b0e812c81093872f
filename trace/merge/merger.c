#include "trace/merge/merger.h"

#include <stdio.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/merge/causality/causality.h"
#include "trace/merge/definitions/sites.h"
#include "trace/merge/output/output.h"

trace_status merger_open(struct merger *merger, const char *directory, enum journal_source source,
                         const struct merge_driver *driver)
{
    const struct team *team = driver->team;
    struct run_survey *survey = &merger->survey;
    *merger = (struct merger){.survey = {.team = team,
                                         .threads = survey_usable_threads(driver->threads),
                                         .progress = driver->progress,
                                         .source = source}};
    unified_start(&merger->unified);
    snprintf(survey->directory, sizeof survey->directory, "%s", directory);
    file_join(survey->journals, directory, JOURNAL_FOLDER);
    if (source == JOURNALS_OF_THIS_JOB)
        return survey_read(survey, &merger->unified, &merger->clocks);
    char lines[PATH_MAX];
    if (access(file_join(lines, survey->journals, SOURCE_LINES_FILE), F_OK) == 0)
        survey->source = JOURNALS_FROM_PACK;
    TRACE_TRY(survey_read(survey, &merger->unified, &merger->clocks));
    return team_agree(team, survey->source == JOURNALS_FROM_PACK && team->member == 0
                                ? source_lines_load(&merger->lines, lines)
                                : TRACE_OK);
}

static trace_status define_sampled_sites(struct recorded_rank *rank, void *context)
{
    (void)context;
    return sites_collect(&rank->defs, &rank->journal, true);
}

static trace_status number_by_depth(void *context)
{
    struct merger *merger = context;
    return source_lines_measure_depths(&merger->lines, &merger->unified);
}

/* A sample's event holds the depth of its path, which inlined functions add to. */
static trace_status measure_sampled_paths(struct merger *merger)
{
    struct run_survey *survey = &merger->survey;
    if (survey->totals.sample_streams == 0)
        return TRACE_OK;
    TRACE_TRY(team_agree(survey->team, survey_for_each_rank(survey, survey->threads, NULL,
                                                            define_sampled_sites, NULL)));
    return unified_number(&merger->unified, survey->team, number_by_depth, merger);
}

static trace_status write_events(struct merger *merger, struct merge_output *output)
{
    TRACE_TRY(measure_sampled_paths(merger));
    if (!causality_is_needed(&merger->survey, &merger->clocks)) {
        TRACE_TRY(merge_output_write_events(output));
        /* Only the calls themselves show a pause, or records that make no sense. */
        if (!causality_is_needed(&merger->survey, &merger->clocks))
            return TRACE_OK;
    }
    TRACE_TRY(causality_restore(output->causality, &merger->survey, &merger->clocks,
                                output->archive.folder));
    return merge_output_write_events(output);
}

trace_status merger_write_archive(struct merger *merger, const char *folder)
{
    struct causality causality = {0};
    struct merge_output output = {.survey = &merger->survey,
                                  .unified = &merger->unified,
                                  .lines = &merger->lines,
                                  .clocks = &merger->clocks,
                                  .causality = &causality,
                                  .notes = &merger->notes};
    trace_status status = merge_output_start(&output, folder);
    if (status == TRACE_OK)
        status = write_events(merger, &output);
    causality_free(&causality);
    if (status == TRACE_OK)
        status = merge_output_write_definitions(&output);
    return archive_finish(&output.archive, status);
}

void merger_close(struct merger *merger)
{
    survey_free(&merger->survey);
    unified_free(&merger->unified);
    clocks_free(&merger->clocks);
    source_lines_free(&merger->lines);
    pool_free(&merger->notes);
}
