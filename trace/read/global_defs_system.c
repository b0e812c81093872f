/* Resolves what describes the job: ranks, hosts, locations, groups, communicators and properties.
 */
#include <string.h>

#include "trace/base/order.h"
#include "trace/read/global_defs.h"

/* A process is represented by its thread with the lowest id. */
static trace_status find_first_threads(const struct global_defs *globals, struct map *threads)
{
    GLOBAL_DEFS_EACH (entry, globals, DEF_LOCATION)
        if (entry->location.type == OTF2_LOCATION_TYPE_CPU_THREAD &&
            entry->id < map_get(threads, entry->location.process))
            TRACE_TRY(map_put(threads, entry->location.process, entry->id));
    return TRACE_OK;
}

static trace_status convert_groups_of_processes(struct global_defs *globals)
{
    struct map threads = {0};
    trace_status status = TRACE_OK;
    GLOBAL_DEFS_EACH (group, globals, DEF_GROUP) {
        if (group->list.type != GROUP_TYPE_COMM_LOCATION_GROUPS || status != TRACE_OK)
            continue;
        if (threads.count == 0)
            status = find_first_threads(globals, &threads);
        group->list.type = OTF2_GROUP_TYPE_COMM_LOCATIONS;
        for (uint32_t i = 0; i < group->list.size; i++)
            group->list.members[i] = map_get(&threads, group->list.members[i]);
    }
    map_free(&threads);
    return status;
}

static const struct global_def *find_world(const struct global_defs *globals)
{
    GLOBAL_DEFS_EACH (group, globals, DEF_GROUP)
        if (group->list.type == OTF2_GROUP_TYPE_COMM_LOCATIONS &&
            group->list.paradigm == OTF2_PARADIGM_MPI && group->list.size)
            return group;
    return NULL;
}

/* `hosts` numbers the distinct names. */
static trace_status add_rank(struct global_defs *globals, struct pool *hosts,
                             struct global_def *process)
{
    struct definitions *defs = globals->defs;
    const struct global_def *node =
        process ? global_defs_find(globals, DEF_NODE, process->process.parent) : NULL;
    const char *name = node ? global_defs_text(globals, node->name) : "";
    uint32_t host;
    TRACE_TRY(pool_intern_text(hosts, name, &host));
    if (host == defs->hosts.count)
        TRACE_TRY(array_push(&defs->hosts, name));
    if (process && process->index == NONE)
        process->index = defs->ranks.count;
    return array_push(&defs->ranks, (struct process){.host = host});
}

/* Leaves its rank in the index of each location that stands for one. */
static trace_status add_ranks(struct global_defs *globals, struct pool *hosts)
{
    const struct global_def *world = find_world(globals);
    globals->defs->has_mpi = world;
    if (!world) {
        GLOBAL_DEFS_EACH (process, globals, DEF_PROCESS)
            if (process->process.is_process)
                TRACE_TRY(add_rank(globals, hosts, process));
        return TRACE_OK;
    }
    for (uint32_t rank = 0; rank < world->list.size; rank++) {
        struct global_def *location =
            global_defs_find(globals, DEF_LOCATION, world->list.members[rank]);
        if (!location || location->index != NONE)
            return trace_fail("the trace's definitions are damaged: rank %u has no location", rank);
        location->index = rank;
        TRACE_TRY(add_rank(globals, hosts,
                           global_defs_find(globals, DEF_PROCESS, location->location.process)));
    }
    return TRACE_OK;
}

static uint32_t rank_of_process(const struct global_defs *globals, uint32_t id)
{
    const struct global_def *process = global_defs_find(globals, DEF_PROCESS, id);
    return !process ? NONE
           : process->process.is_process
               ? process->index
               : global_defs_index(globals, DEF_PROCESS, process->process.creator);
}

static struct location make_location(const struct global_defs *globals,
                                     const struct global_def *entry, uint32_t rank)
{
    return (struct location){entry->id,
                             global_defs_text(globals, entry->name),
                             rank,
                             entry->location.type == OTF2_LOCATION_TYPE_CPU_THREAD,
                             entry->location.events,
                             NONE};
}

/* Returns whether that is the location of a rank's resources, and then gives it to the rank. */
static bool take_resources(struct global_defs *globals, const struct global_def *entry,
                           uint32_t rank)
{
    struct location *resources = &globals->defs->ranks.items[rank].resources;
    if (globals->conventions < 2 || globals->lists_resources ||
        entry->location.type != OTF2_LOCATION_TYPE_METRIC || resources->declared_events)
        return false;
    *resources = make_location(globals, entry, rank);
    return true;
}

/* Sorts them by rank, then the rank's own thread, other threads, and the rest. */
static trace_status order_locations(struct global_defs *globals, uint64_t *keys)
{
    struct definitions *defs = globals->defs;
    struct global_def *entries = globals->entries[DEF_LOCATION].items;
    size_t count = 0;
    GLOBAL_DEFS_EACH (entry, globals, DEF_LOCATION) {
        bool is_thread = entry->location.type == OTF2_LOCATION_TYPE_CPU_THREAD;
        uint64_t class = entry->index != NONE ? 0 : is_thread ? 1 : 2;
        uint64_t rank = class ? rank_of_process(globals, entry->location.process) : entry->index;
        entry->index = NONE;
        if (rank != NONE && entry == global_defs_find(globals, DEF_LOCATION, entry->id) &&
            !take_resources(globals, entry, rank))
            keys[count++] = rank << 34 | class << 32 | (entry - entries);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < count; i++) {
        struct global_def *entry = &entries[(uint32_t)keys[i]];
        uint32_t rank = keys[i] >> 34;
        if (defs->ranks.items[rank].locations++ == 0)
            defs->ranks.items[rank].first_location = i;
        entry->index = i;
        TRACE_TRY(array_push(&defs->locations, make_location(globals, entry, rank)));
    }
    for (uint32_t rank = 0; rank < defs->ranks.count; rank++)
        if (defs->ranks.items[rank].locations == 0)
            return trace_fail("the trace's definitions are damaged: process %u has no location",
                              rank);
    return TRACE_OK;
}

static trace_status resolve_ranks(struct global_defs *globals)
{
    struct pool hosts = {0};
    trace_status status = add_ranks(globals, &hosts);
    pool_free(&hosts);
    TRACE_TRY(status);
    uint64_t *keys = calloc(globals->entries[DEF_LOCATION].count + 1, sizeof *keys);
    status = keys ? order_locations(globals, keys) : trace_no_memory();
    free(keys);
    return status;
}

static uint32_t member_rank(const struct global_defs *globals, const struct global_def *group,
                            uint32_t i)
{
    uint64_t member = group->list.members[i];
    if (group->list.type == OTF2_GROUP_TYPE_COMM_GROUP)
        return member < globals->defs->ranks.count ? member : NONE;
    uint32_t location = global_defs_index(globals, DEF_LOCATION, member);
    return location == NONE ? NONE : globals->defs->locations.items[location].rank;
}

/* Groups of other paradigms, and those with a member that is no rank, stay unresolved. */
static trace_status add_group(struct global_defs *globals, struct global_def *entry)
{
    struct definitions *defs = globals->defs;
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
    TRACE_TRY(allocate_items(group.ranks, group.size));
    for (uint32_t i = 0; i < group.size; i++) {
        if ((group.ranks[i] = member_rank(globals, entry, i)) == NONE) {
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
    TRACE_TRY(allocate_items(group->sorted, group->size));
    memcpy(group->sorted, group->ranks, group->size * sizeof *group->ranks);
    qsort(group->sorted, group->size, sizeof *group->sorted, compare_indexes);
    return TRACE_OK;
}

static trace_status resolve_comms(struct global_defs *globals)
{
    struct definitions *defs = globals->defs;
    GLOBAL_DEFS_EACH (entry, globals, DEF_GROUP) {
        TRACE_TRY(add_group(globals, entry));
        free(entry->list.members);
        entry->list.members = NULL;
    }
    GLOBAL_DEFS_EACH (entry, globals, DEF_COMM) {
        struct communicator comm = {
            global_defs_text(globals, entry->name), entry->id,
            global_defs_index(globals, DEF_GROUP, entry->refers.first),
            .remote_group = global_defs_index(globals, DEF_GROUP, entry->refers.second)};
        if (comm.group == NONE || (comm.remote_group == NONE && entry->refers.second != NONE))
            continue;
        if (comm.remote_group != NONE) {
            TRACE_TRY(sort_group(&defs->groups.items[comm.group]));
            TRACE_TRY(sort_group(&defs->groups.items[comm.remote_group]));
        }
        entry->index = defs->comms.count;
        TRACE_TRY(array_push(&defs->comms, comm));
    }
    GLOBAL_DEFS_EACH (entry, globals, DEF_WINDOW) {
        uint32_t comm = global_defs_index(globals, DEF_COMM, entry->refers.first);
        if (comm == NONE)
            continue;
        struct communicator window = {global_defs_text(globals, entry->name), entry->id,
                                      defs->comms.items[comm].group, NONE, .is_window = true};
        entry->index = defs->comms.count;
        TRACE_TRY(array_push(&defs->comms, window));
    }
    return TRACE_OK;
}

static trace_status resolve_shared_files(struct global_defs *globals)
{
    struct definitions *defs = globals->defs;
    GLOBAL_DEFS_EACH (handle, globals, DEF_HANDLE) {
        uint32_t comm = global_defs_index(globals, DEF_COMM, handle->refers.comm);
        handle->refers.comm = NONE;
        if (comm == NONE || defs->groups.items[defs->comms.items[comm].group].size < 2)
            continue;
        struct communicator file = {global_defs_text(globals, handle->name), handle->id,
                                    defs->comms.items[comm].group, NONE, .is_file = true};
        handle->refers.comm = defs->comms.count;
        TRACE_TRY(array_push(&defs->comms, file));
    }
    return TRACE_OK;
}

/* The name of one of mpitrace's properties without its prefix, or NULL for another tool's. */
static const char *own_property_name(const struct global_defs *globals,
                                     const struct global_def *entry)
{
    const char *name = global_defs_text(globals, entry->name);
    size_t prefix = strlen(PROPERTY_PREFIX);
    return strncmp(name, PROPERTY_PREFIX, prefix) == 0 ? name + prefix : NULL;
}

static trace_status make_property(const struct global_defs *globals, const struct global_def *entry,
                                  uint32_t rank, struct property *property)
{
    *property = (struct property){.rank = rank, .name = own_property_name(globals, entry)};
    return global_defs_value(globals, entry, &property->value);
}

static trace_status resolve_properties(struct global_defs *globals)
{
    struct definitions *defs = globals->defs;
    TRACE_TRY(array_reserve(&defs->properties, globals->entries[DEF_PROCESS_PROPERTY].count +
                                                   globals->entries[DEF_NODE_PROPERTY].count));
    GLOBAL_DEFS_EACH (entry, globals, DEF_PROCESS_PROPERTY) {
        entry->index = own_property_name(globals, entry)
                           ? global_defs_index(globals, DEF_PROCESS, entry->id)
                           : NONE;
        if (entry->index != NONE)
            defs->ranks.items[entry->index].properties++;
    }
    for (size_t rank = 0; rank < defs->ranks.count; rank++) {
        defs->ranks.items[rank].first_property = defs->properties.count;
        defs->properties.count += defs->ranks.items[rank].properties;
        defs->ranks.items[rank].properties = 0;
    }
    GLOBAL_DEFS_EACH (entry, globals, DEF_PROCESS_PROPERTY) {
        if (entry->index == NONE)
            continue;
        struct process *process = &defs->ranks.items[entry->index];
        size_t at = process->first_property + process->properties++;
        TRACE_TRY(make_property(globals, entry, entry->index, &defs->properties.items[at]));
    }
    GLOBAL_DEFS_EACH (entry, globals, DEF_NODE_PROPERTY) {
        const struct global_def *node = global_defs_find(globals, DEF_NODE, entry->id);
        if (node && node->refers.first == OTF2_UNDEFINED_SYSTEM_TREE_NODE &&
            own_property_name(globals, entry))
            TRACE_TRY(make_property(globals, entry, NONE,
                                    &defs->properties.items[defs->properties.count++]));
    }
    return TRACE_OK;
}

static void resolve_ends(struct definitions *defs)
{
    const char *running = definitions_property(defs, NONE, PROPERTY_RUNNING);
    defs->is_running = running && strcmp(running, "true") == 0;
    for (uint32_t rank = 0; rank < defs->ranks.count; rank++) {
        const char *name = definitions_property(defs, rank, PROPERTY_END);
        enum rank_end end = name ? 0 : RANK_END_UNKNOWN;
        while (end < RANK_END_UNKNOWN && strcmp(name, rank_end_names[end]) != 0)
            end++;
        defs->ranks.items[rank].end = end;
    }
}

trace_status global_defs_resolve_system(struct global_defs *globals)
{
    TRACE_TRY(convert_groups_of_processes(globals));
    TRACE_TRY(resolve_ranks(globals));
    TRACE_TRY(global_defs_resolve_teams(globals));
    TRACE_TRY(resolve_comms(globals));
    TRACE_TRY(resolve_shared_files(globals));
    TRACE_TRY(resolve_properties(globals));
    resolve_ends(globals->defs);
    return TRACE_OK;
}
