#include "pmpi/budget/catalog.h"

#include <string.h>
#include <sys/mman.h>

#include "pmpi/budget/grid.h"
#include "pmpi/budget/space.h"
#include "pmpi/guest/guest.h"
#include "trace/base/order.h"

enum {
    HEAD_SIZE = sizeof(struct journal_block),
    CHUNK = 2048,
    MOST_CHUNKS = 8192, /* enough for a budget of a terabyte */
    /* A stream's blocks differ a little in size. Padded, each fits where another was. */
    PADDING = 512,
    LEAST_PADDED = 4096,
    SMALLEST_PART = 256,
    MOST_IN_CHANGE = 4096,
};

struct catalog catalog;

static struct stored *_Atomic chunks[MOST_CHUNKS], *unused;
static atomic_uint taken;
static uint32_t adopted; /* no block before this number waits for its ledger */

struct stored_list {
    uint32_t count;
    struct stored *items[MOST_IN_CHANGE];
};

static struct {
    struct ledger *ledger; /* NULL unless one is under way */
    struct stored *before, *rest;
    struct stored_list made, dropped, totals;
    bool is_different, follows_loss;
    volatile bool is_committing;
} change;

/* It has space and is in no list yet. */
static struct stored *volatile unlisted;

/*
 * Set for the few instructions in which the lists contradict each other. A signal handler that
 * never returns can end a thread's work anywhere, and only there it cannot be taken back.
 */
static volatile bool is_inconsistent;

static void set_inconsistent(bool value)
{
    atomic_signal_fence(memory_order_seq_cst);
    is_inconsistent = value;
    atomic_signal_fence(memory_order_seq_cst);
}

static bool fail(int error)
{
    catalog.error = catalog.error ? catalog.error : error;
    return false;
}

/* Needs no lock. */
static struct stored *take_fresh(void)
{
    uint32_t number = taken++;
    if (number / CHUNK >= MOST_CHUNKS)
        return NULL;
    struct stored *chunk = chunks[number / CHUNK], *none = NULL;
    if (!chunk && (chunk = guest_map(CHUNK * sizeof *chunk)) &&
        !atomic_compare_exchange_strong(&chunks[number / CHUNK], &none, chunk)) {
        munmap(chunk, CHUNK * sizeof *chunk);
        chunk = none;
    }
    return chunk ? &chunk[number % CHUNK] : NULL;
}

static uint64_t padded(uint64_t size)
{
    return size < LEAST_PADDED ? size : (size + PADDING - 1) / PADDING * PADDING;
}

uint64_t catalog_footprint(uint32_t size)
{
    return padded(HEAD_SIZE + size);
}

uint32_t catalog_largest_block(void)
{
    uint64_t range = space_largest();
    range -= range < LEAST_PADDED ? 0 : range % PADDING;
    return range > HEAD_SIZE ? earlier(range - HEAD_SIZE, JOURNAL_MAX_RECORDS_SIZE) : 0;
}

/* While the lists are inconsistent. */
static void release(struct stored *stored)
{
    uint64_t size = HEAD_SIZE + stored->size;
    space_give(stored->offset, stored->is_padded ? padded(size) : size);
    stored->is_new = false;
    stored->next = unused;
    unused = stored;
}

static void describe(struct stored *stored, const struct budget_block *block)
{
    stored->begin = block->head->time;
    stored->end = later(block->time, block->head->time);
    stored->number = block->head->sequence;
    stored->size = block->head->size;
    stored->ends_at_cut = block->ends_between_calls;
}

bool catalog_note(const struct budget_block *block, uint64_t offset)
{
    struct stored *stored = take_fresh();
    if (!stored)
        return false;
    describe(stored, block);
    stored->stream_kind = block->head->stream_kind;
    stored->thread = block->head->thread;
    stored->offset = offset;
    return true;
}

struct ledger *catalog_find(uint32_t kind, uint32_t thread)
{
    struct ledger *ledger = catalog.ledgers;
    while (ledger && (ledger->kind != kind || ledger->thread != thread))
        ledger = ledger->next;
    return ledger;
}

struct ledger *catalog_add(uint32_t kind, uint32_t thread)
{
    struct ledger *ledger = catalog_find(kind, thread);
    if (ledger)
        return ledger;
    if (!(ledger = guest_map(sizeof *ledger))) {
        fail(ENOMEM);
        return NULL;
    }
    *ledger = (struct ledger){.kind = kind, .thread = thread, .next = catalog.ledgers};
    atomic_signal_fence(memory_order_seq_cst);
    return catalog.ledgers = ledger;
}

/*
 * While the lists are inconsistent. Definitions are saved before their block is full, and an
 * abandoned flush is done again. The later copy takes the place of the earlier.
 */
static void enter(struct ledger *ledger, struct stored *stored)
{
    struct stored *last = ledger->last;
    stored->stream_kind = 0;
    stored->next = NULL;
    ledger->edition = grid.edition;
    if (stored->number >= ledger->next_sequence) {
        stored->follows_loss = stored->number != ledger->next_sequence;
        ledger->next_sequence = stored->number + 1;
        *(last ? &last->next : &ledger->first) = ledger->last = stored;
        ledger->bytes += stored->size;
        ledger->appended += stored->size;
        return;
    }
    if (last->entry == JOURNAL_ENTRY_BLOCKS && last->number == stored->number) {
        struct stored replaced = *last;
        ledger->bytes += stored->size - last->size;
        ledger->sweep.is_valid &= ledger->sweep.last != last;
        stored->follows_loss = last->follows_loss;
        *last = *stored;
        *stored = replaced;
    }
    release(stored);
}

void catalog_adopt(void)
{
    bool is_complete = true;
    for (uint32_t number = adopted, end = earlier(taken, (uint64_t)MOST_CHUNKS * CHUNK);
         number < end && !catalog.error; number++) {
        struct stored *chunk = chunks[number / CHUNK],
                      *stored = chunk ? &chunk[number % CHUNK] : NULL;
        is_complete &= stored && stored->offset; /* or another thread is still noting it */
        struct ledger *ledger = stored && stored->offset && stored->stream_kind
                                    ? catalog_add(stored->stream_kind, stored->thread)
                                    : NULL;
        if (ledger) {
            set_inconsistent(true);
            enter(ledger, stored);
            set_inconsistent(false);
        }
        adopted = is_complete && !catalog.error ? number + 1 : adopted;
    }
}

/* Puts a block into free space. It is `unlisted` afterwards. */
static struct stored *store(const struct journal_block *head, const void *records,
                            enum journal_entry entry)
{
    uint64_t offset, size = catalog_footprint(head->size);
    if (catalog.error)
        return NULL;
    set_inconsistent(true);
    struct stored *stored = NULL;
    if (space_take(size, &offset)) {
        stored = unused ? unused : take_fresh();
        unused = unused ? unused->next : NULL;
        if (stored)
            *stored = (struct stored){.offset = offset,
                                      .begin = head->time,
                                      .number = head->sequence,
                                      .size = head->size,
                                      .entry = entry,
                                      .is_padded = true};
        else
            fail(ENOMEM);
    }
    unlisted = stored;
    set_inconsistent(false);
    int error = stored ? catalog.host->write(offset, head, records) : 0;
    if (error)
        fail(error);
    return error ? NULL : stored;
}

bool catalog_append(const struct budget_block *block)
{
    struct ledger *ledger = catalog_add(block->head->stream_kind, block->head->thread);
    struct stored *stored =
        ledger ? store(block->head, block->records, JOURNAL_ENTRY_BLOCKS) : NULL;
    if (!stored)
        return false;
    describe(stored, block);
    set_inconsistent(true);
    enter(ledger, stored);
    unlisted = NULL;
    set_inconsistent(false);
    return true;
}

static bool load(const struct ledger *ledger, const struct stored *stored,
                 struct journal_block *head, void *records)
{
    uint32_t kind = ledger->kind + (stored->entry == JOURNAL_ENTRY_BLOCKS ? 0 : JOURNAL_PIECE_OF);
    int error = catalog.host->read(stored->offset, head, records, stored->size);
    if (!error && (head->stream_kind != kind || head->thread != ledger->thread ||
                   head->sequence != stored->number))
        error = EIO;
    return !error || fail(error);
}

bool catalog_load(const struct ledger *ledger, const struct stored *stored,
                  struct loaded_block *block)
{
    memset(block->records + stored->size, 0, sizeof block->records - JOURNAL_SLOT_SIZE);
    return load(ledger, stored, &block->head, block->records);
}

bool catalog_load_bytes(const struct ledger *ledger, const struct stored *first, uint8_t *buffer,
                        size_t capacity, struct span *bytes)
{
    size_t size = 0;
    for (const struct stored *part = first; part && (part == first || part->continues);
         part = part->next) {
        if (size + part->size > capacity)
            return fail(EOVERFLOW);
        if (!load(ledger, part, &(struct journal_block){0}, buffer + size))
            return false;
        size += part->size;
    }
    *bytes = (struct span){buffer, buffer + size};
    return true;
}

void change_begin(struct ledger *ledger, struct stored *before)
{
    change.made.count = change.dropped.count = change.totals.count = 0;
    change.before = before;
    change.rest = before ? before->next : ledger->first;
    change.is_different = change.follows_loss = false;
    atomic_signal_fence(memory_order_seq_cst);
    change.ledger = ledger;
}

struct stored *change_next(void)
{
    return change.rest;
}

static bool push(struct stored_list *list, struct stored *stored)
{
    if (list->count == MOST_IN_CHANGE)
        return false;
    list->items[list->count] = stored;
    atomic_signal_fence(memory_order_seq_cst);
    list->count++;
    return true;
}

static bool pass_to(struct stored_list *list)
{
    do {
        if (!push(list, change.rest))
            return false;
        change.rest = change.rest->next;
    } while (change.rest && change.rest->continues);
    return true;
}

bool change_keep(void)
{
    change.follows_loss = false;
    return pass_to(&change.made);
}

bool change_drop(void)
{
    change.is_different = true;
    return pass_to(&change.dropped);
}

static uint32_t find_last_stretch(uint32_t end)
{
    uint32_t index = end;
    while (index && change.made.items[index - 1]->entry == JOURNAL_ENTRY_STRETCH)
        if (!change.made.items[--index]->continues)
            break;
    return index;
}

struct stored *change_last_stretch(void)
{
    uint32_t index = find_last_stretch(change.made.count);
    return index < change.made.count ? change.made.items[index] : NULL;
}

bool change_drop_last_stretch(void)
{
    change.is_different = true;
    for (uint32_t first = find_last_stretch(change.made.count); change.made.count > first;) {
        struct stored *part = change.made.items[change.made.count - 1];
        change.follows_loss |= part->follows_loss;
        if (!push(&change.dropped, part))
            return false;
        change.made.count--;
    }
    return true;
}

void change_note_loss(void)
{
    change.follows_loss = true;
}

/* New parts are linked, so that they can be read before the change is committed. */
static struct stored *add(struct stored_list *list, struct journal_block *head, const void *bytes,
                          enum journal_entry entry, bool continues)
{
    head->magic = JOURNAL_BLOCK_MAGIC;
    head->stream_kind = change.ledger->kind + JOURNAL_PIECE_OF;
    head->thread = change.ledger->thread;
    head->sequence = change.ledger->next_piece++;
    struct stored *stored = list->count < MOST_IN_CHANGE ? store(head, bytes, entry) : NULL;
    if (!stored)
        return NULL;
    stored->continues = continues;
    if (continues)
        list->items[list->count - 1]->next = stored;
    if (list == &change.made) {
        stored->follows_loss = change.follows_loss;
        change.follows_loss = false;
    }
    set_inconsistent(true);
    change.is_different = true;
    stored->is_new = true;
    push(list, stored);
    unlisted = NULL;
    set_inconsistent(false);
    return stored;
}

bool change_add_piece(struct journal_block *piece, const void *records, uint64_t end,
                      bool ends_at_cut)
{
    struct stored *stored = add(&change.made, piece, records, JOURNAL_ENTRY_PIECES, false);
    if (stored) {
        stored->end = end;
        stored->ends_at_cut = ends_at_cut;
    }
    return stored;
}

static bool add_parts(struct stored_list *list, enum journal_entry entry, struct span bytes,
                      uint64_t begin, uint64_t end)
{
    const uint8_t *at = bytes.at;
    do {
        uint64_t left = bytes.end - at, size = earlier(left, catalog_largest_block());
        struct stored *part = size >= earlier(left, SMALLEST_PART)
                                  ? add(list, &(struct journal_block){.size = size, .time = begin},
                                        at, entry, at != bytes.at)
                                  : NULL;
        if (!part)
            return false;
        part->end = end;
        at += size;
    } while (at < bytes.end);
    return true;
}

bool change_add_stretch(struct span bytes, uint64_t begin, uint64_t end)
{
    return add_parts(&change.made, JOURNAL_ENTRY_STRETCH, bytes, begin, end);
}

bool change_set_totals(struct span bytes)
{
    return add_parts(&change.totals, JOURNAL_ENTRY_TOTALS, bytes, 0, 0);
}

struct stored *change_position(uint64_t *bytes)
{
    uint32_t end = change.made.count;
    *bytes = 0;
    for (uint32_t i = 0; i < end; i++)
        *bytes += stored_has_records(change.made.items[i]) ? change.made.items[i]->size : 0;
    end = find_last_stretch(end);
    return end ? change.made.items[end - 1] : change.before;
}

/* Gathers blocks with successive numbers into one entry. */
struct manifest_writer {
    uint8_t *at, *limit;
    const struct stored *first;
    uint32_t count;
};

static void put_entry(struct manifest_writer *writer, enum journal_entry entry, uint64_t first,
                      uint64_t count)
{
    if (writer->at < writer->limit)
        writer->at = varint_put(varint_put(varint_put(writer->at, entry), first), count);
}

static void end_entry(struct manifest_writer *writer)
{
    const struct stored *first = writer->first;
    if (!first)
        return;
    put_entry(writer, first->entry, first->number, writer->count);
    if (first->entry == JOURNAL_ENTRY_STRETCH && writer->at < writer->limit)
        writer->at = varint_put(varint_put(writer->at, first->begin), first->end - first->begin);
}

static void list_block(struct manifest_writer *writer, const struct stored *stored)
{
    const struct stored *first = writer->first;
    if (stored->continues ||
        (first && stored_has_records(stored) && stored->entry == first->entry &&
         stored->number == first->number + writer->count && !stored->follows_loss)) {
        writer->count++;
        return;
    }
    end_entry(writer);
    if (stored->follows_loss)
        put_entry(writer, JOURNAL_ENTRY_LOST, 0, 1);
    writer->first = stored;
    writer->count = 1;
}

static struct stored *write_manifest(void)
{
    static uint8_t entries[JOURNAL_MAX_RECORDS_SIZE];
    struct ledger *ledger = change.ledger;
    struct manifest_writer writer = {entries, entries + sizeof entries - 4 * VARINT_MAX_SIZE, NULL,
                                     0};
    for (const struct stored *part = change.totals.count ? change.totals.items[0] : ledger->totals;
         part; part = part->next)
        list_block(&writer, part);
    for (const struct stored *stored = ledger->first;
         change.before && stored != change.before->next; stored = stored->next)
        list_block(&writer, stored);
    for (uint32_t i = 0; i < change.made.count; i++)
        list_block(&writer, change.made.items[i]);
    for (const struct stored *stored = change.rest; stored; stored = stored->next)
        list_block(&writer, stored);
    end_entry(&writer);
    put_entry(&writer, JOURNAL_ENTRY_REST, ledger->next_sequence, 0);
    struct journal_block head = {.magic = JOURNAL_BLOCK_MAGIC,
                                 .size = writer.at - entries,
                                 .stream_kind = ledger->kind + JOURNAL_MANIFEST_OF,
                                 .thread = ledger->thread,
                                 .sequence = ledger->next_manifest++};
    return writer.at < writer.limit ? store(&head, entries, JOURNAL_ENTRY_REST) : NULL;
}

static void release_chain(struct stored *stored)
{
    for (struct stored *next; stored; stored = next) {
        next = stored->next;
        release(stored);
    }
}

/* While the lists are inconsistent. */
static void take_effect(struct stored *manifest)
{
    struct ledger *ledger = change.ledger;
    struct stored *last = change.before;
    for (uint32_t i = 0; i < change.made.count; i++) {
        struct stored *stored = change.made.items[i];
        ledger->bytes += stored->is_new && stored_has_records(stored) ? stored->size : 0;
        stored->is_new = false;
        *(last ? &last->next : &ledger->first) = stored;
        last = stored;
    }
    *(last ? &last->next : &ledger->first) = change.rest;
    ledger->last = change.rest ? ledger->last : last;
    for (uint32_t i = 0; i < change.dropped.count; i++) {
        struct stored *stored = change.dropped.items[i];
        ledger->bytes -= stored_has_records(stored) ? stored->size : 0;
        release(stored);
    }
    if (change.totals.count) {
        release_chain(ledger->totals);
        ledger->totals = change.totals.items[0];
    }
    release_chain(ledger->manifest);
    ledger->manifest = manifest;
}

bool change_commit(void)
{
    if (change.is_different) {
        change.is_committing = true;
        struct stored *manifest = write_manifest();
        if (!manifest)
            return change.is_committing = false;
        set_inconsistent(true);
        take_effect(manifest);
        unlisted = NULL;
        change.is_committing = false;
    }
    change.ledger = NULL;
    set_inconsistent(false);
    return true;
}

static void release_new(const struct stored_list *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i]->is_new)
            release(list->items[i]);
}

void change_abort(void)
{
    set_inconsistent(true);
    release_new(&change.made);
    release_new(&change.dropped);
    release_new(&change.totals);
    change.ledger = NULL;
    set_inconsistent(false);
}

bool catalog_write_manifest(struct ledger *ledger)
{
    change_begin(ledger, NULL);
    change.is_different = true;
    bool is_written = change_commit();
    if (!is_written)
        change_abort();
    return is_written;
}

/* A manifest that may be in the file cannot be taken back, so another one follows it. */
bool catalog_recover(void)
{
    struct stored *stored = unlisted;
    bool was_abandoned = is_inconsistent || stored || change.ledger;
    if (is_inconsistent || (change.is_committing && !change_commit()))
        fail(EINTR);
    if (catalog.error)
        return was_abandoned;
    set_inconsistent(true);
    if (stored)
        release(stored);
    unlisted = NULL;
    set_inconsistent(false);
    if (change.ledger)
        change_abort();
    return was_abandoned;
}
