/* Reads a journal's stream of definitions into a rank's local definitions. */
#include <otf2/otf2.h>
#include <stdio.h>
#include <string.h>

#include "trace/merge/definitions/modules.h"
#include "trace/merge/definitions/reuse.h"
#include "trace/merge/definitions/sites.h"

/*
 * Threads make communicators at the same time only from different parents, so those get families of
 * their own. Later generations do not, or a chain of duplicates would have families without end.
 */
enum { LINEAGE_DEPTH = 2 };

/* A module takes a small part of what a definition does. */
enum { MODULES_PER_DEFINITION = 8 };

typedef ARRAY(struct group_run) group_run_array;

struct known_group {
    struct unified_reference reference;
    uint32_t own; /* this rank's index in it */
};

/* A definition that a later one may replace or continue. */
struct deferred {
    enum journal_kind kind;
    uint64_t subject;
    byte_array data;
};

/* The calls of the function at an address that went unrecorded between the loading of two modules.
 */
struct throttled_calls {
    uint64_t address, tick, calls;
};

/* Its module is known only once all have been read. */
struct directive {
    uint64_t call, tick, line;
    byte_array text;
};

struct local_reader {
    struct local_defs *defs;
    other_record_handler *handle_other;
    void *context;
    ARRAY(struct known_group) groups; /* by local number */
    group_run_array runs;             /* of the group that is being read */
    uint64_t group_key, group_filled;
    ARRAY(uint64_t) window_hashes; /* by local number; zero for one that is shared */
    struct reuse_chooser chooser;
    byte_array name; /* see choose_name() */
    KEYED_ARRAY(struct deferred) deferred;
    struct map throttled_so_far; /* address to calls */
    KEYED_ARRAY(struct throttled_calls) throttled;
    struct map region_hashes; /* by the journal's number, as is the next */
    KEYED_ARRAY(struct map_cell) throttled_regions;
    ARRAY(struct directive) directives;
};

static size_t data_size(const struct journal_record *record)
{
    return record->data.end - record->data.at;
}

static trace_status skip_malformed(struct local_reader *reader)
{
    reader->defs->malformed = true;
    return TRACE_OK;
}

/* Sets reader->name to the record's data, to that with # for each number, or to `instead`. */
static trace_status choose_name(struct local_reader *reader, const struct journal_record *record,
                                enum detail detail, bool without_numbers, const char *instead)
{
    byte_array *name = &reader->name;
    unsigned level = reader->defs->budget->levels[detail];
    name->count = 0;
    if (instead) {
        local_give_up(reader->defs, detail, level);
        return bytes_append(name, instead, strlen(instead));
    }
    bool in_number = false;
    for (const uint8_t *at = record->data.at; at < record->data.end; at++) {
        bool is_digit = without_numbers && *at >= '0' && *at <= '9';
        if (is_digit)
            local_give_up(reader->defs, detail, level);
        if (!is_digit || !in_number)
            TRACE_TRY(array_push(name, is_digit ? '#' : *at));
        in_number = is_digit;
    }
    return TRACE_OK;
}

static trace_status define_region(struct local_reader *reader, const struct journal_record *record)
{
    struct local_defs *defs = reader->defs;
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
    bool is_call = record->kind == JOURNAL_FUNCTION;
    if (!is_call && local_is_out_of_memory(defs))
        return TRACE_OK;
    unsigned level = is_call ? 0 : defs->budget->levels[DETAIL_REGIONS];
    TRACE_TRY(choose_name(reader, record, DETAIL_REGIONS, level == REGIONS_WITHOUT_NUMBERS,
                          level == REGIONS_ALL_ONE ? "(other regions)" : NULL));
    struct unified_def head = {UNIFIED_REGION, reader->name.count, {paradigm, role}};
    struct unified_reference added;
    uint32_t local;
    TRACE_TRY(local_define(defs, &head, reader->name.items, &added));
    TRACE_TRY(local_list(defs, TABLE_REGIONS, added.index, &local));
    if (!is_call)
        TRACE_TRY(map_put(&reader->region_hashes, fields[0], added.hash));
    return local_set_number(defs, record->kind, fields[0], local);
}

static uint32_t index_in_runs(const group_run_array *runs, uint32_t size, uint32_t member)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct group_run *run = &runs->items[i];
        int64_t count = (i + 1 < runs->count ? run[1].index : size) - run->index;
        int64_t distance = (int64_t)member - run->first;
        int64_t steps = run->stride ? distance / run->stride : 0;
        if (steps >= 0 && steps < count && steps * run->stride == distance)
            return run->index + steps;
    }
    return LOCAL_UNDEFINED;
}

/* Defines the group that reader->runs holds. */
static trace_status define_runs(struct local_reader *reader, uint32_t size, OTF2_GroupType type,
                                uint32_t *local)
{
    struct local_defs *defs = reader->defs;
    struct unified_def head = {
        UNIFIED_GROUP, reader->runs.count * sizeof(struct group_run), {size, type}};
    struct known_group group = {.own = index_in_runs(&reader->runs, size, defs->rank)};
    TRACE_TRY(local_define(defs, &head, reader->runs.items, &group.reference));
    reader->runs.count = 0;
    TRACE_TRY(array_push(&reader->groups, group));
    return local_list(defs, TABLE_GROUPS, group.reference.index, local);
}

static trace_status read_group(struct local_reader *reader, const struct journal_record *record)
{
    struct local_defs *defs = reader->defs;
    uint64_t key = record->fields[0], size = record->fields[1];
    if (record->fields[2] == 0) {
        reader->runs.count = reader->group_filled = 0;
        reader->group_key = key;
    }
    if (key != reader->group_key || record->fields[2] != reader->group_filled || size > defs->ranks)
        return skip_malformed(reader);
    struct span data = record->data;
    for (uint64_t first, count, zigzag;
         varint_read(&data, &first) && varint_read(&data, &count) && varint_read(&data, &zigzag);) {
        int32_t stride = count > 1 ? (uint32_t)zigzag_decode(zigzag) : 0;
        if (first >= defs->ranks || count == 0 || count > size ||
            reader->group_filled + count > size || first + (count - 1) * stride >= defs->ranks)
            return skip_malformed(reader);
        TRACE_TRY(
            array_push(&reader->runs, (struct group_run){reader->group_filled, first, stride}));
        reader->group_filled += count;
    }
    if (reader->group_filled != size || map_get(&defs->groups, key) != MAP_ABSENT ||
        !local_has_room(defs, DETAIL_OTHER, defs->groups.count))
        return TRACE_OK;
    uint32_t local;
    reader->group_filled = UINT64_MAX;
    TRACE_TRY(define_runs(reader, size, OTF2_GROUP_TYPE_COMM_GROUP, &local));
    return map_put(&defs->groups, key, local);
}

static trace_status add_comm(struct local_defs *defs, const struct unified_def *head,
                             struct local_comm comm)
{
    struct unified_reference added;
    uint32_t local;
    comm.key = head->fields[0];
    comm.sources = LOCAL_UNDEFINED;
    if (!comm.is_shared && comm.depth <= LINEAGE_DEPTH)
        comm.lineage = comm.key;
    TRACE_TRY(array_push(&defs->comms, comm));
    TRACE_TRY(local_define(defs, head, "", &added));
    return local_list(defs, TABLE_COMMS, added.index, &local);
}

static trace_status define_name(struct local_defs *defs, enum unified_kind kind, uint64_t subject,
                                const char *name)
{
    return local_define(defs, &(struct unified_def){kind, strlen(name), {subject}}, name, NULL);
}

/* The world and self never depend on a journal, so that even a missing rank has them. */
static trace_status predefine_comms(struct local_reader *reader)
{
    struct local_defs *defs = reader->defs;
    uint32_t local;
    TRACE_TRY(array_push(&reader->runs, (struct group_run){0, 0, defs->ranks > 1}));
    TRACE_TRY(define_runs(reader, defs->ranks, OTF2_GROUP_TYPE_COMM_GROUP, &local));
    struct unified_reference world = reader->groups.items[local].reference;
    for (uint32_t comm = JOURNAL_COMM_WORLD; comm <= JOURNAL_COMM_SELF; comm++)
        TRACE_TRY(local_set_number(defs, JOURNAL_COMM, comm, comm));
    TRACE_TRY(add_comm(defs,
                       &(struct unified_def){UNIFIED_COMM, 0, {COMM_KEY_WORLD, 0, world.hash}},
                       (struct local_comm){.group = world.entry,
                                           .peers = world.entry,
                                           .own = defs->rank,
                                           .in_first_group = true}));
    return add_comm(defs, &(struct unified_def){UNIFIED_COMM, 0, {COMM_KEY_SELF}},
                    (struct local_comm){.in_first_group = true});
}

static const struct local_comm *find_comm(const struct local_defs *defs, uint64_t number)
{
    uint32_t local = local_find(defs, JOURNAL_COMM, number);
    return local < defs->comms.count ? &defs->comms.items[local] : NULL;
}

static const struct known_group *find_group(const struct local_reader *reader, uint64_t key)
{
    uint64_t local = map_get(&reader->defs->groups, key);
    return local < reader->groups.count ? &reader->groups.items[local] : NULL;
}

static trace_status skip_object(struct local_reader *reader, enum detail kind, uint64_t number)
{
    TRACE_TRY(reuse_alias(reader->defs, kind, number, LOCAL_UNDEFINED));
    return skip_malformed(reader);
}

static trace_status define_comm(struct local_reader *reader, const uint64_t *fields)
{
    struct local_defs *defs = reader->defs;
    if (fields[0] <= JOURNAL_COMM_SELF)
        return TRACE_OK;
    if (fields[2] == JOURNAL_COMM_FOREIGN)
        return reuse_alias(defs, DETAIL_COMMS, fields[0], LOCAL_FOREIGN_COMM);
    if (fields[2] <= JOURNAL_COMM_SELF)
        return reuse_alias(defs, DETAIL_COMMS, fields[0], fields[2]);
    bool inter = fields[2] == JOURNAL_COMM_INTER;
    const struct known_group *group = find_group(reader, fields[4]);
    const struct known_group *peers = inter ? find_group(reader, fields[5]) : group;
    if (!group || !peers || group->own == LOCAL_UNDEFINED || peers->reference.entry->size == 0 ||
        (inter && peers->own != LOCAL_UNDEFINED))
        return skip_object(reader, DETAIL_COMMS, fields[0]);
    /* Both sides of an intercommunicator list its groups in the same order. */
    bool first =
        group_rank_at(group->reference.entry, 0) <= group_rank_at(peers->reference.entry, 0);
    uint64_t one = (first ? group : peers)->reference.hash;
    uint64_t other = inter ? (first ? peers : group)->reference.hash : 0;
    const struct local_comm *parent = find_comm(defs, fields[3]);
    struct local_comm comm = {.group = group->reference.entry,
                              .peers = peers->reference.entry,
                              .own = group->own,
                              .in_first_group = first,
                              .depth =
                                  parent ? parent->depth + (parent->depth <= LINEAGE_DEPTH) : 1,
                              .lineage = parent ? parent->lineage : 0};
    struct object object = {
        .kind = DETAIL_COMMS,
        .number = fields[0],
        .family = hash_combine(hash_combine(comm.lineage, one), other),
        .comm = &comm,
        .key = hash_combine(hash_combine(local_correct_key(defs, fields[1]), one), other)};
    bool is_series = fields[6] && parent;
    if (is_series && parent->is_shared && fields[7]) {
        object.key = hash_combine(parent->key, fields[7]);
        object.is_shared = true;
    }
    TRACE_TRY(reuse_choose(&reader->chooser, defs, &object));
    if (!object.is_new)
        return TRACE_OK;
    comm.is_shared = object.is_shared;
    bool stands_alone = comm.is_shared && !is_series;
    if (stands_alone)
        TRACE_TRY(define_name(defs, UNIFIED_COMM_NAME, object.key, "(several communicators)"));
    struct unified_def head = {UNIFIED_COMM,
                               is_series,
                               {object.key, parent && !stands_alone ? parent->key : 0, one, other}};
    return add_comm(defs, &head, comm);
}

static trace_status define_window(struct local_reader *reader, const uint64_t *fields)
{
    struct local_defs *defs = reader->defs;
    uint32_t local_comm = local_find(defs, JOURNAL_COMM, fields[2]);
    if (local_comm == LOCAL_FOREIGN_COMM)
        return reuse_alias(defs, DETAIL_WINDOWS, fields[0], LOCAL_FOREIGN_COMM);
    if (local_comm >= defs->comms.count)
        return skip_object(reader, DETAIL_WINDOWS, fields[0]);
    const struct local_comm *comm = &defs->comms.items[local_comm];
    struct object object = {.kind = DETAIL_WINDOWS,
                            .number = fields[0],
                            .family = comm->group ? comm->key : hash_combine(comm->key, defs->rank),
                            .comm = comm,
                            .key = local_correct_key(defs, fields[1])};
    TRACE_TRY(reuse_choose(&reader->chooser, defs, &object));
    if (!object.is_new)
        return TRACE_OK;
    struct unified_reference added;
    TRACE_TRY(local_define(defs, &(struct unified_def){UNIFIED_WINDOW, 0, {object.key, comm->key}},
                           NULL, &added));
    if (object.is_shared)
        TRACE_TRY(define_name(defs, UNIFIED_WINDOW_NAME, added.hash, "(several windows)"));
    TRACE_TRY(array_push(&defs->window_comms, local_comm));
    TRACE_TRY(array_push(&reader->window_hashes, object.is_shared ? 0 : added.hash));
    return local_list(defs, TABLE_WINDOWS, added.index, &object.local);
}

/* A file has the same local number as a path and as a handle. */
static trace_status define_file(struct local_reader *reader, const struct journal_record *record)
{
    struct local_defs *defs = reader->defs;
    const uint64_t *fields = record->fields;
    const byte_array *name = &reader->name;
    unsigned level = defs->budget->levels[DETAIL_FILES];
    TRACE_TRY(choose_name(reader, record, DETAIL_FILES, level == FILES_WITHOUT_NUMBERS,
                          level == FILES_ALL_ONE ? "(other files)" : NULL));
    const struct local_comm *comm = find_comm(defs, fields[2]);
    uint64_t comm_key = comm ? comm->key : 0;
    uint64_t interface = fields[3] < JOURNAL_INTERFACES ? fields[3] : JOURNAL_INTERFACE_POSIX;
    bool has_handle = fields[2] != JOURNAL_ANY || interface != JOURNAL_INTERFACE_MPI;
    struct object object = {.kind = DETAIL_FILES,
                            .number = fields[0],
                            .family = hash_bytes(hash_combine(comm_key, has_handle + interface),
                                                 name->items, name->count),
                            .key = local_correct_key(defs, fields[1])};
    if (comm_key == COMM_KEY_SELF)
        object.family = hash_combine(object.family, defs->rank);
    if (interface != JOURNAL_INTERFACE_MPI) /* all ranks share its handle */
        object.key = object.family;
    TRACE_TRY(reuse_choose(&reader->chooser, defs, &object));
    if (!object.is_new)
        return TRACE_OK;
    struct unified_reference path, handle = {.index = UNIFIED_NONE};
    TRACE_TRY(local_define(defs, &(struct unified_def){UNIFIED_PATH, name->count, {0}}, name->items,
                           &path));
    struct unified_def head = {UNIFIED_FILE, 0, {object.key, comm_key, path.hash, interface}};
    if (has_handle)
        TRACE_TRY(local_define(defs, &head, NULL, &handle));
    TRACE_TRY(local_list(defs, TABLE_PATHS, path.index, &object.local));
    return local_list(defs, TABLE_FILES, handle.index, &object.local);
}

static trace_status define_module(struct local_reader *reader, const struct journal_record *record,
                                  uint64_t time)
{
    const uint64_t *fields = record->fields;
    if (fields[4] > data_size(record))
        return skip_malformed(reader);
    struct local_defs *defs = reader->defs;
    if (!local_has_room(defs, DETAIL_OTHER, defs->modules.count / MODULES_PER_DEFINITION))
        return TRACE_OK;
    struct unified_reference added;
    TRACE_TRY(local_define(defs,
                           &(struct unified_def){UNIFIED_MODULE, data_size(record), {fields[4]}},
                           record->data.at, &added));
    return array_push(&defs->modules,
                      (struct loaded_module){fields[0], fields[1], fields[2], time, fields[3],
                                             added.hash, .order = defs->modules.count});
}

/* The count runs on when another module takes the address, so each increase is kept apart. */
static trace_status count_throttled(struct local_reader *reader, const uint64_t *fields,
                                    uint64_t time)
{
    uint64_t calls = fields[1] & INT64_MAX,
             before = map_count(&reader->throttled_so_far, fields[0]);
    struct throttled_calls *throttled;
    TRY_KEYED_ITEM(throttled, &reader->throttled,
                   hash_combine(fields[0], reader->defs->modules.count),
                   (struct throttled_calls){fields[0], time, 0});
    throttled->calls += calls >= before ? calls - before : calls;
    return map_put(&reader->throttled_so_far, fields[0], calls);
}

static trace_status count_throttled_region(struct local_reader *reader, const uint64_t *fields)
{
    struct map_cell *region;
    TRY_KEYED_ITEM(region, &reader->throttled_regions, fields[0], (struct map_cell){fields[0], 0});
    region->value = fields[1] & INT64_MAX;
    return TRACE_OK;
}

typedef KEYED_ARRAY(struct map_cell) calls_by_hash;

static trace_status add_calls(calls_by_hash *counts, uint64_t hash, uint64_t calls)
{
    struct map_cell *count;
    TRY_KEYED_ITEM(count, counts, hash, (struct map_cell){hash, 0});
    count->value += calls;
    return TRACE_OK;
}

static trace_status define_throttled(struct local_reader *reader)
{
    struct local_defs *defs = reader->defs;
    calls_by_hash counts = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < reader->throttled.count && status == TRACE_OK; i++) {
        const struct throttled_calls *throttled = &reader->throttled.items[i];
        uint64_t hash;
        uint32_t region;
        status = sites_find_function(defs, throttled->address, throttled->tick, &hash, &region);
        if (status == TRACE_OK)
            status = add_calls(&counts, hash, throttled->calls);
    }
    for (size_t i = 0; i < reader->throttled_regions.count && status == TRACE_OK; i++) {
        const struct map_cell *region = &reader->throttled_regions.items[i];
        uint64_t hash = map_get(&reader->region_hashes, region->key);
        if (hash != MAP_ABSENT)
            status = add_calls(&counts, hash, region->value);
    }
    struct unified_def head = {
        UNIFIED_THROTTLED, counts.count * sizeof *counts.items, {defs->rank}};
    if (status == TRACE_OK && counts.count)
        status = local_define(defs, &head, counts.items, NULL);
    keyed_free(&counts);
    return status;
}

static trace_status define_metric(struct local_reader *reader, const struct journal_record *record)
{
    struct local_defs *defs = reader->defs;
    if (record->fields[1] == 0 &&
        local_find(defs, JOURNAL_METRIC, record->fields[0]) == LOCAL_UNDEFINED) {
        TRACE_TRY(array_push(&defs->metric_sets, (byte_array){0}));
        TRACE_TRY(array_push(&defs->metric_sets.items[defs->metric_sets.count - 1], 0));
        TRACE_TRY(
            local_set_number(defs, JOURNAL_METRIC, record->fields[0], defs->metric_sets.count - 1));
    }
    uint32_t local = local_find(defs, JOURNAL_METRIC, record->fields[0]);
    if (local == LOCAL_UNDEFINED || record->fields[1] >= UNIFIED_MAX_METRICS)
        return skip_malformed(reader);
    byte_array *set = &defs->metric_sets.items[local];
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

/* Whether the communicator or window that a record describes has a definition to itself. */
static bool has_own_subject(const struct local_reader *reader, const struct journal_record *record)
{
    if (record->kind == JOURNAL_WINDOW_NAME) {
        uint32_t window = local_find(reader->defs, JOURNAL_WINDOW, record->fields[0]);
        return window < reader->window_hashes.count && reader->window_hashes.items[window];
    }
    const struct local_comm *comm = find_comm(reader->defs, record->fields[0]);
    return comm && !comm->is_shared;
}

static trace_status defer(struct local_reader *reader, const struct journal_record *record)
{
    if (record->kind != JOURNAL_PROPERTY && !has_own_subject(reader, record))
        return TRACE_OK;
    uint64_t key = hash_combine(record->kind, record->fields[0]);
    if (record->kind == JOURNAL_PROPERTY)
        key = hash_bytes(key, record->data.at,
                         strnlen((const char *)record->data.at, data_size(record)));
    struct deferred *deferred;
    TRY_KEYED_ITEM(deferred, &reader->deferred, key,
                   (struct deferred){record->kind, record->fields[0], {0}});
    if (record->kind != JOURNAL_NEIGHBOURS)
        deferred->data.count = 0;
    return bytes_append(&deferred->data, record->data.at, data_size(record));
}

static trace_status define_neighbours(struct local_reader *reader, const struct deferred *deferred)
{
    struct local_defs *defs = reader->defs;
    struct local_comm *comm = (struct local_comm *)find_comm(defs, deferred->subject);
    if (!comm || !comm->peers)
        return TRACE_OK;
    reader->runs.count = 0;
    struct span list = span_of(&deferred->data);
    for (uint64_t source; varint_read(&list, &source) && reader->runs.count < JOURNAL_MAX_RANKS;)
        if (source < comm->peers->fields[0])
            TRACE_TRY(array_push(
                &reader->runs,
                (struct group_run){reader->runs.count, group_rank_at(comm->peers, source), 0}));
    return define_runs(reader, reader->runs.count, OTF2_GROUP_TYPE_LOCATIONS, &comm->sources);
}

static trace_status define_deferred(struct local_reader *reader, const struct deferred *deferred)
{
    struct local_defs *defs = reader->defs;
    struct unified_def head = {.size = deferred->data.count};
    const struct local_comm *comm = find_comm(defs, deferred->subject);
    uint32_t window = local_find(defs, JOURNAL_WINDOW, deferred->subject);
    if (local_is_out_of_memory(defs))
        return TRACE_OK;
    if (deferred->kind == JOURNAL_NEIGHBOURS)
        return local_has_room(defs, DETAIL_COMMS,
                              defs->tables[TABLE_GROUPS].count - defs->groups.count)
                   ? define_neighbours(reader, deferred)
                   : TRACE_OK;
    if (deferred->kind == JOURNAL_PROPERTY) {
        head.kind = UNIFIED_PROPERTY;
        head.fields[0] = deferred->subject ? UNIFIED_WHOLE_JOB : defs->rank;
    } else if (deferred->kind == JOURNAL_WINDOW_NAME && window < reader->window_hashes.count) {
        head.kind = UNIFIED_WINDOW_NAME;
        head.fields[0] = reader->window_hashes.items[window];
    } else if (deferred->kind != JOURNAL_WINDOW_NAME && comm) {
        head.kind = deferred->kind == JOURNAL_COMM_NAME ? UNIFIED_COMM_NAME : UNIFIED_CARTESIAN;
        head.fields[0] = comm->key;
        head.fields[1] = comm->group ? comm->group->fields[0] : 1;
    } else {
        return TRACE_OK;
    }
    return local_define(defs, &head, deferred->data.items, NULL);
}

static trace_status read_directive(struct local_reader *reader, const struct journal_record *record,
                                   uint64_t time)
{
    if (reader->directives.count >= reader->defs->budget->per_rank)
        return TRACE_OK;
    struct directive directive = {record->fields[0] - 1, time, record->fields[1], {0}};
    TRACE_TRY(array_push(&reader->directives, directive));
    return bytes_append(&reader->directives.items[reader->directives.count - 1].text,
                        record->data.at, data_size(record));
}

static trace_status define_directive(struct local_defs *defs, const struct directive *directive)
{
    const struct loaded_module *module = modules_find(defs, directive->call, directive->tick);
    if (!module || !directive->text.count || local_is_out_of_memory(defs))
        return TRACE_OK;
    struct unified_def head = {UNIFIED_DIRECTIVE,
                               directive->text.count,
                               {module->hash, directive->call - module->bias, directive->line}};
    return local_define(defs, &head, directive->text.items, NULL);
}

static trace_status read_record(struct local_reader *reader, const struct journal_record *record,
                                uint64_t time)
{
    const uint64_t *fields = record->fields;
    switch (record->kind) {
    case JOURNAL_MODULE:
        return define_module(reader, record, time);
    case JOURNAL_FUNCTION:
    case JOURNAL_REGION:
        return define_region(reader, record);
    case JOURNAL_GROUP:
        return read_group(reader, record);
    case JOURNAL_COMM:
        return define_comm(reader, fields);
    case JOURNAL_WINDOW:
        return define_window(reader, fields);
    case JOURNAL_FILE:
        return define_file(reader, record);
    case JOURNAL_METRIC:
        return define_metric(reader, record);
    case JOURNAL_DIRECTIVE:
        return read_directive(reader, record, time);
    case JOURNAL_THROTTLED:
        return fields[2] ? count_throttled_region(reader, fields)
                         : count_throttled(reader, fields, time);
    case JOURNAL_COMM_NAME:
    case JOURNAL_CARTESIAN:
    case JOURNAL_NEIGHBOURS:
    case JOURNAL_WINDOW_NAME:
    case JOURNAL_PROPERTY:
        return defer(reader, record);
    default:
        reader->handle_other(reader->context, record, time);
        return TRACE_OK;
    }
}

static trace_status read_stream(struct local_reader *reader, const struct journal *journal,
                                uint64_t *last_tick)
{
    struct journal_cursor cursor;
    journal_cursor_start(&cursor, journal,
                         journal_find_stream(journal, JOURNAL_STREAM_DEFINITIONS, 0));
    trace_status status = TRACE_OK;
    struct journal_record *record;
    for (enum journal_step step;
         status == TRACE_OK && (step = journal_next(&cursor, &record)) != JOURNAL_STEP_END;)
        if (step == JOURNAL_STEP_RECORD)
            status = read_record(reader, record, cursor.position.time);
    *last_tick = cursor.position.time;
    reader->defs->malformed |= cursor.malformed;
    trace_status reading = journal_cursor_finish(&cursor);
    return status == TRACE_OK ? reading : status;
}

/*
 * The journal names a thread by its number, and the trace by its place among those with streams.
 * Returns false for a property of a thread that has none.
 */
static bool renumber_thread(const struct journal *journal, byte_array *property)
{
    const size_t prefix = strlen(PROPERTY_THREAD_CPUS);
    char *name = (char *)property->items;
    const char *end = property->count ? memchr(name, '\0', property->count) : NULL;
    if (!end || strncmp(name, PROPERTY_THREAD_CPUS, prefix) != 0 || end == name + prefix)
        return true;
    uint64_t number = strtoull(name + prefix, NULL, 10);
    uint32_t place = 0, last = 0;
    for (size_t i = 0; i < journal->streams.count && last < number; i++) {
        const struct journal_stream *stream = &journal->streams.items[i];
        if (journal_stream_is_of_thread(stream) && stream->thread != last) {
            place++;
            last = stream->thread;
        }
    }
    if (last != number)
        return false;
    /* The place is no greater than the number, so it fits. */
    size_t rest = name + property->count - end;
    size_t length = prefix + snprintf(name + prefix, end - name - prefix + 1, "%u", place);
    memmove(name + length, end, rest);
    property->count = length + rest;
    return true;
}

static trace_status read_all(struct local_reader *reader, const struct journal *journal,
                             uint64_t *last_tick)
{
    struct local_defs *defs = reader->defs;
    TRACE_TRY(predefine_comms(reader));
    TRACE_TRY(read_stream(reader, journal, last_tick));
    modules_sort(defs);
    for (size_t i = 0; i < reader->deferred.count; i++) {
        struct deferred *deferred = &reader->deferred.items[i];
        if (deferred->kind != JOURNAL_PROPERTY || renumber_thread(journal, &deferred->data))
            TRACE_TRY(define_deferred(reader, deferred));
    }
    for (size_t i = 0; i < reader->directives.count; i++)
        TRACE_TRY(define_directive(defs, &reader->directives.items[i]));
    return define_throttled(reader);
}

trace_status local_read(struct local_defs *defs, const struct journal *journal,
                        other_record_handler *handle, void *context, uint64_t *last_tick)
{
    struct local_reader reader = {.defs = defs, .handle_other = handle, .context = context};
    trace_status status = read_all(&reader, journal, last_tick);
    for (size_t i = 0; i < reader.deferred.count; i++)
        array_free(&reader.deferred.items[i].data);
    keyed_free(&reader.deferred);
    for (size_t i = 0; i < reader.directives.count; i++)
        array_free(&reader.directives.items[i].text);
    array_free(&reader.directives);
    array_free(&reader.groups);
    array_free(&reader.runs);
    array_free(&reader.window_hashes);
    array_free(&reader.name);
    reuse_free_chooser(&reader.chooser);
    map_free(&reader.throttled_so_far);
    keyed_free(&reader.throttled);
    map_free(&reader.region_hashes);
    keyed_free(&reader.throttled_regions);
    return status;
}
