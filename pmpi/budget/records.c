#include "pmpi/budget/records.h"

#include <string.h>

#include "pmpi/guest/guest.h"
#include "trace/base/order.h"
#include "trace/journal/cursor.h"

/* What a record may take besides its literal: a head, a longer first field, and its ticks. */
enum { RECORD_MARGIN = 3 * VARINT_MAX_SIZE };

static struct {
    struct loaded_block block;
    uint64_t time, completed[2];
    uint32_t literals, generation, room;
} piece;

struct block_position records_start(const struct block_reader *reader)
{
    const struct journal_block *head = &reader->block.head;
    return (struct block_position){
        .depth = head->depth, .time = head->time, .requests = head->requests};
}

/* From a literal's kind on. Returns its data, which may end past `end`. */
static struct span parse(const uint8_t *at, const uint8_t *end, uint64_t fields[JOURNAL_MAX_FIELDS])
{
    unsigned shape = at[1];
    at += 2;
    memset(fields, 0, JOURNAL_MAX_FIELDS * sizeof *fields);
    for (unsigned i = 0; i < shape / 2 && at <= end; i++) {
        uint64_t value = varint_read_padded(&at);
        if (i < JOURNAL_MAX_FIELDS)
            fields[i] = value;
    }
    uint64_t size = shape & 1 && at <= end ? varint_read_padded(&at) : 0;
    return (struct span){at, at <= end && size <= (uint64_t)(end - at) ? at + size : end + 1};
}

struct span records_fields(const struct block_reader *reader, struct block_record record,
                           uint64_t fields[JOURNAL_MAX_FIELDS])
{
    const uint8_t *at = reader->block.records + record.literal->offset;
    return parse(at, at + record.literal->size, fields);
}

static bool is_next_record(unsigned kind)
{
    return kind == JOURNAL_NEXT_ISEND_DONE || kind == JOURNAL_NEXT_IRECV_DONE;
}

/* Returns where the literal ends, or NULL if it is malformed. */
static OUT_OF_LINE const uint8_t *note_literal(struct block_reader *reader, const uint8_t *at,
                                               struct block_literal *literal)
{
    const uint8_t *end = reader->block.records + reader->block.head.size;
    uint64_t fields[JOURNAL_MAX_FIELDS];
    const uint8_t *after = parse(at, end, fields).end;
    if (after > end || !*at)
        return NULL;
    literal->offset = at - reader->block.records;
    literal->size = after - at;
    literal->kind = *at;
    literal->posts = journal_record_posts(*at, fields);
    literal->opens_frame = journal_opens_frame(*at);
    literal->step = is_next_record(*at) ? zigzag_decode(fields[0]) : 0;
    return after;
}

static inline void follow_requests(struct block_position *position,
                                   const struct block_literal *literal)
{
    position->requests += literal->posts;
    if (literal->kind == JOURNAL_NEXT_ISEND_DONE)
        position->completed[0] += literal->step;
    else if (literal->kind == JOURNAL_NEXT_IRECV_DONE)
        position->completed[1] += literal->step;
}

static inline __attribute__((always_inline)) bool next_record(struct block_reader *reader,
                                                              struct block_position *position,
                                                              struct block_record *record)
{
    const uint8_t *records = reader->block.records, *end = records + reader->block.head.size;
    const uint8_t *at = records + position->offset;
    if (at >= end)
        return false;
    uint64_t head = varint_read_padded(&at), ticks = head >> 1;
    struct block_literal *literal = NULL;
    if (!(head & 1)) {
        if (head / 2 > position->literals)
            return false;
        literal = &reader->literals[head ? head / 2 - 1 : position->literals];
        if (!head && !(at = note_literal(reader, at, literal)))
            return false;
        ticks = literal->kind < JOURNAL_FIRST_UNTIMED ? varint_read_padded(&at) : 0;
    }
    if (at > end)
        return false;
    *record = (struct block_record){literal ? literal->kind : RECORD_LEAVE, literal};
    position->offset = at - records;
    position->time += ticks;
    if (!literal) {
        position->depth -= position->depth != 0;
        return true;
    }
    position->literals += head == 0;
    position->depth += literal->opens_frame;
    follow_requests(position, literal);
    return true;
}

bool records_next(struct block_reader *reader, struct block_position *position,
                  struct block_record *record)
{
    return next_record(reader, position, record);
}

bool records_find_cut(struct block_reader *reader, struct block_position *position)
{
    struct block_position at = *position;
    struct block_record record;
    uint32_t in_call = 0;         /* the frames that are open, from the outermost call on */
    unsigned last = RECORD_LEAVE; /* the kind of the last record with a time */
    for (bool has_cut = false; next_record(reader, &at, &record);) {
        unsigned kind = record.kind;
        if (kind >= JOURNAL_FIRST_UNTIMED) {
            has_cut &= kind < JOURNAL_SEND;
            continue;
        }
        if (has_cut && kind != RECORD_LEAVE && kind != JOURNAL_FILE_RETURN &&
            !(kind == JOURNAL_TEAM_BEGIN && last == JOURNAL_FORK))
            return true;
        last = kind;
        if (kind == RECORD_LEAVE)
            in_call -= in_call != 0;
        else if (in_call || kind == JOURNAL_ENTER)
            in_call += record.literal->opens_frame;
        if ((has_cut = !in_call))
            *position = at;
    }
    *position = at;
    return false;
}

/* As records_skip_units(), but faster, for calls that follow each other and have no literal or
 * inner frame. */
static void skip_plain_calls(const struct block_reader *reader, struct block_position *position,
                             uint64_t time, uint32_t offset)
{
    const uint8_t *records = reader->block.records, *at = records + position->offset;
    const uint8_t *end = records + earlier(reader->block.head.size, offset);
    struct block_position next = *position, last = next;
    for (bool is_in_call = false; at < end && next.time < time;) {
        const uint8_t *begin = at;
        uint64_t head = varint_read_padded(&at);
        if (head & 1 ? !is_in_call : head / 2 - 1 >= next.literals)
            break;
        const struct block_literal *literal = &reader->literals[head & 1 ? 0 : head / 2 - 1];
        if (head & 1) {
            next.time += head >> 1;
            is_in_call = false;
        } else if (is_in_call && literal->kind >= JOURNAL_SEND) {
            follow_requests(&next, literal);
        } else if (!is_in_call && literal->kind == JOURNAL_ENTER) {
            next.offset = begin - records;
            last = next;
            next.time += varint_read_padded(&at);
            is_in_call = true;
        } else {
            break;
        }
    }
    *position = last;
}

void records_skip_units(struct block_reader *reader, struct block_position *position, uint64_t time,
                        uint32_t offset)
{
    for (;;) {
        skip_plain_calls(reader, position, time, offset);
        struct block_position next = *position;
        if (!records_find_cut(reader, &next) || next.time >= time || next.offset > offset)
            return;
        *position = next;
    }
}

void piece_forget_literals(void)
{
    piece.generation++;
}

void piece_begin(void)
{
    piece.block.head.size = piece.literals = 0;
    piece.completed[0] = piece.completed[1] = 0;
    piece.room = 0;
    piece_forget_literals();
}

bool piece_end(uint64_t end, bool ends_at_cut)
{
    bool is_added =
        !piece.block.head.size || change_add_piece(&piece.block.head, piece.block.records,
                                                   later(end, piece.time), ends_at_cut);
    piece_begin();
    return is_added;
}

static void start_at(const struct block_reader *reader, const struct block_position *position)
{
    const struct journal_block *head = &reader->block.head;
    bool is_first = position->offset == 0;
    piece.block.head = (struct journal_block){.time = piece.time = position->time,
                                              .requests = position->requests,
                                              .depth = position->depth,
                                              .flush_begin = is_first ? head->flush_begin : 0,
                                              .flush_end = is_first ? head->flush_end : 0};
    piece.room = catalog_largest_block();
}

/* A NEXT record counts from the one before it in its block, which the piece may lack. */
static uint8_t *put_with_step(uint8_t *at, const uint8_t *literal, size_t size, uint64_t step)
{
    const uint8_t *rest = literal + 2;
    if (literal[1] >= 2)
        varint_read_padded(&rest);
    *at++ = 0;
    *at++ = literal[0];
    *at++ = later(literal[1], 2);
    piece.literals++;
    return mempcpy(varint_put(at, zigzag_encode(step)), rest, literal + size - rest);
}

static uint8_t *put_record(uint8_t *at, const struct block_reader *reader,
                           struct block_literal *literal, const struct block_position *before,
                           const struct block_position *after)
{
    const uint8_t *bytes = reader->block.records + literal->offset;
    if (is_next_record(literal->kind)) {
        size_t which = literal->kind - JOURNAL_NEXT_ISEND_DONE;
        uint64_t last = piece.completed[which];
        piece.completed[which] = after->completed[which];
        if (last != before->completed[which])
            return put_with_step(at, bytes, literal->size, after->completed[which] - last);
    }
    if (literal->generation == piece.generation)
        return varint_put(at, 2 * (uint64_t)literal->copy);
    literal->generation = piece.generation;
    literal->copy = ++piece.literals;
    *at++ = 0;
    return mempcpy(at, bytes, literal->size);
}

bool piece_copy(struct block_reader *reader, struct block_position from, uint32_t to,
                uint64_t *size)
{
    struct journal_block *head = &piece.block.head;
    struct block_record record;
    for (struct block_position next = from; from.offset < to && next_record(reader, &next, &record);
         from = next) {
        uint32_t most = (record.literal ? record.literal->size : 0) + RECORD_MARGIN;
        if (head->size && head->size + most > piece.room && !piece_end(next.time, false))
            return false;
        if (!head->size)
            start_at(reader, &from);
        uint8_t *start = piece.block.records + head->size, *at = start;
        if (record.literal)
            at = put_record(at, reader, record.literal, &from, &next);
        if (record.kind < JOURNAL_FIRST_UNTIMED) {
            uint64_t ticks = next.time - piece.time;
            at = varint_put(at, record.literal ? ticks : 2 * ticks + 1);
            piece.time = next.time;
        }
        head->size += at - start;
        *size += at - start;
    }
    return true;
}

bool piece_add_start(struct block_reader *reader, const struct block_position *cut)
{
    if (cut->offset > catalog_largest_block())
        return piece_copy(reader, records_start(reader), cut->offset, &(uint64_t){0}) &&
               piece_end(0, true);
    struct journal_block head = reader->block.head;
    head.size = cut->offset;
    return change_add_piece(&head, reader->block.records, cut->time, true);
}
