#include "trace/read/global_defs.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "trace/otf2/conventions.h"

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

const char *global_defs_text(const struct global_defs *globals, uint32_t id)
{
    const struct global_def *entry = global_defs_find(globals, DEF_STRING, id);
    return entry ? entry->text : "";
}

static trace_status keep_text(const struct global_defs *globals, const char *text,
                              const char **kept)
{
    uint32_t number;
    TRACE_TRY(pool_intern_text(&globals->defs->texts, text, &number));
    *kept = pool_text(&globals->defs->texts, number);
    return TRACE_OK;
}

trace_status global_defs_value(const struct global_defs *globals, const struct global_def *property,
                               const char **text)
{
    char number[24] = "";
    OTF2_AttributeValue value = property->property.value;
    if (property->property.type == OTF2_TYPE_STRING) {
        *text = global_defs_text(globals, value.stringRef);
        return TRACE_OK;
    }
    if (property->property.type == OTF2_TYPE_UINT64)
        snprintf(number, sizeof number, "%" PRIu64, value.uint64);
    else if (property->property.type == OTF2_TYPE_UINT32)
        snprintf(number, sizeof number, "%" PRIu32, value.uint32);
    return keep_text(globals, number, text);
}

static trace_status add_entry(struct global_defs *globals, enum global_def_kind kind,
                              struct global_def entry)
{
    size_t position = globals->entries[kind].count;
    if (position >= LIMIT_LOCATIONS && (kind == DEF_LOCATION || kind == DEF_PROCESS))
        return trace_fail("the trace has more than %d ranks and threads, which is the limit",
                          LIMIT_LOCATIONS);
    if (position >= LIMIT_DEFINITIONS)
        return trace_fail("the trace has more than %d definitions of one kind, which is the limit",
                          LIMIT_DEFINITIONS);
    entry.index = NONE;
    if (kind < DEF_NODE_PROPERTY)
        TRACE_TRY(map_put(&globals->positions[kind], entry.id, position));
    return array_push(&globals->entries[kind], entry);
}

static OTF2_CallbackCode proceed(struct global_defs *globals, trace_status status)
{
    return archive_callback_code(&globals->status, status);
}

#define ADD(kind, ...) proceed(globals, add_entry(globals, kind, (struct global_def){__VA_ARGS__}))

static OTF2_CallbackCode on_clock(void *data, uint64_t resolution, uint64_t offset, uint64_t length,
                                  uint64_t date)
{
    struct global_defs *globals = data;
    globals->defs->ticks_per_second = resolution;
    globals->defs->origin = offset;
    globals->defs->date_ns = date == OTF2_UNDEFINED_TIMESTAMP ? 0 : date;
    globals->length = length;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *globals, OTF2_StringRef id, const char *text)
{
    trace_status status = keep_text(globals, text, &text);
    return status == TRACE_OK ? ADD(DEF_STRING, id, .text = text) : proceed(globals, status);
}

static OTF2_CallbackCode on_attribute(void *globals, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    return ADD(DEF_ATTRIBUTE, id, .name = name);
}

static OTF2_CallbackCode on_node(void *globals, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    return ADD(DEF_NODE, id, name, .refers.first = parent);
}

static OTF2_CallbackCode on_process(void *globals, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                    OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef parent,
                                    OTF2_LocationGroupRef creator)
{
    return ADD(DEF_PROCESS, id, name,
               .process = {parent, creator, type != OTF2_LOCATION_GROUP_TYPE_ACCELERATOR});
}

static OTF2_CallbackCode on_location(void *globals, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef process)
{
    return ADD(DEF_LOCATION, id, name, .location = {events, process, type});
}

static OTF2_CallbackCode on_region(void *globals, OTF2_RegionRef id, OTF2_StringRef name,
                                   OTF2_StringRef canonical_name, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t line,
                                   uint32_t last_line)
{
    return ADD(DEF_REGION, id, name, .code = {file, line, role, paradigm});
}

static OTF2_CallbackCode on_line(void *globals, OTF2_SourceCodeLocationRef id, OTF2_StringRef file,
                                 uint32_t line)
{
    return ADD(DEF_LINE, id, .code = {.file = file, .line = line});
}

static OTF2_CallbackCode on_context(void *globals, OTF2_CallingContextRef id, OTF2_RegionRef region,
                                    OTF2_SourceCodeLocationRef line, OTF2_CallingContextRef parent)
{
    return ADD(DEF_CONTEXT, id, .context = {region, line, parent});
}

/* Adds an entry with room for its members. Returns that room, or NULL and a status. */
static uint64_t *add_list(struct global_defs *globals, enum global_def_kind kind,
                          struct global_def entry)
{
    entry.list.members = calloc((size_t)entry.list.size + 1, sizeof(uint64_t));
    globals->status = entry.list.members ? add_entry(globals, kind, entry) : trace_no_memory();
    if (globals->status == TRACE_OK)
        return entry.list.members;
    free(entry.list.members);
    return NULL;
}

static OTF2_CallbackCode on_group(void *globals, OTF2_GroupRef id, OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t size, const uint64_t *members)
{
    ((struct global_defs *)globals)->defs->unknown_definitions +=
        type > GROUP_TYPE_COMM_LOCATION_GROUPS;
    bool global = flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS;
    uint64_t *kept =
        add_list(globals, DEF_GROUP,
                 (struct global_def){id, .list = {NULL, size, type, paradigm, global, false}});
    if (kept && size)
        memcpy(kept, members, size * sizeof *kept);
    return kept ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

static OTF2_CallbackCode on_comm(void *globals, OTF2_CommRef id, OTF2_StringRef name,
                                 OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags)
{
    return ADD(DEF_COMM, id, name, .refers = {.first = group, .second = NONE});
}

static OTF2_CallbackCode on_intercomm(void *globals, OTF2_CommRef id, OTF2_StringRef name,
                                      OTF2_GroupRef group, OTF2_GroupRef remote_group,
                                      OTF2_CommRef common, OTF2_CommFlag flags)
{
    return ADD(DEF_COMM, id, name, .refers = {.first = group, .second = remote_group});
}

static OTF2_CallbackCode on_window(void *globals, OTF2_RmaWinRef id, OTF2_StringRef name,
                                   OTF2_CommRef comm, OTF2_RmaWinFlag flags)
{
    return ADD(DEF_WINDOW, id, name, .refers.first = comm);
}

static OTF2_CallbackCode on_file(void *globals, OTF2_IoFileRef id, OTF2_StringRef name,
                                 OTF2_SystemTreeNodeRef scope)
{
    return ADD(DEF_FILE, id, .name = name);
}

static OTF2_CallbackCode on_handle(void *globals, OTF2_IoHandleRef id, OTF2_StringRef name,
                                   OTF2_IoFileRef file, OTF2_IoParadigmRef paradigm,
                                   OTF2_IoHandleFlag flags, OTF2_CommRef comm,
                                   OTF2_IoHandleRef parent)
{
    return ADD(DEF_HANDLE, id, name, .refers = {file, parent, comm, paradigm});
}

static OTF2_CallbackCode on_io_paradigm(void *globals, OTF2_IoParadigmRef id,
                                        OTF2_StringRef identification, OTF2_StringRef name,
                                        OTF2_IoParadigmClass class, OTF2_IoParadigmFlag flags,
                                        uint8_t count, const OTF2_IoParadigmProperty *properties,
                                        const OTF2_Type *types, const OTF2_AttributeValue *values)
{
    return ADD(DEF_IO_PARADIGM, id, .name = identification);
}

static OTF2_CallbackCode on_metric(void *globals, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType source,
                                   OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    return ADD(DEF_METRIC, id, name, .metric = {exponent, unit, mode, type, base});
}

static OTF2_CallbackCode on_metric_class(void *globals, OTF2_MetricRef id, uint8_t size,
                                         const OTF2_MetricMemberRef *members,
                                         OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind)
{
    bool synchronous = occurrence != OTF2_METRIC_ASYNCHRONOUS;
    uint64_t *kept =
        add_list(globals, DEF_METRIC_CLASS,
                 (struct global_def){id, .list = {.size = size, .synchronous = synchronous}});
    for (unsigned i = 0; kept && i < size; i++)
        kept[i] = members[i];
    return kept ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

static OTF2_CallbackCode on_metric_instance(void *globals, OTF2_MetricRef id, OTF2_MetricRef class,
                                            OTF2_LocationRef recorder, OTF2_MetricScope scope_type,
                                            uint64_t scope)
{
    return ADD(DEF_METRIC_INSTANCE, id, .refers.first = class);
}

static OTF2_CallbackCode on_parameter(void *globals, OTF2_ParameterRef id, OTF2_StringRef name,
                                      OTF2_ParameterType type)
{
    return ADD(DEF_PARAMETER, id, .name = name);
}

static OTF2_CallbackCode on_node_property(void *globals, uint32_t owner, OTF2_StringRef name,
                                          OTF2_Type type, OTF2_AttributeValue value)
{
    return ADD(DEF_NODE_PROPERTY, owner, name, .property = {value, type});
}

static OTF2_CallbackCode on_process_property(void *globals, uint32_t owner, OTF2_StringRef name,
                                             OTF2_Type type, OTF2_AttributeValue value)
{
    return ADD(DEF_PROCESS_PROPERTY, owner, name, .property = {value, type});
}

static OTF2_CallbackCode on_context_property(void *globals, uint32_t owner, OTF2_StringRef name,
                                             OTF2_Type type, OTF2_AttributeValue value)
{
    return ADD(DEF_CONTEXT_PROPERTY, owner, name, .property = {value, type});
}

static OTF2_CallbackCode on_sampler(void *data, OTF2_InterruptGeneratorRef id, OTF2_StringRef name,
                                    OTF2_InterruptGeneratorMode mode, OTF2_Base base,
                                    int64_t exponent, uint64_t period)
{
    struct global_defs *globals = data;
    globals->sampler = id;
    if (mode == OTF2_INTERRUPT_GENERATOR_MODE_TIME)
        globals->sample_seconds = period * pow(base == OTF2_BASE_BINARY ? 2 : 10, exponent);
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_unknown(void *data)
{
    struct global_defs *globals = data;
    globals->defs->unknown_definitions++;
    return OTF2_CALLBACK_SUCCESS;
}

static void choose_all(OTF2_GlobalDefReaderCallbacks *callbacks)
{
    ON_DEFINITION(ClockProperties, on_clock);
    ON_DEFINITION(String, on_string);
    ON_DEFINITION(Attribute, on_attribute);
    ON_DEFINITION(SystemTreeNode, on_node);
    ON_DEFINITION(LocationGroup, on_process);
    ON_DEFINITION(Location, on_location);
    ON_DEFINITION(Region, on_region);
    ON_DEFINITION(SourceCodeLocation, on_line);
    ON_DEFINITION(CallingContext, on_context);
    ON_DEFINITION(Group, on_group);
    ON_DEFINITION(Comm, on_comm);
    ON_DEFINITION(InterComm, on_intercomm);
    ON_DEFINITION(RmaWin, on_window);
    ON_DEFINITION(IoRegularFile, on_file);
    ON_DEFINITION(IoHandle, on_handle);
    ON_DEFINITION(IoParadigm, on_io_paradigm);
    ON_DEFINITION(MetricMember, on_metric);
    ON_DEFINITION(MetricClass, on_metric_class);
    ON_DEFINITION(MetricInstance, on_metric_instance);
    ON_DEFINITION(SystemTreeNodeProperty, on_node_property);
    ON_DEFINITION(LocationGroupProperty, on_process_property);
    ON_DEFINITION(CallingContextProperty, on_context_property);
    ON_DEFINITION(InterruptGenerator, on_sampler);
    ON_DEFINITION(Parameter, on_parameter);
    ON_DEFINITION(Unknown, on_unknown);
}

static trace_status read_conventions(struct global_defs *globals, struct archive_reader *archive)
{
    char *text = NULL;
    OTF2_Reader_GetProperty(archive->reader, ANCHOR_PROPERTY_CONVENTIONS, &text);
    unsigned long version = text ? strtoul(text, NULL, 10) : 1;
    free(text);
    globals->conventions = version;
    if (version <= CONVENTIONS_VERSION)
        return TRACE_OK;
    return trace_fail("%s needs a newer mpitrace: it follows version %lu of the conventions for "
                      "OTF2, and this one reads up to version %d",
                      archive->anchor, version, CONVENTIONS_VERSION);
}

static trace_status read_anchor(struct global_defs *globals, struct archive_reader *archive)
{
    char *creator = NULL;
    uint64_t locations = 0;
    OTF2_Reader_GetNumberOfLocations(archive->reader, &locations);
    if (locations > LIMIT_LOCATIONS)
        return trace_fail("%s has %" PRIu64 " ranks and threads, and the limit is %d",
                          archive->anchor, locations, LIMIT_LOCATIONS);
    TRACE_TRY(read_conventions(globals, archive));
    bool complete = true;
    OTF2_Reader_GetBoolProperty(archive->reader, ANCHOR_PROPERTY_COMMUNICATION_COMPLETE, &complete);
    globals->defs->communication_complete = complete;
    OTF2_Reader_GetCreator(archive->reader, &creator);
    trace_status status = keep_text(globals, creator ? creator : "", &globals->defs->creator);
    free(creator);
    return status;
}

trace_status global_defs_read(struct global_defs *globals, const char *anchor)
{
    struct definitions *defs = globals->defs;
    struct archive_reader archive = {.anchor = anchor};
    globals->sampler = NONE;
    TRACE_TRY(archive_open(&archive));
    trace_status status = read_anchor(globals, &archive);
    if (status == TRACE_OK)
        status = archive_read_definitions(&archive, choose_all, globals, &globals->status);
    archive_close(&archive);
    TRACE_TRY(status);
    if (defs->ticks_per_second == 0)
        return trace_fail("%s does not say how fast its clock runs", anchor);
    double period = globals->sample_seconds * defs->ticks_per_second;
    defs->sample_period = period < 0x1p62 ? llround(period) : 0;
    TRACE_TRY(global_defs_resolve_code(globals));
    TRACE_TRY(global_defs_resolve_system(globals));
    TRACE_TRY(global_defs_resolve_devices(globals));
    return defs->ranks.count ? TRACE_OK : trace_fail("%s holds no processes", anchor);
}

void global_defs_free(struct global_defs *globals)
{
    GLOBAL_DEFS_EACH (group, globals, DEF_GROUP)
        free(group->list.members);
    GLOBAL_DEFS_EACH (class, globals, DEF_METRIC_CLASS)
        free(class->list.members);
    map_free(&globals->team_places);
    for (int kind = 0; kind < DEF_KINDS; kind++) {
        array_free(&globals->entries[kind]);
        map_free(&globals->positions[kind]);
    }
}
