/*
 * The part of digest.h that makes one. It converts each time as the merge does, so the sums are
 * those of the analysis, but for what the merge corrects between hosts' clocks.
 */
#include <string.h>

#include "trace/base/order.h"
#include "trace/folder/digest.h"
#include "trace/merge/merger.h"
#include "trace/rules/functions.h"

static const char *const text_properties[DIGEST_TEXTS] = {PROPERTY_USER, PROPERTY_COMMAND,
                                                          PROPERTY_SLURM_JOB, PROPERTY_START_TIME};

enum call_role { ROLE_UNKNOWN, ROLE_INIT, ROLE_FINALIZE, ROLE_SESSION, ROLE_OTHER };

/* What a thread's calls add up to. */
struct thread_sums {
    struct recorded_rank *rank;
    struct journal_cursor cursor;
    enum { BEFORE_INIT, IN_INIT, IN_RUN, AFTER_RUN } stage;
    uint64_t begin, end, mpi;
    uint64_t entered; /* the outermost call */
    uint32_t depth;   /* that call, and all that is open in it */
    bool has_calls, needs_analysis;
};

struct job_sums {
    uint64_t begin;
    struct {
        uint64_t end, last_node, needs_analysis, lacks_threads;
    } most;
    uint64_t compute;
};

static enum call_role find_role(struct local_defs *defs, uint32_t function)
{
    uint32_t region;
    if (local_find_region(defs, JOURNAL_FUNCTION, function, &region) != TRACE_OK)
        return ROLE_UNKNOWN;
    struct function_traits found =
        function_traits(unified_at(defs->unified, defs->tables[TABLE_REGIONS].items[region])->data);
    return found.traits & TRAIT_SESSION    ? ROLE_SESSION
           : found.group == GROUP_INIT     ? ROLE_INIT
           : found.group == GROUP_FINALIZE ? ROLE_FINALIZE
                                           : ROLE_OTHER;
}

static uint64_t now(const struct thread_sums *sums)
{
    return clock_to_ns(&sums->rank->clock, sums->cursor.position.time);
}

static void enter_call(struct thread_sums *sums, struct journal_record *record)
{
    if (!record->memo[0])
        record->memo[0] = find_role(&sums->rank->defs, record->fields[0]);
    enum call_role role = record->memo[0];
    if (!sums->depth)
        sums->entered = now(sums);
    if (role == ROLE_INIT && sums->stage == BEFORE_INIT && !sums->depth) {
        sums->stage = IN_INIT;
    } else if (role == ROLE_FINALIZE && sums->stage == IN_RUN && !sums->depth) {
        sums->stage = AFTER_RUN;
        sums->end = sums->entered;
    } else if (role != ROLE_OTHER) {
        sums->needs_analysis = true;
    }
    sums->depth++;
    sums->has_calls = true;
}

static void leave_outermost_call(struct thread_sums *sums)
{
    if (sums->stage == IN_RUN) {
        sums->mpi += now(sums) - sums->entered;
    } else if (sums->stage == IN_INIT) {
        sums->stage = IN_RUN;
        sums->begin = now(sums);
    }
}

static void take_record(struct thread_sums *sums, struct journal_record *record)
{
    if (record->kind == JOURNAL_ENTER)
        enter_call(sums, record);
    else if (record->kind == JOURNAL_PAUSE || journal_is_openmp(record->kind))
        sums->needs_analysis = true;
    else if (sums->depth && journal_opens_frame(record->kind))
        sums->depth++;
}

static void take_stretch(struct thread_sums *sums)
{
    const struct clock_conversion *clock = &sums->rank->clock;
    struct passed_stretch *passed = NULL;
    if (stretch_read(&sums->cursor, &passed) == TRACE_OK) {
        const struct totals_stretch *stretch = &passed->sums;
        uint64_t length = clock_to_ns(clock, stretch->end) - clock_to_ns(clock, stretch->begin);
        sums->mpi += sums->stage == IN_RUN ? clock_ns_in(clock, stretch->mpi, length) : 0;
        sums->has_calls |= stretch->calls || stretch->mpi;
        sums->needs_analysis |=
            sums->depth || stretch->unrecorded || stretch->pauses || stretch->losses;
    } else {
        sums->needs_analysis = true;
    }
    stretch_free(passed);
}

static void note_row(void *context, enum totals_kind kind, const uint64_t *key, size_t keys,
                     const uint64_t *values)
{
    (void)key, (void)keys, (void)values;
    ((struct thread_sums *)context)->needs_analysis |= kind == TOTALS_CONSTRUCT;
}

/* All of a thread's OpenMP may lie in its stretches. */
static void check_totals(struct thread_sums *sums)
{
    const struct journal_stream *stream = sums->cursor.stream;
    byte_array bytes = {0};
    if (stream && stream->stretches.count &&
        (journal_read_bytes(&sums->rank->journal, stream, stream->totals, &bytes) != TRACE_OK ||
         !totals_read(&(struct totals_reader){.context = sums, .row = note_row}, span_of(&bytes))))
        sums->needs_analysis = true;
    array_free(&bytes);
}

/* A walker would take three times as long, and only mends what rules out a digest anyway. */
static struct thread_sums add_up_thread(struct recorded_rank *rank, uint32_t thread)
{
    struct thread_sums sums = {.rank = rank};
    struct journal_record *record;
    journal_cursor_start(&sums.cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_CALLS, thread));
    check_totals(&sums);
    for (enum journal_step step;
         !sums.needs_analysis &&
         (step = journal_next(&sums.cursor, &record)) != JOURNAL_STEP_END;) {
        if (step == JOURNAL_STEP_RECORD) {
            if (record->kind < JOURNAL_FIRST_UNTIMED)
                take_record(&sums, record);
        } else if (step == JOURNAL_STEP_LEAVE) {
            if (sums.depth && --sums.depth == 0)
                leave_outermost_call(&sums);
        } else if (step == JOURNAL_STEP_TOTALLED) {
            take_stretch(&sums);
        } else {
            sums.needs_analysis = true;
        }
    }
    sums.needs_analysis |= sums.depth || sums.cursor.malformed;
    sums.needs_analysis |= journal_cursor_finish(&sums.cursor) != TRACE_OK;
    return sums;
}

static trace_status add_rank(struct recorded_rank *rank, void *context)
{
    struct job_sums *job = context;
    struct thread_sums first = add_up_thread(rank, 0);
    bool is_plain = first.stage == AFTER_RUN && !first.needs_analysis;
    for (size_t i = 1; i < rank->threads.count && is_plain; i++) {
        struct thread_sums further = add_up_thread(rank, rank->threads.items[i].number);
        is_plain = !further.has_calls && !further.needs_analysis;
    }
    job->most.needs_analysis |= !is_plain || rank_is_damaged(rank);
    job->most.last_node = later(job->most.last_node, rank->journal.file.node);
    job->most.end = later(job->most.end, first.end);
    job->begin = earlier(job->begin, first.begin);
    job->compute += first.end - first.begin - first.mpi;
    return TRACE_OK;
}

/* Returns the value of one that the whole job has, or that some rank has for itself; or NULL. */
static const char *find_property(const struct unified_defs *unified, const char *name, bool of_job)
{
    for (uint32_t i = 0; i < unified->origins.count; i++) {
        const struct unified_def *entry = unified_at(unified, i);
        if (entry->kind == UNIFIED_PROPERTY && (entry->fields[0] == UNIFIED_WHOLE_JOB) == of_job &&
            strcmp(entry->data, name) == 0)
            return entry->data + earlier(strlen(name) + 1, entry->size);
    }
    return NULL;
}

static bool copy_texts(const struct unified_defs *unified, struct digest *digest)
{
    for (enum digest_text i = 0; i < DIGEST_TEXTS; i++) {
        const char *value = find_property(unified, text_properties[i], true);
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
        find_property(&merger->unified, PROPERTY_COMMAND, false))
        sums.most.needs_analysis = true;
    sums.most.lacks_threads = !!find_property(&merger->unified, PROPERTY_OPENMP_UNRECORDED, false);
    team_reduce(team, (uint64_t *)&sums.most, sizeof sums.most / sizeof(uint64_t), TEAM_MAX);
    if (sums.most.needs_analysis)
        return false;
    team_reduce(team, &sums.begin, 1, TEAM_MIN);
    team_reduce(team, &sums.compute, 1, TEAM_SUM);
    digest->figures =
        (struct digest_figures){sums.most.end - sums.begin, sums.compute, survey->ranks,
                                sums.most.last_node + 1, .threads = !sums.most.lacks_threads};
    return team->member == 0 && copy_texts(&merger->unified, digest);
}
