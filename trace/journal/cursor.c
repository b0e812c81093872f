#include "trace/journal/cursor.h"

#include <string.h>

/* Zeros after the records end any number that runs past them. */
enum { PADDING = 4 * VARINT_MAX_SIZE };

/* Copying this is quicker than the string instruction with which compilers clear a constant. */
struct journal_record journal_blank_record;

void journal_cursor_start(struct journal_cursor *cursor, const struct journal *journal,
                          const struct journal_stream *stream)
{
    *cursor = (struct journal_cursor){.journal = journal, .stream = stream};
}

trace_status journal_cursor_finish(struct journal_cursor *cursor)
{
    array_free(&cursor->literals);
    free(cursor->block);
    cursor->block = NULL;
    return cursor->status;
}

/* A stretch is loaded as a block without records. */
static bool load_block(struct journal_cursor *cursor, size_t index)
{
    const struct journal_extent *extent = &cursor->stream->blocks.items[index];
    if (!cursor->block && !(cursor->block = malloc(JOURNAL_MAX_BLOCK_SIZE + PADDING)))
        cursor->status = trace_no_memory();
    else if (extent->is_stretch)
        *(struct journal_block *)cursor->block =
            (struct journal_block){.time = cursor->stream->stretches.items[extent->offset].end,
                                   .requests = cursor->position.requests};
    else
        cursor->status = journal_read_block(cursor->journal, cursor->stream, extent, cursor->block);
    cursor->position.at = cursor->end;
    if (cursor->status != TRACE_OK)
        return false;
    const struct journal_block *head = journal_cursor_block(cursor);
    uint8_t *records = cursor->block + sizeof *head;
    memset(records + extent->size, 0, PADDING);
    cursor->position =
        (struct journal_position){records, index + 1, 0, head->time, head->requests, {0}};
    cursor->end = records + extent->size;
    cursor->literals.count = 0;
    cursor->broken = cursor->is_before_stretch = false;
    return true;
}

enum journal_step journal_next_block(struct journal_cursor *cursor)
{
    do {
        size_t index = cursor->position.next_block;
        if (!cursor->stream || index >= cursor->stream->blocks.count || cursor->status != TRACE_OK)
            return JOURNAL_STEP_END;
        const struct journal_extent *extent = &cursor->stream->blocks.items[index];
        bool gap = cursor->broken || extent->follows_gap;
        if (gap && extent->is_stretch && cursor->block && !cursor->is_before_stretch) {
            cursor->is_before_stretch = true;
            cursor->position.time = cursor->stream->stretches.items[extent->offset].begin;
            return JOURNAL_STEP_GAP;
        }
        if (!load_block(cursor, index))
            return JOURNAL_STEP_END;
        if (extent->is_stretch)
            return JOURNAL_STEP_TOTALLED;
        if (gap)
            return JOURNAL_STEP_GAP;
    } while (cursor->position.at == cursor->end);
    return JOURNAL_STEP_RECORD;
}

void journal_cursor_break(struct journal_cursor *cursor)
{
    const struct journal_extent *extent =
        &cursor->stream->blocks.items[cursor->position.next_block - 1];
    const struct journal_tail *tail = journal_tail_of(cursor->stream, extent);
    bool runs_past_end = cursor->position.at > cursor->end;
    cursor->position.at = cursor->end;
    if (runs_past_end && tail && tail->is_torn)
        return; /* it was being replaced, so nothing is lost */
    cursor->malformed |= !(runs_past_end && extent->cut);
    cursor->broken = true;
}

/* One that runs past the block's end leaves the position there too. */
static bool parse_literal(struct journal_cursor *cursor, struct journal_record *record)
{
    const uint8_t *at = cursor->position.at;
    *record = journal_blank_record;
    record->has_delta = at[0] == JOURNAL_NEXT_ISEND_DONE || at[0] == JOURNAL_NEXT_IRECV_DONE;
    record->kind = record->has_delta ? at[0] - JOURNAL_NEXT_ISEND_DONE + JOURNAL_ISEND_DONE : at[0];
    unsigned shape = at[1];
    at += 2;
    for (unsigned i = 0; i < shape / 2 && at <= cursor->end; i++) {
        uint64_t value = varint_read_padded(&at);
        if (i < JOURNAL_MAX_FIELDS)
            record->fields[i] = value;
    }
    uint64_t size = shape & 1 && at <= cursor->end ? varint_read_padded(&at) : 0;
    if (at > cursor->end || size > (uint64_t)(cursor->end - at)) {
        cursor->position.at = cursor->end + 1;
        return false;
    }
    /* No kind is zero, but a page that never reached the disk is all zeros. */
    if (record->kind == 0)
        return false;
    record->data = (struct span){at, at + size};
    record->end = record->data.end - cursor->block;
    record->posts = journal_record_posts(record->kind, record->fields);
    return true;
}

struct journal_record *journal_next_literal(struct journal_cursor *cursor)
{
    struct journal_position *position = &cursor->position;
    if (position->literals == cursor->literals.count) { /* or else it was met before a rewind */
        if (array_reserve(&cursor->literals, cursor->literals.count + 1) != TRACE_OK) {
            cursor->status = TRACE_NO_MEMORY;
            return NULL;
        }
        if (!parse_literal(cursor, &cursor->literals.items[cursor->literals.count]))
            return NULL;
        cursor->literals.count++;
    }
    struct journal_record *record = &cursor->literals.items[position->literals++];
    position->at = cursor->block + record->end;
    return record;
}

void journal_cursor_rewind(struct journal_cursor *cursor, const struct journal_position *position)
{
    if (cursor->status != TRACE_OK)
        return;
    if (cursor->position.next_block != position->next_block) {
        struct journal_record *record;
        if (!load_block(cursor, position->next_block - 1))
            return;
        while (cursor->position.at < position->at && !cursor->broken &&
               cursor->position.next_block == position->next_block)
            journal_next(cursor, &record);
        if (cursor->position.at != position->at || cursor->literals.count != position->literals) {
            cursor->status = trace_fail("the journal of rank %u changed while it was read",
                                        cursor->journal->rank);
            cursor->position.at = cursor->end;
            return;
        }
    }
    cursor->position = *position;
    cursor->broken = cursor->is_before_stretch = false;
}
