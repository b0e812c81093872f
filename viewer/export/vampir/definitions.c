/* Copies the global definitions in three passes, so that each is written before it is used. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "trace/base/order.h"
#include "viewer/export/vampir/cut.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

struct process_definition {
    OTF2_StringRef name;
    OTF2_LocationGroupType type;
    OTF2_SystemTreeNodeRef node;
    OTF2_LocationGroupRef creator;
};

struct location_definition {
    OTF2_StringRef name;
    OTF2_LocationType type;
    uint64_t events;
    OTF2_LocationGroupRef process;
};

struct definitions_copy {
    const struct cut *cut;
    const struct cut_layout *layout;
    OTF2_GlobalDefWriter *writer;
    trace_status status;
    struct process_definition *processes; /* these two by their new numbers */
    struct location_definition *locations;
    ARRAY(uint64_t) members;
    OTF2_SystemTreeNodeRef root;
};

#define WRITE(copy, kind, ...)                                                                     \
    ((copy)->status == TRACE_OK                                                                    \
         ? (void)((copy)->status = archive_check(                                                  \
                      OTF2_GlobalDefWriter_Write##kind((copy)->writer, __VA_ARGS__)))              \
         : (void)0)

/* Defines on_KIND, which writes the definition with these arguments if the condition holds. */
#define COPY_IF(condition, kind, parameters, ...)                                                  \
    static OTF2_CallbackCode on_##kind(void *context, LIST parameters)                             \
    {                                                                                              \
        struct definitions_copy *copy = context;                                                   \
        if (condition)                                                                             \
            WRITE(copy, kind, __VA_ARGS__);                                                        \
        return archive_callback_code(&copy->status, copy->status);                                 \
    }
#define COPY(...) COPY_IF(true, __VA_ARGS__)
#define ON(kind) ON_DEFINITION(kind, on_##kind)

#define NEW(table, id) renumbered(&copy->layout->table, id)
#define REMAINS(table, id) (((id) = NEW(table, id)) != NONE)

/* No flag may promise records of creation and destruction that the cut lacks. */
#define COMM_FLAGS(flags)                                                                          \
    (cut_has_comm_lives(copy->cut) ? (flags) : (flags) & ~OTF2_COMM_FLAG_CREATE_DESTROY_EVENTS)
#define WINDOW_FLAGS(flags)                                                                        \
    (copy->cut->model.windowed ? (flags) & ~OTF2_RMA_WIN_FLAG_CREATE_DESTROY_EVENTS : (flags))

#define PROPERTY_IF(condition, kind, Owner, Name)                                                  \
    COPY_IF((condition) && layout_value(copy->layout, type, &value), kind,                         \
            (Owner owner, Name name, OTF2_Type type, OTF2_AttributeValue value), owner, name,      \
            type, value)

/* The cut's clock starts with its window, so that a viewer opens on it. */
static OTF2_CallbackCode on_ClockProperties(void *context, uint64_t rate, uint64_t offset,
                                            uint64_t length, uint64_t wall_time)
{
    struct definitions_copy *copy = context;
    const struct cut *cut = copy->cut;
    uint64_t begin = later(offset, cut->model.from), end = earlier(offset + length, cut->model.to);
    for (size_t i = 0; i < cut->model.defs.locations.count; i++) {
        if (cut->plans[i].written) {
            begin = earlier(begin, cut->plans[i].first_event);
            end = later(end, cut->plans[i].last_event);
        }
    }
    if (wall_time != OTF2_UNDEFINED_TIMESTAMP)
        wall_time += (int64_t)(model_moment(&cut->model, begin) * 1e9);
    WRITE(copy, ClockProperties, rate, begin, later(begin, end) - begin, wall_time);
    return archive_callback_code(&copy->status, copy->status);
}

COPY(String, (OTF2_StringRef id, const char *text), id, text)

static void choose_strings(OTF2_GlobalDefReaderCallbacks *callbacks)
{
    ON(ClockProperties);
    ON(String);
}

static OTF2_CallbackCode on_SystemTreeNode(void *context, OTF2_SystemTreeNodeRef id,
                                           OTF2_StringRef name, OTF2_StringRef class,
                                           OTF2_SystemTreeNodeRef parent)
{
    struct definitions_copy *copy = context;
    if (parent == NONE && copy->root == NONE)
        copy->root = id;
    WRITE(copy, SystemTreeNode, id, name, class, parent);
    return archive_callback_code(&copy->status, copy->status);
}

static OTF2_CallbackCode on_LocationGroup(void *context, OTF2_LocationGroupRef id,
                                          OTF2_StringRef name, OTF2_LocationGroupType type,
                                          OTF2_SystemTreeNodeRef node,
                                          OTF2_LocationGroupRef creator)
{
    struct definitions_copy *copy = context;
    if (REMAINS(processes, id))
        copy->processes[id] =
            (struct process_definition){name, type, node, NEW(processes, creator)};
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_Location(void *context, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef process)
{
    struct definitions_copy *copy = context;
    uint32_t index = global_defs_index(&copy->cut->globals, DEF_LOCATION, id);
    if (REMAINS(locations, id))
        copy->locations[id] = (struct location_definition){
            name, type, copy->cut->plans[index].written, NEW(processes, process)};
    return OTF2_CALLBACK_SUCCESS;
}

COPY(Paradigm, (OTF2_Paradigm id, OTF2_StringRef name, OTF2_ParadigmClass class), id, name, class)
COPY(Attribute, (OTF2_AttributeRef id, OTF2_StringRef name, OTF2_StringRef text, OTF2_Type type),
     id, name, text, type)

static void choose_system(OTF2_GlobalDefReaderCallbacks *callbacks)
{
    ON(Paradigm);
    ON(Attribute);
    ON(SystemTreeNode);
    ON(LocationGroup);
    ON(Location);
}

static OTF2_CallbackCode on_Group(void *context, OTF2_GroupRef id, OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t size, const uint64_t *members)
{
    struct definitions_copy *copy = context;
    uint32_t count = 0;
    if (array_reserve(&copy->members, (size_t)size + 1) != TRACE_OK)
        return archive_callback_code(&copy->status, TRACE_NO_MEMORY);
    for (uint32_t i = 0; i < size; i++)
        count += (copy->members.items[count] =
                      layout_member(copy->cut, type, paradigm, members[i])) != NONE;
    if (copy->cut->request->world_peers && type == OTF2_GROUP_TYPE_COMM_GROUP &&
        paradigm == OTF2_PARADIGM_MPI)
        flags |= OTF2_GROUP_FLAG_GLOBAL_MEMBERS;
    /* In the cut, a rank's process and its first thread have one number. All readers know this
     * type. */
    if (type == GROUP_TYPE_COMM_LOCATION_GROUPS && paradigm == OTF2_PARADIGM_MPI)
        type = OTF2_GROUP_TYPE_COMM_LOCATIONS;
    WRITE(copy, Group, id, name, type, paradigm, flags, count, copy->members.items);
    return archive_callback_code(&copy->status, copy->status);
}

COPY_IF(REMAINS(comms, id), Comm,
        (OTF2_CommRef id, OTF2_StringRef name, OTF2_GroupRef group, OTF2_CommRef parent,
         OTF2_CommFlag flags),
        id, name, group, NEW(comms, parent), COMM_FLAGS(flags))

static OTF2_CallbackCode on_InterComm(void *context, OTF2_CommRef id, OTF2_StringRef name,
                                      OTF2_GroupRef one, OTF2_GroupRef other, OTF2_CommRef common,
                                      OTF2_CommFlag flags)
{
    struct definitions_copy *copy = context;
    bool has_one = layout_side_remains(copy->layout, one);
    if (!has_one || !layout_side_remains(copy->layout, other))
        return on_Comm(context, id, name, has_one ? one : other, NONE, flags);
    WRITE(copy, InterComm, NEW(comms, id), name, one, other, NEW(comms, common), COMM_FLAGS(flags));
    return archive_callback_code(&copy->status, copy->status);
}

COPY_IF(REMAINS(windows, id), RmaWin,
        (OTF2_RmaWinRef id, OTF2_StringRef name, OTF2_CommRef comm, OTF2_RmaWinFlag flags), id,
        name, NEW(comms, comm), WINDOW_FLAGS(flags))

/* A Cartesian topology is only valid with all its ranks. */
#define ALL_RANKS (copy->cut->selection.count == copy->cut->model.defs.ranks.count)

COPY_IF(ALL_RANKS, CartDimension,
        (OTF2_CartDimensionRef id, OTF2_StringRef name, uint32_t size,
         OTF2_CartPeriodicity periodic),
        id, name, size, periodic)
COPY_IF(ALL_RANKS, CartTopology,
        (OTF2_CartTopologyRef id, OTF2_StringRef name, OTF2_CommRef comm, uint8_t count,
         const OTF2_CartDimensionRef *dimensions),
        id, name, NEW(comms, comm), count, dimensions)
COPY_IF(ALL_RANKS, CartCoordinate,
        (OTF2_CartTopologyRef grid, uint32_t rank, uint8_t count, const uint32_t *coordinates),
        grid, rank, count, coordinates)

COPY(MetricMember,
     (OTF2_MetricMemberRef id, OTF2_StringRef name, OTF2_StringRef text, OTF2_MetricType kind,
      OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base, int64_t exponent, OTF2_StringRef unit),
     id, name, text, kind, mode, type, base, exponent, unit)
/* Nothing was read at the edges of a window, so there not every Enter has a reading. */
COPY_IF(REMAINS(metrics, id), MetricClass,
        (OTF2_MetricRef id, uint8_t count, const OTF2_MetricMemberRef *members,
         OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind),
        id, count, members,
        copy->cut->model.windowed &&occurrence == OTF2_METRIC_SYNCHRONOUS_STRICT
            ? OTF2_METRIC_SYNCHRONOUS
            : occurrence,
        kind)
COPY_IF(REMAINS(metrics, id), MetricInstance,
        (OTF2_MetricRef id, OTF2_MetricRef class, OTF2_LocationRef recorder, OTF2_MetricScope kind,
         uint64_t scope),
        id, NEW(metrics, class), NEW(locations, recorder), kind,
        kind == OTF2_SCOPE_LOCATION         ? NEW(locations, scope)
        : kind == OTF2_SCOPE_LOCATION_GROUP ? NEW(processes, scope)
                                            : scope)
COPY_IF(REMAINS(metrics, id) && REMAINS(locations, recorder), MetricClassRecorder,
        (OTF2_MetricRef id, OTF2_LocationRef recorder), id, recorder)

COPY(Region,
     (OTF2_RegionRef id, OTF2_StringRef name, OTF2_StringRef canonical, OTF2_StringRef text,
      OTF2_RegionRole role, OTF2_Paradigm paradigm, OTF2_RegionFlag flags, OTF2_StringRef file,
      uint32_t begin, uint32_t end),
     id, name, canonical, text, role, paradigm, flags, file, begin, end)
COPY(Callpath, (OTF2_CallpathRef id, OTF2_CallpathRef parent, OTF2_RegionRef region), id, parent,
     region)
COPY(Parameter, (OTF2_ParameterRef id, OTF2_StringRef name, OTF2_ParameterType type), id, name,
     type)
COPY(SourceCodeLocation, (OTF2_SourceCodeLocationRef id, OTF2_StringRef file, uint32_t line), id,
     file, line)
COPY(CallingContext,
     (OTF2_CallingContextRef id, OTF2_RegionRef region, OTF2_SourceCodeLocationRef line,
      OTF2_CallingContextRef parent),
     id, region, line, parent)
COPY(InterruptGenerator,
     (OTF2_InterruptGeneratorRef id, OTF2_StringRef name, OTF2_InterruptGeneratorMode mode,
      OTF2_Base base, int64_t exponent, uint64_t period),
     id, name, mode, base, exponent, period)
COPY(SystemTreeNodeDomain, (OTF2_SystemTreeNodeRef node, OTF2_SystemTreeDomain domain), node,
     domain)

COPY(IoParadigm,
     (OTF2_IoParadigmRef id, OTF2_StringRef identification, OTF2_StringRef name,
      OTF2_IoParadigmClass class, OTF2_IoParadigmFlag flags, uint8_t count,
      const OTF2_IoParadigmProperty *properties, const OTF2_Type *types,
      const OTF2_AttributeValue *values),
     id, identification, name, class, flags, count, properties, types, values)
COPY(IoRegularFile, (OTF2_IoFileRef id, OTF2_StringRef name, OTF2_SystemTreeNodeRef scope), id,
     name, scope)
COPY(IoDirectory, (OTF2_IoFileRef id, OTF2_StringRef name, OTF2_SystemTreeNodeRef scope), id, name,
     scope)
COPY(IoHandle,
     (OTF2_IoHandleRef id, OTF2_StringRef name, OTF2_IoFileRef file, OTF2_IoParadigmRef paradigm,
      OTF2_IoHandleFlag flags, OTF2_CommRef comm, OTF2_IoHandleRef parent),
     id, name, file, paradigm, flags, NEW(comms, comm), parent)
COPY(IoPreCreatedHandleState,
     (OTF2_IoHandleRef id, OTF2_IoAccessMode mode, OTF2_IoStatusFlag flags), id, mode, flags)

PROPERTY_IF(true, ParadigmProperty, OTF2_Paradigm, OTF2_ParadigmProperty)
PROPERTY_IF(true, SystemTreeNodeProperty, OTF2_SystemTreeNodeRef, OTF2_StringRef)
PROPERTY_IF(REMAINS(processes, owner), LocationGroupProperty, OTF2_LocationGroupRef, OTF2_StringRef)
PROPERTY_IF(REMAINS(locations, owner), LocationProperty, OTF2_LocationRef, OTF2_StringRef)
PROPERTY_IF(true, CallingContextProperty, OTF2_CallingContextRef, OTF2_StringRef)
PROPERTY_IF(true, IoFileProperty, OTF2_IoFileRef, OTF2_StringRef)
PROPERTY_IF(true, CallpathParameter, OTF2_CallpathRef, OTF2_ParameterRef)

static void choose_rest(OTF2_GlobalDefReaderCallbacks *callbacks)
{
    ON(Group);
    ON(Comm);
    ON(InterComm);
    ON(RmaWin);
    ON(CartDimension);
    ON(CartTopology);
    ON(CartCoordinate);
    ON(MetricMember);
    ON(MetricClass);
    ON(MetricInstance);
    ON(MetricClassRecorder);
    ON(Region);
    ON(Callpath);
    ON(Parameter);
    ON(SourceCodeLocation);
    ON(CallingContext);
    ON(InterruptGenerator);
    ON(SystemTreeNodeDomain);
    ON(IoParadigm);
    ON(IoRegularFile);
    ON(IoDirectory);
    ON(IoHandle);
    ON(IoPreCreatedHandleState);
    ON(ParadigmProperty);
    ON(SystemTreeNodeProperty);
    ON(LocationGroupProperty);
    ON(LocationProperty);
    ON(CallingContextProperty);
    ON(IoFileProperty);
    ON(CallpathParameter);
}

static void write_locations(struct definitions_copy *copy)
{
    for (uint32_t i = 0; i < copy->layout->processes.count; i++) {
        const struct process_definition *process = &copy->processes[i];
        WRITE(copy, LocationGroup, i, process->name, process->type, process->node,
              process->creator);
    }
    for (uint32_t i = 0; i < copy->layout->locations.count; i++) {
        const struct location_definition *location = &copy->locations[i];
        WRITE(copy, Location, i, location->name, location->type, location->events,
              location->process);
    }
}

static void write_call_paths(struct definitions_copy *copy)
{
    const struct pool *paths = &copy->cut->paths;
    uint32_t first = copy->layout->free_context;
    for (uint32_t i = 0; i < paths->list.count; i++) {
        const struct call_path *path = call_path_at(paths, i);
        WRITE(copy, CallingContext, first + i, path->region, path->line,
              path->parent == NONE ? NONE : first + path->parent);
    }
}

static trace_status describe_lives(const struct cut *cut, uint32_t rank, byte_array *text)
{
    const struct process *process = &cut->model.defs.ranks.items[rank];
    text->count = 0;
    for (uint32_t i = 0; i < process->locations; i++) {
        const struct team_life *life = &cut->lives[process->first_location + i];
        char part[96];
        int size = snprintf(
            part, sizeof part, "%" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu32 " %d %" PRIu32 ";", i,
            life->first, life->last, life->index, life->is_primary, life->most_helpers);
        if (life->is_member)
            TRACE_TRY(bytes_append(text, part, size));
    }
    return text->count ? bytes_append(text, "", 1) : TRACE_OK;
}

/* A window may hold none of a worker's parts, and the worker is still idle in it. */
static void write_team_lives(struct definitions_copy *copy, OTF2_StringRef name)
{
    const struct cut *cut = copy->cut;
    byte_array text = {0};
    OTF2_StringRef next = name;
    for (uint32_t i = 0; i < cut->selection.count && copy->status == TRACE_OK; i++) {
        uint32_t rank = cut->selection.ranks[i];
        copy->status = describe_lives(cut, rank, &text);
        if (!text.count || i >= copy->layout->processes.count ||
            definitions_property(&cut->model.defs, rank, PROPERTY_IN_TEAMS))
            continue;
        if (next == name)
            WRITE(copy, String, name, PROPERTY_PREFIX PROPERTY_IN_TEAMS);
        next++;
        WRITE(copy, String, next, (const char *)text.items);
        WRITE(copy, LocationGroupProperty, i, name, OTF2_TYPE_STRING,
              (OTF2_AttributeValue){.stringRef = next});
    }
    array_free(&text);
}

static trace_status copy_passes(struct definitions_copy *copy, const char *note)
{
    const struct definitions *defs = &copy->cut->model.defs;
    bool names_stretches = cut_names_stretches(copy->cut);
    OTF2_StringRef stretch_name = copy->layout->free_string,
                   note_name = stretch_name + names_stretches;
    TRACE_TRY(allocate_items(copy->processes, copy->layout->processes.count));
    TRACE_TRY(allocate_items(copy->locations, copy->layout->locations.count));
    TRACE_TRY(cut_read_definitions(copy->cut, choose_strings, copy, &copy->status));
    if (names_stretches)
        WRITE(copy, String, stretch_name, defs->regions.items[defs->totalled_region].name);
    if (*note) {
        /* Some readers refuse a second property of the same name, as a cut of a cut would have. */
        char name[64] = PROPERTY_PREFIX PROPERTY_CUT;
        if (definitions_property(&copy->cut->model.defs, NONE, name + strlen(PROPERTY_PREFIX)))
            snprintf(name, sizeof name, PROPERTY_PREFIX PROPERTY_CUT "::%" PRIu32, note_name);
        WRITE(copy, String, note_name, name);
        WRITE(copy, String, note_name + 1, note);
    }
    TRACE_TRY(cut_read_definitions(copy->cut, choose_system, copy, &copy->status));
    write_locations(copy);
    TRACE_TRY(cut_read_definitions(copy->cut, choose_rest, copy, &copy->status));
    if (names_stretches)
        WRITE(copy, Region, copy->layout->free_region, stretch_name, stretch_name, stretch_name,
              OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM, OTF2_REGION_FLAG_NONE,
              OTF2_UNDEFINED_STRING, 0, 0);
    write_call_paths(copy);
    if (copy->cut->model.windowed)
        write_team_lives(copy, note_name + 2);
    if (*note && copy->root != NONE)
        WRITE(copy, SystemTreeNodeProperty, copy->root, note_name, OTF2_TYPE_STRING,
              (OTF2_AttributeValue){.stringRef = note_name + 1});
    return copy->status;
}

trace_status cut_copy_definitions(struct cut *cut, const char *note)
{
    struct definitions_copy copy = {
        cut, &cut->layout, OTF2_Archive_GetGlobalDefWriter(target_archive(cut->target)->handle),
        .root = NONE};
    trace_status status =
        copy.writer ? copy_passes(&copy, note) : archive_check(OTF2_ERROR_MEM_ALLOC_FAILED);
    free(copy.processes);
    free(copy.locations);
    array_free(&copy.members);
    return status;
}
