#include "viewer/export/vampir/cut.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

static trace_status renumber(struct map *renumbering, uint64_t id)
{
    if (renumbered(renumbering, id) != NONE)
        return TRACE_OK;
    return map_put(renumbering, id, renumbering->count);
}

bool layout_keeps_location(const struct cut *cut, uint32_t location)
{
    const struct definitions *defs = &cut->model.defs;
    const struct location *found = &defs->locations.items[location];
    return cut->selection.number[found->rank] != NONE &&
           (found->is_thread || !cut->is_plain ||
            location == defs->ranks.items[found->rank].first_location);
}

static trace_status keep_location(struct cut *cut, uint32_t index)
{
    if (!layout_keeps_location(cut, index))
        return TRACE_OK;
    uint64_t id = cut->model.defs.locations.items[index].id;
    uint32_t process = global_defs_find(&cut->globals, DEF_LOCATION, id)->location.process;
    TRACE_TRY(renumber(&cut->layout.locations, id));
    return global_defs_find(&cut->globals, DEF_PROCESS, process)
               ? renumber(&cut->layout.processes, process)
               : TRACE_OK;
}

/* A rank's process and first thread take the rank's number, which ViTE relies on. */
static trace_status keep_locations(struct cut *cut)
{
    const struct process *ranks = cut->model.defs.ranks.items;
    for (uint32_t i = 0; i < cut->selection.count; i++)
        TRACE_TRY(keep_location(cut, ranks[cut->selection.ranks[i]].first_location));
    for (uint32_t i = 0; i < cut->selection.count; i++) {
        const struct process *process = &ranks[cut->selection.ranks[i]];
        for (uint32_t thread = 1; thread < process->locations; thread++)
            TRACE_TRY(keep_location(cut, process->first_location + thread));
    }
    return TRACE_OK;
}

static uint32_t position_in(const struct cut_group *group, uint64_t member)
{
    return member < group->size ? group->positions[member] : NONE;
}

uint32_t layout_member(const struct cut *cut, OTF2_GroupType type, OTF2_Paradigm paradigm,
                       uint64_t member)
{
    const struct cut_layout *layout = &cut->layout;
    if (type == OTF2_GROUP_TYPE_LOCATIONS || type == OTF2_GROUP_TYPE_COMM_LOCATIONS)
        return renumbered(&layout->locations, member);
    if (type == GROUP_TYPE_COMM_LOCATION_GROUPS)
        return renumbered(&layout->processes, member);
    if (type == OTF2_GROUP_TYPE_METRIC)
        return renumbered(&layout->metrics, member);
    if (type != OTF2_GROUP_TYPE_COMM_GROUP)
        return member;
    if (paradigm == OTF2_PARADIGM_MPI)
        return member < cut->model.defs.ranks.count ? cut->selection.number[member] : NONE;
    uint64_t world = map_get(&layout->worlds, paradigm);
    return world == MAP_ABSENT ? NONE : position_in(&layout->groups.items[world], member);
}

static trace_status add_group(struct cut *cut, OTF2_GroupRef id, OTF2_GroupType type,
                              struct cut_group group, const uint64_t *members)
{
    struct cut_layout *layout = &cut->layout;
    size_t index = layout->groups.count;
    TRACE_TRY(array_reserve(&layout->groups, index + 1));
    TRACE_TRY(allocate_items(group.positions, group.size));
    for (uint32_t i = 0; i < group.size; i++)
        group.positions[i] =
            layout_member(cut, type, group.paradigm, members[i]) == NONE ? NONE : group.remaining++;
    layout->groups.items[layout->groups.count++] = group;
    if (type == OTF2_GROUP_TYPE_COMM_LOCATIONS || type == GROUP_TYPE_COMM_LOCATION_GROUPS)
        TRACE_TRY(map_put(&layout->worlds, group.paradigm, index));
    return map_put(&layout->group_indexes, id, index);
}

static OTF2_CallbackCode on_group(void *context, OTF2_GroupRef id, OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t size, const uint64_t *members)
{
    struct cut *cut = context;
    struct cut_group group = {.size = size,
                              .paradigm = paradigm,
                              .is_self = type == OTF2_GROUP_TYPE_COMM_SELF,
                              .global = flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS};
    return archive_callback_code(&cut->layout.status, add_group(cut, id, type, group, members));
}

static OTF2_CallbackCode on_string(void *context, OTF2_StringRef id, const char *text)
{
    struct cut_layout *layout = &((struct cut *)context)->layout;
    if (id >= layout->free_string)
        layout->free_string = id + 1;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_metric_class(void *context, OTF2_MetricRef id, uint8_t count,
                                         const OTF2_MetricMemberRef *members,
                                         OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind)
{
    struct cut *cut = context;
    struct cut_layout *layout = &cut->layout;
    if (cut->is_plain && occurrence == OTF2_METRIC_ASYNCHRONOUS)
        return OTF2_CALLBACK_SUCCESS;
    return archive_callback_code(&layout->status, renumber(&layout->metrics, id));
}

static OTF2_CallbackCode on_metric_instance(void *context, OTF2_MetricRef id, OTF2_MetricRef class,
                                            OTF2_LocationRef recorder, OTF2_MetricScope scope_type,
                                            uint64_t scope)
{
    struct cut_layout *layout = &((struct cut *)context)->layout;
    if (renumbered(&layout->metrics, class) == NONE ||
        renumbered(&layout->locations, recorder) == NONE ||
        (scope_type == OTF2_SCOPE_LOCATION && renumbered(&layout->locations, scope) == NONE) ||
        (scope_type == OTF2_SCOPE_LOCATION_GROUP && renumbered(&layout->processes, scope) == NONE))
        return OTF2_CALLBACK_SUCCESS;
    return archive_callback_code(&layout->status, renumber(&layout->metrics, id));
}

static void choose_groups(OTF2_GlobalDefReaderCallbacks *callbacks)
{
    ON_DEFINITION(String, on_string);
    ON_DEFINITION(Group, on_group);
    ON_DEFINITION(MetricClass, on_metric_class);
    ON_DEFINITION(MetricInstance, on_metric_instance);
}

bool layout_side_remains(const struct cut_layout *layout, OTF2_GroupRef group)
{
    uint64_t index = map_get(&layout->group_indexes, group);
    return index != MAP_ABSENT &&
           (layout->groups.items[index].remaining || layout->groups.items[index].is_self);
}

static trace_status add_comm(struct cut_layout *layout, OTF2_CommRef id, OTF2_GroupRef one,
                             OTF2_GroupRef other)
{
    struct cut_comm comm = {
        {map_get(&layout->group_indexes, one), map_get(&layout->group_indexes, other)}};
    if (renumbered(&layout->comms, id) != NONE ||
        !(layout_side_remains(layout, one) || layout_side_remains(layout, other)))
        return TRACE_OK;
    TRACE_TRY(array_push(&layout->comm_groups, comm));
    return renumber(&layout->comms, id);
}

static OTF2_CallbackCode on_comm(void *context, OTF2_CommRef id, OTF2_StringRef name,
                                 OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags)
{
    struct cut_layout *layout = context;
    return archive_callback_code(&layout->status, add_comm(layout, id, group, NONE));
}

static OTF2_CallbackCode on_intercomm(void *context, OTF2_CommRef id, OTF2_StringRef name,
                                      OTF2_GroupRef one, OTF2_GroupRef other, OTF2_CommRef common,
                                      OTF2_CommFlag flags)
{
    struct cut_layout *layout = context;
    return archive_callback_code(&layout->status, add_comm(layout, id, one, other));
}

static OTF2_CallbackCode on_window(void *context, OTF2_RmaWinRef id, OTF2_StringRef name,
                                   OTF2_CommRef comm, OTF2_RmaWinFlag flags)
{
    struct cut_layout *layout = context;
    if (renumbered(&layout->comms, comm) == NONE || renumbered(&layout->windows, id) != NONE)
        return OTF2_CALLBACK_SUCCESS;
    trace_status status = array_push(&layout->comms_of_windows, comm);
    return archive_callback_code(&layout->status,
                                 status == TRACE_OK ? renumber(&layout->windows, id) : status);
}

static void choose_comms(OTF2_GlobalDefReaderCallbacks *callbacks)
{
    ON_DEFINITION(Comm, on_comm);
    ON_DEFINITION(InterComm, on_intercomm);
    ON_DEFINITION(RmaWin, on_window);
}

trace_status layout_make(struct cut *cut)
{
    GLOBAL_DEFS_EACH (context, &cut->globals, DEF_CONTEXT)
        if (context->id >= cut->layout.free_context)
            cut->layout.free_context = context->id + 1;
    GLOBAL_DEFS_EACH (region, &cut->globals, DEF_REGION)
        if (region->id >= cut->layout.free_region)
            cut->layout.free_region = region->id + 1;
    TRACE_TRY(keep_locations(cut));
    TRACE_TRY(cut_read_definitions(cut, choose_groups, cut, &cut->layout.status));
    return cut_read_definitions(cut, choose_comms, &cut->layout, &cut->layout.status);
}

struct cut_peer layout_peer(const struct cut *cut, uint32_t rank, OTF2_CommRef comm,
                            uint32_t member)
{
    const struct definitions *defs = &cut->model.defs;
    uint32_t number = renumbered(&cut->layout.comms, comm), side = 0;
    uint32_t known = global_defs_index(&cut->globals, DEF_COMM, comm);
    struct cut_peer peer = {NONE, NONE};
    if (number == NONE)
        return peer;
    if (known != NONE) {
        const struct group *peers = definitions_peers(defs, known, rank);
        side = peers != &defs->groups.items[defs->comms.items[known].group];
        peer.rank = definitions_world_rank(defs, peers, rank, member);
    }
    uint32_t index = cut->layout.comm_groups.items[number].groups[side];
    if (index == NONE)
        return peer;
    const struct cut_group *group = &cut->layout.groups.items[index];
    if (group->is_self)
        peer.number = member ? NONE : 0;
    else if (cut->request->world_peers && peer.rank != NONE)
        peer.number = layout_member(cut, OTF2_GROUP_TYPE_COMM_GROUP, OTF2_PARADIGM_MPI, peer.rank);
    else if (group->global)
        peer.number = layout_member(cut, OTF2_GROUP_TYPE_COMM_GROUP, group->paradigm, member);
    else
        peer.number = position_in(group, member);
    return peer;
}

bool layout_root(const struct cut *cut, uint32_t rank, OTF2_CommRef comm, uint32_t *root)
{
    const struct cut_layout *layout = &cut->layout;
    uint32_t number = renumbered(&layout->comms, comm);
    if (number == NONE || *root == OTF2_COLLECTIVE_ROOT_NONE)
        return number != NONE;
    if (*root != OTF2_COLLECTIVE_ROOT_SELF && *root != OTF2_COLLECTIVE_ROOT_THIS_GROUP)
        return (*root = layout_peer(cut, rank, comm, *root).number) != NONE;
    const uint32_t *sides = layout->comm_groups.items[number].groups;
    return sides[0] != NONE && sides[1] != NONE && layout->groups.items[sides[0]].remaining &&
           layout->groups.items[sides[1]].remaining;
}

OTF2_CommRef layout_window_comm(const struct cut_layout *layout, OTF2_RmaWinRef window)
{
    uint32_t number = renumbered(&layout->windows, window);
    return number == NONE ? NONE : layout->comms_of_windows.items[number];
}

bool layout_value(const struct cut_layout *layout, OTF2_Type type, OTF2_AttributeValue *value)
{
    if (type == OTF2_TYPE_LOCATION)
        return (value->locationRef = renumbered(&layout->locations, value->locationRef)) != NONE;
    const struct map *renumbering = type == OTF2_TYPE_LOCATION_GROUP ? &layout->processes
                                    : type == OTF2_TYPE_COMM         ? &layout->comms
                                    : type == OTF2_TYPE_RMA_WIN      ? &layout->windows
                                    : type == OTF2_TYPE_METRIC       ? &layout->metrics
                                                                     : NULL;
    return !renumbering || (value->uint32 = renumbered(renumbering, value->uint32)) != NONE;
}

void layout_free(struct cut_layout *layout)
{
    for (size_t i = 0; i < layout->groups.count; i++)
        free(layout->groups.items[i].positions);
    array_free(&layout->groups);
    array_free(&layout->comm_groups);
    array_free(&layout->comms_of_windows);
    map_free(&layout->group_indexes);
    map_free(&layout->worlds);
    map_free(&layout->locations);
    map_free(&layout->processes);
    map_free(&layout->comms);
    map_free(&layout->windows);
    map_free(&layout->metrics);
}
