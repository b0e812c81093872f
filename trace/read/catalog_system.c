/* Resolves what describes the job: ranks, hosts, locations, groups, communicators and properties.
 */
#include <string.h>

#include "trace/read/catalog.h"
#include "trace/read/order.h"

static const struct entry *find_world(const struct catalog *catalog)
{
    CATALOG_EACH (group, catalog, ENTRY_GROUP)
        if (group->list.type == OTF2_GROUP_TYPE_COMM_LOCATIONS &&
            group->list.paradigm == OTF2_PARADIGM_MPI && group->list.size)
            return group;
    return NULL;
}

/* `hosts` numbers the distinct names. */
static trace_status add_rank(struct catalog *catalog, struct pool *hosts, struct entry *process)
{
    struct definitions *defs = catalog->defs;
    const struct entry *node =
        process ? catalog_find(catalog, ENTRY_NODE, process->process.parent) : NULL;
    const char *name = node ? catalog_text(catalog, node->name) : "";
    uint32_t host;
    TRACE_TRY(pool_intern_text(hosts, name, &host));
    if (host == defs->hosts.count)
        TRACE_TRY(array_push(&defs->hosts, name));
    if (process && process->index == NONE)
        process->index = defs->ranks.count;
    return array_push(&defs->ranks, (struct process){.host = host});
}

/* Leaves its rank in the index of each location that stands for one. */
static trace_status add_ranks(struct catalog *catalog, struct pool *hosts)
{
    const struct entry *world = find_world(catalog);
    catalog->defs->has_mpi = world;
    if (!world) {
        CATALOG_EACH (process, catalog, ENTRY_PROCESS)
            if (process->process.is_process)
                TRACE_TRY(add_rank(catalog, hosts, process));
        return TRACE_OK;
    }
    for (uint32_t rank = 0; rank < world->list.size; rank++) {
        struct entry *location = catalog_find(catalog, ENTRY_LOCATION, world->list.members[rank]);
        if (!location || location->index != NONE)
            return trace_fail("the trace's definitions are damaged: rank %u has no location", rank);
        location->index = rank;
        TRACE_TRY(add_rank(catalog, hosts,
                           catalog_find(catalog, ENTRY_PROCESS, location->location.process)));
    }
    return TRACE_OK;
}

static uint32_t rank_of_process(const struct catalog *catalog, uint32_t id)
{
    const struct entry *process = catalog_find(catalog, ENTRY_PROCESS, id);
    return !process ? NONE
           : process->process.is_process
               ? process->index
               : catalog_index(catalog, ENTRY_PROCESS, process->process.creator);
}

/* Sorts them by rank, then the rank's own thread, other threads, and the rest. */
static trace_status order_locations(struct catalog *catalog, uint64_t *keys)
{
    struct definitions *defs = catalog->defs;
    struct entry *entries = catalog->entries[ENTRY_LOCATION].items;
    size_t count = 0;
    CATALOG_EACH (entry, catalog, ENTRY_LOCATION) {
        uint64_t class = entry->index != NONE ? 0 : entry->location.is_thread ? 1 : 2;
        uint64_t rank = class ? rank_of_process(catalog, entry->location.process) : entry->index;
        entry->index = NONE;
        if (rank != NONE && entry == catalog_find(catalog, ENTRY_LOCATION, entry->id))
            keys[count++] = rank << 34 | class << 32 | (entry - entries);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry = &entries[(uint32_t)keys[i]];
        uint32_t rank = keys[i] >> 34;
        if (defs->ranks.items[rank].locations++ == 0)
            defs->ranks.items[rank].first_location = i;
        entry->index = i;
        TRACE_TRY(array_push(&defs->locations,
                             (struct location){entry->id, catalog_text(catalog, entry->name), rank,
                                               entry->location.is_thread, entry->location.events}));
    }
    for (uint32_t rank = 0; rank < defs->ranks.count; rank++)
        if (defs->ranks.items[rank].locations == 0)
            return trace_fail("the trace's definitions are damaged: process %u has no location",
                              rank);
    return TRACE_OK;
}

static trace_status resolve_ranks(struct catalog *catalog)
{
    struct pool hosts = {0};
    trace_status status = add_ranks(catalog, &hosts);
    pool_free(&hosts);
    TRACE_TRY(status);
    uint64_t *keys = calloc(catalog->entries[ENTRY_LOCATION].count + 1, sizeof *keys);
    status = keys ? order_locations(catalog, keys) : trace_no_memory();
    free(keys);
    return status;
}

static uint32_t member_rank(const struct catalog *catalog, const struct entry *group, uint32_t i)
{
    uint64_t member = group->list.members[i];
    if (group->list.type == OTF2_GROUP_TYPE_COMM_GROUP)
        return member < catalog->defs->ranks.count ? member : NONE;
    uint32_t location = catalog_index(catalog, ENTRY_LOCATION, member);
    return location == NONE ? NONE : catalog->defs->locations.items[location].rank;
}

/* Groups of other paradigms, and those with a member that is no rank, stay unresolved. */
static trace_status add_group(struct catalog *catalog, struct entry *entry)
{
    struct definitions *defs = catalog->defs;
    uint8_t type = entry->list.type;
    bool of_ranks = type == OTF2_GROUP_TYPE_COMM_GROUP || type == OTF2_GROUP_TYPE_COMM_LOCATIONS ||
                    type == OTF2_GROUP_TYPE_COMM_SELF;
    if (!defs->has_mpi ||
        (of_ranks ? entry->list.paradigm != OTF2_PARADIGM_MPI : type != OTF2_GROUP_TYPE_LOCATIONS))
        return TRACE_OK;
    struct group group = {.is_self = type == OTF2_GROUP_TYPE_COMM_SELF,
                          .global = entry->list.global};
    group.size = group.is_self ? 0 : entry->list.size;
    TRACE_TRY(array_reserve(&defs->groups, defs->groups.count + 1));
    if (!(group.ranks = calloc((size_t)group.size + 1, sizeof *group.ranks)))
        return trace_no_memory();
    for (uint32_t i = 0; i < group.size; i++) {
        if ((group.ranks[i] = member_rank(catalog, entry, i)) == NONE) {
            free(group.ranks);
            return TRACE_OK;
        }
    }
    entry->index = defs->groups.count;
    defs->groups.items[defs->groups.count++] = group;
    return TRACE_OK;
}

static trace_status sort_group(struct group *group)
{
    if (group->sorted)
        return TRACE_OK;
    if (!(group->sorted = calloc((size_t)group->size + 1, sizeof *group->sorted)))
        return trace_no_memory();
    memcpy(group->sorted, group->ranks, group->size * sizeof *group->ranks);
    qsort(group->sorted, group->size, sizeof *group->sorted, compare_indexes);
    return TRACE_OK;
}

static trace_status resolve_comms(struct catalog *catalog)
{
    struct definitions *defs = catalog->defs;
    CATALOG_EACH (entry, catalog, ENTRY_GROUP) {
        TRACE_TRY(add_group(catalog, entry));
        free(entry->list.members);
        entry->list.members = NULL;
    }
    CATALOG_EACH (entry, catalog, ENTRY_COMM) {
        struct communicator comm = {catalog_text(catalog, entry->name), entry->id,
                                    catalog_index(catalog, ENTRY_GROUP, entry->refers.first),
                                    catalog_index(catalog, ENTRY_GROUP, entry->refers.second),
                                    false};
        if (comm.group == NONE || (comm.remote_group == NONE && entry->refers.second != NONE))
            continue;
        if (comm.remote_group != NONE) {
            TRACE_TRY(sort_group(&defs->groups.items[comm.group]));
            TRACE_TRY(sort_group(&defs->groups.items[comm.remote_group]));
        }
        entry->index = defs->comms.count;
        TRACE_TRY(array_push(&defs->comms, comm));
    }
    CATALOG_EACH (entry, catalog, ENTRY_WINDOW) {
        uint32_t comm = catalog_index(catalog, ENTRY_COMM, entry->refers.first);
        if (comm == NONE)
            continue;
        struct communicator window = {catalog_text(catalog, entry->name), entry->id,
                                      defs->comms.items[comm].group, NONE, true};
        entry->index = defs->comms.count;
        TRACE_TRY(array_push(&defs->comms, window));
    }
    return TRACE_OK;
}

static trace_status make_property(const struct catalog *catalog, const struct entry *entry,
                                  uint32_t rank, struct property *property)
{
    *property = (struct property){.rank = rank, .name = catalog_text(catalog, entry->name)};
    return catalog_value(catalog, entry, &property->value);
}

static trace_status resolve_properties(struct catalog *catalog)
{
    struct definitions *defs = catalog->defs;
    TRACE_TRY(array_reserve(&defs->properties, catalog->entries[ENTRY_PROCESS_PROPERTY].count +
                                                   catalog->entries[ENTRY_NODE_PROPERTY].count));
    CATALOG_EACH (entry, catalog, ENTRY_PROCESS_PROPERTY)
        if ((entry->index = catalog_index(catalog, ENTRY_PROCESS, entry->id)) != NONE)
            defs->ranks.items[entry->index].properties++;
    for (size_t rank = 0; rank < defs->ranks.count; rank++) {
        defs->ranks.items[rank].first_property = defs->properties.count;
        defs->properties.count += defs->ranks.items[rank].properties;
        defs->ranks.items[rank].properties = 0;
    }
    CATALOG_EACH (entry, catalog, ENTRY_PROCESS_PROPERTY) {
        if (entry->index == NONE)
            continue;
        struct process *process = &defs->ranks.items[entry->index];
        size_t at = process->first_property + process->properties++;
        TRACE_TRY(make_property(catalog, entry, entry->index, &defs->properties.items[at]));
    }
    CATALOG_EACH (entry, catalog, ENTRY_NODE_PROPERTY) {
        const struct entry *node = catalog_find(catalog, ENTRY_NODE, entry->id);
        if (node && node->refers.first == OTF2_UNDEFINED_SYSTEM_TREE_NODE)
            TRACE_TRY(make_property(catalog, entry, NONE,
                                    &defs->properties.items[defs->properties.count++]));
    }
    return TRACE_OK;
}

trace_status catalog_resolve_system(struct catalog *catalog)
{
    TRACE_TRY(resolve_ranks(catalog));
    TRACE_TRY(resolve_comms(catalog));
    return resolve_properties(catalog);
}
