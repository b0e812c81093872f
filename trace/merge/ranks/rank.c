#include "trace/merge/ranks/rank.h"

#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "trace/base/order.h"

/* Heartbeats, the CLOCK records of the monitor's stream, are up to a second apart. */
static const int64_t HEARTBEAT_TIMEOUT_NS = 2500000000;

_Static_assert((int)RANK_FINALIZED == JOURNAL_END_FINALIZED &&
                   (int)RANK_EXITED == JOURNAL_END_EXITED &&
                   (int)RANK_ABORTED == JOURNAL_END_ABORTED &&
                   (int)RANK_STOPPED == JOURNAL_END_STOPPED,
               "an END record holds a rank_end");

/* Whether a further END record would replace it. */
static bool is_provisional(enum rank_end end)
{
    return end == RANK_KILLED || end == RANK_EXITED;
}

static void take_other_record(void *context, const struct journal_record *record, uint64_t tick)
{
    struct recorded_rank *rank = context;
    const uint64_t *fields = record->fields;
    if (record->kind == JOURNAL_CLOCK) {
        clock_add_record(&rank->measured, (struct clock_record){tick, fields[0], fields[1]});
    } else if (record->kind == JOURNAL_SYNC) {
        clock_add_sync(&rank->measured, (struct clock_sync){fields[0], fields[1], fields[2]});
    } else if (record->kind == JOURNAL_COMM_JOIN) {
        rank->joins_overlap |= fields[6] != 0;
    } else if (record->kind == JOURNAL_OPEN_RECEIVES) {
        rank->needs_matching = true;
    } else if (record->kind == JOURNAL_END && fields[0] <= JOURNAL_END_STOPPED) {
        if (is_provisional(rank->end)) {
            rank->end = (enum rank_end)fields[0];
            rank->end_code = fields[1];
            rank->stop_tick = tick;
        }
        if (is_provisional(rank->process_end) && fields[0] != JOURNAL_END_STOPPED)
            rank->process_end = (enum rank_end)fields[0];
    }
}

/* Finds when a stream was last written to, and takes the CLOCK records of its last block. */
static trace_status read_tail(struct recorded_rank *rank, const struct journal_stream *stream)
{
    struct journal_cursor cursor;
    struct journal_record *record;
    journal_cursor_start(&cursor, &rank->journal, stream);
    cursor.position.next_block = stream->blocks.count - 1;
    for (enum journal_step step; (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD && record->kind == JOURNAL_CLOCK)
            take_other_record(rank, record, cursor.position.time);
    const struct journal_slot *slot = stream->slot;
    rank->last_tick = later(rank->last_tick, cursor.position.time);
    if (slot && slot->polls)
        rank->last_tick = later(rank->last_tick, later(slot->polls_end, slot->poll_begin));
    rank->malformed |= cursor.malformed;
    return journal_cursor_finish(&cursor);
}

static trace_status list_threads(struct recorded_rank *rank)
{
    TRACE_TRY(array_push(&rank->threads, (struct recorded_thread){.number = 0}));
    for (size_t i = 0; i < rank->journal.streams.count; i++) {
        const struct journal_stream *stream = &rank->journal.streams.items[i];
        if (journal_stream_is_of_thread(stream) &&
            stream->thread != rank->threads.items[rank->threads.count - 1].number)
            TRACE_TRY(
                array_push(&rank->threads, (struct recorded_thread){.number = stream->thread}));
    }
    return TRACE_OK;
}

size_t rank_find_thread(const struct recorded_rank *rank, uint64_t number)
{
    const struct recorded_thread *found =
        bsearch(&(uint32_t){earlier(number, UINT32_MAX)}, rank->threads.items, rank->threads.count,
                sizeof *found, compare_indexes);
    return found ? (size_t)(found - rank->threads.items) : rank->threads.count;
}

/* The host and its clock are kept only where another header confirms them. */
static void mend_header(struct journal *journal, const struct journal_header *run)
{
    struct journal_header found = journal->header, *header = &journal->header;
    *header = *run;
    header->rank = journal->rank;
    if (found.clock_domain && found.clock_domain == run->clock_domain)
        return;
    /* A garbled domain is a new one, which its own synchronisations relate to the others. */
    header->clock_domain = found.run == run->run && found.clock_domain
                               ? found.clock_domain
                               : hash_combine(run->run, journal->rank);
    if (strcmp(found.host, run->host) != 0)
        header->host[0] = '\0';
}

/* A rank that could not write its live file could not say how it ended, either. */
static void take_live_error(struct recorded_rank *rank)
{
    if (rank->end == RANK_KILLED) {
        rank->end = RANK_STOPPED;
        rank->end_code = rank->journal.live_error;
        rank->stop_tick = rank->last_tick;
    }
    if (rank->process_end == RANK_KILLED)
        rank->process_end = rank->journal.lock == JOURNAL_LOCKED ? RANK_RUNNING : RANK_STOPPED;
}

trace_status recorded_rank_read(struct recorded_rank *rank, const char *folder,
                                const struct journal_header *run)
{
    struct journal *journal = &rank->journal;
    TRACE_TRY(journal_scan(folder, rank->number, journal));
    if (journal->state == JOURNAL_VALID && journal->has_damaged_header)
        mend_header(journal, run);
    rank->foreign = journal->state == JOURNAL_VALID &&
                    (journal->header.run != run->run || journal->header.ranks != rank->defs.ranks);
    if (rank->foreign) {
        journal_free(journal);
        journal->state = JOURNAL_UNREADABLE;
        journal->damaged_bytes = 0;
    }
    rank->end = rank->process_end = journal->state == JOURNAL_VALID ? RANK_KILLED : RANK_MISSING;
    rank->measured =
        (struct clock_measurements){.domain = journal->header.clock_domain,
                                    .ticks_per_second = journal->header.ticks_per_second};
    TRACE_TRY(local_read(&rank->defs, journal, take_other_record, rank, &rank->last_tick));
    for (size_t i = 0; i < journal->streams.count; i++)
        if (journal->streams.items[i].kind != JOURNAL_STREAM_DEFINITIONS)
            TRACE_TRY(read_tail(rank, &journal->streams.items[i]));
    if (journal->live_error)
        take_live_error(rank);
    return list_threads(rank);
}

static void ignore_record(void *context, const struct journal_record *record, uint64_t tick)
{
    (void)context, (void)record, (void)tick;
}

trace_status recorded_rank_redefine(struct recorded_rank *rank)
{
    uint64_t last_tick;
    TRACE_TRY(local_read(&rank->defs, &rank->journal, ignore_record, NULL, &last_tick));
    return recorded_rank_define_process_end(rank);
}

static int64_t heartbeat_age(const struct recorded_rank *rank)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec - rank->measured.last.realtime;
}

/* Whether a rank's journal grows during one pause between heartbeats. */
static trace_status watch_heartbeat(const struct recorded_rank *rank, int64_t age, bool *beats)
{
    *beats = false;
    for (int64_t waited = age > 0 ? age : 0; waited < HEARTBEAT_TIMEOUT_NS && !*beats;) {
        const struct timespec interval = {0, 250000000};
        nanosleep(&interval, NULL);
        waited += interval.tv_nsec;
        struct recorded_rank again = {0};
        trace_status status = journal_scan(rank->journal.folder, rank->number, &again.journal);
        const struct journal_stream *monitor =
            journal_find_stream(&again.journal, JOURNAL_STREAM_MONITOR, 0);
        if (status == TRACE_OK && monitor)
            status = read_tail(&again, monitor);
        *beats = again.measured.last.ticks > rank->measured.last.ticks;
        journal_close_files(&again.journal);
        recorded_rank_free(&again);
        TRACE_TRY(status);
    }
    return TRACE_OK;
}

/* A live process locks its journal. Another host's lock may not show, so its heartbeat decides. */
trace_status recorded_rank_check_alive(struct recorded_rank *rank, atomic_bool *any_alive)
{
    const struct journal *journal = &rank->journal;
    char host[sizeof journal->header.host] = "";
    gethostname(host, sizeof host - 1);
    bool alive = journal->lock == JOURNAL_LOCKED;
    int64_t age = heartbeat_age(rank);
    if (!alive && rank->process_end == RANK_KILLED && age > -HEARTBEAT_TIMEOUT_NS &&
        age < HEARTBEAT_TIMEOUT_NS &&
        (journal->lock == JOURNAL_LOCK_UNKNOWN || strcmp(host, journal->header.host) != 0)) {
        alive = *any_alive;
        if (!alive)
            TRACE_TRY(watch_heartbeat(rank, age, &alive));
    }
    rank->alive = alive;
    if (alive)
        *any_alive = true;
    if (alive && rank->end == RANK_KILLED)
        rank->end = RANK_RUNNING;
    if (alive && rank->process_end == RANK_KILLED)
        rank->process_end = RANK_RUNNING;
    return TRACE_OK;
}

trace_status recorded_rank_define_process_end(struct recorded_rank *rank)
{
    if (rank->end != RANK_STOPPED)
        return TRACE_OK;
    char text[64];
    int size = snprintf(text, sizeof text, PROPERTY_PROCESS_END "%c%s", '\0',
                        rank_end_names[rank->process_end]);
    struct unified_def head = {UNIFIED_PROPERTY, size, {rank->number}};
    return local_define(&rank->defs, &head, text, NULL);
}

bool rank_lost_tail(const struct recorded_rank *rank, const struct journal_stream *stream)
{
    if (stream && stream->slot)
        return false;
    /* Every stream of a rank that never closed its journal ends in a slot. */
    return rank->journal.damaged_bytes || rank->end == RANK_KILLED ||
           (stream && stream->blocks.items[stream->blocks.count - 1].cut);
}

/*
 * A thread loses records before the rank stops only if its slot is full. A slot's size is not
 * recorded, but is a power of two.
 */
bool rank_kept_until_stop(const struct recorded_rank *rank, const struct journal_stream *stream)
{
    enum { SMALLEST_SLOT = 8192, NEARLY_FULL = 512 };
    if (rank->end != RANK_STOPPED || !stream || !stream->slot)
        return false;
    size_t used = sizeof *stream->slot + stream->blocks.items[stream->blocks.count - 1].size;
    size_t size = SMALLEST_SLOT;
    while (size < used)
        size *= 2;
    return size - used > NEARLY_FULL;
}

bool rank_lost_any_tail(const struct recorded_rank *rank)
{
    const struct journal *journal = &rank->journal;
    bool lost = rank_lost_tail(rank, journal_find_stream(journal, JOURNAL_STREAM_DEFINITIONS, 0));
    for (size_t i = 0; i < rank->threads.count && !lost; i++) {
        uint32_t thread = rank->threads.items[i].number;
        const struct journal_stream *calls =
            journal_find_stream(journal, JOURNAL_STREAM_CALLS, thread);
        lost = (calls || thread == 0) && rank_lost_tail(rank, calls);
    }
    return lost;
}

bool rank_lost_definitions(const struct recorded_rank *rank)
{
    const struct journal_stream *stream =
        journal_find_stream(&rank->journal, JOURNAL_STREAM_DEFINITIONS, 0);
    return rank->defs.malformed || (stream && stream->lost_blocks) ||
           (rank->end != RANK_FINALIZED && rank_lost_tail(rank, stream));
}

bool rank_is_damaged(const struct recorded_rank *rank)
{
    const struct journal *journal = &rank->journal;
    return rank_is_malformed(rank) || journal->damaged_bytes || journal->has_damaged_header ||
           rank_lost_blocks(rank) || rank_lost_any_tail(rank);
}

uint64_t rank_lost_blocks(const struct recorded_rank *rank)
{
    uint64_t lost = 0;
    for (size_t i = 0; i < rank->journal.streams.count; i++)
        lost += rank->journal.streams.items[i].lost_blocks;
    return lost;
}

bool rank_has_gaps(const struct recorded_rank *rank)
{
    for (size_t i = 0; i < rank->journal.streams.count; i++) {
        const struct journal_stream *stream = &rank->journal.streams.items[i];
        if (stream->kind == JOURNAL_STREAM_CALLS && stream->lost_blocks)
            return true;
    }
    return rank->paused || rank->defs.has_unmatchable || rank_is_malformed(rank) ||
           rank->journal.damaged_bytes || rank_lost_any_tail(rank);
}

void recorded_rank_free(struct recorded_rank *rank)
{
    journal_free(&rank->journal);
    local_free(&rank->defs);
    array_free(&rank->threads);
    map_free(&rank->channel_threads);
    rank_edges_free(&rank->edges);
}
