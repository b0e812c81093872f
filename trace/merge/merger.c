#include "trace/merge/merger.h"

#include <stdio.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/merge/alignment/alignment.h"
#include "trace/merge/causality/causality.h"
#include "trace/merge/fitting.h"
#include "trace/merge/output/output.h"
#include "trace/merge/ranks/joins.h"
#include "trace/merge/ranks/lost_comms.h"

/* Keys rarely need correcting, so then the survey is simply made again. */
static trace_status read_journals(struct merger *merger)
{
    struct run_survey *survey = &merger->survey;
    TRACE_TRY(survey_read(survey, &merger->unified, &merger->clocks));
    if (!survey->totals.joins_overlap)
        return TRACE_OK;
    TRACE_TRY(joins_correct_keys(survey, &merger->corrected_keys));
    survey_free(survey);
    unified_free(&merger->unified);
    unified_start(&merger->unified);
    clocks_free(&merger->clocks);
    merger->clocks = (struct clocks){0};
    survey->corrected_keys = &merger->corrected_keys;
    return survey_read(survey, &merger->unified, &merger->clocks);
}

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
    merger->lines.is_in_job = source == JOURNALS_OF_THIS_JOB;
    if (source == JOURNALS_OF_THIS_JOB)
        return read_journals(merger);
    char lines[PATH_MAX];
    if (access(file_join(lines, survey->journals, SOURCE_LINES_FILE), F_OK) == 0)
        survey->source = JOURNALS_FROM_PACK;
    TRACE_TRY(read_journals(merger));
    return team_agree(team, survey->source == JOURNALS_FROM_PACK && team->member == 0
                                ? source_lines_load(&merger->lines, lines)
                                : TRACE_OK);
}

static trace_status write_events(struct merger *merger, struct merge_output *output)
{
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

static trace_status write_within_budget(struct merger *merger, struct merge_output *output,
                                        struct fitting *fitting, struct paged_array *marks)
{
    bool changed;
    if (merger->survey.totals.lost_definitions && !merger->survey.budget.is_in_job)
        TRACE_TRY(lost_comms_recover(&merger->survey));
    TRACE_TRY(fitting_fit(fitting, false, &changed));
    TRACE_TRY(causality_pair_edges(&merger->survey, marks, output->archive.folder));
    TRACE_TRY(alignment_run(&merger->survey, &merger->clocks, output->archive.folder));
    do {
        TRACE_TRY(write_events(merger, output));
        causality_free(output->causality);
        TRACE_TRY(fitting_fit(fitting, true, &changed));
    } while (changed);
    return fitting_report(fitting, merger->given_up, sizeof merger->given_up);
}

static trace_status write_origin(const struct merger *merger, struct archive_writer *archive)
{
    const struct run_survey *survey = &merger->survey;
    struct archive_origin origin = {survey->id, survey->totals.journal_bytes, ORIGIN_INCOMPLETE,
                                    unified_start_time(&merger->unified)};
    if (survey_is_final(survey)) {
        origin.state = ORIGIN_COMPLETE;
    } else if (survey->totals.running) {
        origin.state = ORIGIN_SNAPSHOT;
    } else if (survey->is_reduced && survey->budget.is_in_job) {
        origin.state = ORIGIN_REDUCED;
        TRACE_TRY(archive_set_missing_modules(archive, merger->lines.missing_modules));
    }
    return archive_set_origin(archive, &origin);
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
    struct fitting fitting = {
        .survey = &merger->survey, .unified = &merger->unified, .scratch_folder = folder};
    struct paged_array marks = {0};
    if (status == TRACE_OK)
        status = write_within_budget(merger, &output, &fitting, &marks);
    paged_free(&marks);
    fitting_free(&fitting);
    causality_free(&causality);
    if (status == TRACE_OK)
        status = merge_output_write_definitions(&output);
    if (status == TRACE_OK)
        fitting_report_frames(&merger->survey, merger->lines.room.was_short, merger->given_up,
                              sizeof merger->given_up);
    if (status == TRACE_OK && merger->survey.team->member == 0)
        status = write_origin(merger, &output.archive);
    return archive_finish(&output.archive, status);
}

void merger_close(struct merger *merger)
{
    survey_free(&merger->survey);
    unified_free(&merger->unified);
    clocks_free(&merger->clocks);
    source_lines_free(&merger->lines);
    pool_free(&merger->notes);
    map_free(&merger->corrected_keys);
}
