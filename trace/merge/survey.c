/* The first step of a merge: which run a folder holds, how its ranks ended, and what is lost. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/files.h"
#include "trace/merge/run.h"
#include "trace/merge/sites.h"

/* Heartbeats are up to a second apart. */
static const int64_t HEARTBEAT_PATIENCE_NS = 2500000000;

enum { FILES_PER_THREAD = 8, FILES_RESERVED = 32 };

struct rank_batch {
    struct run *run;
    const char *stage;
    rank_job *job;
    void *context;
    atomic_size_t done;
};

static trace_status do_rank_job(void *context, size_t index, unsigned worker)
{
    (void)worker;
    struct rank_batch *batch = context;
    struct run *run = batch->run;
    struct rank *rank = &run->own.items[index];
    trace_status status = journal_open_files(&rank->journal);
    if (status == TRACE_OK)
        status = batch->job(run, rank, batch->context);
    journal_close_files(&rank->journal);
    if (run->driver.progress && batch->stage)
        run->driver.progress(batch->stage, ++batch->done, run->own.count);
    return status;
}

unsigned run_usable_threads(const struct merge_driver *driver)
{
    unsigned threads = driver->threads;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        files.rlim_cur < FILES_RESERVED + (rlim_t)threads * FILES_PER_THREAD)
        threads = files.rlim_cur > FILES_RESERVED
                      ? (files.rlim_cur - FILES_RESERVED) / FILES_PER_THREAD
                      : 1;
    return threads ? threads : 1;
}

trace_status run_for_each_rank(struct run *run, const char *stage, rank_job *job, void *context)
{
    struct rank_batch batch = {.run = run, .stage = stage, .job = job, .context = context};
    return workers_run(run_usable_threads(&run->driver), run->own.count, do_rank_job, &batch);
}

/* The run is that of the lowest rank whose journal is sound. */
static trace_status identify_in_folder(const struct run *run, struct journal *journal)
{
    DIR *folder = opendir(run->journals);
    if (!folder)
        return trace_fail("cannot read %s: %s", run->journals, strerror(errno));
    trace_status status = journal_identify(run->journals, 0, journal);
    uint32_t rank;
    for (const struct dirent *file; status == TRACE_OK &&
                                    (journal->state != JOURNAL_SOUND || journal->rank > 0) &&
                                    (file = readdir(folder));) {
        struct journal other;
        if (!journal_parse_name(file->d_name, JOURNAL_SUFFIX, &rank) ||
            (journal->state == JOURNAL_SOUND && rank > journal->rank))
            continue;
        status = journal_identify(run->journals, rank, &other);
        if (other.state == JOURNAL_SOUND)
            *journal = other;
    }
    closedir(folder);
    return status;
}

static trace_status identify_run(struct run *run)
{
    const struct team *team = run->driver.team;
    struct journal journal = {0};
    trace_status status = TRACE_OK;
    if (run->origin == RUN_IN_JOB)
        status = journal_identify(run->journals, team->member, &journal);
    else if (team->member == 0)
        status = identify_in_folder(run, &journal);
    TRACE_TRY(team_agree(team, status));
    uint64_t first = journal.state == JOURNAL_SOUND ? team->member : team->size;
    team_reduce(team, &first, 1, TEAM_MIN);
    if (first == team->size)
        return trace_fail("%s holds no journal that can be read", run->journals);
    if (team->size > 1)
        team->broadcast(team, first, &journal.header, sizeof journal.header);
    run->id = journal.header.run;
    run->ranks = journal.header.ranks;
    if (run->ranks > JOURNAL_MAX_RANKS)
        return trace_fail("the run in %s has %u ranks, and the limit is %d", run->directory,
                          run->ranks, JOURNAL_MAX_RANKS);
    return TRACE_OK;
}

/* Finds when a stream was last written to, and takes the clock readings of its last block. */
static trace_status read_tail(struct rank *rank, const struct journal_stream *stream)
{
    struct journal_cursor cursor;
    struct journal_record *record;
    journal_cursor_start(&cursor, &rank->journal, stream);
    cursor.position.next_block = stream->blocks.count - 1;
    for (enum journal_step step; (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD && record->kind == JOURNAL_CLOCK)
            clock_add_reading(
                &rank->clock,
                (struct clock_reading){cursor.position.time, record->fields[0], record->fields[1]});
    const struct journal_slot *slot = stream->slot;
    uint64_t ticks[] = {cursor.position.time, slot && slot->polls ? slot->polls_end : 0,
                        slot && slot->polls ? slot->poll_begin : 0};
    for (size_t i = 0; i < COUNT_OF(ticks); i++)
        if (ticks[i] > rank->last_tick)
            rank->last_tick = ticks[i];
    rank->malformed |= cursor.malformed;
    return journal_cursor_finish(&cursor);
}

static int64_t heartbeat_age(const struct rank *rank)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec - rank->clock.last.realtime;
}

/* Whether a rank's journal grows during one pause between heartbeats. */
static trace_status watch_heartbeat(const struct rank *rank, int64_t age, bool *beats)
{
    *beats = false;
    for (int64_t waited = age > 0 ? age : 0; waited < HEARTBEAT_PATIENCE_NS && !*beats;) {
        const struct timespec nap = {0, 250000000};
        nanosleep(&nap, NULL);
        waited += nap.tv_nsec;
        struct rank again = {0};
        trace_status status = journal_survey(rank->journal.folder, rank->number, &again.journal);
        const struct journal_stream *monitor =
            journal_find_stream(&again.journal, JOURNAL_STREAM_MONITOR, 0);
        if (status == TRACE_OK && monitor)
            status = read_tail(&again, monitor);
        *beats = again.clock.last.ticks > rank->clock.last.ticks;
        journal_close_files(&again.journal);
        rank_release(&again);
        TRACE_TRY(status);
    }
    return TRACE_OK;
}

/* A lock is proof of life. Another host's lock may be invisible, so there the heartbeat decides. */
static trace_status check_for_life(struct run *run, struct rank *rank)
{
    const struct journal *journal = &rank->journal;
    char host[sizeof journal->header.host] = "";
    gethostname(host, sizeof host - 1);
    bool alive = journal->lock == JOURNAL_LOCKED;
    int64_t age = heartbeat_age(rank);
    if (!alive && rank->end == RANK_KILLED && age > -HEARTBEAT_PATIENCE_NS &&
        age < HEARTBEAT_PATIENCE_NS &&
        (journal->lock == JOURNAL_LOCK_UNKNOWN || strcmp(host, journal->header.host) != 0)) {
        alive = run->seen_running;
        if (!alive)
            TRACE_TRY(watch_heartbeat(rank, age, &alive));
    }
    rank->alive = alive;
    if (alive)
        run->seen_running = true;
    if (alive && rank->end == RANK_KILLED)
        rank->end = RANK_RUNNING;
    return TRACE_OK;
}

static trace_status list_threads(struct rank *rank)
{
    TRACE_TRY(array_push(&rank->threads, 0));
    for (size_t i = 0; i < rank->journal.streams.count; i++) {
        const struct journal_stream *stream = &rank->journal.streams.items[i];
        if ((stream->kind == JOURNAL_STREAM_CALLS || stream->kind == JOURNAL_STREAM_SAMPLES) &&
            stream->thread != rank->threads.items[rank->threads.count - 1])
            TRACE_TRY(array_push(&rank->threads, stream->thread));
    }
    return array_reserve(&rank->event_counts, rank->threads.count);
}

static trace_status survey_rank(struct run *run, struct rank *rank, void *context)
{
    (void)context;
    struct journal *journal = &rank->journal;
    TRACE_TRY(journal_survey(run->journals, rank->number, journal));
    rank->foreign = journal->state == JOURNAL_SOUND &&
                    (journal->header.run != run->id || journal->header.ranks != run->ranks);
    if (rank->foreign) {
        journal_free(journal);
        journal->state = JOURNAL_UNREADABLE;
        journal->damaged_bytes = 0;
    }
    rank->end = journal->state == JOURNAL_SOUND ? RANK_KILLED : RANK_MISSING;
    rank->clock = (struct clock_evidence){.domain = journal->header.clock_domain,
                                          .ticks_per_second = journal->header.ticks_per_second};
    TRACE_TRY(rank_read_definitions(rank));
    for (size_t i = 0; i < journal->streams.count; i++)
        if (journal->streams.items[i].kind != JOURNAL_STREAM_DEFINITIONS)
            TRACE_TRY(read_tail(rank, &journal->streams.items[i]));
    if (run->origin == RUN_IN_FOLDER && rank->end != RANK_MISSING)
        TRACE_TRY(check_for_life(run, rank));
    return list_threads(rank);
}

static trace_status survey_own_ranks(struct run *run)
{
    const struct team *team = run->driver.team;
    uint32_t first = team_first_rank(team, run->ranks, team->member);
    uint32_t end = team_first_rank(team, run->ranks, team->member + 1);
    TRACE_TRY(array_reserve(&run->own, end - first));
    for (uint32_t number = first; number < end; number++)
        run->own.items[run->own.count++] = (struct rank){.number = number,
                                                         .ranks = run->ranks,
                                                         .catalog = &run->catalog,
                                                         .journal = {.file = -1, .live_file = -1}};
    TRACE_TRY(run_for_each_rank(run, "checking the journals", survey_rank, NULL));
    for (size_t i = 0; i < run->own.count; i++)
        if (run->own.items[i].end != RANK_MISSING)
            TRACE_TRY(clocks_add(&run->clocks, &run->own.items[i].clock));
    return TRACE_OK;
}

void run_total(struct run *run)
{
    struct run_totals *totals = &run->totals;
    *totals = (struct run_totals){0};
    run->last_moment = 0;
    for (struct rank *rank = run->own.items; rank != run->own.items + run->own.count; rank++) {
        totals->journal_bytes += rank->journal.file_size;
        totals->finalized += rank->end == RANK_FINALIZED;
        totals->running += rank->alive;
        totals->missing += rank->end == RANK_MISSING;
        totals->damaged += rank->malformed || rank->journal.damaged_bytes || rank_lost_blocks(rank);
        totals->with_holes += rank_has_holes(rank);
        totals->further_threads += rank->threads.count - 1;
        for (size_t i = 0; i < rank->journal.streams.count; i++)
            totals->sample_streams += rank->journal.streams.items[i].kind == JOURNAL_STREAM_SAMPLES;
        if (rank->end == RANK_MISSING)
            continue;
        rank->domain = map_get(&run->clocks.numbers, rank->clock.domain);
        rank->line = run->clocks.domains.items[rank->domain].line;
        if (rank->last_tick && clock_to_ns(&rank->line, rank->last_tick) > run->last_moment)
            run->last_moment = clock_to_ns(&rank->line, rank->last_tick);
    }
    team_reduce(run->driver.team, (uint64_t *)totals, sizeof *totals / sizeof(uint64_t), TEAM_SUM);
    team_reduce(run->driver.team, &run->last_moment, 1, TEAM_MAX);
}

/* Threads other than the first get the ids after the ranks', in the order of the ranks. */
static trace_status number_locations(struct run *run)
{
    const struct team *team = run->driver.team;
    uint64_t next = run->ranks;
    if (run->totals.further_threads == 0)
        return TRACE_OK;
    uint64_t *counts = calloc(team->size, sizeof *counts);
    trace_status status = team_agree(team, counts ? TRACE_OK : trace_no_memory());
    if (status == TRACE_OK && counts) {
        for (size_t i = 0; i < run->own.count; i++)
            counts[team->member] += run->own.items[i].threads.count - 1;
        team_reduce(team, counts, team->size, TEAM_SUM);
        for (uint32_t member = 0; member < team->member; member++)
            next += counts[member];
    }
    for (size_t i = 0; i < run->own.count; i++) {
        run->own.items[i].second_location = next;
        next += run->own.items[i].threads.count - 1;
    }
    free(counts);
    return status;
}

/* Journals that came out of a pack have their source lines with them, and no living writer. */
static trace_status load_places(struct run *run)
{
    char path[PATH_MAX];
    if (access(file_join(path, run->journals, RUN_PLACES_FILE), F_OK) != 0)
        return TRACE_OK;
    run->origin = RUN_UNPACKED;
    if (run->driver.team->member != 0)
        return TRACE_OK;
    byte_array bytes = {0};
    trace_status status = file_read_whole(path, &bytes);
    if (status == TRACE_OK)
        status = places_load(&run->places, (struct span){bytes.items, bytes.items + bytes.count});
    array_free(&bytes);
    return status;
}

trace_status run_survey(struct run *run, const char *directory, enum run_origin origin,
                        const struct merge_driver *driver)
{
    *run = (struct run){.driver = *driver, .origin = origin};
    catalog_start(&run->catalog);
    snprintf(run->directory, sizeof run->directory, "%s", directory);
    file_join(run->journals, directory, JOURNAL_FOLDER);
    TRACE_TRY(identify_run(run));
    if (origin != RUN_IN_JOB)
        TRACE_TRY(team_agree(driver->team, load_places(run)));
    TRACE_TRY(team_agree(driver->team, survey_own_ranks(run)));
    TRACE_TRY(clocks_agree(&run->clocks, driver->team));
    run_total(run);
    return number_locations(run);
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->own.count; i++)
        rank_release(&run->own.items[i]);
    array_free(&run->own);
    catalog_release(&run->catalog);
    clocks_free(&run->clocks);
    places_release(&run->places);
    store_free(&run->nodes);
    pool_free(&run->notes);
}
