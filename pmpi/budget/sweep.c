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

/* The first time from `begin` on at which is_wanted() can change its mind, bytes apart. */
static uint64_t find_turning_point(const struct sweep_position *position, uint64_t begin)
{
    const uint64_t times[] = {grid.init, grid.start, grid.stop, grid.last_call};
    uint64_t first = shares.keeps_all ? GRID_NEVER : grid_next(position->reached);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        first = times[i] >= begin ? earlier(first, times[i]) : first;
    return first;
}

/*
 * Most blocks, or the rest of one, are kept or given up as a whole, and need not be looked at here.
 * What is kept so must begin with the block.
 */
static bool decide_on_rest(struct sweep *sweep, const struct block_position *from, bool may_keep)
{
    const struct stored *block = sweep->block;
    struct sweep_position after = sweep->position;
    uint32_t size = block->size - from->offset;
    if (find_turning_point(&after, from->time) <= block->end)
        return false;
    bool keeps = is_wanted(&after, sweep->own, from->time, block->end);
    if ((keeps != after.is_keeping && !after.is_at_cut) ||
        (keeps ? !may_keep || (!shares.keeps_all && after.window_left < size)
               : sweep->may_stop && !block->ends_at_cut))
        return false;
    spend(&after, size);
    after.is_keeping = keeps;
    after.is_at_cut = block->ends_at_cut;
    sweep->position = after;
    return true;
}

/*
 * Decides on the next unit, and on those after it for which nothing has changed. Returns false for
 * a block's last unit that is to be given up but goes on in the next block, if the change may end
 * here.
 */
static bool decide_on_units(struct sweep *sweep, const struct block_position *from,
                            struct block_position *to)
{
    const struct stored *block = sweep->block;
    struct sweep_position after = sweep->position;
    bool has_more = records_find_cut(&reader, to), is_cut = has_more || block->ends_at_cut;
    if (after.is_at_cut)
        after.is_keeping =
            is_wanted(&after, sweep->own, from->time, is_cut ? to->time : block->end);
    if (!after.is_keeping && !is_cut && from->offset && sweep->may_stop)
        return false;
    uint64_t turn = find_turning_point(&sweep->position, from->time);
    /* Copies can take more bytes than their originals, so a window's end is neared in halves. */
    uint64_t room = after.is_keeping && !shares.keeps_all ? after.window_left / 2 : block->size;
    if (has_more && after.is_at_cut && turn > to->time)
        records_skip_units(&reader, to, turn, earlier(from->offset + room, block->size));
    if (!has_more)
        to->offset = block->size;
    after.is_at_cut = is_cut;
    sweep->position = after;
    return true;
}

/* Ends the units before a cut that were kept, or given up, since the last of the other kind. */
static bool end_run(bool was_kept, bool is_all_kept, const struct block_position *cut)
{
    if (!was_kept)
        return stretches_fold(cut->offset);
    return (is_all_kept ? piece_add_start(&reader, cut) : piece_end(0, true)) &&
           stretches_pass(cut->offset);
}

static bool take_block(struct sweep *sweep)
{
    const struct stored *block = sweep->block;
    struct sweep_position *position = &sweep->position;
    struct block_position from = records_start(&reader), to = from;
    bool is_all_kept = true;
    piece_begin();
    do {
        bool was_keeping = position->is_keeping;
        bool is_rest = decide_on_rest(sweep, &from, is_all_kept);
        if (!is_rest && !decide_on_units(sweep, &from, &to)) {
            sweep->tail = from;
            return end_run(was_keeping, is_all_kept, &from) && change_drop();
        }
        bool keeps = position->is_keeping;
        if ((from.offset && keeps != was_keeping && !end_run(was_keeping, is_all_kept, &from)) ||
            (keeps && !stretches_close()))
            return false;
        if (!from.offset && block->follows_loss)
            change_note_loss();
        is_all_kept &= keeps;
        if (is_rest)
            break;
        uint64_t size = is_all_kept ? to.offset - from.offset : 0;
        if (keeps && !is_all_kept && !piece_copy(&reader, from, to.offset, &size))
            return false;
        spend(position, size);
        from = to;
    } while (from.offset < block->size);
    if (!position->is_keeping)
        return stretches_fold(block->size) && change_drop();
    return (is_all_kept || piece_end(block->ends_at_cut ? 0 : block->end, block->ends_at_cut)) &&
           stretches_pass(block->size) && (is_all_kept ? change_keep() : change_drop());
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
            position->window_left = 0;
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
        if (!take_block(sweep))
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
