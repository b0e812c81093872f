/* Reads a rank's stream of definitions into its tables and the catalog. */
#include <otf2/otf2.h>
#include <string.h>

#include "trace/merge/rank.h"
#include "trace/merge/sites.h"

enum { MAX_METRICS_IN_SET = 255 };

typedef ARRAY(struct group_run) run_array;

struct known_group {
    struct catalog_reference reference;
    uint32_t own; /* this rank's place in it */
};

/* A definition that a later one may replace or continue. */
struct draft {
    enum journal_kind kind;
    uint64_t subject;
    byte_array data;
};

struct reader {
    struct rank *rank;
    bool has_end;
    ARRAY(struct known_group) groups; /* by local number */
    run_array runs;                   /* of the group that is being read */
    uint64_t group_key, group_filled;
    ARRAY(uint64_t) window_hashes;
    ARRAY(struct draft) drafts;
    struct map draft_numbers;
    struct map throttled; /* address to calls */
};

static size_t data_size(const struct journal_record *record)
{
    return record->data.end - record->data.at;
}

static trace_status senseless(struct reader *reader)
{
    reader->rank->malformed = true;
    return TRACE_OK;
}

static trace_status name_local(struct rank *rank, enum journal_kind kind, uint64_t number,
                               uint32_t local)
{
    return map_put(&rank->locals, (uint64_t)kind << 32 | (uint32_t)number, local);
}

static trace_status define_region(struct rank *rank, const struct journal_record *record)
{
    const uint64_t *fields = record->fields;
    OTF2_Paradigm paradigm = fields[2];
    OTF2_RegionRole role = fields[3];
    if (record->kind == JOURNAL_FUNCTION) {
        paradigm = OTF2_PARADIGM_MPI;
        role = fields[1];
    } else if (paradigm == OTF2_PARADIGM_UNKNOWN) { /* an older tracer wrote neither field */
        paradigm = OTF2_PARADIGM_USER;
        role = fields[1] ? OTF2_REGION_ROLE_LOOP : OTF2_REGION_ROLE_CODE;
    }
    struct catalog_entry head = {CATALOG_REGION, data_size(record), {paradigm, role}};
    struct catalog_reference added;
    uint32_t local;
    TRACE_TRY(rank_define(rank, &head, record->data.at, &added));
    TRACE_TRY(rank_list(rank, TABLE_REGIONS, added.index, &local));
    return name_local(rank, record->kind, fields[0], local);
}

static uint32_t place_in_runs(const run_array *runs, uint32_t size, uint32_t member)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct group_run *run = &runs->items[i];
        int64_t count = (i + 1 < runs->count ? run[1].index : size) - run->index;
        int64_t distance = (int64_t)member - run->first;
        int64_t steps = run->stride ? distance / run->stride : 0;
        if (steps >= 0 && steps < count && steps * run->stride == distance)
            return run->index + steps;
    }
    return RANK_UNDEFINED;
}

/* Defines the group that reader->runs holds. */
static trace_status define_runs(struct reader *reader, uint32_t size, OTF2_GroupType type,
                                uint32_t *local)
{
    struct rank *rank = reader->rank;
    struct catalog_entry head = {
        CATALOG_GROUP, reader->runs.count * sizeof(struct group_run), {size, type}};
    struct known_group group = {.own = place_in_runs(&reader->runs, size, rank->number)};
    TRACE_TRY(rank_define(rank, &head, reader->runs.items, &group.reference));
    reader->runs.count = 0;
    TRACE_TRY(array_push(&reader->groups, group));
    return rank_list(rank, TABLE_GROUPS, group.reference.index, local);
}

static trace_status read_group(struct reader *reader, const struct journal_record *record)
{
    struct rank *rank = reader->rank;
    uint64_t key = record->fields[0], size = record->fields[1];
    if (record->fields[2] == 0) {
        reader->runs.count = reader->group_filled = 0;
        reader->group_key = key;
    }
    if (key != reader->group_key || record->fields[2] != reader->group_filled || size > rank->ranks)
        return senseless(reader);
    struct span data = record->data;
    for (uint64_t first, count, zigzag;
         varint_read(&data, &first) && varint_read(&data, &count) && varint_read(&data, &zigzag);) {
        int32_t stride = count > 1 ? (uint32_t)(zigzag >> 1 ^ -(zigzag & 1)) : 0;
        if (first >= rank->ranks || count == 0 || count > size ||
            reader->group_filled + count > size || first + (count - 1) * stride >= rank->ranks)
            return senseless(reader);
        TRACE_TRY(
            array_push(&reader->runs, (struct group_run){reader->group_filled, first, stride}));
        reader->group_filled += count;
    }
    if (reader->group_filled != size || map_get(&rank->groups, key) != MAP_ABSENT)
        return TRACE_OK;
    uint32_t local;
    reader->group_filled = UINT64_MAX;
    TRACE_TRY(define_runs(reader, size, OTF2_GROUP_TYPE_COMM_GROUP, &local));
    return map_put(&rank->groups, key, local);
}

static trace_status add_comm(struct rank *rank, uint64_t number, const struct catalog_entry *head,
                             struct rank_comm comm)
{
    struct catalog_reference added;
    uint32_t local;
    comm.key = head->fields[0];
    comm.sources = RANK_UNDEFINED;
    TRACE_TRY(rank_define(rank, head, NULL, &added));
    TRACE_TRY(array_push(&rank->comms, comm));
    TRACE_TRY(rank_list(rank, TABLE_COMMS, added.index, &local));
    return name_local(rank, JOURNAL_COMM, number, local);
}

/* The world and self never depend on a journal, so that even a missing rank has them. */
static trace_status predefine_comms(struct reader *reader)
{
    struct rank *rank = reader->rank;
    uint32_t local;
    TRACE_TRY(array_push(&reader->runs, (struct group_run){0, 0, rank->ranks > 1}));
    TRACE_TRY(define_runs(reader, rank->ranks, OTF2_GROUP_TYPE_COMM_GROUP, &local));
    struct catalog_reference world = reader->groups.items[local].reference;
    TRACE_TRY(add_comm(rank, JOURNAL_COMM_WORLD,
                       &(struct catalog_entry){CATALOG_COMM, 0, {COMM_KEY_WORLD, 0, world.hash}},
                       (struct rank_comm){.group = world.entry,
                                          .peers = world.entry,
                                          .own = rank->number,
                                          .in_first_group = true}));
    return add_comm(rank, JOURNAL_COMM_SELF,
                    &(struct catalog_entry){CATALOG_COMM, 0, {COMM_KEY_SELF}},
                    (struct rank_comm){.in_first_group = true});
}

static const struct rank_comm *find_comm(const struct rank *rank, uint64_t number)
{
    uint32_t local = rank_local(rank, JOURNAL_COMM, number);
    return local < rank->comms.count ? &rank->comms.items[local] : NULL;
}

static const struct known_group *find_group(const struct reader *reader, uint64_t key)
{
    uint64_t local = map_get(&reader->rank->groups, key);
    return local < reader->groups.count ? &reader->groups.items[local] : NULL;
}

static trace_status define_comm(struct reader *reader, const uint64_t *fields)
{
    struct rank *rank = reader->rank;
    if (fields[0] <= JOURNAL_COMM_SELF)
        return TRACE_OK;
    if (fields[2] == JOURNAL_COMM_FOREIGN)
        return name_local(rank, JOURNAL_COMM, fields[0], RANK_FOREIGN_COMM);
    if (fields[2] <= JOURNAL_COMM_SELF)
        return name_local(rank, JOURNAL_COMM, fields[0], fields[2]);
    bool inter = fields[2] == JOURNAL_COMM_INTER;
    const struct known_group *group = find_group(reader, fields[4]);
    const struct known_group *peers = inter ? find_group(reader, fields[5]) : group;
    if (!group || !peers || group->own == RANK_UNDEFINED || peers->reference.entry->size == 0 ||
        (inter && peers->own != RANK_UNDEFINED))
        return senseless(reader);
    /* Both sides of an intercommunicator list its groups in the same order. */
    bool first =
        group_rank_at(group->reference.entry, 0) <= group_rank_at(peers->reference.entry, 0);
    uint64_t one = (first ? group : peers)->reference.hash;
    uint64_t other = inter ? (first ? peers : group)->reference.hash : 0;
    const struct rank_comm *parent = find_comm(rank, fields[3]);
    uint64_t key = hash_combine(hash_combine(fields[1], one), other);
    return add_comm(
        rank, fields[0],
        &(struct catalog_entry){CATALOG_COMM, 0, {key, parent ? parent->key : 0, one, other}},
        (struct rank_comm){.group = group->reference.entry,
                           .peers = peers->reference.entry,
                           .own = group->own,
                           .in_first_group = first});
}

static trace_status define_window(struct reader *reader, const uint64_t *fields)
{
    struct rank *rank = reader->rank;
    uint32_t comm = rank_local(rank, JOURNAL_COMM, fields[2]), local;
    if (comm == RANK_FOREIGN_COMM)
        return name_local(rank, JOURNAL_WINDOW, fields[0], RANK_FOREIGN_COMM);
    if (comm == RANK_UNDEFINED)
        return senseless(reader);
    struct catalog_entry head = {CATALOG_WINDOW, 0, {fields[1], rank->comms.items[comm].key}};
    struct catalog_reference added;
    TRACE_TRY(rank_define(rank, &head, NULL, &added));
    TRACE_TRY(array_push(&rank->window_comms, comm));
    TRACE_TRY(array_push(&reader->window_hashes, added.hash));
    TRACE_TRY(rank_list(rank, TABLE_WINDOWS, added.index, &local));
    return name_local(rank, JOURNAL_WINDOW, fields[0], local);
}

/* A file has the same local number as a path and as a handle. */
static trace_status define_file(struct rank *rank, const struct journal_record *record)
{
    struct catalog_reference path, handle = {.index = CATALOG_NONE};
    uint32_t local;
    TRACE_TRY(rank_define(rank, &(struct catalog_entry){CATALOG_PATH, data_size(record), {0}},
                          record->data.at, &path));
    const struct rank_comm *comm = find_comm(rank, record->fields[2]);
    struct catalog_entry head = {
        CATALOG_FILE, 0, {record->fields[1], comm ? comm->key : 0, path.hash}};
    if (record->fields[2] != JOURNAL_ANY)
        TRACE_TRY(rank_define(rank, &head, NULL, &handle));
    TRACE_TRY(rank_list(rank, TABLE_PATHS, path.index, &local));
    TRACE_TRY(rank_list(rank, TABLE_FILES, handle.index, &local));
    return name_local(rank, JOURNAL_FILE, record->fields[0], local);
}

static trace_status define_module(struct reader *reader, const struct journal_record *record,
                                  uint64_t time)
{
    const uint64_t *fields = record->fields;
    if (fields[4] > data_size(record))
        return senseless(reader);
    struct catalog_reference added;
    TRACE_TRY(rank_define(reader->rank,
                          &(struct catalog_entry){CATALOG_MODULE, data_size(record), {fields[4]}},
                          record->data.at, &added));
    return array_push(&reader->rank->modules, (struct rank_module){fields[0], fields[1], fields[2],
                                                                   time, fields[3], added.hash});
}

/* A set is kept as a count, and for each metric its mode and three strings. */
static trace_status define_metric(struct reader *reader, const struct journal_record *record)
{
    struct rank *rank = reader->rank;
    if (record->fields[1] == 0 &&
        rank_local(rank, JOURNAL_METRIC, record->fields[0]) == RANK_UNDEFINED) {
        TRACE_TRY(array_push(&rank->metric_sets, (byte_array){0}));
        TRACE_TRY(array_push(&rank->metric_sets.items[rank->metric_sets.count - 1], 0));
        TRACE_TRY(name_local(rank, JOURNAL_METRIC, record->fields[0], rank->metric_sets.count - 1));
    }
    uint32_t local = rank_local(rank, JOURNAL_METRIC, record->fields[0]);
    if (local == RANK_UNDEFINED || record->fields[1] >= MAX_METRICS_IN_SET)
        return senseless(reader);
    byte_array *set = &rank->metric_sets.items[local];
    if (record->fields[1] != set->items[0])
        return TRACE_OK;
    set->items[0]++;
    TRACE_TRY(array_push(set, (uint8_t)record->fields[2]));
    struct span text = record->data;
    for (int part = 0; part < 3; part++) {
        size_t size = strnlen((const char *)text.at, text.end - text.at);
        TRACE_TRY(bytes_append(set, text.at, size));
        TRACE_TRY(array_push(set, 0));
        text.at += size + (text.at + size < text.end);
    }
    return TRACE_OK;
}

static trace_status draft(struct reader *reader, const struct journal_record *record)
{
    uint64_t key = hash_combine(record->kind, record->fields[0]);
    if (record->kind == JOURNAL_PROPERTY)
        key = hash_bytes(key, record->data.at,
                         strnlen((const char *)record->data.at, data_size(record)));
    uint64_t number = map_get(&reader->draft_numbers, key);
    if (number == MAP_ABSENT) {
        number = reader->drafts.count;
        TRACE_TRY(
            array_push(&reader->drafts, (struct draft){record->kind, record->fields[0], {0}}));
        TRACE_TRY(map_put(&reader->draft_numbers, key, number));
    }
    byte_array *data = &reader->drafts.items[number].data;
    if (record->kind != JOURNAL_NEIGHBOURS)
        data->count = 0;
    return bytes_append(data, record->data.at, data_size(record));
}

static trace_status define_neighbours(struct reader *reader, const struct draft *draft)
{
    struct rank *rank = reader->rank;
    struct rank_comm *comm = (struct rank_comm *)find_comm(rank, draft->subject);
    if (!comm || !comm->peers)
        return TRACE_OK;
    reader->runs.count = 0;
    struct span list = {draft->data.items, draft->data.items};
    if (draft->data.count)
        list.end += draft->data.count;
    for (uint64_t source; varint_read(&list, &source) && reader->runs.count < JOURNAL_MAX_RANKS;)
        if (source < comm->peers->fields[0])
            TRACE_TRY(array_push(
                &reader->runs,
                (struct group_run){reader->runs.count, group_rank_at(comm->peers, source), 0}));
    return define_runs(reader, reader->runs.count, OTF2_GROUP_TYPE_LOCATIONS, &comm->sources);
}

static trace_status define_draft(struct reader *reader, const struct draft *draft)
{
    struct rank *rank = reader->rank;
    struct catalog_entry head = {.size = draft->data.count};
    const struct rank_comm *comm = find_comm(rank, draft->subject);
    uint32_t window = rank_local(rank, JOURNAL_WINDOW, draft->subject);
    if (draft->kind == JOURNAL_NEIGHBOURS)
        return define_neighbours(reader, draft);
    if (draft->kind == JOURNAL_PROPERTY) {
        head.kind = CATALOG_PROPERTY;
        head.fields[0] = draft->subject ? CATALOG_WHOLE_JOB : rank->number;
    } else if (draft->kind == JOURNAL_WINDOW_NAME && window < reader->window_hashes.count) {
        head.kind = CATALOG_WINDOW_NAME;
        head.fields[0] = reader->window_hashes.items[window];
    } else if (draft->kind != JOURNAL_WINDOW_NAME && comm) {
        head.kind = draft->kind == JOURNAL_COMM_NAME ? CATALOG_COMM_NAME : CATALOG_CARTESIAN;
        head.fields[0] = comm->key;
        head.fields[1] = comm->group ? comm->group->fields[0] : 1;
    } else {
        return TRACE_OK;
    }
    return rank_define(rank, &head, draft->data.items, NULL);
}

static trace_status read_record(struct reader *reader, const struct journal_record *record,
                                uint64_t time)
{
    struct rank *rank = reader->rank;
    const uint64_t *fields = record->fields;
    switch (record->kind) {
    case JOURNAL_CLOCK:
        clock_add_reading(&rank->clock, (struct clock_reading){time, fields[0], fields[1]});
        return TRACE_OK;
    case JOURNAL_SYNC:
        clock_add_sync(&rank->clock, (struct clock_sync){fields[0], fields[1], fields[2]});
        return TRACE_OK;
    case JOURNAL_END:
        if (!reader->has_end && fields[0] <= JOURNAL_END_STOPPED) {
            rank->end = (enum rank_end)fields[0];
            rank->end_code = fields[1];
            reader->has_end = rank->end != RANK_EXITED;
        }
        return TRACE_OK;
    case JOURNAL_MODULE:
        return define_module(reader, record, time);
    case JOURNAL_FUNCTION:
    case JOURNAL_REGION:
        return define_region(rank, record);
    case JOURNAL_GROUP:
        return read_group(reader, record);
    case JOURNAL_COMM:
        return define_comm(reader, fields);
    case JOURNAL_WINDOW:
        return define_window(reader, fields);
    case JOURNAL_FILE:
        return define_file(rank, record);
    case JOURNAL_METRIC:
        return define_metric(reader, record);
    case JOURNAL_THROTTLED:
        return map_put(&reader->throttled, fields[0], fields[1] & INT64_MAX);
    case JOURNAL_COMM_NAME:
    case JOURNAL_CARTESIAN:
    case JOURNAL_NEIGHBOURS:
    case JOURNAL_WINDOW_NAME:
    case JOURNAL_PROPERTY:
        return draft(reader, record);
    default:
        return TRACE_OK;
    }
}

static trace_status read_stream(struct reader *reader)
{
    struct rank *rank = reader->rank;
    struct journal_cursor cursor;
    journal_cursor_start(&cursor, &rank->journal,
                         journal_find_stream(&rank->journal, JOURNAL_STREAM_DEFINITIONS, 0));
    trace_status status = TRACE_OK;
    struct journal_record *record;
    for (enum journal_step step;
         status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD)
            status = read_record(reader, record, cursor.position.time);
    rank->last_tick = cursor.position.time;
    rank->malformed |= cursor.malformed;
    trace_status reading = journal_cursor_finish(&cursor);
    return status == TRACE_OK ? reading : status;
}

static trace_status read_all(struct reader *reader)
{
    struct rank *rank = reader->rank;
    TRACE_TRY(predefine_comms(reader));
    TRACE_TRY(read_stream(reader));
    sites_sort_modules(rank);
    for (size_t i = 0; i < reader->drafts.count; i++)
        TRACE_TRY(define_draft(reader, &reader->drafts.items[i]));
    for (size_t i = 0; i < reader->throttled.capacity; i++) {
        struct map_cell cell = reader->throttled.cells[i];
        if (cell.value != MAP_ABSENT)
            TRACE_TRY(sites_define_throttled(rank, cell.key, cell.value));
    }
    return TRACE_OK;
}

trace_status rank_read_definitions(struct rank *rank)
{
    struct reader reader = {.rank = rank};
    trace_status status = read_all(&reader);
    for (size_t i = 0; i < reader.drafts.count; i++)
        array_free(&reader.drafts.items[i].data);
    array_free(&reader.drafts);
    array_free(&reader.groups);
    array_free(&reader.runs);
    array_free(&reader.window_hashes);
    map_free(&reader.draft_numbers);
    map_free(&reader.throttled);
    return status;
}
