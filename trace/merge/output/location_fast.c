/*
 * The writer's fast path. Most of a journal is calls that only repeat records which the walker has
 * already checked. This encodes each such record once for its block, copies its event from there,
 * and leaves the walker as if it had yielded them. Each call is written speculatively, and
 * discarded if it holds anything else. tests/merge/test_fast_path.py compares it with the general
 * path.
 */
#include "trace/base/order.h"
#include "trace/merge/output/location.h"

/* The walker's and the file's position, in a copy that can stay in registers. */
struct fast_state {
    const uint8_t *in;
    uint8_t *out;
    uint64_t tick, time, posted, completed[2];
    uint64_t items, collectives; /* each item is an event, and a collective has one more */
};

enum literal_use {
    USE_UNKNOWN, /* it is not encoded, and perhaps cannot be */
    USE_ENTER,
    USE_NOTHING,
    USE_COLLECTIVE,
    USE_SEND,
    USE_POST,
    USE_RECEIVE,
    USE_SEND_DONE,
    USE_RECEIVE_DONE,
};

enum { ENCODED_SIZE = 32, LEAVE_OFFSET = 24 };

/* A literal's event, without its request. An ENTER has its Leave too, at LEAVE_OFFSET. */
struct encoded_literal {
    uint8_t bytes[ENCODED_SIZE + CHUNK_NUMBER_ROOM];
    uint8_t use, size, leave_size;
    bool has_length;
    uint64_t step; /* from the request of the last completion */
};

/* What stays the same for a block. Copies, since the compiler must assume that bytes alias. */
struct fast_context {
    const struct journal_record *literals;
    struct encoded_literal *encoded;
    uint64_t literal_count;
    const uint8_t *in_end, *out_limit;
    struct clock_conversion clock;
    uint64_t thread_bits, next_catch_up, next_corrected;
};

static void encode_enter(struct encoded_literal *encoded, const struct journal_record *record)
{
    uint8_t *bytes = encoded->bytes, *leave = bytes + LEAVE_OFFSET;
    uint8_t *enter = event_put_only_attribute(bytes, ATTRIBUTE_SITE, record->memo[1]);
    encoded->size = EVENT_PUT(enter, Enter, record->memo[0] - 1) - bytes;
    encoded->leave_size = EVENT_PUT(leave, Leave, record->memo[0] - 1) - leave;
    encoded->use = USE_ENTER;
}

/* A request of zero takes one byte, and comes last. */
static void encode_message(struct encoded_literal *encoded, const struct journal_record *record)
{
    unsigned kind = record->kind;
    bool has_request = kind != JOURNAL_SEND && kind != JOURNAL_RECV;
    encoded->size =
        location_put_message(encoded->bytes, kind, record->fields, record->memo[0] - 1, 0) -
        encoded->bytes - has_request;
    encoded->has_length = !event_is_bare(encoded->bytes[0]);
    encoded->step = zigzag_decode(record->fields[0]);
    encoded->use = kind == JOURNAL_SEND         ? USE_SEND
                   : kind == JOURNAL_RECV       ? USE_RECEIVE
                   : kind == JOURNAL_ISEND_DONE ? USE_SEND_DONE
                   : kind == JOURNAL_IRECV_DONE ? USE_RECEIVE_DONE
                                                : USE_POST;
}

/* Only once the general path has left its lookups in the memo. */
static __attribute__((noinline)) void encode(struct encoded_literal *encoded,
                                             const struct journal_record *record)
{
    const uint64_t *fields = record->fields;
    uint32_t comm = record->memo[0] - 1;
    unsigned kind = record->kind;
    if (!record->memo[0])
        return;
    if (kind == JOURNAL_ENTER && record->memo[1] != LOCAL_UNDEFINED) {
        encode_enter(encoded, record);
    } else if (kind == JOURNAL_EXPECT) {
        encoded->use = USE_NOTHING;
    } else if (kind == JOURNAL_COLLECTIVE && comm < LOCAL_FOREIGN_COMM &&
               !(fields[0] & JOURNAL_NEIGHBOURHOOD)) {
        encoded->size = EVENT_PUT(encoded->bytes, MpiCollectiveEnd, fields[0], comm, fields[2],
                                  fields[3], fields[4]) -
                        encoded->bytes;
        encoded->use = USE_COLLECTIVE;
    } else if (location_is_message(kind) && (kind <= JOURNAL_RECV || record->has_delta)) {
        encode_message(encoded, record);
    }
}

/* The literal that a head repeats, or NULL. */
CHUNK_INLINE const struct encoded_literal *find_encoded(const struct fast_context *context,
                                                        uint64_t head)
{
    uint64_t number = head / 2 - 1;
    if (number >= context->literal_count)
        return NULL;
    if (__builtin_expect(context->encoded[number].use == USE_UNKNOWN, 0))
        encode(&context->encoded[number], &context->literals[number]);
    return &context->encoded[number];
}

CHUNK_INLINE uint64_t read_time(const struct fast_context *context, struct fast_state *now,
                                uint64_t elapsed)
{
    now->tick += elapsed;
    uint64_t time = clock_to_ns(&context->clock, now->tick);
    return now->time = time > now->time ? time : now->time;
}

struct fast_call {
    const struct encoded_literal *collective;
    uint8_t *leave_time; /* where that goes: before the first closing record */
};

CHUNK_INLINE void reserve_leave_time(struct fast_state *now, struct fast_call *call)
{
    if (call->leave_time)
        return;
    call->leave_time = now->out;
    now->out = event_put_time(now->out, 0);
}

CHUNK_INLINE void put_encoded(struct fast_state *now, const struct encoded_literal *encoded)
{
    now->out = (uint8_t *)memcpy(now->out, encoded->bytes, ENCODED_SIZE) + encoded->size;
}

CHUNK_INLINE void put_with_request(struct fast_state *now, const struct encoded_literal *encoded,
                                   uint64_t request)
{
    uint8_t *fields = now->out + 2;
    put_encoded(now, encoded);
    now->out = chunk_put_64(now->out, request);
    if (encoded->has_length)
        chunk_end_record(fields, now->out, 0);
}

CHUNK_INLINE bool put_record(const struct fast_context *context, struct fast_state *now,
                             struct fast_call *call, const struct encoded_literal *record)
{
    if (record->use == USE_POST) {
        put_with_request(now, record, context->thread_bits | ++now->posted);
    } else if (record->use == USE_SEND_DONE) {
        reserve_leave_time(now, call);
        put_with_request(now, record, now->completed[0] += record->step);
    } else if (record->use == USE_RECEIVE_DONE) {
        reserve_leave_time(now, call);
        put_with_request(now, record, now->completed[1] += record->step);
    } else if (record->use == USE_COLLECTIVE && !call->collective) {
        call->collective = record;
        now->out = EVENT_PUT(now->out, MpiCollectiveBegin);
    } else if (record->use == USE_SEND || record->use == USE_RECEIVE) {
        if (record->use == USE_RECEIVE)
            reserve_leave_time(now, call);
        put_encoded(now, record);
    } else {
        return record->use == USE_NOTHING;
    }
    now->items++;
    return true;
}

CHUNK_INLINE bool put_call(const struct fast_context *context, struct fast_state *now)
{
    uint64_t head = varint_read_padded(&now->in);
    const struct encoded_literal *enter = head & 1 ? NULL : find_encoded(context, head);
    if (!enter || enter->use != USE_ENTER)
        return false;
    now->out = event_put_time(now->out, read_time(context, now, varint_read_padded(&now->in)));
    put_encoded(now, enter);
    struct fast_call call = {0};
    /* The zeros after a block are no repeat, so they end this. */
    while (!((head = varint_read_padded(&now->in)) & 1)) {
        const struct encoded_literal *record = find_encoded(context, head);
        if (!record || now->out > context->out_limit || !put_record(context, now, &call, record))
            return false;
    }
    reserve_leave_time(now, &call);
    event_put_time(call.leave_time, read_time(context, now, head >> 1));
    if (call.collective) {
        put_encoded(now, call.collective);
        now->collectives++;
    }
    memcpy(now->out, enter->bytes + LEAVE_OFFSET, ENCODED_SIZE - LEAVE_OFFSET);
    now->out += enter->leave_size;
    now->items += 2;
    return now->in <= context->in_end && now->time < context->next_catch_up &&
           now->items < context->next_corrected;
}

/* Gives each literal that has been passed in the walker's block a place in `encoded`. */
static trace_status list_literals(struct location_writer *writer)
{
    const struct journal_position *position = &writer->walker.cursor.position;
    if (writer->encoded_block != position->next_block)
        writer->encoded.count = 0;
    writer->encoded_block = position->next_block;
    TRACE_TRY(array_reserve(&writer->encoded, position->literals));
    while (writer->encoded.count < position->literals)
        writer->encoded.items[writer->encoded.count++].use = USE_UNKNOWN;
    return TRACE_OK;
}

void location_write_repeated_calls(struct location_writer *writer)
{
    struct walker *walker = &writer->walker;
    struct journal_position *position = &walker->cursor.position;
    struct chunk_file *chunks = &writer->file.chunks;
    if (!walker_may_be_bypassed(walker) || writer->corrections.post != POST_NONE ||
        list_literals(writer) != TRACE_OK)
        return;
    const struct fast_context context = {
        walker->cursor.literals.items,
        writer->encoded.items,
        position->literals,
        walker->cursor.end,
        chunks->limit,
        writer->rank->clock,
        walker->thread_bits,
        earlier(writer->next_catch_up, writer->openmp.until),
        earlier(writer->corrections.next_unmatched, writer->corrections.next_amended)};
    struct fast_state done = {position->at,       chunks->at,
                              position->time,     writer->now,
                              position->requests, {position->completed[0], position->completed[1]},
                              walker->ordinal,    0};
    for (struct fast_state trial = done;
         trial.out <= context.out_limit && put_call(&context, &trial);)
        done = trial;
    if (done.in == position->at)
        return;
    position->at = done.in;
    position->time = done.tick;
    position->requests = done.posted;
    memcpy(position->completed, done.completed, sizeof done.completed);
    chunks->events += done.items - walker->ordinal + done.collectives;
    walker->ordinal = done.items;
    walker->time = writer->now = writer->file.time = done.time;
    chunks->at = done.out;
}
