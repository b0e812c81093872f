#include "trace/merge/ranks/survey.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "trace/base/order.h"

enum { FILES_PER_THREAD = 8, FILES_RESERVED = 32 };

unsigned survey_usable_threads(unsigned threads)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        files.rlim_cur < FILES_RESERVED + (rlim_t)threads * FILES_PER_THREAD)
        threads = files.rlim_cur > FILES_RESERVED
                      ? (files.rlim_cur - FILES_RESERVED) / FILES_PER_THREAD
                      : 1;
    return threads ? threads : 1;
}

struct own_rank_jobs {
    struct run_survey *survey;
    const char *stage;
    survey_job *job;
    void *context;
    atomic_size_t done;
};

static trace_status do_rank_job(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct own_rank_jobs *jobs = context;
    struct run_survey *survey = jobs->survey;
    struct recorded_rank *rank = &survey->own.items[index];
    trace_status status = journal_open_files(&rank->journal);
    if (status == TRACE_OK)
        status = jobs->job(rank, jobs->context);
    journal_close_files(&rank->journal);
    if (survey->progress && jobs->stage)
        survey->progress(jobs->stage, ++jobs->done, survey->own.count);
    return status;
}

trace_status survey_for_each_rank(struct run_survey *survey, unsigned threads, const char *stage,
                                  survey_job *job, void *context)
{
    struct own_rank_jobs jobs = {.survey = survey, .stage = stage, .job = job, .context = context};
    return workers_run(threads, survey->own.count, do_rank_job, &jobs);
}

/* Without any intact header, the files' names tell how many ranks there were. */
static trace_status identify_without_header(const struct run_survey *survey, DIR *folder,
                                            struct journal *journal)
{
    uint32_t lowest = UINT32_MAX, ranks = 0, rank;
    rewinddir(folder);
    for (const struct dirent *file; (file = readdir(folder));) {
        if (journal_parse_name(file->d_name, JOURNAL_SUFFIX, &rank)) {
            lowest = earlier(lowest, rank);
            ranks = later(ranks, rank + 1);
        }
    }
    trace_status status = ranks ? journal_scan(survey->journals, lowest, journal) : TRACE_OK;
    journal_close_files(journal);
    journal_free(journal);
    journal->header = (struct journal_header){.run = journal->header.run, .ranks = ranks};
    return status;
}

static bool find_rank_of_file(const char *folder, const char *name, uint32_t *rank)
{
    uint32_t node;
    return journal_parse_name(name, JOURNAL_SUFFIX, rank) ||
           (journal_parse_name(name, NODE_SUFFIX, &node) &&
            journal_file_find_first_rank(folder, node, rank));
}

/* The run is that of the lowest rank whose journal is valid. */
static trace_status identify_in_folder(const struct run_survey *survey, struct journal *journal)
{
    DIR *folder = opendir(survey->journals);
    if (!folder)
        return trace_fail("cannot read %s: %s", survey->journals, strerror(errno));
    trace_status status = journal_identify(survey->journals, 0, journal);
    uint32_t rank;
    for (const struct dirent *file; status == TRACE_OK &&
                                    (journal->state != JOURNAL_VALID || journal->rank > 0) &&
                                    (file = readdir(folder));) {
        struct journal other;
        if (!find_rank_of_file(survey->journals, file->d_name, &rank) ||
            (journal->state == JOURNAL_VALID && rank > journal->rank))
            continue;
        status = journal_identify(survey->journals, rank, &other);
        if (other.state == JOURNAL_VALID)
            *journal = other;
    }
    if (status == TRACE_OK && journal->state != JOURNAL_VALID)
        status = identify_without_header(survey, folder, journal);
    closedir(folder);
    return status;
}

static trace_status identify_run(struct run_survey *survey)
{
    const struct team *team = survey->team;
    struct journal journal = {0};
    trace_status status = TRACE_OK;
    if (survey->source == JOURNALS_OF_THIS_JOB)
        status = journal_identify(survey->journals, team->member, &journal);
    else if (team->member == 0)
        status = identify_in_folder(survey, &journal);
    TRACE_TRY(team_agree(team, status));
    uint64_t first = journal.state == JOURNAL_VALID ? team->member : team->size;
    team_reduce(team, &first, 1, TEAM_MIN);
    if (first == team->size)
        return trace_fail("%s holds no journal that can be read", survey->journals);
    if (team->size > 1)
        team->broadcast(team, first, &journal.header, sizeof journal.header);
    survey->header = journal.header;
    survey->id = journal.header.run;
    survey->ranks = journal.header.ranks;
    if (survey->ranks > JOURNAL_MAX_RANKS)
        return trace_fail("the run in %s has %u ranks, and the limit is %d", survey->directory,
                          survey->ranks, JOURNAL_MAX_RANKS);
    return TRACE_OK;
}

struct rank_reading {
    const struct run_survey *survey;
    atomic_bool any_alive;
};

static trace_status read_rank(struct recorded_rank *rank, void *context)
{
    struct rank_reading *reading = context;
    const struct run_survey *survey = reading->survey;
    TRACE_TRY(recorded_rank_read(rank, survey->journals, &survey->header));
    if (survey->source == JOURNALS_IN_FOLDER && rank->end != RANK_MISSING)
        TRACE_TRY(recorded_rank_check_alive(rank, &reading->any_alive));
    return recorded_rank_define_process_end(rank);
}

static trace_status read_own_ranks(struct run_survey *survey, struct unified_defs *unified,
                                   struct clocks *clocks)
{
    const struct team *team = survey->team;
    uint32_t first = team_first_rank(team, survey->ranks, team->member);
    uint32_t end = team_first_rank(team, survey->ranks, team->member + 1);
    TRACE_TRY(array_reserve(&survey->own, end - first));
    for (uint32_t number = first; number < end; number++)
        survey->own.items[survey->own.count++] =
            (struct recorded_rank){.number = number,
                                   .journal = {.file.descriptor = -1, .live_file.descriptor = -1},
                                   .defs = {.rank = number,
                                            .ranks = survey->ranks,
                                            .unified = unified,
                                            .known_functions = &survey->functions,
                                            .budget = &survey->budget,
                                            .corrected_keys = survey->corrected_keys}};
    TRACE_TRY(survey_for_each_rank(survey, survey->threads, "checking the journals", read_rank,
                                   &(struct rank_reading){.survey = survey}));
    for (size_t i = 0; i < survey->own.count; i++)
        if (survey->own.items[i].end != RANK_MISSING)
            TRACE_TRY(clocks_add(clocks, &survey->own.items[i].measured));
    return TRACE_OK;
}

void survey_apply_clocks(struct run_survey *survey, const struct clocks *clocks)
{
    survey->last_time = 0;
    for (size_t i = 0; i < survey->own.count; i++) {
        struct recorded_rank *rank = &survey->own.items[i];
        if (rank->end == RANK_MISSING)
            continue;
        rank->domain = map_get(&clocks->domains.indexes, rank->measured.domain);
        rank->clock = clocks->domains.items[rank->domain].conversion;
        if (rank->last_tick)
            survey->last_time =
                later(survey->last_time, clock_to_ns(&rank->clock, rank->last_tick));
    }
    team_reduce(survey->team, &survey->last_time, 1, TEAM_MAX);
}

void survey_update_totals(struct run_survey *survey)
{
    struct survey_totals *totals = &survey->totals;
    *totals = (struct survey_totals){0};
    for (size_t i = 0; i < survey->own.count; i++) {
        const struct recorded_rank *rank = &survey->own.items[i];
        const struct journal *journal = &rank->journal;
        totals->journal_bytes += journal->file_size;
        totals->finalized += rank->end == RANK_FINALIZED;
        totals->running += rank->alive;
        totals->damaged += rank_is_damaged(rank);
        totals->with_gaps += rank_has_gaps(rank);
        totals->lost_definitions += rank_lost_definitions(rank);
        totals->joins_overlap += rank->joins_overlap;
        totals->needs_matching += rank->needs_matching;
        totals->further_threads += rank->threads.count - 1;
        for (size_t k = 0; k < journal->streams.count; k++) {
            const struct journal_stream *stream = &journal->streams.items[k];
            totals->sample_streams += stream->kind == JOURNAL_STREAM_SAMPLES;
            totals->stretches += stream->kind == JOURNAL_STREAM_CALLS ? stream->stretches.count : 0;
        }
    }
    team_reduce(survey->team, (uint64_t *)totals, sizeof *totals / sizeof(uint64_t), TEAM_SUM);
}

static trace_status list_functions(struct recorded_rank *rank, void *functions)
{
    return known_functions_read(functions, &rank->journal);
}

static trace_status share_functions(struct run_survey *survey)
{
    TRACE_TRY(team_agree(
        survey->team, survey_for_each_rank(survey, 1, NULL, list_functions, &survey->functions)));
    return known_functions_share(&survey->functions, survey->team);
}

trace_status survey_read(struct run_survey *survey, struct unified_defs *unified,
                         struct clocks *clocks)
{
    TRACE_TRY(identify_run(survey));
    survey->budget = budget_make(survey->source == JOURNALS_OF_THIS_JOB, survey->ranks);
    TRACE_TRY(team_agree(survey->team, read_own_ranks(survey, unified, clocks)));
    TRACE_TRY(clocks_agree(clocks, survey->team));
    survey_apply_clocks(survey, clocks);
    survey_update_totals(survey);
    return survey->totals.lost_definitions ? share_functions(survey) : TRACE_OK;
}

void survey_free(struct run_survey *survey)
{
    for (size_t i = 0; i < survey->own.count; i++)
        recorded_rank_free(&survey->own.items[i]);
    array_free(&survey->own);
    known_functions_free(&survey->functions);
}
