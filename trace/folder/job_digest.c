/* The part of digest.h that makes one. */
#include <string.h>

#include "trace/base/order.h"
#include "trace/folder/digest.h"
#include "trace/folder/thread_sums.h"
#include "trace/merge/merger.h"

static const char *const text_properties[DIGEST_TEXTS] = {PROPERTY_USER, PROPERTY_COMMAND,
                                                          PROPERTY_SLURM_JOB, PROPERTY_START_TIME};

struct job_sums {
    uint64_t begin;
    struct {
        uint64_t end, last_node, largest_team, needs_analysis, lacks_threads;
    } most;
    struct {
        uint64_t useful, cores;
    } all;
};

static trace_status add_rank(struct recorded_rank *rank, void *context)
{
    struct job_sums *job = context;
    const struct thread_sums first = thread_sums_of_first(rank);
    uint64_t of_constructs = first.of_constructs, team = first.largest_team;
    bool needs_analysis = first.needs_analysis;
    for (size_t i = 1; i < rank->threads.count && !needs_analysis; i++) {
        struct thread_sums further =
            thread_sums_of_further(rank, rank->threads.items[i].number, &first);
        needs_analysis = further.needs_analysis;
        of_constructs += further.largest_team ? further.of_constructs : 0;
        team = later(team, further.largest_team);
    }
    job->most.needs_analysis |=
        needs_analysis || rank_is_damaged(rank) || (team && !first.has_kept_fork);
    job->most.last_node = later(job->most.last_node, rank->journal.file.node);
    job->most.largest_team = later(job->most.largest_team, team);
    job->most.end = later(job->most.end, first.end);
    job->begin = earlier(job->begin, first.begin);
    /* A rank that is in no team computes while it waits for a lock. */
    job->all.useful += first.end - first.begin - first.mpi + (team ? of_constructs : 0);
    job->all.cores += later(team, 1);
    return TRACE_OK;
}

static bool copy_texts(const struct unified_defs *unified, struct digest *digest)
{
    for (enum digest_text i = 0; i < DIGEST_TEXTS; i++) {
        const char *value = unified_property(unified, text_properties[i], true);
        uint32_t used = digest->figures.text_size;
        const char *end =
            memccpy(digest->texts + used, value ? value : "", '\0', sizeof digest->texts - used);
        if (!end)
            return false;
        digest->figures.text_size = end - digest->texts;
    }
    return true;
}

bool digest_make(struct merger *merger, struct digest *digest)
{
    struct run_survey *survey = &merger->survey;
    const struct team *team = survey->team;
    struct job_sums sums = {.begin = UINT64_MAX};
    if (!survey_is_complete(survey))
        return false;
    /* A rank with a command line of its own may run another program. */
    if (survey_for_each_rank(survey, 1, NULL, add_rank, &sums) != TRACE_OK ||
        unified_property(&merger->unified, PROPERTY_COMMAND, false))
        sums.most.needs_analysis = true;
    sums.most.lacks_threads =
        !!unified_property(&merger->unified, PROPERTY_OPENMP_UNRECORDED, false);
    team_reduce(team, (uint64_t *)&sums.most, sizeof sums.most / sizeof(uint64_t), TEAM_MAX);
    if (sums.most.needs_analysis || (sums.most.lacks_threads && sums.most.largest_team))
        return false;
    team_reduce(team, &sums.begin, 1, TEAM_MIN);
    team_reduce(team, (uint64_t *)&sums.all, sizeof sums.all / sizeof(uint64_t), TEAM_SUM);
    digest->figures = (struct digest_figures){
        .run = sums.most.end - sums.begin,
        .useful = sums.all.useful,
        .cores = sums.all.cores,
        .ranks = survey->ranks,
        .nodes = sums.most.last_node + 1,
        .threads = sums.most.lacks_threads ? 0 : later(sums.most.largest_team, 1)};
    return team->member == 0 && copy_texts(&merger->unified, digest);
}
