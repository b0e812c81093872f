#include "pmpi/budget/stretches.h"

#include <sys/mman.h>

#include "pmpi/budget/lookup.h"
#include "pmpi/budget/shares.h"
#include "pmpi/budget/steps.h"
#include "pmpi/guest/guest.h"
#include "trace/base/order.h"
#include "trace/journal/totals/edge.h"

enum {
    /* A row takes several times as much in memory as in the file. */
    MEMORY_PER_BYTE = 8,
    MOST_MEMORY = 4 << 20,
    BUFFER_SIZE = SHARES_MOST_TOTALS + JOURNAL_SLOT_SIZE,
};

/* Memory is taken only where these are used. */
static void *fold_memory;
static struct totals_fold *fold;
static struct totals *totals;
static struct totals_state *other_state;
static struct edge_counts *edge;
static uint8_t *buffer;

static struct ledger *ledger;
static const struct ledger *volatile totals_owner;
static struct totals_stretch stretch;
static bool is_open, has_folded;

static bool check(bool condition, int error)
{
    if (!condition && !catalog.error)
        catalog.error = error;
    return condition;
}

static uint32_t find_world_rank(void *context, enum journal_kind definition, uint32_t number,
                                uint32_t peer)
{
    (void)context;
    return lookup_world_rank(definition, number, peer);
}

static uint64_t find_key(void *context, uint32_t comm)
{
    (void)context;
    return lookup_comm_key(comm);
}

static void create_fold(void)
{
    struct totals_hooks hooks = edge_hooks(edge);
    fold = totals_fold_create(fold_memory, &hooks);
}

static bool prepare(void)
{
    if (fold)
        return true;
    size_t size = earlier(MEMORY_PER_BYTE * shares.totals, MOST_MEMORY);
    void *totals_memory = guest_map(size);
    fold_memory = guest_map(totals_fold_size());
    buffer = guest_map(BUFFER_SIZE);
    other_state = guest_map(sizeof *other_state);
    edge = guest_map(sizeof *edge);
    if (!check(totals_memory && fold_memory && buffer && other_state && edge, ENOMEM))
        return false;
    totals = totals_create(totals_memory, size);
    edge_start(edge, &(struct edge_names){NULL, find_world_rank, find_key, steps_have});
    create_fold();
    return true;
}

bool stretches_begin(struct ledger *swept, bool is_at_start)
{
    ledger = swept;
    is_open = has_folded = false;
    if (!prepare() ||
        !check(ledger->state || (ledger->state = guest_map(sizeof *ledger->state)), ENOMEM))
        return false;
    if (is_at_start)
        totals_state_clear(ledger->state);
    return true;
}

void stretches_start_block(const struct loaded_block *block)
{
    totals_fold_start(fold, ledger->state, &block->head, block->head.size);
}

static bool load(const struct stored *first, struct span *bytes)
{
    return catalog_load_bytes(ledger, first, buffer, BUFFER_SIZE, bytes);
}

static bool load_totals(void)
{
    struct span bytes;
    if (totals_owner == ledger)
        return true;
    totals_owner = NULL;
    totals_clear(totals);
    if (!load(ledger->totals, &bytes) || !check(totals_decode(totals, bytes), EIO))
        return false;
    totals_owner = ledger;
    return true;
}

/* Adds a stretch that follows the open one directly. */
static bool join(struct span bytes)
{
    return check(totals_stretch_decode(&stretch, bytes) && edge_decode(edge, bytes), EIO);
}

static bool open_stretch(void)
{
    const struct stored *last = change_last_stretch();
    struct span bytes;
    if (is_open)
        return true;
    is_open = true;
    stretch = (struct totals_stretch){0};
    edge_clear(edge);
    return !last || (load(last, &bytes) && join(bytes) && change_drop_last_stretch());
}

/* The fold stops at a malformed record, and counts the time up to the next block as lost. */
bool stretches_fold(uint32_t offset)
{
    if (!load_totals() || !open_stretch())
        return false;
    has_folded = true;
    if (!totals_fold_until(fold, offset, totals, &stretch))
        change_note_loss();
    return !catalog.error;
}

bool stretches_pass(uint32_t offset)
{
    totals_fold_until(fold, offset, NULL, NULL);
    return true;
}

bool stretches_meet(void)
{
    const struct stored *next = change_next();
    struct span bytes;
    bool joins = is_open || change_last_stretch();
    if ((joins && !open_stretch()) || !load(next, &bytes) ||
        !check(totals_state_decode(ledger->state, bytes), EIO))
        return false;
    if (joins && next->follows_loss)
        change_note_loss();
    return joins ? join(bytes) && change_drop() : change_keep();
}

static size_t room_after(const uint8_t *at)
{
    return buffer + BUFFER_SIZE - at;
}

static uint8_t *encode_state(void)
{
    uint8_t *at = buffer;
    uint64_t progress = 0;
    for (size_t size; (size = totals_state_encode(ledger->state, &progress, at, room_after(at)));)
        at += size;
    return at;
}

bool stretches_close(void)
{
    if (!is_open)
        return true;
    is_open = false;
    uint8_t *at = encode_state();
    if ((uint64_t)(at - buffer) > shares.edge) {
        totals_state_shrink(ledger->state, shares.edge);
        at = encode_state();
    }
    at = totals_stretch_encode(&stretch, at);
    at += edge_encode(edge, at, shares.edge);
    return change_add_stretch((struct span){buffer, at}, stretch.begin, stretch.end);
}

static struct span encode_totals(void)
{
    uint8_t *at = buffer;
    uint64_t progress = 0;
    for (size_t size; (size = totals_encode(totals, &progress, at, room_after(at)));)
        at += size;
    return (struct span){buffer, at};
}

/* Measuring them costs as much as encoding them. What fills the buffer is more than `most`. */
bool stretches_end(uint64_t most)
{
    if (!has_folded)
        return true;
    struct span bytes = encode_totals();
    if ((uint64_t)(bytes.end - bytes.at) > most) {
        totals_shrink(totals, most);
        bytes = encode_totals();
    }
    return change_set_totals(bytes);
}

void stretches_forget(void)
{
    if (fold && madvise(fold_memory, totals_fold_size(), MADV_DONTNEED) == 0)
        create_fold(); /* it may have been left in the midst of a block */
    totals_owner = NULL;
}

bool stretches_visit_names(struct ledger *visited, totals_name_visitor *visit)
{
    ledger = visited;
    if (!ledger->totals)
        return true;
    if (!load_totals())
        return false;
    totals_visit_names(totals, visit, NULL);
    for (const struct stored *stored = ledger->first; stored; stored = stored->next) {
        struct span bytes;
        if (stored_has_records(stored) || stored->continues)
            continue;
        if (!load(stored, &bytes) || !check(totals_state_decode(other_state, bytes), EIO))
            return false;
        totals_state_visit_names(other_state, visit, NULL);
    }
    return true;
}
