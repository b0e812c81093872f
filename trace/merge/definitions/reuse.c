#include "trace/merge/definitions/reuse.h"

#include <otf2/otf2.h>
#include <string.h>

#include "trace/base/order.h"

enum { INDEX_MEMORY = 256 << 10 };

/* The first objects of a family keep their own definitions, and with them their names. */
enum { OFTEN_KEPT = 32, ALWAYS_KEPT = 2 };

static const struct {
    enum journal_kind record;
    enum local_table table;
} kinds[OBJECT_KINDS] = {
    {JOURNAL_COMM, TABLE_COMMS}, {JOURNAL_WINDOW, TABLE_WINDOWS}, {JOURNAL_FILE, TABLE_FILES}};

enum object_event { OBJECT_USED, OBJECT_CREATED, OBJECT_FREED };

struct indexed_object {
    uint64_t created, last_used; /* ticks */
    uint32_t local_plus_one;
    bool was_created, was_freed;
};

void reuse_start_index(struct object_index *index, const char *scratch_folder)
{
    paged_start(&index->objects, sizeof(struct indexed_object), INDEX_MEMORY, scratch_folder);
}

/* Returns NULL for a number that the journal does not define. */
static struct indexed_object *find_indexed(const struct local_defs *defs, enum detail kind,
                                           uint64_t number, bool change)
{
    const struct object_range *range = &defs->objects.ranges[kind];
    return defs->objects.index && number < range->count
               ? paged_at(&defs->objects.index->objects, range->first + number, change)
               : NULL;
}

uint32_t local_find_indexed(const struct local_defs *defs, unsigned record, uint64_t number)
{
    enum detail kind = 0;
    while (kind < OBJECT_KINDS && kinds[kind].record != record)
        kind++;
    if (kind == OBJECT_KINDS)
        return LOCAL_UNDEFINED;
    pthread_mutex_t *lock = &defs->objects.index->objects.lock;
    pthread_mutex_lock(lock);
    const struct indexed_object *object = find_indexed(defs, kind, number, false);
    uint32_t local = object ? object->local_plus_one - 1 : LOCAL_UNDEFINED;
    pthread_mutex_unlock(lock);
    return local;
}

static void note_event(const struct local_defs *defs, enum detail kind, uint64_t number,
                       enum object_event event, uint64_t tick)
{
    struct indexed_object *object = find_indexed(defs, kind, number, true);
    if (!object)
        return;
    if (event == OBJECT_CREATED)
        object->created = tick;
    object->was_created |= event == OBJECT_CREATED;
    object->was_freed |= event == OBJECT_FREED;
    object->last_used = later(object->last_used, tick);
}

static enum object_event window_event(uint64_t operation)
{
    switch (operation) {
    case OTF2_COLLECTIVE_OP_CREATE_HANDLE:
    case OTF2_COLLECTIVE_OP_CREATE_HANDLE_AND_ALLOCATE:
        return OBJECT_CREATED;
    case OTF2_COLLECTIVE_OP_DESTROY_HANDLE:
    case OTF2_COLLECTIVE_OP_DESTROY_HANDLE_AND_DEALLOCATE:
        return OBJECT_FREED;
    default:
        return OBJECT_USED;
    }
}

/* A series shares a definition when its parent does, so the parent lives as long as it is used. */
static void note_series(const struct local_defs *defs, uint64_t number, uint64_t parent)
{
    const struct indexed_object *series = find_indexed(defs, DETAIL_COMMS, number, false);
    if (series)
        note_event(defs, DETAIL_COMMS, parent, OBJECT_USED, series->last_used);
}

static void note_record(const struct local_defs *defs, const struct journal_record *record,
                        uint64_t tick)
{
    const uint64_t *fields = record->fields;
    switch (record->kind) {
    case JOURNAL_COMM:
        if (fields[6])
            note_series(defs, fields[0], fields[3]);
        break;
    case JOURNAL_COMM_CREATE:
        note_event(defs, DETAIL_COMMS, fields[0], OBJECT_CREATED, tick);
        break;
    case JOURNAL_COMM_DESTROY:
        note_event(defs, DETAIL_COMMS, fields[0], OBJECT_FREED, tick);
        break;
    case JOURNAL_ISEND: /* a persistent request can be started after its communicator was freed */
    case JOURNAL_IRECV:
        note_event(defs, DETAIL_COMMS, fields[0], OBJECT_USED, tick);
        break;
    case JOURNAL_ICOLLECTIVE:
        note_event(defs, DETAIL_COMMS, fields[1], OBJECT_USED, tick);
        break;
    case JOURNAL_RMA_COLLECTIVE:
        note_event(defs, DETAIL_WINDOWS, fields[1], window_event(fields[0]), tick);
        break;
    case JOURNAL_IO_OPEN:
        note_event(defs, DETAIL_FILES, fields[0], OBJECT_CREATED, tick);
        break;
    case JOURNAL_IO_CLOSE:
        note_event(defs, DETAIL_FILES, fields[0], OBJECT_FREED, tick);
        break;
    default:
        break;
    }
}

static trace_status note_stream(const struct local_defs *defs, const struct journal *journal,
                                const struct journal_stream *stream)
{
    struct journal_cursor cursor;
    struct journal_record *record;
    journal_cursor_start(&cursor, journal, stream);
    for (enum journal_step step; (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD)
            note_record(defs, record, cursor.position.time);
    return journal_cursor_finish(&cursor);
}

trace_status reuse_index_rank(struct object_index *index, struct local_defs *defs,
                              const struct journal *journal)
{
    defs->objects.index = index;
    for (int kind = 0; kind < OBJECT_KINDS; kind++) {
        struct object_range *range = &defs->objects.ranges[kind];
        /* Numbers are dense, so one that the journal has no room for is damage. */
        range->count = earlier(range->count, journal->size + JOURNAL_SLOT_SIZE);
        range->first = index->objects.count;
        for (uint64_t i = 0; i < range->count; i++)
            *(struct indexed_object *)paged_append(&index->objects) = (struct indexed_object){0};
    }
    for (size_t i = 0; i < journal->streams.count; i++)
        if (journal->streams.items[i].kind == JOURNAL_STREAM_CALLS)
            TRACE_TRY(note_stream(defs, journal, &journal->streams.items[i]));
    TRACE_TRY(
        note_stream(defs, journal, journal_find_stream(journal, JOURNAL_STREAM_DEFINITIONS, 0)));
    return index->objects.status;
}

bool reuse_find_disagreement(struct object_index *index, const struct team *team)
{
    bool found = false;
    team_reduce(team, index->checksums, REUSE_CHECKSUMS, TEAM_SUM);
    for (size_t i = 0; i < REUSE_CHECKSUMS; i++) {
        found |= index->checksums[i] && !index->disagrees[i];
        index->disagrees[i] |= index->checksums[i] != 0;
        index->checksums[i] = 0;
    }
    return found;
}

static uint64_t count_members(const struct local_comm *comm)
{
    return comm->group->fields[0] + (comm->peers == comm->group ? 0 : comm->peers->fields[0]);
}

static size_t checksum_of(const struct local_comm *comm)
{
    uint32_t first = group_rank_at(comm->in_first_group ? comm->group : comm->peers, 0);
    return hash_combine(first, count_members(comm)) % REUSE_CHECKSUMS;
}

/* The first member subtracts what all the others add if they choose as it does. */
static void add_to_checksum(struct object_index *index, const struct local_comm *comm,
                            uint64_t choice)
{
    bool is_first = comm->in_first_group && comm->own == 0;
    index->checksums[checksum_of(comm)] += is_first ? choice * (1 - count_members(comm)) : choice;
}

static trace_status take_free_definition(struct object_family *family,
                                         const struct indexed_object *life, size_t *position)
{
    *position = 0;
    while (*position < family->definitions.count &&
           family->definitions.items[*position].free_after >= life->created)
        ++*position;
    if (*position == family->definitions.count)
        TRACE_TRY(array_push(&family->definitions, (struct reused_definition){0}));
    family->definitions.items[*position].free_after = life->last_used;
    family->definitions.items[*position].uses++;
    return TRACE_OK;
}

/* Gives the object the key of a shared definition, unless it keeps its own. */
static trace_status share(struct reuse_chooser *chooser, struct local_defs *defs,
                          struct object *object, struct indexed_object life)
{
    uint64_t family_key = hash_combine(object->family, object->kind);
    if (object->kind == DETAIL_FILES && !life.was_created) { /* it failed to open, or is deleted */
        object->key = family_key;
        object->is_shared = true;
        return TRACE_OK;
    }
    struct object_family *family;
    TRY_KEYED_ITEM(family, &chooser->families, family_key, (struct object_family){0});
    uint64_t kept = object->kind == DETAIL_FILES                           ? 0
                    : defs->budget->levels[object->kind] == OBJECTS_REUSED ? OFTEN_KEPT
                                                                           : ALWAYS_KEPT;
    if (family->objects++ < kept || !life.was_created || !life.was_freed)
        return TRACE_OK;
    size_t position;
    TRACE_TRY(take_free_definition(family, &life, &position));
    uint64_t key = hash_combine(family_key, position);
    const struct local_comm *comm = object->comm;
    if (comm && comm->group && defs->objects.index->disagrees[checksum_of(comm)]) {
        key = hash_combine(key, defs->rank);
        defs->has_unmatchable = true;
    } else if (comm && comm->group) {
        uint64_t use = hash_combine(key, family->definitions.items[position].uses);
        add_to_checksum(defs->objects.index, comm, hash_combine(object->key, use));
    }
    object->key = key;
    object->is_shared = true;
    return TRACE_OK;
}

static bool is_listed(const struct reuse_chooser *chooser, struct object *object)
{
    object->local = object->is_shared ? map_get(&chooser->shared, object->key) : LOCAL_UNDEFINED;
    return object->local != LOCAL_UNDEFINED;
}

static trace_status find_local(struct reuse_chooser *chooser, struct local_defs *defs,
                               struct object *object)
{
    size_t count = defs->tables[kinds[object->kind].table].count;
    if (is_listed(chooser, object))
        return TRACE_OK;
    if (!local_has_room(defs, object->kind, count)) {
        if (!defs->budget->levels[object->kind] || defs->budget->is_in_job)
            return TRACE_OK;
        /* Too many exist at once. On a definition that is this rank's alone, its messages count. */
        object->key = hash_combine(~object->family, defs->rank);
        object->is_shared = defs->has_unmatchable = true;
        if (is_listed(chooser, object) || count >= BUDGET_MOST_PER_RANK + BUDGET_RESERVE / 2)
            return TRACE_OK;
    }
    object->local = count;
    object->is_new = true;
    return object->is_shared ? map_put(&chooser->shared, object->key, count) : TRACE_OK;
}

trace_status reuse_choose(struct reuse_chooser *chooser, struct local_defs *defs,
                          struct object *object)
{
    const struct indexed_object *life = find_indexed(defs, object->kind, object->number, false);
    if (life && !object->is_shared && defs->budget->levels[object->kind] &&
        !local_is_out_of_memory(defs))
        TRACE_TRY(share(chooser, defs, object, *life));
    TRACE_TRY(find_local(chooser, defs, object));
    /* A file keeps its name, so it loses nothing until another takes its handle. */
    if (object->is_shared && (object->kind != DETAIL_FILES || !object->is_new))
        local_give_up(defs, object->kind, OBJECTS_REUSED);
    return reuse_alias(defs, object->kind, object->number, object->local);
}

trace_status reuse_alias(struct local_defs *defs, enum detail kind, uint64_t number, uint32_t local)
{
    struct indexed_object *object = find_indexed(defs, kind, number, true);
    if (object) {
        object->local_plus_one = local + 1;
        return defs->objects.index->objects.status;
    }
    struct object_range *range = &defs->objects.ranges[kind];
    if (!defs->objects.index && number < UINT32_MAX)
        range->count = later(range->count, number + 1);
    return local != LOCAL_UNDEFINED && local_has_room(defs, kind, defs->numbered[kind]++)
               ? local_set_number(defs, kinds[kind].record, number, local)
               : TRACE_OK;
}

void reuse_free_chooser(struct reuse_chooser *chooser)
{
    for (size_t i = 0; i < chooser->families.count; i++)
        array_free(&chooser->families.items[i].definitions);
    keyed_free(&chooser->families);
    map_free(&chooser->shared);
}
