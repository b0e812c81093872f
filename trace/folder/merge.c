#include "trace/folder/merge.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/base/leftovers.h"
#include "trace/folder/publishing.h"
#include "trace/folder/syncing.h"
#include "trace/merge/merger.h"
#include "trace/otf2/archive_writer.h"
#include "trace/team/team_threads.h"

enum { NOTES_SHOWN = 20 };

/* Of journals, for each rank. To sync more would hold the job's nodes as long as merging does. */
static const uint64_t MOST_BYTES_SYNCED_IN_JOB = 4 << 20;

/* What member 0 has found and made in the output folder. */
struct output_plan {
    struct merge_result result;
    char work[PATH_MAX];
    bool complete; /* the archive that is there already */
};

/* An archive stays if it is complete, or was made from more than the journals now hold. */
static trace_status check_existing(const struct run_survey *survey, struct output_plan *plan)
{
    char anchor[PATH_MAX];
    struct archive_origin origin;
    if (!archive_entry_exists(plan->result.folder, ARCHIVE_ANCHOR))
        return TRACE_OK;
    file_join(anchor, plan->result.folder, ARCHIVE_ANCHOR_NAME);
    if (!archive_read_origin(anchor, &origin) || origin.run != survey->id)
        return trace_fail("%s is in the way, and is not this run's", anchor);
    plan->complete = origin.state == ORIGIN_COMPLETE;
    plan->result.was_there = plan->complete || origin.journal_bytes > survey->totals.journal_bytes;
    return TRACE_OK;
}

/* Beside another run's journals, the archive would be taken for theirs. */
static trace_status make_output_folder(const struct run_survey *survey, const char *output)
{
    char journals[PATH_MAX];
    struct stat own, found;
    struct journal first;
    if (leftovers_make_folder(output) != 0 && errno != EEXIST)
        return trace_fail("cannot make %s: %s", output, strerror(errno));
    if (!input_has_journals(output) ||
        (stat(file_join(journals, output, JOURNAL_FOLDER), &found) == 0 &&
         stat(survey->journals, &own) == 0 && own.st_dev == found.st_dev &&
         own.st_ino == found.st_ino))
        return TRACE_OK;
    TRACE_TRY(journal_identify(journals, 0, &first));
    return first.state == JOURNAL_VALID && first.header.run == survey->id
               ? TRACE_OK
               : trace_fail("%s is in the way, and is not this run's", journals);
}

static trace_status make_plan(const struct run_survey *survey, const struct merge_request *request,
                              note_callback *note, struct locked_folder *folder,
                              struct output_plan *plan)
{
    struct merge_result *result = &plan->result;
    if (request->placement == MERGE_TEMPORARY ||
        (request->placement == MERGE_SNAPSHOT_APART && survey->totals.running)) {
        TRACE_TRY(folder_make_temporary(survey->team->may_span_hosts ? survey->directory : NULL,
                                        result->folder));
        result->is_temporary = true;
    } else {
        snprintf(result->folder, PATH_MAX, "%s",
                 request->output ? request->output : survey->directory);
        if (request->output)
            TRACE_TRY(make_output_folder(survey, request->output));
    }
    TRACE_TRY(folder_lock(folder, result->folder, survey->id,
                          survey->source != JOURNALS_OF_THIS_JOB, note));
    TRACE_TRY(check_existing(survey, plan));
    TRACE_TRY(folder_prepare(folder));
    memcpy(plan->work, folder->work.path, sizeof plan->work);
    return TRACE_OK;
}

static trace_status check_sharing(const struct run_survey *survey, const struct output_plan *plan)
{
    if (access(plan->work, W_OK) == 0)
        return TRACE_OK;
    if (survey->source != JOURNALS_OF_THIS_JOB)
        return trace_fail(
            "not all processes can write in %s: --parallel needs a shared file system",
            plan->result.folder);
    return trace_fail("%s is local to each node: copy the files in its " JOURNAL_FOLDER
                      "/ from all nodes into one such folder, and merge that",
                      survey->directory);
}

static void remove_journals(const struct run_survey *survey)
{
    const struct team *team = survey->team;
    char path[PATH_MAX];
    for (const struct recorded_rank *rank = survey->own.items;
         rank != survey->own.items + survey->own.count; rank++) {
        if (rank->end == RANK_MISSING)
            continue;
        if (rank->journal.file.part.start) {
            journal_path(path, survey->journals, rank->journal.file.node, NODE_SUFFIX);
            unlink(path);
            continue;
        }
        journal_path(path, survey->journals, rank->number, JOURNAL_LIVE_SUFFIX);
        if (rank->journal.has_live_file)
            unlink(path);
        journal_path(path, survey->journals, rank->number, JOURNAL_SUFFIX);
        unlink(path);
    }
    team_agree(team, TRACE_OK);
    if (team->member != 0)
        return;
    if (survey->source == JOURNALS_FROM_PACK)
        unlink(file_join(path, survey->journals, SOURCE_LINES_FILE));
    rmdir(survey->journals);
}

static void show_notes(const struct pool *notes, note_callback *note)
{
    size_t count = notes->list.count;
    for (size_t i = 0; i < count && i < NOTES_SHOWN; i++)
        note("%s", pool_text(notes, i));
    if (count > NOTES_SHOWN)
        note("the trace lists %zu more losses", count - NOTES_SHOWN);
}

static bool removes_journals(const struct run_survey *survey, const struct merge_request *request,
                             const struct output_plan *plan)
{
    return plan->complete && !survey->totals.running && !request->keep_journals &&
           !request->output && !plan->result.is_temporary;
}

static bool needs_sync(const struct run_survey *survey, const struct merge_request *request,
                       const struct output_plan *plan)
{
    return removes_journals(survey, request, plan) && !request->journals_are_copies;
}

/* A job's reduced archive may have source lines that cannot be found here any more. */
static trace_status check_source_lines(const struct merger *merger,
                                       const struct merge_request *request)
{
    char anchor[PATH_MAX];
    struct archive_origin origin;
    if (merger->survey.team->member != 0 || request->output ||
        !archive_read_origin(file_join(anchor, request->directory, ARCHIVE_ANCHOR_NAME), &origin) ||
        origin.state != ORIGIN_REDUCED ||
        merger->lines.missing_modules <= archive_read_missing_modules(anchor))
        return TRACE_OK;
    return trace_fail("the program or one of its libraries is missing or was rebuilt, so a new "
                      "merge would lack source lines that %s has",
                      anchor);
}

/*
 * The sync comes before the archive gets its name. A later merge would trust an archive whose sync
 * had failed, since the system reports a lost write only once.
 */
static trace_status write_and_publish(struct merger *merger, const struct merge_request *request,
                                      struct locked_folder *folder, struct output_plan *plan)
{
    const struct run_survey *survey = &merger->survey;
    const struct team *team = survey->team;
    TRACE_TRY(team_agree(team, check_sharing(survey, plan)));
    folder_share(team, plan->work);
    plan->complete = survey_is_final(survey); /* unless writing finds a loss */
    merger->survey.will_sync = needs_sync(survey, request, plan);
    trace_status status = merger_write_archive(merger, plan->work);
    plan->complete = survey_is_final(survey);
    if (status == TRACE_OK && !survey->budget.is_in_job) {
        status = team_agree(team, check_source_lines(merger, request));
        plan->result.lacks_lines = status != TRACE_OK;
    }
    if (status == TRACE_OK && needs_sync(survey, request, plan))
        status = sync_new_archive(survey, plan->work);
    /* No member may take the folder away while member 0 is emptying it. */
    folder_stop_sharing(team, plan->work);
    TRACE_TRY(team_agree(team, status));
    return team_agree(team, team->member == 0 ? folder_publish(folder) : TRACE_OK);
}

/* On member 0: the last step before the journals go. */
static trace_status sync_published(const struct run_survey *survey, const struct output_plan *plan)
{
    if (plan->result.was_there)
        TRACE_TRY(sync_earlier_archive(survey, plan->result.folder));
    return sync_folder(plan->result.folder);
}

static trace_status merge_run(struct merger *merger, const struct merge_request *request,
                              note_callback *note, struct merge_result *result)
{
    const struct run_survey *survey = &merger->survey;
    const struct team *team = survey->team;
    struct locked_folder folder = {.lock = -1};
    struct output_plan plan = {0};
    trace_status status = team_agree(
        team, team->member == 0 ? make_plan(survey, request, note, &folder, &plan) : TRACE_OK);
    if (status == TRACE_OK && team->size > 1)
        team->broadcast(team, 0, &plan, sizeof plan);
    if (plan.result.is_temporary)
        folder_share(team, plan.result.folder);
    if (status == TRACE_OK && !plan.result.was_there) {
        status = write_and_publish(merger, request, &folder, &plan);
        if (status == TRACE_OK && note)
            show_notes(&merger->notes, note);
    }
    if (status == TRACE_OK && needs_sync(survey, request, &plan)) {
        status = team_agree(team, team->member == 0 ? sync_published(survey, &plan) : TRACE_OK);
        plan.result.sync_failed = status != TRACE_OK;
    }
    if (status == TRACE_OK && removes_journals(survey, request, &plan))
        remove_journals(survey);
    folder_unlock(&folder);
    if (status != TRACE_OK && plan.result.is_temporary)
        folder_remove_temporary(team, plan.result.folder);
    *result = plan.result;
    result->write_failed = status == TRACE_FAILED;
    result->ranks = survey->ranks;
    result->finalized_ranks = plan.complete ? survey->ranks : survey->totals.finalized;
    result->running_ranks = survey->totals.running;
    return status;
}

static char remark_in_job[TRACE_ERROR_SIZE];

const char *merge_remark_in_job(void)
{
    return remark_in_job;
}

trace_status merge_in_job(const struct team *job, const char *directory)
{
    struct merger merger;
    struct merge_result result;
    trace_status status = merger_open(&merger, directory, JOURNALS_OF_THIS_JOB,
                                      &(struct merge_driver){.team = job, .threads = 1});
    const struct run_survey *survey = &merger.survey;
    struct merge_request request = {.directory = directory,
                                    .keep_journals = survey->totals.journal_bytes >
                                                     survey->ranks * MOST_BYTES_SYNCED_IN_JOB};
    if (status == TRACE_OK)
        status = merge_run(&merger, &request, NULL, &result);
    if (job->member == 0)
        snprintf(remark_in_job, sizeof remark_in_job, "%s",
                 request.keep_journals && survey_is_final(survey)
                     ? "the journals stay until mpitrace-merge removes them, to spare the job the "
                       "wait for the disk"
                     : merger.given_up);
    merger_close(&merger);
    return status;
}

/* Another merge may finish, and take the journals away, while this one reads them. */
static bool is_merged_meanwhile(const struct merge_request *request, uint64_t run,
                                const struct team *team)
{
    char anchor[PATH_MAX];
    struct archive_origin origin;
    uint64_t merged =
        team->member == 0 && !request->output &&
        archive_read_origin(file_join(anchor, request->directory, ARCHIVE_ANCHOR_NAME), &origin) &&
        origin.state == ORIGIN_COMPLETE && (origin.run == run || run == 0);
    team_reduce(team, &merged, 1, TEAM_MAX);
    return merged;
}

static trace_status merge_as_member(const struct merge_request *request,
                                    const struct merge_driver *driver, struct merge_result *result)
{
    struct merger merger;
    trace_status status = merger_open(&merger, request->directory, JOURNALS_IN_FOLDER, driver);
    if (status == TRACE_OK)
        status = merge_run(&merger, request, driver->note, result);
    merger_close(&merger);
    if (status == TRACE_OK || result->sync_failed ||
        !is_merged_meanwhile(request, merger.survey.id, driver->team))
        return status;
    *result = (struct merge_result){.was_there = true};
    snprintf(result->folder, PATH_MAX, "%s", request->directory);
    return TRACE_OK;
}

struct shared_merge {
    const struct merge_request *request;
    const struct merge_driver *driver;
    struct merge_result *result;
};

static trace_status merge_on_thread(const struct team *team, void *context)
{
    const struct shared_merge *shared = context;
    struct merge_driver driver = team->member == 0 ? *shared->driver : (struct merge_driver){0};
    struct merge_result unwanted = {0};
    driver.team = team;
    driver.threads = 1;
    return merge_as_member(shared->request, &driver,
                           team->member == 0 ? shared->result : &unwanted);
}

/* Members without ranks would only wait. A bad journal is for the survey to report. */
static unsigned count_members(const char *directory, const struct merge_driver *driver)
{
    char folder[PATH_MAX];
    struct journal first;
    unsigned threads = survey_usable_threads(driver->threads);
    bool is_valid =
        journal_identify(file_join(folder, directory, JOURNAL_FOLDER), 0, &first) == TRACE_OK &&
        first.state == JOURNAL_VALID;
    return is_valid && first.header.ranks < threads ? first.header.ranks : threads;
}

/* A member matches messages on one thread, so in a single process each thread is a member. */
trace_status merge_folder(const struct merge_request *request, const struct merge_driver *driver,
                          struct merge_result *result)
{
    *result = (struct merge_result){0};
    if (driver->team->size > 1)
        return merge_as_member(request, driver, result);
    return team_run_threads(count_members(request->directory, driver), merge_on_thread,
                            &(struct shared_merge){request, driver, result});
}
