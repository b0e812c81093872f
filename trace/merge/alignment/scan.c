/*
 * Walks each own rank, and logs the times of its messages and collectives that cross domains. Only
 * what precedes the rank's first gap is logged: after that, its n-th send need not be the n-th
 * receive's, and a wrong pair could prove a right clock wrong.
 */
#include "trace/merge/alignment/collectives.h"
#include "trace/merge/alignment/receives.h"
#include "trace/merge/ranks/rank_walker.h"

#define SCAN_INLINE static inline __attribute__((always_inline))

struct rank_scan {
    struct alignment_pass *pass;
    struct recorded_rank *rank;
    struct rank_walker walk;
    struct receive_queue *queues; /* by thread */
    struct scanned_comm *comms;
    struct map open_collectives; /* by request: the number, and then the record's first byte */
    uint64_t *call_counts;
    bool is_logging;
    /*
     * Where the order of posting is not known, receives are logged as they complete. The n-th to
     * complete still cannot precede the n-th send.
     */
    bool logs_at_completion;
};

/* The world rank of a message's peer, or RECEIVE_IGNORED if that does not concern the clocks. */
static __attribute__((noinline)) uint32_t find_peer(const struct rank_scan *scan, uint32_t comm,
                                                    uint32_t peer)
{
    const struct unified_def *peers = scan->rank->defs.comms.items[comm].peers;
    uint32_t rank = peers ? group_rank_at(peers, peer) : scan->rank->number;
    uint32_t domain = scan->pass->domain_of[rank];
    return domain == scan->rank->domain || domain == NO_DOMAIN ? RECEIVE_IGNORED : rank;
}

/* The walker keeps a record's communicator in its first memo, and the second is ours. */
SCAN_INLINE uint32_t peer_of(const struct rank_scan *scan, struct journal_record *record,
                             uint32_t peer)
{
    if (!record->memo[1])
        record->memo[1] = 1 + find_peer(scan, record->memo[0] - 1, peer);
    return record->memo[1] - 1;
}

SCAN_INLINE void take_send(struct rank_scan *scan, struct journal_record *record, uint64_t time)
{
    const struct recorded_rank *rank = scan->rank;
    uint32_t receiver = peer_of(scan, record, record->fields[1]);
    if (receiver != RECEIVE_IGNORED)
        messages_log(
            scan->pass, LOG_SENDS, rank->number, receiver,
            message_channel(&rank->defs.comms.items[record->memo[0] - 1], record->fields[2]), time);
}

SCAN_INLINE trace_status take_receive(struct rank_scan *scan, struct journal_record *record,
                                      uint64_t request, uint64_t time)
{
    struct receive_queue *queue = &scan->queues[scan->walk.thread_index];
    const uint64_t *fields = record->fields + (record->kind == JOURNAL_IRECV_DONE);
    struct queued_receive receive = {request,   time,      record->memo[0] - 1,
                                     fields[1], fields[2], RECEIVE_OPEN};
    if (record->kind == JOURNAL_IRECV)
        return scan->logs_at_completion ? TRACE_OK : receives_add(queue, receive);
    receive.sender = peer_of(scan, record, fields[1]);
    if (record->kind == JOURNAL_RECV && !scan->logs_at_completion)
        return receives_add(queue, receive);
    struct queued_receive *posted = scan->logs_at_completion ? NULL : receives_find(queue, request);
    if (posted) {
        *posted = receive;
        receives_advance(queue);
    } else {
        receives_log(queue, &receive);
    }
    return TRACE_OK;
}

SCAN_INLINE trace_status take_message(struct rank_scan *scan, struct journal_record *record,
                                      uint64_t request, uint64_t time)
{
    if (record->kind > JOURNAL_ISEND)
        return take_receive(scan, record, request, time);
    take_send(scan, record, time);
    return TRACE_OK;
}

static uint8_t describe(struct rank_scan *scan, uint32_t comm, const uint64_t *fields)
{
    return collectives_describe(scan->pass, &scan->rank->defs.comms.items[comm], &scan->comms[comm],
                                fields);
}

SCAN_INLINE void log_part(struct rank_scan *scan, uint32_t comm, uint64_t number, uint8_t flags,
                          uint64_t begin, uint64_t end)
{
    if (flags & (PART_GIVES | PART_TAKES))
        collectives_log(scan->pass, scan->rank, comm, &scan->comms[comm], number, flags, begin,
                        end);
}

static trace_status start_collective(struct rank_scan *scan, const struct walker *walker)
{
    uint8_t flags = describe(scan, walker->handle, walker->record->fields);
    uint64_t number = scan->comms[walker->handle].collectives++;
    bool is_blocking = walker->record->kind == JOURNAL_COLLECTIVE;
    log_part(scan, walker->handle, number, is_blocking ? flags : flags & ~PART_TAKES, walker->time,
             later(walker->time, walker->frame->left));
    return is_blocking || !(flags & PART_TAKES)
               ? TRACE_OK
               : map_put(&scan->open_collectives, walker->request, number << 8 | flags);
}

static void end_collective(struct rank_scan *scan, const struct walker *walker)
{
    uint64_t open = map_take(&scan->open_collectives, walker->request);
    if (open != MAP_ABSENT && scan->comms[walker->handle].crosses_domains)
        log_part(scan, walker->handle, open >> 8, open & ~PART_GIVES, 0, walker->time);
}

/* A cancelled send stays logged. Later receives then pair with earlier sends, which proves less. */
static void cancel_request(struct rank_scan *scan, uint64_t request)
{
    struct receive_queue *queue = &scan->queues[scan->walk.thread_index];
    struct queued_receive *posted = receives_find(queue, request);
    scan->pass->is_inexact |= !posted;
    if (posted) {
        posted->sender = RECEIVE_IGNORED;
        receives_advance(queue);
    }
}

static trace_status release_receives(struct rank_scan *scan, bool all)
{
    for (size_t i = 0; i < scan->rank->threads.count; i++)
        TRACE_TRY(receives_release(&scan->queues[i], all));
    return TRACE_OK;
}

static bool is_of_other_thread(const struct walker *walker, uint64_t request)
{
    return (request ^ walker->thread_bits) >> JOURNAL_REQUEST_BITS != 0;
}

/* Follows what the walkers have found out about the rank, up to and with their current item. */
static trace_status update_modes(struct rank_scan *scan, unsigned kind)
{
    const struct walker *walker = scan->walk.walker;
    if (scan->is_logging && (walker->time >= scan->walk.first_gap || rank_is_malformed(scan->rank)))
        scan->is_logging = false;
    if (scan->logs_at_completion ||
        !(scan->rank->needs_matching ||
          (kind == JOURNAL_IRECV_DONE && is_of_other_thread(walker, walker->request))))
        return TRACE_OK;
    scan->logs_at_completion = scan->pass->is_inexact = true;
    return release_receives(scan, true);
}

SCAN_INLINE void count_event(const struct rank_scan *scan, uint64_t time)
{
    scan->call_counts[clock_piece_at(&scan->pass->pieces, time)]++;
}

static bool is_logged_message(unsigned kind)
{
    return (kind >= JOURNAL_SEND && kind <= JOURNAL_IRECV) || kind == JOURNAL_RECV ||
           kind == JOURNAL_IRECV_DONE;
}

static trace_status take_item(struct rank_scan *scan, unsigned kind)
{
    const struct walker *walker = scan->walk.walker;
    if (kind == JOURNAL_ENTER || (kind == WALKER_LEAVE && walker->frame->kind == JOURNAL_ENTER &&
                                  walker->frame->ending == ENDING_RETURNED))
        count_event(scan, walker->time);
    TRACE_TRY(update_modes(scan, kind));
    if (!scan->is_logging)
        return TRACE_OK;
    if (is_logged_message(kind))
        return take_message(scan, walker->record, walker->request, walker->time);
    if (kind == JOURNAL_COLLECTIVE || kind == JOURNAL_ICOLLECTIVE)
        return start_collective(scan, walker);
    if (kind == JOURNAL_ICOLLECTIVE_DONE)
        end_collective(scan, walker);
    else if (kind == JOURNAL_CANCELLED)
        cancel_request(scan, walker->request);
    return TRACE_OK;
}

/*
 * The fast path, for calls that only repeat records which the walker has checked. It leaves the
 * walker as if that had yielded them, except for its ordinal.
 */
struct repeated_call {
    const uint8_t *records, *end;
    uint64_t enter_tick, leave_tick;
};

SCAN_INLINE struct journal_record *find_repeated(const struct journal_cursor *cursor, uint64_t head)
{
    uint64_t number = head / 2 - 1;
    return number < cursor->position.literals ? &cursor->literals.items[number] : NULL;
}

SCAN_INLINE bool can_be_repeated(const struct journal_record *record, uint64_t *collectives)
{
    if (record->kind == JOURNAL_COLLECTIVE)
        return record->memo[0] - 1 < LOCAL_FOREIGN_COMM && ++*collectives == 1;
    return record->memo[0] && ((record->kind >= JOURNAL_SEND && record->kind <= JOURNAL_EXPECT) ||
                               record->kind == JOURNAL_RECV || record->has_delta);
}

SCAN_INLINE bool read_repeated_call(const struct journal_cursor *cursor, struct repeated_call *call)
{
    const uint8_t *at = cursor->position.at;
    uint64_t head = varint_read_padded(&at), collectives = 0;
    const struct journal_record *record = find_repeated(cursor, head);
    if (head & 1 || !record || record->kind != JOURNAL_ENTER)
        return false;
    call->enter_tick = cursor->position.time + varint_read_padded(&at);
    call->records = at;
    /* The zeros after a block are no repeat, so they end this. */
    while (!((head = varint_read_padded(&at)) & 1))
        if (!(record = find_repeated(cursor, head)) || !can_be_repeated(record, &collectives))
            return false;
    call->leave_tick = call->enter_tick + (head >> 1);
    call->end = at;
    return at <= cursor->end;
}

SCAN_INLINE trace_status take_repeated_record(struct rank_scan *scan, struct walker *walker,
                                              struct journal_record *record, uint64_t entered)
{
    struct journal_position *position = &walker->cursor.position;
    unsigned kind = record->kind;
    uint64_t request = walker->thread_bits | (position->requests += record->posts);
    if (record->has_delta)
        request = position->completed[kind - JOURNAL_ISEND_DONE] +=
            zigzag_decode(record->fields[0]);
    if (!scan->is_logging || kind == JOURNAL_EXPECT || kind == JOURNAL_ISEND_DONE)
        return TRACE_OK;
    if (kind == JOURNAL_COLLECTIVE) {
        uint32_t comm = record->memo[0] - 1;
        if (!record->memo[1])
            record->memo[1] = 1 + describe(scan, comm, record->fields);
        log_part(scan, comm, scan->comms[comm].collectives++, record->memo[1] - 1, entered,
                 walker->time);
        return TRACE_OK;
    }
    if (kind == JOURNAL_IRECV_DONE && is_of_other_thread(walker, request)) {
        walker->request = request;
        TRACE_TRY(update_modes(scan, kind));
    }
    return take_message(scan, record, request, kind >= JOURNAL_RECV ? walker->time : entered);
}

static trace_status take_repeated_calls(struct rank_scan *scan)
{
    struct walker *walker = scan->walk.walker;
    struct journal_cursor *cursor = &walker->cursor;
    const struct clock_conversion clock = scan->rank->clock;
    uint64_t until = earlier(scan->walk.until, scan->is_logging ? scan->walk.first_gap : NO_GAP);
    if (walker->phase != WALKER_READING || walker->failed_requests.count)
        return TRACE_OK;
    for (struct repeated_call call; read_repeated_call(cursor, &call);) {
        uint64_t entered = later(walker->time, clock_to_ns(&clock, call.enter_tick));
        uint64_t left = later(entered, clock_to_ns(&clock, call.leave_tick));
        if (left >= until)
            break;
        walker->time = left;
        cursor->position.time = call.leave_tick;
        cursor->position.at = call.end;
        count_event(scan, entered);
        count_event(scan, left);
        for (uint64_t head; !((head = varint_read_padded(&call.records)) & 1);)
            TRACE_TRY(
                take_repeated_record(scan, walker, &cursor->literals.items[head / 2 - 1], entered));
    }
    return TRACE_OK;
}

static trace_status walk_rank(struct rank_scan *scan)
{
    struct recorded_rank *rank = scan->rank;
    TRACE_TRY(rank_walker_start(&scan->walk, rank, scan->pass->survey->last_time));
    TRACE_TRY(allocate_items(scan->comms, rank->defs.comms.count));
    TRACE_TRY(allocate_items(scan->queues, rank->threads.count));
    for (size_t i = 0; i < rank->threads.count; i++)
        scan->queues[i] = (struct receive_queue){.pass = scan->pass, .rank = rank};
    for (unsigned kind; (kind = rank_walker_next(&scan->walk)) != WALKER_END;) {
        TRACE_TRY(take_item(scan, kind));
        if (kind == WALKER_LEAVE)
            TRACE_TRY(take_repeated_calls(scan));
    }
    return release_receives(scan, true);
}

static trace_status scan_rank(struct recorded_rank *rank, void *context)
{
    struct alignment_pass *pass = context;
    if (rank->end == RANK_MISSING)
        return TRACE_OK;
    struct rank_scan scan = {.pass = pass,
                             .rank = rank,
                             .call_counts = pass->call_counts[rank->domain],
                             .is_logging = !rank->defs.has_unmatchable};
    trace_status status = walk_rank(&scan), walking = rank_walker_finish(&scan.walk);
    logs_flush(&pass->logs);
    for (size_t i = 0; scan.queues && i < rank->threads.count; i++)
        array_free(&scan.queues[i].receives);
    free(scan.queues);
    free(scan.comms);
    map_free(&scan.open_collectives);
    map_free(&rank->channel_threads);
    return status == TRACE_OK ? walking : status;
}

trace_status scan_ranks(struct alignment_pass *pass)
{
    /* The logs are for one thread. */
    return survey_for_each_rank(pass->survey, 1, "aligning the clocks", scan_rank, pass);
}
