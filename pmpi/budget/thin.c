#include "pmpi/budget/thin.h"

#include "pmpi/budget/lookup.h"
#include "pmpi/budget/needed.h"
#include "pmpi/budget/shares.h"
#include "trace/base/order.h"

enum { MOST_BLOCKS_IN_CHANGE = 256, HEARTBEAT_SIZE = 56 };

/* Moves `position` past some records, and says whether they stay. */
typedef bool record_filter(void *state, struct block_position *position);

/* One way through a stream's blocks before `end`. */
struct filter_pass {
    record_filter *filter;
    void *state;
    struct stored *done; /* the last that it has made, or NULL */
    const struct stored *end;
};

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

static bool filter_batch(const struct ledger *ledger, const struct filter_pass *pass,
                         uint64_t *work)
{
    piece_begin();
    for (uint64_t bytes = 0, count = 0;
         change_next() != pass->end && bytes < shares.batch && count < MOST_BLOCKS_IN_CHANGE;
         count++) {
        const struct stored *block = change_next();
        bytes += block->size;
        *work -= earlier(*work, block->size);
        lookup_forget_block(block, pass->done);
        if (block->follows_loss)
            change_note_loss();
        if (!catalog_load(ledger, block, &reader.block) ||
            !filter_block(pass->filter, pass->state) || !change_drop())
            return false;
    }
    return piece_end(0, false);
}

/* Takes the bytes that it reads off `*work`. The pass has ended if some are left. */
static bool filter_stream(struct ledger *ledger, struct filter_pass *pass, uint64_t *work)
{
    while (*work && (pass->done ? pass->done->next : ledger->first) != pass->end) {
        change_begin(ledger, pass->done);
        if (!filter_batch(ledger, pass, work) || !change_commit()) {
            change_abort();
            return false;
        }
        pass->done = change_position(&(uint64_t){0});
    }
    return true;
}

static void note_thinned(struct ledger *ledger, const struct stored *end)
{
    uint64_t bytes = 0;
    for (const struct stored *block = ledger->first; block != end; block = block->next)
        bytes += block->size;
    ledger->thinned = bytes;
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
void thin_heartbeats(struct ledger *ledger, uint64_t bytes)
{
    struct spacing spacing = {.interval = 1};
    uint64_t span = ledger->last->begin - ledger->first->begin;
    while (span / spacing.interval > later(bytes / HEARTBEAT_SIZE, 2))
        spacing.interval *= 2;
    filter_stream(ledger, &(struct filter_pass){is_heartbeat_due, &spacing, NULL, ledger->last},
                  &(uint64_t){UINT64_MAX});
    note_thinned(ledger, ledger->last);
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

static struct {
    bool is_paused;
    size_t passes;  /* that have ended */
    uint64_t index; /* of the first pass's next record */
    struct stored *done;
} thinning;

/* What names a handle goes before that handle, since the process may die between two changes. */
static bool filter_definitions(struct ledger *ledger, uint64_t *work)
{
    struct filter_pass passes[] = {
        {.filter = is_needed_or_handle, .state = &thinning.index},
        {.filter = is_needed, .state = &(enum journal_kind){JOURNAL_WINDOW}},
        {.filter = is_needed, .state = &(enum journal_kind){JOURNAL_COMM}},
        {.filter = is_needed_or_no_group}};
    while (*work && thinning.passes < COUNT_OF(passes)) {
        struct filter_pass *pass = &passes[thinning.passes];
        pass->done = thinning.done;
        pass->end = needed_end();
        if (!filter_stream(ledger, pass, work))
            return false;
        thinning.done = *work ? NULL : pass->done;
        thinning.passes += *work != 0;
    }
    return true;
}

void thin_definitions(struct ledger *ledger, uint64_t work)
{
    bool is_going = (thinning.is_paused || needed_begin()) && needed_find(&reader, &work) &&
                    filter_definitions(ledger, &work);
    thinning.is_paused = is_going && !work;
    if (thinning.is_paused)
        return;
    note_thinned(ledger, is_going ? needed_end() : ledger->last);
    thin_forget();
}

bool thin_is_paused(void)
{
    return thinning.is_paused;
}

void thin_forget(void)
{
    thinning = (__typeof__(thinning)){0};
    needed_free();
}
