/*
 * Most of a journal is calls that repeat records which the walker has already checked. This turns
 * such calls into events in one step, and leaves the walker as if it had yielded them. A call is
 * written on trial, and taken back if it turns out to hold anything else.
 */
#include "trace/merge/location.h"

struct progress {
    const uint8_t *in;
    uint8_t *out;
    uint64_t tick, time, posted, completed[2];
    uint64_t items, events;
};

/* What stays the same for a block. Copies, because a store of bytes could change any original. */
struct terms {
    const struct journal_record *literals;
    uint64_t literal_count;
    const uint8_t *in_end, *out_limit;
    struct clock_line line;
    uint64_t thread_bits, next_duty, next_verdict;
};

CHUNK_INLINE const struct journal_record *find_checked(const struct terms *terms, uint64_t head)
{
    uint64_t number = head / 2 - 1;
    return number < terms->literal_count && terms->literals[number].memo[0]
               ? &terms->literals[number]
               : NULL;
}

CHUNK_INLINE uint64_t read_time(const struct terms *terms, struct progress *now, uint64_t elapsed)
{
    now->tick += elapsed;
    uint64_t time = clock_to_ns(&terms->line, now->tick);
    return now->time = time > now->time ? time : now->time;
}

/* The records of one call. */
struct body {
    const struct journal_record *collective;
    uint8_t *leave_time; /* where that goes: before the first closing record */
};

CHUNK_INLINE void reserve_leave_time(struct progress *now, struct body *body)
{
    if (body->leave_time)
        return;
    body->leave_time = now->out;
    now->out = event_put_time(now->out, 0);
}

CHUNK_INLINE bool put_record(const struct terms *terms, struct progress *now, struct body *body,
                             const struct journal_record *record)
{
    uint32_t comm = record->memo[0] - 1;
    unsigned kind = record->kind;
    if (kind == JOURNAL_EXPECT)
        return true;
    now->items++;
    now->events++;
    if (kind == JOURNAL_COLLECTIVE) {
        if (body->collective || comm >= RANK_FOREIGN_COMM ||
            record->fields[0] & JOURNAL_NEIGHBOURHOOD)
            return false;
        body->collective = record;
        now->out = EVENT_PUT(now->out, MpiCollectiveBegin);
        return true;
    }
    if (!location_is_message(kind))
        return false;
    now->posted += record->posts;
    uint64_t request = terms->thread_bits | now->posted;
    if (kind > JOURNAL_RECV) {
        if (!record->steps)
            return false;
        request = kind == JOURNAL_ISEND_DONE ? (now->completed[0] += journal_step_of(record))
                                             : (now->completed[1] += journal_step_of(record));
    }
    if (kind >= JOURNAL_RECV)
        reserve_leave_time(now, body);
    now->out = location_put_message(now->out, kind, record->fields, comm, request);
    return true;
}

CHUNK_INLINE bool put_call(const struct terms *terms, struct progress *now)
{
    uint64_t head = varint_read_padded(&now->in);
    const struct journal_record *enter = find_checked(terms, head);
    if (head & 1 || !enter || enter->kind != JOURNAL_ENTER || enter->memo[1] == RANK_UNDEFINED)
        return false;
    uint32_t region = enter->memo[0] - 1;
    now->out = event_put_time(now->out, read_time(terms, now, varint_read_padded(&now->in)));
    now->out = event_put_only_attribute(now->out, ATTRIBUTE_SITE, enter->memo[1]);
    now->out = EVENT_PUT(now->out, Enter, region);
    struct body body = {0};
    /* The zeros after a block are no repeat, so they end this. */
    while (!((head = varint_read_padded(&now->in)) & 1)) {
        const struct journal_record *record = find_checked(terms, head);
        if (!record || now->out > terms->out_limit || !put_record(terms, now, &body, record))
            return false;
    }
    reserve_leave_time(now, &body);
    event_put_time(body.leave_time, read_time(terms, now, head >> 1));
    if (body.collective) {
        const uint64_t *fields = body.collective->fields;
        now->out = EVENT_PUT(now->out, MpiCollectiveEnd, fields[0], body.collective->memo[0] - 1,
                             fields[2], fields[3], fields[4]);
        now->events++;
    }
    now->out = EVENT_PUT(now->out, Leave, region);
    now->items += 2;
    now->events += 2;
    return now->in <= terms->in_end && now->time < terms->next_duty &&
           now->items < terms->next_verdict;
}

void location_write_plain_calls(struct location *location)
{
    struct walker *walker = &location->walker;
    struct journal_position *position = &walker->cursor.position;
    struct chunk_file *chunks = &location->file.chunks;
    if (walker->phase != WALKER_READING || walker->failed_requests.count)
        return;
    const struct terms terms = {walker->cursor.literals.items,
                                position->literals,
                                walker->cursor.end,
                                chunks->limit,
                                location->rank->line,
                                walker->thread_bits,
                                location->next_duty,
                                location->next_verdict};
    struct progress done = {position->at,       chunks->at,
                            position->time,     walker->time,
                            position->requests, {position->completed[0], position->completed[1]},
                            walker->ordinal,    chunks->events};
    for (struct progress trial = done; trial.out <= terms.out_limit && put_call(&terms, &trial);)
        done = trial;
    if (done.in == position->at)
        return;
    position->at = done.in;
    position->time = done.tick;
    position->requests = done.posted;
    memcpy(position->completed, done.completed, sizeof done.completed);
    walker->ordinal = done.items;
    walker->time = location->now = location->file.time = done.time;
    chunks->at = done.out;
    chunks->events = done.events;
}
