#include "trace/folder/merge.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/folder/folder.h"
#include "trace/merge/run.h"
#include "trace/otf2/archive_writer.h"
#include "trace/team/team_threads.h"

enum { NOTES_SHOWN = 20 };

/* What member 0 has found and made in the output folder. */
struct plan {
    struct merge_result result;
    char work[PATH_MAX];
    bool complete; /* the archive that is there already */
};

/* An archive stays if it is complete, or was made from more than the journals now hold. */
static trace_status check_existing(const struct run *run, struct plan *plan)
{
    char anchor[PATH_MAX];
    struct stat facts;
    struct archive_stamp stamp;
    if (lstat(file_join(anchor, plan->result.folder, MERGE_ANCHOR), &facts) != 0)
        return TRACE_OK;
    if (!archive_read_stamp(anchor, &stamp) || stamp.run != run->id)
        return trace_fail("%s is in the way, and is not this run's", anchor);
    plan->complete = stamp.state == STAMP_COMPLETE;
    plan->result.was_there = plan->complete || stamp.journal_bytes > run->totals.journal_bytes;
    return TRACE_OK;
}

static trace_status make_plan(const struct run *run, const struct merge_request *request,
                              struct folder *folder, struct plan *plan)
{
    struct merge_result *result = &plan->result;
    if (request->placement == MERGE_TEMPORARY ||
        (request->placement == MERGE_SNAPSHOT_APART && run->totals.running)) {
        TRACE_TRY(folder_make_temporary(run->driver.team->may_span_hosts ? run->directory : NULL,
                                        result->folder));
        result->is_temporary = true;
    } else {
        snprintf(result->folder, PATH_MAX, "%s",
                 request->output ? request->output : run->directory);
        if (request->output && mkdir(result->folder, 0777) != 0 && errno != EEXIST)
            return trace_fail("cannot make %s: %s", result->folder, strerror(errno));
    }
    TRACE_TRY(
        folder_enter(folder, result->folder, run->id, run->origin != RUN_IN_JOB, run->driver.note));
    TRACE_TRY(check_existing(run, plan));
    TRACE_TRY(folder_prepare(folder));
    memcpy(plan->work, folder->work.path, sizeof plan->work);
    return TRACE_OK;
}

static trace_status check_sharing(const struct run *run, const struct plan *plan)
{
    if (access(plan->work, W_OK) == 0)
        return TRACE_OK;
    if (run->origin != RUN_IN_JOB)
        return trace_fail(
            "not all processes can write in %s: --parallel needs a shared file system",
            plan->result.folder);
    return trace_fail("%s is local to each node: copy the files in its " JOURNAL_FOLDER
                      "/ from all nodes into one such folder, and merge that",
                      run->directory);
}

static bool remove_journals(const struct run *run)
{
    const struct team *team = run->driver.team;
    char path[PATH_MAX];
    for (const struct rank *rank = run->own.items; rank != run->own.items + run->own.count;
         rank++) {
        if (rank->end == RANK_MISSING)
            continue;
        journal_path(path, run->journals, rank->number, JOURNAL_LIVE_SUFFIX);
        if (rank->journal.has_live_file)
            unlink(path);
        journal_path(path, run->journals, rank->number, JOURNAL_SUFFIX);
        unlink(path);
    }
    team_agree(team, TRACE_OK);
    if (team->member != 0)
        return false;
    if (run->origin == RUN_UNPACKED)
        unlink(file_join(path, run->journals, RUN_PLACES_FILE));
    return rmdir(run->journals) == 0;
}

static void tell_notes(const struct run *run)
{
    size_t count = run->notes.list.count;
    for (size_t i = 0; i < count && i < NOTES_SHOWN; i++)
        run->driver.note("%s", pool_text(&run->notes, i));
    if (count > NOTES_SHOWN)
        run->driver.note("the trace lists %zu more losses", count - NOTES_SHOWN);
}

static trace_status write_and_publish(struct run *run, struct folder *folder,
                                      const struct plan *plan)
{
    const struct team *team = run->driver.team;
    TRACE_TRY(team_agree(team, check_sharing(run, plan)));
    TRACE_TRY(run_write_archive(run, plan->work));
    TRACE_TRY(team_agree(team, team->member == 0 ? folder_publish(folder) : TRACE_OK));
    if (run->driver.note)
        tell_notes(run);
    return TRACE_OK;
}

static trace_status merge_run(struct run *run, const struct merge_request *request,
                              struct merge_result *result)
{
    const struct team *team = run->driver.team;
    struct folder folder = {.lock = -1};
    struct plan plan = {0};
    trace_status status =
        team_agree(team, team->member == 0 ? make_plan(run, request, &folder, &plan) : TRACE_OK);
    if (status == TRACE_OK && team->size > 1)
        team->broadcast(team, 0, &plan, sizeof plan);
    if (status == TRACE_OK && !plan.result.was_there) {
        status = write_and_publish(run, &folder, &plan);
        plan.complete = run_is_complete(run);
    }
    if (status == TRACE_OK && plan.complete && !run->totals.running && !request->keep_journals &&
        !request->output && !plan.result.is_temporary)
        plan.result.journals_removed = remove_journals(run);
    folder_leave(&folder);
    if (status != TRACE_OK && plan.result.is_temporary && team->member == 0)
        file_remove_tree(plan.result.folder);
    *result = plan.result;
    result->write_failed = status == TRACE_FAILED;
    result->ranks = run->ranks;
    result->finalized_ranks = plan.complete ? run->ranks : run->totals.finalized;
    result->running_ranks = run->totals.running;
    return status;
}

trace_status merge_in_job(const struct team *job, const char *directory)
{
    struct run run;
    struct merge_result result;
    trace_status status =
        run_survey(&run, directory, RUN_IN_JOB, &(struct merge_driver){.team = job, .threads = 1});
    if (status == TRACE_OK)
        status = merge_run(&run, &(struct merge_request){.directory = directory}, &result);
    run_free(&run);
    return status;
}

/* Another merge may finish, and take the journals away, while this one reads them. */
static bool is_merged_meanwhile(const struct merge_request *request, uint64_t run,
                                const struct team *team)
{
    char anchor[PATH_MAX];
    struct archive_stamp stamp;
    uint64_t merged =
        team->member == 0 && !request->output &&
        archive_read_stamp(file_join(anchor, request->directory, MERGE_ANCHOR), &stamp) &&
        stamp.state == STAMP_COMPLETE && (stamp.run == run || run == 0);
    team_reduce(team, &merged, 1, TEAM_MAX);
    return merged;
}

static trace_status merge_as_member(const struct merge_request *request,
                                    const struct merge_driver *driver, struct merge_result *result)
{
    struct run run;
    *result = (struct merge_result){0};
    trace_status status = run_survey(&run, request->directory, RUN_IN_FOLDER, driver);
    if (status == TRACE_OK)
        status = merge_run(&run, request, result);
    run_free(&run);
    if (status == TRACE_OK || !is_merged_meanwhile(request, run.id, driver->team))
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
    struct merge_result unwanted;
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
    unsigned threads = run_usable_threads(driver);
    bool is_sound =
        journal_identify(file_join(folder, directory, JOURNAL_FOLDER), 0, &first) == TRACE_OK &&
        first.state == JOURNAL_SOUND;
    return is_sound && first.header.ranks < threads ? first.header.ranks : threads;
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
