#include "pmpi/budget/sweep.h"

#include "pmpi/budget/grid.h"
#include "pmpi/budget/records.h"
#include "pmpi/budget/space.h"
#include "pmpi/budget/stretches.h"
#include "trace/base/order.h"

enum { MOST_BLOCKS_IN_CHANGE = 256 };

struct sweep {
    const struct stream_shares *own;
    struct sweep_position position;
    const struct stored *block;
    bool may_stop;              /* after this block */
    struct block_position tail; /* of that, which is left for the next change; or offset 0 */
};

static struct block_reader reader;

uint64_t sweep_pending(const struct ledger *ledger, const struct stream_shares *own)
{
    const struct stored *next = ledger->sweep.last ? ledger->sweep.last->next : ledger->first;
    while (next && !stored_has_records(next))
        next = next->next;
    uint64_t bytes = ledger->bytes - ledger->sweep.bytes;
    return next && bytes >= next->size + own->latest ? later(bytes - own->latest, 1) : 0;
}

void sweep_restart(struct ledger *ledger)
{
    ledger->sweep =
        (struct sweep_position){.edition = grid.edition, .is_valid = true, .is_at_cut = true};
}

/*
 * Decides on the records in (begin, end]. A window begins with the unit in whose time its point
 * lies, so that a long call or computation is kept as often as its length deserves.
 */
static bool is_wanted(struct sweep_position *position, const struct stream_shares *own,
                      uint64_t begin, uint64_t end)
{
    bool is_inside = end >= grid.start && begin < grid.stop;
    if (!is_inside)
        position->window_left = 0;
    else if (!position->has_started)
        position->window_left = own->start;
    else if (grid_next(position->reached) <= end)
        position->window_left = later(position->window_left, own->window);
    position->has_started |= is_inside;
    position->reached = later(position->reached, end);
    return begin <= grid.init || end >= grid.last_call ||
           (is_inside && (shares.keeps_all || position->window_left));
}

static void spend(struct sweep_position *position, uint64_t bytes)
{
    position->window_left -= earlier(position->window_left, bytes);
}

/* Whether is_wanted() can change its mind in the block for another reason than its bytes. */
static bool has_turning_point(const struct sweep *sweep)
{
    const struct stored *block = sweep->block;
    const uint64_t times[] = {grid.init, grid.start, grid.stop, grid.last_call};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (times[i] >= block->begin && times[i] <= block->end)
            return true;
    return !shares.keeps_all && grid_next(sweep->position.reached) <= block->end;
}

/* Most blocks are kept or given up as a whole, and need not be looked at here. */
static bool decide_at_once(struct sweep *sweep)
{
    const struct stored *block = sweep->block;
    struct sweep_position after = sweep->position;
    if (has_turning_point(sweep))
        return false;
    bool keeps = is_wanted(&after, sweep->own, block->begin, block->end);
    if ((keeps != after.is_keeping && !after.is_at_cut) ||
        (keeps ? !shares.keeps_all && after.window_left < block->size
               : sweep->may_stop && !block->ends_at_cut))
        return false;
    spend(&after, block->size);
    after.is_keeping = keeps;
    after.is_at_cut = block->ends_at_cut;
    sweep->position = after;
    return true;
}

static void note_loss(const struct stored *block)
{
    if (block->follows_loss)
        change_note_loss();
}

static bool take_whole(const struct sweep *sweep)
{
    uint32_t size = sweep->block->size;
    if (sweep->position.is_keeping)
        return stretches_close() && stretches_pass(size) && change_keep();
    note_loss(sweep->block);
    return stretches_fold(size) && change_drop();
}

/* Ends the units that were kept, or given up, since the last decision of the other kind. */
static bool end_run(bool was_kept, uint32_t offset, uint64_t end, bool is_cut)
{
    return was_kept ? piece_end(end, is_cut) && stretches_pass(offset) : stretches_fold(offset);
}

static bool take_by_units(struct sweep *sweep)
{
    const struct stored *block = sweep->block;
    struct sweep_position *position = &sweep->position;
    struct block_position from = records_start(&reader), to = from;
    bool is_all_kept = true;
    piece_begin();
    for (bool has_more = true; has_more; from = to) {
        has_more = records_find_cut(&reader, &to);
        bool is_cut = has_more || block->ends_at_cut;
        struct sweep_position after = *position;
        bool keeps = after.is_at_cut
                         ? is_wanted(&after, sweep->own, from.time, is_cut ? to.time : block->end)
                         : after.is_keeping;
        if (!keeps && !is_cut && from.offset && sweep->may_stop) {
            sweep->tail = from;
            return end_run(position->is_keeping, from.offset, 0, true) && change_drop();
        }
        if (from.offset && keeps != position->is_keeping &&
            !end_run(position->is_keeping, from.offset, 0, true))
            return false;
        if (keeps && !stretches_close())
            return false;
        if (!from.offset)
            note_loss(block);
        uint64_t size = 0;
        if (keeps && !piece_copy(&reader, from, to.offset, &size))
            return false;
        spend(&after, size);
        after.is_keeping = keeps;
        after.is_at_cut = is_cut;
        *position = after;
        is_all_kept &= keeps;
    }
    if (is_all_kept && !piece_has_overflowed())
        return stretches_pass(block->size) && change_keep();
    return end_run(position->is_keeping, block->size, block->ends_at_cut ? 0 : block->end,
                   block->ends_at_cut) &&
           change_drop();
}

/*
 * A change may end only where the journal is right if the process then dies: at a cut, or in what
 * is kept.
 */
static bool take_blocks(struct sweep *sweep, const struct ledger *ledger, uint64_t bytes)
{
    struct sweep_position *position = &sweep->position;
    uint64_t left = ledger->bytes - position->bytes, taken = 0;
    for (uint32_t count = 0; change_next() && !sweep->tail.offset;) {
        const struct stored *block = sweep->block = change_next(), *next = block->next;
        if (!stored_has_records(block)) {
            position->is_at_cut = true;
            position->is_keeping = false;
            if (!stretches_meet())
                return false;
            continue;
        }
        if (sweep->may_stop && (position->is_at_cut || position->is_keeping))
            break;
        while (next && !stored_has_records(next))
            next = next->next;
        left -= block->size;
        taken += block->size;
        sweep->may_stop |= !next || left < next->size + sweep->own->latest || taken >= bytes ||
                           ++count == MOST_BLOCKS_IN_CHANGE ||
                           space_total() < shares.reserve - shares.batch / 2;
        if (!catalog_load(ledger, block, &reader.block))
            return false;
        stretches_start_block(&reader.block);
        if (!(decide_at_once(sweep) ? take_whole(sweep) : take_by_units(sweep)))
            return false;
    }
    return position->is_at_cut || position->is_keeping;
}

static bool add_tail(const struct sweep *sweep)
{
    piece_begin();
    return !sweep->tail.offset ||
           (piece_copy(&reader, sweep->tail, sweep->block->size, &(uint64_t){0}) &&
            piece_end(sweep->block->end, false));
}

bool sweep_on(struct ledger *ledger, const struct stream_shares *own, uint64_t bytes)
{
    struct sweep sweep = {.own = own, .position = ledger->sweep};
    uint64_t kept = 0;
    ledger->sweep.is_valid = false;
    change_begin(ledger, sweep.position.last);
    bool is_done = stretches_begin(ledger, !sweep.position.last) &&
                   take_blocks(&sweep, ledger, bytes) && stretches_close();
    sweep.position.last = change_position(&kept);
    sweep.position.bytes += kept;
    if (!(is_done && add_tail(&sweep) && stretches_end(own->totals) && change_commit())) {
        change_abort();
        stretches_forget();
        return false;
    }
    sweep.position.is_valid = false;
    ledger->sweep = sweep.position;
    atomic_signal_fence(memory_order_seq_cst);
    ledger->sweep.is_valid = true;
    return true;
}
