/*
 * The writer's fast path. Most of a journal is calls that only repeat records which the walker has
 * already checked. This decodes such calls and encodes their events in one step, and leaves the
 * walker as if it had yielded them. Each call is written speculatively, and discarded if it holds
 * anything else. tests/merge/test_fast_path.py compares it with the general path.
 */
#include "trace/base/order.h"
#include "trace/merge/output/location.h"

/* The walker's and the file's position, in a copy that can stay in registers. */
struct fast_state {
    const uint8_t *in;
    uint8_t *out;
    uint64_t tick, time, posted, completed[2];
    uint64_t items, events;
};

/* What stays the same for a block. Copies, since the compiler must assume that bytes alias. */
struct fast_context {
    const struct journal_record *literals;
    uint64_t literal_count;
    const uint8_t *in_end, *out_limit;
    struct clock_conversion clock;
    uint64_t thread_bits, next_catch_up, next_corrected;
};

/* The literal that a head repeats, if the general path has left its lookups in the memo. */
CHUNK_INLINE const struct journal_record *find_checked(const struct fast_context *context,
                                                       uint64_t head)
{
    uint64_t number = head / 2 - 1;
    return number < context->literal_count && context->literals[number].memo[0]
               ? &context->literals[number]
               : NULL;
}

CHUNK_INLINE uint64_t read_time(const struct fast_context *context, struct fast_state *now,
                                uint64_t elapsed)
{
    now->tick += elapsed;
    uint64_t time = clock_to_ns(&context->clock, now->tick);
    return now->time = time > now->time ? time : now->time;
}

struct fast_call {
    const struct journal_record *collective;
    uint8_t *leave_time; /* where that goes: before the first closing record */
};

CHUNK_INLINE void reserve_leave_time(struct fast_state *now, struct fast_call *call)
{
    if (call->leave_time)
        return;
    call->leave_time = now->out;
    now->out = event_put_time(now->out, 0);
}

CHUNK_INLINE bool put_record(const struct fast_context *context, struct fast_state *now,
                             struct fast_call *call, const struct journal_record *record)
{
    uint32_t comm = record->memo[0] - 1;
    unsigned kind = record->kind;
    if (kind == JOURNAL_EXPECT)
        return true;
    now->items++;
    now->events++;
    if (kind == JOURNAL_COLLECTIVE) {
        if (call->collective || comm >= LOCAL_FOREIGN_COMM ||
            record->fields[0] & JOURNAL_NEIGHBOURHOOD)
            return false;
        call->collective = record;
        now->out = EVENT_PUT(now->out, MpiCollectiveBegin);
        return true;
    }
    if (!location_is_message(kind))
        return false;
    now->posted += record->posts;
    uint64_t request = context->thread_bits | now->posted;
    if (kind > JOURNAL_RECV) {
        if (!record->has_delta)
            return false;
        request = kind == JOURNAL_ISEND_DONE
                      ? (now->completed[0] += zigzag_decode(record->fields[0]))
                      : (now->completed[1] += zigzag_decode(record->fields[0]));
    }
    if (kind >= JOURNAL_RECV)
        reserve_leave_time(now, call);
    now->out = location_put_message(now->out, kind, record->fields, comm, request);
    return true;
}

CHUNK_INLINE bool put_call(const struct fast_context *context, struct fast_state *now)
{
    uint64_t head = varint_read_padded(&now->in);
    const struct journal_record *enter = find_checked(context, head);
    if (head & 1 || !enter || enter->kind != JOURNAL_ENTER || enter->memo[1] == LOCAL_UNDEFINED)
        return false;
    uint32_t region = enter->memo[0] - 1;
    now->out = event_put_time(now->out, read_time(context, now, varint_read_padded(&now->in)));
    now->out = event_put_only_attribute(now->out, ATTRIBUTE_SITE, enter->memo[1]);
    now->out = EVENT_PUT(now->out, Enter, region);
    struct fast_call call = {0};
    /* The zeros after a block are no repeat, so they end this. */
    while (!((head = varint_read_padded(&now->in)) & 1)) {
        const struct journal_record *record = find_checked(context, head);
        if (!record || now->out > context->out_limit || !put_record(context, now, &call, record))
            return false;
    }
    reserve_leave_time(now, &call);
    event_put_time(call.leave_time, read_time(context, now, head >> 1));
    if (call.collective) {
        const uint64_t *fields = call.collective->fields;
        now->out = EVENT_PUT(now->out, MpiCollectiveEnd, fields[0], call.collective->memo[0] - 1,
                             fields[2], fields[3], fields[4]);
        now->events++;
    }
    now->out = EVENT_PUT(now->out, Leave, region);
    now->items += 2;
    now->events += 2;
    return now->in <= context->in_end && now->time < context->next_catch_up &&
           now->items < context->next_corrected;
}

void location_write_repeated_calls(struct location_writer *writer)
{
    struct walker *walker = &writer->walker;
    struct journal_position *position = &walker->cursor.position;
    struct chunk_file *chunks = &writer->file.chunks;
    if (walker->phase != WALKER_READING || walker->failed_requests.count ||
        writer->corrections.post != POST_NONE)
        return;
    const struct fast_context context = {
        walker->cursor.literals.items,
        position->literals,
        walker->cursor.end,
        chunks->limit,
        writer->rank->clock,
        walker->thread_bits,
        writer->next_catch_up,
        earlier(writer->corrections.next_unmatched, writer->corrections.next_amended)};
    struct fast_state done = {position->at,       chunks->at,
                              position->time,     walker->time,
                              position->requests, {position->completed[0], position->completed[1]},
                              walker->ordinal,    chunks->events};
    for (struct fast_state trial = done;
         trial.out <= context.out_limit && put_call(&context, &trial);)
        done = trial;
    if (done.in == position->at)
        return;
    position->at = done.in;
    position->time = done.tick;
    position->requests = done.posted;
    memcpy(position->completed, done.completed, sizeof done.completed);
    walker->ordinal = done.items;
    walker->time = writer->now = writer->file.time = done.time;
    chunks->at = done.out;
    chunks->events = done.events;
}
