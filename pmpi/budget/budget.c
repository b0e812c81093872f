#include "pmpi/budget/budget.h"

#include <errno.h>

#include "pmpi/budget/grid.h"
#include "pmpi/budget/lookup.h"
#include "pmpi/budget/space.h"
#include "pmpi/budget/stretches.h"
#include "pmpi/budget/sweep.h"
#include "pmpi/budget/thin.h"
#include "trace/base/order.h"

enum { SMALLEST_SLOT = 8192, BLOCKS_IN_BUDGET = 30, MOST_ERASED = 8 << 20, MOST_ABANDONED = 32 };

/* For each byte that is stored, so many are read to drop definitions. */
enum { THINNING_PACE = 64 };

static uint64_t budget;
static volatile unsigned attempts; /* to store a block, since one was stored */
static uint64_t credit;            /* the bytes that were appended since the last sweep */

uint32_t budget_slot_size(uint64_t size)
{
    uint32_t slot = JOURNAL_SLOT_SIZE;
    while (size >= BUDGET_LEAST && slot > SMALLEST_SLOT && slot > size / BLOCKS_IN_BUDGET)
        slot /= 2;
    return slot;
}

uint64_t budget_open(uint64_t size, const struct budget_host *host)
{
    budget = size;
    catalog.host = host;
    shares_open(size);
    return size - shares.reserve;
}

bool budget_note(const struct budget_block *block, uint64_t offset)
{
    return catalog_note(block, offset);
}

void budget_reuse(uint64_t file_size)
{
    space_give(file_size, budget - file_size);
    if (!grid.is_limited)
        shares_tighten();
}

bool budget_is_reached(void)
{
    return !shares.keeps_all;
}

/* An idle stream is left as it is, or a long hang would cost the windows of the run before it. */
static uint64_t find_pending(struct ledger *ledger, const struct stream_shares *own, bool is_urgent)
{
    if (!ledger->sweep.is_valid)
        sweep_restart(ledger);
    uint64_t pending = sweep_pending(ledger, own);
    uint32_t edition = is_urgent ? grid.edition : ledger->edition;
    if (shares.keeps_all || ledger->sweep.edition >= edition ||
        pending > (is_urgent ? 0 : 2 * shares.batch))
        return pending;
    sweep_restart(ledger);
    return sweep_pending(ledger, own);
}

/* It takes twice what was appended, so a journal that is new to its budget soon catches up. */
static bool sweep_fullest(bool is_urgent, uint64_t most_totals)
{
    struct ledger *fullest = NULL;
    struct stream_shares its = {0};
    uint64_t most = is_urgent ? 0 : shares.batch / 2;
    shares_count_streams();
    for (struct ledger *ledger = catalog.ledgers; ledger; ledger = ledger->next) {
        struct stream_shares own =
            ledger_is_of_thread(ledger) ? shares_of(ledger) : (struct stream_shares){0};
        uint64_t pending = own.is_exceeded ? find_pending(ledger, &own, is_urgent) : 0;
        if (pending > most) {
            most = pending;
            fullest = ledger;
            its = own;
        }
    }
    its.totals = earlier(its.totals, most_totals);
    return fullest && sweep_on(fullest, &its, 2 * shares.batch);
}

static bool has_grown(const struct ledger *ledger, uint64_t growth)
{
    return ledger && ledger->first != ledger->last &&
           ledger->bytes - ledger->last->size >= ledger->thinned + growth;
}

/* These two return whether they have freed space. */
static bool drop_heartbeats(uint64_t growth)
{
    struct ledger *ledger = catalog_find(JOURNAL_STREAM_MONITOR, 0);
    if (!has_grown(ledger, growth))
        return false;
    uint64_t before = ledger->bytes;
    thin_heartbeats(ledger, shares.heartbeats);
    return ledger->bytes < before;
}

static bool drop_definitions(uint64_t growth, uint64_t work)
{
    struct ledger *ledger = catalog_find(JOURNAL_STREAM_DEFINITIONS, 0);
    uint64_t before = ledger->bytes;
    if (thin_is_paused() || has_grown(ledger, growth))
        thin_definitions(ledger, work);
    return ledger->bytes < before;
}

/* Gives up what costs least. Returns false if nothing is left. `work` is for definitions. */
static bool give_up_more(uint64_t work)
{
    struct ledger *definitions = catalog_find(JOURNAL_STREAM_DEFINITIONS, 0);
    /* Where most are needed, going through them all for a few bytes takes most of the run. */
    uint64_t growth = later(shares.definitions, definitions->thinned) / 4;
    if (sweep_fullest(true, UINT64_MAX) || drop_heartbeats(shares.heartbeats / 4) ||
        (thin_is_paused() && drop_definitions(0, work)) || drop_definitions(growth, work) ||
        thin_is_paused())
        return true;
    /* Growing totals can use up the reserve. No sweep then fits, however short the windows get. */
    if (sweep_fullest(true, space_total() / 4))
        return true;
    /* Less detail needs fewer definitions, even if they have not grown. */
    if (!shares_tighten())
        return false;
    definitions->thinned = 0;
    return true;
}

/* The room for what is stored while definitions are dropped, if that is worth spreading. */
static uint64_t find_room_for_thinning(void)
{
    uint64_t bytes = catalog_find(JOURNAL_STREAM_DEFINITIONS, 0)->bytes;
    uint64_t room = (budget + THIN_READINGS * bytes) / THINNING_PACE;
    return bytes > shares.definitions && room > JOURNAL_SLOT_SIZE ? room : 0;
}

/* Goes on with the work on the budget, in proportion to the bytes that were stored. */
static void keep_pace(uint64_t size)
{
    const struct ledger *definitions = catalog_find(JOURNAL_STREAM_DEFINITIONS, 0);
    uint64_t room = find_room_for_thinning();
    if ((credit += size) >= shares.batch) {
        credit = 0;
        sweep_fullest(false, UINT64_MAX);
        drop_heartbeats(shares.heartbeats);
    }
    if (room && !thin_is_paused() && space_total() < shares.reserve + room)
        give_up_more(THINNING_PACE * size);
    else
        drop_definitions(later(shares.definitions, definitions->thinned), THINNING_PACE * size);
}

/* The first manifest tells readers that space is reused, so it comes before any is freed. */
static void catch_up(bool was_abandoned)
{
    if (catalog_recover() || was_abandoned) {
        stretches_forget();
        lookup_forget();
        thin_forget();
    }
    struct ledger *definitions = catalog_add(JOURNAL_STREAM_DEFINITIONS, 0);
    if (definitions && !definitions->manifest && !catalog_write_manifest(definitions) &&
        !catalog.error)
        catalog.error = BUDGET_EXHAUSTED;
    catalog_adopt();
}

static int store(const struct budget_block *block)
{
    uint64_t size = catalog_footprint(block->head->size);
    catch_up(attempts > 1);
    while (!catalog.error && (space_total() < size + shares.reserve || space_largest() < size) &&
           give_up_more(UINT64_MAX))
        continue;
    if (!catalog_append(block) && !catalog.error)
        catalog.error = BUDGET_EXHAUSTED;
    if (catalog.error)
        return catalog.error;
    keep_pace(size);
    return 0; /* the block is stored; the next one gets any error of the rest */
}

/* A timer whose handler jumps out sooner than a change takes would stop the program for ever. */
int budget_store(const struct budget_block *block)
{
    if (attempts++ >= MOST_ABANDONED && !catalog.error)
        catalog.error = EINTR;
    int error = store(block);
    attempts = 0;
    return error;
}

/* A run that has ended well needs no latest calls to explain it, only its last call. */
static void sweep_to_end(struct ledger *ledger)
{
    struct stream_shares own = shares_of(ledger);
    own.latest = 0;
    if (!ledger->sweep.is_valid)
        sweep_restart(ledger);
    while (sweep_pending(ledger, &own) && sweep_on(ledger, &own, 2 * shares.batch))
        continue;
}

/* Zeros take no room in a pack. For all of a large journal that would take too long. */
static void erase_stale_bytes(void)
{
    uint64_t left = MOST_ERASED;
    for (uint64_t offset = 0, size; (size = space_next_stale(&offset)) && size <= left;
         offset += size) {
        catalog.host->erase(offset, size);
        left -= size;
    }
}

int budget_finish(void)
{
    catch_up(attempts != 0);
    shares_count_streams();
    bool ends_inside = grid.start != GRID_NEVER && grid.stop == GRID_NEVER;
    for (struct ledger *ledger = catalog.ledgers; ledger && !catalog.error; ledger = ledger->next) {
        if (grid.is_limited && ledger_is_of_thread(ledger) && (shares.keeps_all || !ends_inside))
            sweep_to_end(ledger);
        catalog_write_manifest(ledger); /* by which a reader misses a last block that is damaged */
    }
    if (!catalog.error)
        erase_stale_bytes();
    return catalog.error;
}
