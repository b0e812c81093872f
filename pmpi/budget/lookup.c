#include "pmpi/budget/lookup.h"

#include <string.h>

#include "pmpi/budget/records.h"
#include "pmpi/guest/guest.h"
#include "trace/base/order.h"

enum { SEEN = 8192, FAR = 1024, GROUPS = 256, NEAR_BLOCKS = 3, MOST_MEMBERS = JOURNAL_MAX_RANKS };

struct handle {
    uint32_t kind, number;
    uint64_t key;
    uint64_t peers; /* a communicator's group, or a window's communicator */
};

struct known_group {
    uint64_t key;
    uint32_t size, filled;
    uint32_t first, stride; /* if it is one run */
    uint32_t *members;      /* otherwise */
};

static struct block_reader reader;

/*
 * Calls are given up in the order in which their communicators were made, so the next is mostly
 * near the last. Those that were not have a cache of their own, since they are the long-lived.
 */
static struct handle seen[SEEN], far[FAR];
static struct stored *last_found[2];

static struct known_group groups[GROUPS];
static uint32_t *members, members_used;

typedef bool definition_test(void *wanted, unsigned kind, const uint64_t *fields, struct span data);

struct lookup_query {
    definition_test *test;
    void *wanted;
    const struct handle *handle; /* if one is wanted */
};

static bool may_define(const struct stored *block, const struct handle *handle)
{
    if (!handle || !block->lists_handles)
        return true;
    size_t which = handle->kind == JOURNAL_WINDOW;
    return handle->number >= block->handles[which].lowest &&
           handle->number <= block->handles[which].highest;
}

/* The block notes which numbers it has, so that it is not read in vain again. */
static bool has_definition(const struct ledger *ledger, struct stored *block,
                           const struct lookup_query *query)
{
    if (!may_define(block, query->handle) || catalog.error ||
        !catalog_load(ledger, block, &reader.block))
        return false;
    struct block_position position = records_start(&reader);
    struct block_record record;
    __typeof__(block->handles) handles = {{UINT32_MAX, 0}, {UINT32_MAX, 0}};
    bool is_found = false;
    while (records_next(&reader, &position, &record)) {
        uint64_t fields[JOURNAL_MAX_FIELDS];
        unsigned kind = record.kind;
        if (kind != JOURNAL_GROUP && kind != JOURNAL_COMM && kind != JOURNAL_WINDOW)
            continue;
        is_found |=
            query->test(query->wanted, kind, fields, records_fields(&reader, record, fields));
        if (kind != JOURNAL_GROUP) {
            __auto_type numbers = &handles[kind == JOURNAL_WINDOW];
            numbers->lowest = earlier(numbers->lowest, fields[0]);
            numbers->highest = later(numbers->highest, fields[0]);
        }
    }
    memcpy(block->handles, handles, sizeof handles);
    atomic_signal_fence(memory_order_seq_cst);
    block->lists_handles = true;
    return is_found;
}

enum distance { NOT_FOUND, FOUND_NEAR, FOUND_FAR };

static enum distance found_in(struct stored *block, enum distance distance)
{
    last_found[1] = last_found[distance == FOUND_NEAR];
    last_found[0] = block;
    return distance;
}

/* Numbers grow along the stream, though not strictly. Returns NULL if none of the probes has it. */
static struct stored *bisect(const struct ledger *ledger, const struct lookup_query *query)
{
    size_t which = query->handle->kind == JOURNAL_WINDOW, count = 0;
    struct stored *first = ledger->first;
    for (const struct stored *block = first; block; block = block->next)
        count++;
    while (count && !catalog.error) {
        struct stored *middle = first;
        for (size_t i = 0; i < count / 2; i++)
            middle = middle->next;
        if (has_definition(ledger, middle, query))
            return middle;
        bool is_later = middle->handles[which].highest < query->handle->number;
        first = is_later ? middle->next : first;
        count = is_later ? count - count / 2 - 1 : count / 2;
    }
    return NULL;
}

/* What is not near is mostly old, or lies ahead, past a kept window. So both go by turns. */
static enum distance search(const struct lookup_query *query)
{
    const struct ledger *ledger = catalog_find(JOURNAL_STREAM_DEFINITIONS, 0);
    if (!ledger)
        return NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(last_found); i++) {
        struct stored *block = last_found[i];
        for (size_t tried = 0; block && tried < NEAR_BLOCKS; block = block->next, tried++)
            if (has_definition(ledger, block, query))
                return found_in(block, i == 0 ? FOUND_NEAR : FOUND_FAR);
    }
    struct stored *found = query->handle ? bisect(ledger, query) : NULL;
    if (found)
        return found_in(found, FOUND_FAR);
    struct stored *next[] = {ledger->first, last_found[0]}, *end[] = {last_found[0], NULL};
    for (size_t i = 0; (next[0] != end[0] || next[1] != end[1]) && !catalog.error; i ^= 1) {
        if (next[i] == end[i])
            continue;
        if (has_definition(ledger, next[i], query))
            return found_in(next[i], FOUND_FAR);
        next[i] = next[i]->next;
    }
    return NOT_FOUND;
}

static size_t place_of(const struct handle *handle)
{
    return 2 * (size_t)handle->number + (handle->kind == JOURNAL_WINDOW);
}

static bool is_same(const struct handle *a, const struct handle *b)
{
    return a->kind == b->kind && a->number == b->number;
}

static bool note_handle(void *wanted, unsigned kind, const uint64_t *fields, struct span data)
{
    (void)data;
    if (kind != JOURNAL_COMM && kind != JOURNAL_WINDOW)
        return false;
    struct handle handle = {kind, fields[0], fields[1],
                            fields[kind == JOURNAL_WINDOW            ? 2
                                   : fields[2] == JOURNAL_COMM_INTER ? 5
                                                                     : 4]};
    /* A block can have more than the cache. Those that are wanted next must not be pushed out. */
    if (place_of(&handle) - place_of(wanted) + SEEN / 4 < SEEN)
        seen[place_of(&handle) % SEEN] = handle;
    if (!is_same(&handle, wanted))
        return false;
    *(struct handle *)wanted = handle;
    return true;
}

static bool find_handle(enum journal_kind kind, uint32_t number, struct handle *handle)
{
    *handle = (struct handle){.kind = kind, .number = number};
    struct handle *in_seen = &seen[place_of(handle) % SEEN], *in_far = &far[place_of(handle) % FAR];
    if (is_same(in_seen, handle) || is_same(in_far, handle)) {
        *handle = is_same(in_seen, handle) ? *in_seen : *in_far;
        return true;
    }
    enum distance distance = number == JOURNAL_ANY
                                 ? NOT_FOUND
                                 : search(&(struct lookup_query){note_handle, handle, handle});
    if (distance == FOUND_FAR)
        *in_far = *handle;
    return distance != NOT_FOUND;
}

static bool make_room_for_members(struct known_group *group)
{
    if (group->size > MOST_MEMBERS ||
        (!members && !(members = guest_map(MOST_MEMBERS * sizeof *members))))
        return false;
    /* Only a group that needs it touches more than a part of that memory. */
    if (members_used + group->size > MOST_MEMBERS / 8) {
        memset(groups, 0, sizeof groups);
        members_used = 0;
    }
    group->members = memset(members + members_used, 0xff, group->size * sizeof *members);
    members_used += group->size;
    return true;
}

/* A long group takes several records, which may come in any order, and more than once. */
static bool note_group(void *wanted, unsigned kind, const uint64_t *fields, struct span runs)
{
    struct known_group *group = wanted;
    if (kind != JOURNAL_GROUP || fields[0] != group->key ||
        (group->size && group->filled == group->size))
        return false;
    group->size = fields[1];
    for (uint64_t index = fields[2], first, count, stride;
         varint_read(&runs, &first) && varint_read(&runs, &count) && varint_read(&runs, &stride) &&
         index + count <= group->size;
         index += count) {
        if (count == group->size) {
            *group =
                (struct known_group){group->key, count, count, first, zigzag_decode(stride), NULL};
            break;
        }
        if (!group->members && !make_room_for_members(group))
            return false;
        for (uint64_t i = 0; i < count; i++) {
            group->filled += group->members[index + i] == JOURNAL_ANY;
            group->members[index + i] = first + i * zigzag_decode(stride);
        }
    }
    return group->filled == group->size;
}

uint32_t lookup_world_rank(enum journal_kind definition, uint32_t number, uint32_t peer)
{
    struct handle handle;
    if (definition == JOURNAL_WINDOW)
        number = find_handle(definition, number, &handle) ? handle.peers : JOURNAL_ANY;
    if (number == JOURNAL_COMM_WORLD)
        return peer;
    if (!find_handle(JOURNAL_COMM, number, &handle))
        return JOURNAL_ANY;
    struct known_group *group = &groups[handle.peers % GROUPS];
    if (group->key != handle.peers) {
        struct known_group found = {.key = handle.peers};
        if (search(&(struct lookup_query){note_group, &found, NULL}) == NOT_FOUND)
            return JOURNAL_ANY;
        *group = found;
    }
    return peer >= group->size ? JOURNAL_ANY
           : group->members    ? group->members[peer]
                               : group->first + peer * group->stride;
}

uint64_t lookup_comm_key(uint32_t comm)
{
    struct handle handle;
    return find_handle(JOURNAL_COMM, comm, &handle) ? handle.key : 0;
}

void lookup_forget_block(const struct stored *block, struct stored *before)
{
    for (size_t i = 0; i < COUNT_OF(last_found); i++)
        if (last_found[i] == block)
            last_found[i] = before;
}

void lookup_forget(void)
{
    last_found[0] = last_found[1] = NULL;
    memset(seen, 0, sizeof seen);
    memset(far, 0, sizeof far);
    memset(groups, 0, sizeof groups);
}
