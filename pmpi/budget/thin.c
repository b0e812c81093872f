#include "pmpi/budget/thin.h"

#include "pmpi/budget/lookup.h"
#include "pmpi/budget/needed.h"
#include "pmpi/budget/shares.h"
#include "trace/base/order.h"

enum { MOST_BLOCKS_IN_CHANGE = 256, HEARTBEAT_SIZE = 56 };

/* Moves `position` past some records, and says whether they stay. */
typedef bool record_filter(void *state, struct block_position *position);

static struct block_reader reader;

static bool filter_block(record_filter *filter, void *state)
{
    piece_forget_literals();
    for (struct block_position from = records_start(&reader), to = from;; from = to) {
        bool stays = filter(state, &to);
        if (to.offset == from.offset)
            return true;
        if (stays && !piece_copy(&reader, from, to.offset, &(uint64_t){0}))
            return false;
    }
}

static bool filter_batch(const struct ledger *ledger, record_filter *filter, void *state)
{
    piece_begin();
    for (uint64_t bytes = 0, count = 0;
         change_next() != ledger->last && bytes < shares.batch && count < MOST_BLOCKS_IN_CHANGE;
         count++) {
        const struct stored *block = change_next();
        bytes += block->size;
        if (block->follows_loss)
            change_note_loss();
        if (!catalog_load(ledger, block, &reader.block) || !filter_block(filter, state) ||
            !change_drop())
            return false;
    }
    return piece_end(0, false);
}

static bool filter_stream(struct ledger *ledger, record_filter *filter, void *state)
{
    for (struct stored *done = NULL; (done ? done->next : ledger->first) != ledger->last;) {
        change_begin(ledger, done);
        if (!filter_batch(ledger, filter, state) || !change_commit()) {
            change_abort();
            return false;
        }
        done = change_position(&(uint64_t){0});
    }
    return true;
}

struct spacing {
    uint64_t interval, due;
    bool stays, is_within; /* a heartbeat, which a block's end may divide */
};

static bool is_heartbeat_due(void *state, struct block_position *position)
{
    struct spacing *spacing = state;
    struct block_record record = {0};
    uint32_t start = position->offset;
    while (record.kind != JOURNAL_CLOCK && records_next(&reader, position, &record))
        continue;
    if (position->offset == start)
        return false;
    bool is_whole = record.kind == JOURNAL_CLOCK;
    /* The rest of a divided one may be in the last block. */
    spacing->stays = spacing->is_within || !is_whole || position->time >= spacing->due;
    spacing->is_within = !is_whole;
    if (is_whole && spacing->stays)
        spacing->due = (position->time / spacing->interval + 1) * spacing->interval;
    return spacing->stays;
}

/* The interval is a power of two, so that the heartbeats that stay are among those that stayed. */
bool thin_heartbeats(struct ledger *ledger, uint64_t bytes)
{
    struct spacing spacing = {.interval = 1};
    uint64_t span = ledger->last->begin - ledger->first->begin;
    while (span / spacing.interval > later(bytes / HEARTBEAT_SIZE, 2))
        spacing.interval *= 2;
    return filter_stream(ledger, is_heartbeat_due, &spacing);
}

static bool is_needed_or_handle(void *index, struct block_position *position)
{
    struct block_record record;
    return records_next(&reader, position, &record) &&
           (needed_has(&reader, record, (*(uint64_t *)index)++) || record.kind == JOURNAL_COMM ||
            record.kind == JOURNAL_WINDOW);
}

static bool is_needed(void *kind, struct block_position *position)
{
    struct block_record record;
    return records_next(&reader, position, &record) &&
           (record.kind != *(enum journal_kind *)kind || needed_has(&reader, record, UINT64_MAX));
}

static bool is_needed_or_no_group(void *unused, struct block_position *position)
{
    (void)unused;
    struct block_record record;
    return records_next(&reader, position, &record) &&
           (record.kind != JOURNAL_GROUP || needed_has_group(&reader, record));
}

/* What names a handle goes before that handle, since the process may die between two changes. */
bool thin_definitions(struct ledger *ledger)
{
    bool is_done = needed_find(&reader) &&
                   filter_stream(ledger, is_needed_or_handle, &(uint64_t){0}) &&
                   filter_stream(ledger, is_needed, &(enum journal_kind){JOURNAL_WINDOW}) &&
                   filter_stream(ledger, is_needed, &(enum journal_kind){JOURNAL_COMM}) &&
                   filter_stream(ledger, is_needed_or_no_group, NULL);
    needed_free();
    lookup_forget();
    return is_done;
}
