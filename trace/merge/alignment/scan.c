/*
 * Walks each own rank, and logs the times of its messages and collectives that cross domains. After
 * the rank's first gap its n-th send need not be the n-th receive's, and a wrong pair could prove a
 * right clock wrong. So only collectives are logged then, and only after a pause: ranks that have
 * paused equally often are taken to have resumed at the same point of the program.
 */
#include "trace/merge/alignment/collectives.h"
#include "trace/merge/alignment/receives.h"
#include "trace/merge/ranks/rank_walker.h"

#define SCAN_INLINE static inline __attribute__((always_inline))

/* The collectives after each pause have logs of their own, which take memory. */
enum { MOST_PAUSES = 4096 };

struct rank_scan {
    struct alignment_pass *pass;
    struct recorded_rank *rank;
    struct rank_walker walk;
    struct receive_queue *queues; /* by thread */
    struct scanned_comm *comms;
    struct map open_collectives; /* by request: the number, and then the record's first byte */
    uint64_t *call_counts;
    uint32_t pauses;
    bool is_logging;
    bool has_resumed; /* so that collectives are logged all the same */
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

static trace_status release_receives(struct rank_scan *scan)
{
    for (size_t i = 0; i < scan->rank->threads.count; i++)
        TRACE_TRY(receives_release(&scan->queues[i], true));
    return TRACE_OK;
}

static __attribute__((noinline)) trace_status log_at_completion(struct rank_scan *scan)
{
    scan->logs_at_completion = scan->pass->is_inexact = true;
    return release_receives(scan);
}

SCAN_INLINE trace_status post_receive(struct rank_scan *scan, const struct journal_record *record,
                                      uint64_t request)
{
    return scan->logs_at_completion
               ? TRACE_OK
               : receives_add(&scan->queues[scan->walk.thread_index],
                              (struct queued_receive){request, 0, record->memo[0] - 1,
                                                      record->fields[1], record->fields[2],
                                                      RECEIVE_OPEN});
}

/* `fields` are a JOURNAL_RECV's. */
SCAN_INLINE struct queued_receive completed(const struct rank_scan *scan,
                                            struct journal_record *record, const uint64_t *fields,
                                            uint64_t request, uint64_t time)
{
    return (struct queued_receive){request,   time,      record->memo[0] - 1,
                                   fields[1], fields[2], peer_of(scan, record, fields[1])};
}

SCAN_INLINE trace_status take_receive(struct rank_scan *scan, struct journal_record *record,
                                      uint64_t request, uint64_t time)
{
    struct receive_queue *queue = &scan->queues[scan->walk.thread_index];
    struct queued_receive receive = completed(scan, record, record->fields, request, time);
    if (!scan->logs_at_completion && queue->receives.count)
        return receives_add(queue, receive);
    receives_log(queue, &receive);
    return TRACE_OK;
}

/* A request that is not in the thread's queue was posted by another thread. */
SCAN_INLINE trace_status complete_receive(struct rank_scan *scan, struct journal_record *record,
                                          uint64_t request, uint64_t time)
{
    struct receive_queue *queue = &scan->queues[scan->walk.thread_index];
    struct queued_receive receive = completed(scan, record, record->fields + 1, request, time);
    if (!scan->logs_at_completion && receives_end(queue, &receive))
        return TRACE_OK;
    if (!scan->logs_at_completion)
        TRACE_TRY(log_at_completion(scan));
    receives_log(queue, &receive);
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

SCAN_INLINE uint64_t take_number(const struct rank_scan *scan, uint32_t comm)
{
    struct scanned_comm *scanned = &scan->comms[comm];
    if (scanned->pauses != scan->pauses)
        scanned->collectives = 0;
    scanned->pauses = scan->pauses;
    return scanned->collectives++;
}

static trace_status start_collective(struct rank_scan *scan, const struct walker *walker)
{
    uint8_t flags = describe(scan, walker->handle, walker->record->fields);
    uint64_t number = take_number(scan, walker->handle);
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
    if (!receives_end(&scan->queues[scan->walk.thread_index],
                      &(struct queued_receive){request, .sender = RECEIVE_IGNORED}))
        scan->pass->is_inexact = true;
}

static trace_status log_item(struct rank_scan *scan, const struct walker *walker, unsigned kind)
{
    switch (kind) {
    case JOURNAL_SEND:
    case JOURNAL_ISEND:
        take_send(scan, walker->record, walker->time);
        return TRACE_OK;
    case JOURNAL_IRECV:
        return post_receive(scan, walker->record, walker->request);
    case JOURNAL_RECV:
        return take_receive(scan, walker->record, walker->request, walker->time);
    case JOURNAL_IRECV_DONE:
        return complete_receive(scan, walker->record, walker->request, walker->time);
    case JOURNAL_COLLECTIVE:
    case JOURNAL_ICOLLECTIVE:
        return start_collective(scan, walker);
    case JOURNAL_ICOLLECTIVE_DONE:
        end_collective(scan, walker);
        return TRACE_OK;
    case JOURNAL_CANCELLED:
        cancel_request(scan, walker->request);
        return TRACE_OK;
    default:
        return TRACE_OK;
    }
}

static void resume(struct rank_scan *scan)
{
    const struct recorded_rank *rank = scan->rank;
    /* With totalled stretches, ranks do not have the same pauses among their records. */
    scan->has_resumed = scan->pass->trusts_pauses && !rank->edges.marks &&
                        ++scan->pauses <= MOST_PAUSES && !rank_is_damaged(rank) &&
                        !rank->defs.has_unmatchable;
    scan->pass->has_resumed |= scan->has_resumed;
    map_free(&scan->open_collectives);
    logs_flush(&scan->pass->logs);
}

static bool is_collective(unsigned kind)
{
    return kind == JOURNAL_COLLECTIVE || kind == JOURNAL_ICOLLECTIVE ||
           kind == JOURNAL_ICOLLECTIVE_DONE;
}

static trace_status take_item(struct rank_scan *scan, unsigned kind)
{
    const struct walker *walker = scan->walk.walker;
    if (kind == JOURNAL_ENTER || (kind == WALKER_LEAVE && walker->frame->kind == JOURNAL_ENTER &&
                                  walker->frame->ending == ENDING_RETURNED))
        scan->call_counts[clock_piece_at(&scan->pass->pieces, walker->time)]++;
    if (walker->time >= scan->walk.first_gap || rank_is_malformed(scan->rank))
        scan->is_logging = false;
    if (kind == JOURNAL_RESUME)
        resume(scan);
    else if (kind == JOURNAL_PAUSE || rank_is_malformed(scan->rank))
        scan->has_resumed = false;
    if (scan->rank->needs_matching && !scan->logs_at_completion)
        TRACE_TRY(log_at_completion(scan));
    return scan->is_logging || (scan->has_resumed && is_collective(kind))
               ? log_item(scan, walker, kind)
               : TRACE_OK;
}

/*
 * The fast path, for calls that only repeat records which the walker has checked. It leaves the
 * walker as if that had yielded them, except for its ordinal.
 */
enum { MOST_REPEATED_RECORDS = 512 };

struct repeated_call {
    uint64_t enter_tick, leave_tick;
    size_t count;
    struct journal_record **records;
};

/* Copies, since the compiler must assume that bytes alias. */
struct repeated_block {
    struct journal_record *literals;
    uint64_t literal_count;
    const uint8_t *end;
};

SCAN_INLINE bool can_be_repeated(const struct journal_record *record, size_t records_before)
{
    unsigned kind = record->kind;
    if (kind == JOURNAL_COLLECTIVE)
        return record->memo[0] - 1 < LOCAL_FOREIGN_COMM && records_before == 0;
    return record->memo[0] && (record->has_delta || kind == JOURNAL_RECV ||
                               (kind >= JOURNAL_SEND && kind <= JOURNAL_EXPECT));
}

/* Returns where the call ends, or NULL if it is not of that kind. */
SCAN_INLINE const uint8_t *read_repeated_call(const struct repeated_block *block, const uint8_t *at,
                                              uint64_t tick, struct repeated_call *call)
{
    uint64_t head = varint_read_padded(&at), number = head / 2 - 1;
    if (head & 1 || number >= block->literal_count || block->literals[number].kind != JOURNAL_ENTER)
        return NULL;
    call->enter_tick = tick + varint_read_padded(&at);
    /* The zeros after a block are no repeat, so they end this. */
    for (call->count = 0; !((head = varint_read_padded(&at)) & 1); call->count++) {
        if ((number = head / 2 - 1) >= block->literal_count ||
            call->count == MOST_REPEATED_RECORDS ||
            !can_be_repeated(&block->literals[number], call->count))
            return NULL;
        call->records[call->count] = &block->literals[number];
    }
    call->leave_tick = call->enter_tick + (head >> 1);
    return at <= block->end && call->enter_tick >= tick ? at : NULL;
}

SCAN_INLINE void take_repeated_collective(struct rank_scan *scan, struct journal_record *record,
                                          const struct repeated_call *call)
{
    const struct clock_conversion *clock = &scan->rank->clock;
    uint32_t comm = record->memo[0] - 1;
    if (!record->memo[1])
        record->memo[1] = 1 + describe(scan, comm, record->fields);
    log_part(scan, comm, take_number(scan, comm), record->memo[1] - 1,
             clock_to_ns(clock, call->enter_tick), clock_to_ns(clock, call->leave_tick));
}

SCAN_INLINE trace_status take_repeated_record(struct rank_scan *scan, struct walker *walker,
                                              struct journal_record *record,
                                              const struct repeated_call *call)
{
    struct journal_position *position = &walker->cursor.position;
    const struct clock_conversion *clock = &scan->rank->clock;
    switch (record->kind) {
    case JOURNAL_ISEND:
    case JOURNAL_SEND:
        position->requests += record->posts;
        if (scan->is_logging)
            take_send(scan, record, clock_to_ns(clock, call->enter_tick));
        return TRACE_OK;
    case JOURNAL_IRECV:
        position->requests++;
        return scan->is_logging
                   ? post_receive(scan, record, walker->thread_bits | position->requests)
                   : TRACE_OK;
    case JOURNAL_RECV:
        return scan->is_logging
                   ? take_receive(scan, record, walker->thread_bits | position->requests,
                                  clock_to_ns(clock, call->leave_tick))
                   : TRACE_OK;
    case JOURNAL_ISEND_DONE:
        position->completed[0] += zigzag_decode(record->fields[0]);
        return TRACE_OK;
    case JOURNAL_IRECV_DONE:
        position->completed[1] += zigzag_decode(record->fields[0]);
        return scan->is_logging ? complete_receive(scan, record, position->completed[1],
                                                   clock_to_ns(clock, call->leave_tick))
                                : TRACE_OK;
    case JOURNAL_COLLECTIVE:
        if (scan->is_logging || scan->has_resumed)
            take_repeated_collective(scan, record, call);
        return TRACE_OK;
    default:
        return TRACE_OK;
    }
}

/* It stops within the walker's piece, so that most calls are counted without converting a tick. */
static trace_status take_repeated_calls(struct rank_scan *scan)
{
    struct walker *walker = scan->walk.walker;
    struct journal_position *position = &walker->cursor.position;
    const struct clock_conversion *clock = &scan->rank->clock;
    uint64_t piece = clock_piece_at(&scan->pass->pieces, walker->time), tick = position->time;
    uint64_t until = earlier(earlier(scan->walk.until, clock_piece_end(&scan->pass->pieces, piece)),
                             scan->is_logging ? scan->walk.first_gap : NO_GAP);
    if (!walker_may_be_bypassed(walker) || walker->time >= until ||
        walker->time != clock_to_ns(clock, tick))
        return TRACE_OK;
    uint64_t last_tick = tick + clock_ticks_within(clock, until - walker->time), calls = 0;
    const struct repeated_block block = {walker->cursor.literals.items, position->literals,
                                         walker->cursor.end};
    struct journal_record *records[MOST_REPEATED_RECORDS];
    struct repeated_call call = {.records = records};
    const uint8_t *at = position->at, *next;
    for (; (next = read_repeated_call(&block, at, tick, &call)) && call.leave_tick < last_tick &&
           call.leave_tick >= call.enter_tick;
         at = next, tick = call.leave_tick, calls++)
        for (size_t i = 0; i < call.count; i++)
            TRACE_TRY(take_repeated_record(scan, walker, records[i], &call));
    position->at = at;
    position->time = tick;
    walker->time = clock_to_ns(clock, tick);
    scan->call_counts[piece] += 2 * calls;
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
    return release_receives(scan);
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
