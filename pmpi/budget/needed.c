#include "pmpi/budget/needed.h"

#include <string.h>
#include <sys/mman.h>

#include "pmpi/budget/held.h"
#include "pmpi/budget/stretches.h"
#include "pmpi/guest/guest.h"
#include "trace/base/map.h"
#include "trace/base/order.h"

enum { SUBJECTS = 2048, GROUP_CELLS = 16384, SPARE_NUMBERS = 1 << 20 };

/* A window's definition marks its communicator, which came before. So its groups need a second. */
enum { DEFINITION_PASSES = 2 };

/* The fields that name a handle, counted from 1. In a definition, the first that is set is its
 * subject. */
static const struct named_handles {
    uint8_t file, window, comm;
} named[] = {
    [JOURNAL_SEND] = {.comm = 1},
    [JOURNAL_ISEND] = {.comm = 1},
    [JOURNAL_IRECV] = {.comm = 1},
    [JOURNAL_EXPECT] = {.comm = 1},
    [JOURNAL_COLLECTIVE] = {.comm = 2},
    [JOURNAL_ICOLLECTIVE] = {.comm = 2},
    [JOURNAL_RMA_PUT] = {.window = 1},
    [JOURNAL_RMA_GET] = {.window = 1},
    [JOURNAL_RMA_ATOMIC] = {.window = 1},
    [JOURNAL_RMA_LOCK] = {.window = 1},
    [JOURNAL_RMA_COLLECTIVE] = {.window = 2, .comm = 4},
    [JOURNAL_IO_BEGIN] = {.file = 1},
    [JOURNAL_RECV] = {.comm = 1},
    [JOURNAL_IRECV_DONE] = {.comm = 2},
    [JOURNAL_NEXT_IRECV_DONE] = {.comm = 2},
    [JOURNAL_ICOLLECTIVE_DONE] = {.comm = 3},
    [JOURNAL_COMM_CREATE] = {.comm = 1},
    [JOURNAL_COMM_DESTROY] = {.comm = 1},
    [JOURNAL_COLLECTIVE_ON] = {.comm = 1},
    [JOURNAL_RMA_DONE] = {.window = 2},
    [JOURNAL_RMA_COMPLETE] = {.window = 1},
    [JOURNAL_RMA_UNLOCK] = {.window = 1},
    [JOURNAL_RMA_GROUP_SYNC] = {.window = 1},
    [JOURNAL_RMA_SYNC] = {.window = 1},
    [JOURNAL_IO_DONE] = {.file = 2},
    [JOURNAL_IO_OPEN] = {.file = 1},
    [JOURNAL_IO_CLOSE] = {.file = 1},
    [JOURNAL_IO_SEEK] = {.file = 1},
    [JOURNAL_IO_DELETE] = {.file = 1},
    [JOURNAL_COMM] = {.comm = 1},
    [JOURNAL_COMM_NAME] = {.comm = 1},
    [JOURNAL_CARTESIAN] = {.comm = 1},
    [JOURNAL_NEIGHBOURS] = {.comm = 1},
    [JOURNAL_COMM_JOIN] = {.comm = 1},
    [JOURNAL_WINDOW] = {.window = 1, .comm = 3},
    [JOURNAL_WINDOW_NAME] = {.window = 1},
    [JOURNAL_FILE] = {.file = 1, .comm = 3},
};

/* Four bits for each number, one for each kind. Only pages that have a mark take memory. */
static uint8_t *marks;
static uint64_t number_limit;

/* Through the definitions. `end` is NULL while the calls are still being searched. */
static struct {
    const struct stored *next, *end;
    uint64_t index;
    unsigned passes;
} search;

/* Where the last definition with some subjects is. One that is not listed keeps them all. */
static struct subject {
    uint64_t hash, index;
} subjects[SUBJECTS];

/* If there are too many for this, all stay. */
static struct needed_group {
    uint64_t key;
    enum { GROUP_UNUSED, GROUP_NEEDED, GROUP_PASSED, GROUP_IN_LAST_BLOCK } state;
} groups[GROUP_CELLS];
static uint32_t group_count;
static bool keeps_group; /* the one whose records are being passed */

static struct block_reader *slot_reader;

static struct needed_group *find_group(uint64_t key)
{
    size_t cell = key % GROUP_CELLS;
    while (groups[cell].state != GROUP_UNUSED && groups[cell].key != key)
        cell = (cell + 1) % GROUP_CELLS;
    return &groups[cell];
}

static bool has_too_many_groups(void)
{
    return group_count == GROUP_CELLS / 4 * 3;
}

static void mark_group(uint64_t key)
{
    struct needed_group *group = find_group(key);
    if (group->state == GROUP_UNUSED && !has_too_many_groups()) {
        *group = (struct needed_group){key, GROUP_NEEDED};
        group_count++;
    }
}

static unsigned bit_of(enum journal_kind definition)
{
    return definition == JOURNAL_COMM     ? 1
           : definition == JOURNAL_WINDOW ? 2
           : definition == JOURNAL_FILE   ? 4
                                          : 0;
}

static void mark(void *context, enum journal_kind definition, uint64_t number)
{
    (void)context;
    if (bit_of(definition) && number < number_limit)
        marks[number / 2] |= bit_of(definition) << number % 2 * 4;
}

static bool is_marked(enum journal_kind definition, uint64_t number)
{
    return number >= number_limit || marks[number / 2] & bit_of(definition) << number % 2 * 4;
}

static struct named_handles handles_of(unsigned kind)
{
    return kind < COUNT_OF(named) ? named[kind] : (struct named_handles){0};
}

static bool has_needed_subject(unsigned kind, const uint64_t *fields)
{
    struct named_handles at = handles_of(kind);
    return at.file     ? is_marked(JOURNAL_FILE, fields[0])
           : at.window ? is_marked(JOURNAL_WINDOW, fields[0])
                       : !at.comm || is_marked(JOURNAL_COMM, fields[0]);
}

static void mark_record(unsigned kind, const uint64_t *fields)
{
    struct named_handles at = handles_of(kind);
    if (at.file)
        mark(NULL, JOURNAL_FILE, fields[at.file - 1]);
    if (at.window)
        mark(NULL, JOURNAL_WINDOW, fields[at.window - 1]);
    if (at.comm)
        mark(NULL, JOURNAL_COMM, fields[at.comm - 1]);
    if (kind == JOURNAL_RMA_GROUP_SYNC)
        mark_group(fields[2]);
    if (kind == JOURNAL_COMM) {
        mark_group(fields[4]);
        mark_group(fields[5]);
    }
    if (kind == JOURNAL_COMM && fields[6]) /* a series stands for a part of its parent */
        mark(NULL, JOURNAL_COMM, fields[3]);
}

/* Zero unless the last such definition is the one that counts. */
static uint64_t subject_of(unsigned kind, const uint64_t *fields, struct span data)
{
    uint64_t hash = hash_combine(kind, fields[0]);
    if (kind == JOURNAL_PROPERTY)
        return hash_bytes(hash, data.at, strnlen((const char *)data.at, data.end - data.at));
    if (kind == JOURNAL_THROTTLED)
        return hash_combine(hash, fields[2]);
    return kind == JOURNAL_COMM_NAME || kind == JOURNAL_WINDOW_NAME ? hash : 0;
}

/* `index` is NULL for a block that will stay as it is, and else counts definitions. */
static void mark_block(struct block_reader *reader, uint64_t *index)
{
    struct block_position position = records_start(reader);
    struct block_record record;
    for (uint32_t literals = 0; records_next(reader, &position, &record);
         literals = position.literals) {
        uint64_t fields[JOURNAL_MAX_FIELDS], own = index ? (*index)++ : 0;
        if (position.literals == literals)
            continue;
        struct span data = records_fields(reader, record, fields);
        if (!index || has_needed_subject(record.kind, fields))
            mark_record(record.kind, fields);
        if (!index && record.kind == JOURNAL_GROUP && fields[2]) { /* its start must stay too */
            mark_group(fields[0]);
            if (!has_too_many_groups())
                find_group(fields[0])->state = GROUP_IN_LAST_BLOCK;
        }
        uint64_t hash = index ? subject_of(record.kind, fields, data) : 0;
        if (hash)
            subjects[hash % SUBJECTS] = (struct subject){hash, own};
    }
}

static void mark_slot(void)
{
    memset(slot_reader->block.records + slot_reader->block.head.size, 0,
           sizeof slot_reader->block.records - JOURNAL_SLOT_SIZE);
    mark_block(slot_reader, NULL);
}

static bool search_block(struct block_reader *reader, const struct ledger *ledger,
                         const struct stored *block, uint64_t *index, uint64_t *work)
{
    *work -= earlier(*work, block->size);
    if (!catalog_load(ledger, block, &reader->block))
        return false;
    mark_block(reader, index);
    return true;
}

/* Blocks that are new, or that replace others, have not been searched. */
static bool search_calls(struct block_reader *reader, uint64_t *work)
{
    for (const struct ledger *ledger = catalog.ledgers; ledger; ledger = ledger->next) {
        if (ledger->kind != JOURNAL_STREAM_CALLS)
            continue;
        for (struct stored *block = ledger->first; block && *work; block = block->next) {
            if (stored_has_records(block) && !block->is_searched &&
                !search_block(reader, ledger, block, NULL, work))
                return false;
            block->is_searched = true;
        }
    }
    return true;
}

/*
 * Marks all else that names handles, at once. Other threads go on meanwhile. But they name only
 * handles that are held now or made later, and their blocks stay in their slots until this is done,
 * unless they were being appended before the budget was reached.
 */
static bool search_the_rest(struct block_reader *reader, const struct ledger *definitions)
{
    uint64_t work = UINT64_MAX;
    held_renew_groups(mark_group);
    slot_reader = reader;
    if (!held_visit(mark) || !catalog.host->each_slot(&reader->block.head, mark_slot))
        return false;
    catalog_adopt();
    if (!search_calls(reader, &work))
        return false;
    for (struct ledger *ledger = catalog.ledgers; ledger; ledger = ledger->next)
        if (ledger->kind == JOURNAL_STREAM_CALLS && !stretches_visit_names(ledger, mark))
            return false;
    search.next = definitions->first;
    search.end = definitions->last;
    return search_block(reader, definitions, search.end, NULL, &work);
}

bool needed_begin(void)
{
    needed_free();
    memset(subjects, 0, sizeof subjects);
    memset(groups, 0, sizeof groups);
    memset(&search, 0, sizeof search);
    group_count = 0;
    for (const struct ledger *ledger = catalog.ledgers; ledger; ledger = ledger->next)
        for (struct stored *block = ledger->first; block; block = block->next)
            block->is_searched = false;
    /* Handles that are made during the search can be dropped too. */
    number_limit = (uint64_t)held_number_limit() + SPARE_NUMBERS;
    return (marks = guest_map(number_limit / 2 + 1)) != NULL;
}

bool needed_find(struct block_reader *reader, uint64_t *work)
{
    const struct ledger *definitions = catalog_find(JOURNAL_STREAM_DEFINITIONS, 0);
    if (!search.end &&
        (!search_calls(reader, work) || (*work && !search_the_rest(reader, definitions))))
        return false;
    while (*work && search.passes < DEFINITION_PASSES) {
        if (search.next == search.end) {
            search.passes++;
            search.index = 0;
            search.next = definitions->first;
        } else if (search_block(reader, definitions, search.next, &search.index, work)) {
            search.next = search.next->next;
        } else {
            return false;
        }
    }
    return true;
}

const struct stored *needed_end(void)
{
    return search.end;
}

bool needed_has(const struct block_reader *reader, struct block_record record, uint64_t index)
{
    uint64_t fields[JOURNAL_MAX_FIELDS];
    if (!record.literal)
        return true;
    struct span data = records_fields(reader, record, fields);
    uint64_t hash = subject_of(record.kind, fields, data);
    const struct subject *last = &subjects[hash % SUBJECTS];
    return has_needed_subject(record.kind, fields) &&
           !(hash && last->hash == hash && last->index > index);
}

bool needed_has_group(const struct block_reader *reader, struct block_record record)
{
    uint64_t fields[JOURNAL_MAX_FIELDS];
    records_fields(reader, record, fields);
    if (fields[2])
        return keeps_group;
    struct needed_group *group = find_group(fields[0]);
    keeps_group =
        group->state == GROUP_UNUSED ? has_too_many_groups() : group->state != GROUP_PASSED;
    if (group->state == GROUP_NEEDED)
        group->state = GROUP_PASSED;
    return keeps_group;
}

void needed_free(void)
{
    uint8_t *freed = marks;
    marks = NULL;
    if (freed)
        munmap(freed, number_limit / 2 + 1);
}
