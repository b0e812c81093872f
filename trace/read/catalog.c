#include "trace/read/catalog.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* OTF2 dictates the callbacks' parameters. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

const char *catalog_text(const struct catalog *catalog, uint32_t id)
{
    const struct entry *entry = catalog_find(catalog, ENTRY_STRING, id);
    return entry ? entry->text : "";
}

static trace_status keep_text(const struct catalog *catalog, const char *text, const char **kept)
{
    uint32_t number;
    TRACE_TRY(pool_intern_text(&catalog->defs->texts, text, &number));
    *kept = pool_text(&catalog->defs->texts, number);
    return TRACE_OK;
}

trace_status catalog_value(const struct catalog *catalog, const struct entry *property,
                           const char **text)
{
    char number[24] = "";
    OTF2_AttributeValue value = property->property.value;
    if (property->property.type == OTF2_TYPE_STRING) {
        *text = catalog_text(catalog, value.stringRef);
        return TRACE_OK;
    }
    if (property->property.type == OTF2_TYPE_UINT64)
        snprintf(number, sizeof number, "%" PRIu64, value.uint64);
    else if (property->property.type == OTF2_TYPE_UINT32)
        snprintf(number, sizeof number, "%" PRIu32, value.uint32);
    return keep_text(catalog, number, text);
}

static trace_status add_entry(struct catalog *catalog, enum entry_kind kind, struct entry entry)
{
    size_t position = catalog->entries[kind].count;
    if (position >= LIMIT_LOCATIONS && (kind == ENTRY_LOCATION || kind == ENTRY_PROCESS))
        return trace_fail("the trace has more than %d ranks and threads, which is the limit",
                          LIMIT_LOCATIONS);
    if (position >= LIMIT_DEFINITIONS)
        return trace_fail("the trace has more than %d definitions of one kind, which is the limit",
                          LIMIT_DEFINITIONS);
    entry.index = NONE;
    if (kind < ENTRY_NODE_PROPERTY)
        TRACE_TRY(map_put(&catalog->positions[kind], entry.id, position));
    return array_push(&catalog->entries[kind], entry);
}

static OTF2_CallbackCode proceed(struct catalog *catalog, trace_status status)
{
    catalog->status = status;
    return status == TRACE_OK ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

#define ADD(kind, ...) proceed(catalog, add_entry(catalog, kind, (struct entry){__VA_ARGS__}))

static OTF2_CallbackCode on_clock(void *data, uint64_t resolution, uint64_t offset, uint64_t length,
                                  uint64_t date)
{
    struct catalog *catalog = data;
    catalog->defs->ticks_per_second = resolution;
    catalog->defs->origin = offset;
    catalog->defs->date_ns = date == OTF2_UNDEFINED_TIMESTAMP ? 0 : date;
    catalog->length = length;
    return OTF2_CALLBACK_SUCCESS;
}

static OTF2_CallbackCode on_string(void *catalog, OTF2_StringRef id, const char *text)
{
    trace_status status = keep_text(catalog, text, &text);
    return status == TRACE_OK ? ADD(ENTRY_STRING, id, .text = text) : proceed(catalog, status);
}

static OTF2_CallbackCode on_attribute(void *catalog, OTF2_AttributeRef id, OTF2_StringRef name,
                                      OTF2_StringRef description, OTF2_Type type)
{
    return ADD(ENTRY_ATTRIBUTE, id, .name = name);
}

static OTF2_CallbackCode on_node(void *catalog, OTF2_SystemTreeNodeRef id, OTF2_StringRef name,
                                 OTF2_StringRef class_name, OTF2_SystemTreeNodeRef parent)
{
    return ADD(ENTRY_NODE, id, name, .refers = {parent, 0});
}

static OTF2_CallbackCode on_process(void *catalog, OTF2_LocationGroupRef id, OTF2_StringRef name,
                                    OTF2_LocationGroupType type, OTF2_SystemTreeNodeRef parent,
                                    OTF2_LocationGroupRef creator)
{
    return ADD(ENTRY_PROCESS, id, name,
               .process = {parent, creator, type != OTF2_LOCATION_GROUP_TYPE_ACCELERATOR});
}

static OTF2_CallbackCode on_location(void *catalog, OTF2_LocationRef id, OTF2_StringRef name,
                                     OTF2_LocationType type, uint64_t events,
                                     OTF2_LocationGroupRef process)
{
    return ADD(ENTRY_LOCATION, id, name,
               .location = {events, process, type == OTF2_LOCATION_TYPE_CPU_THREAD});
}

static OTF2_CallbackCode on_region(void *catalog, OTF2_RegionRef id, OTF2_StringRef name,
                                   OTF2_StringRef canonical_name, OTF2_StringRef description,
                                   OTF2_RegionRole role, OTF2_Paradigm paradigm,
                                   OTF2_RegionFlag flags, OTF2_StringRef file, uint32_t line,
                                   uint32_t last_line)
{
    return ADD(ENTRY_REGION, id, name, .code = {file, line, role, paradigm});
}

static OTF2_CallbackCode on_line(void *catalog, OTF2_SourceCodeLocationRef id, OTF2_StringRef file,
                                 uint32_t line)
{
    return ADD(ENTRY_LINE, id, .code = {.file = file, .line = line});
}

static OTF2_CallbackCode on_context(void *catalog, OTF2_CallingContextRef id, OTF2_RegionRef region,
                                    OTF2_SourceCodeLocationRef line, OTF2_CallingContextRef parent)
{
    return ADD(ENTRY_CONTEXT, id, .context = {region, line, parent});
}

/* Adds an entry with room for its members. Returns that room, or NULL and a status. */
static uint64_t *add_list(struct catalog *catalog, enum entry_kind kind, struct entry entry)
{
    entry.list.members = calloc((size_t)entry.list.size + 1, sizeof(uint64_t));
    catalog->status = entry.list.members ? add_entry(catalog, kind, entry) : trace_no_memory();
    if (catalog->status == TRACE_OK)
        return entry.list.members;
    free(entry.list.members);
    return NULL;
}

static OTF2_CallbackCode on_group(void *catalog, OTF2_GroupRef id, OTF2_StringRef name,
                                  OTF2_GroupType type, OTF2_Paradigm paradigm, OTF2_GroupFlag flags,
                                  uint32_t size, const uint64_t *members)
{
    bool global = flags & OTF2_GROUP_FLAG_GLOBAL_MEMBERS;
    uint64_t *kept =
        add_list(catalog, ENTRY_GROUP,
                 (struct entry){id, .list = {NULL, size, type, paradigm, global, false}});
    if (kept && size)
        memcpy(kept, members, size * sizeof *kept);
    return kept ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

static OTF2_CallbackCode on_comm(void *catalog, OTF2_CommRef id, OTF2_StringRef name,
                                 OTF2_GroupRef group, OTF2_CommRef parent, OTF2_CommFlag flags)
{
    return ADD(ENTRY_COMM, id, name, .refers = {group, NONE});
}

static OTF2_CallbackCode on_intercomm(void *catalog, OTF2_CommRef id, OTF2_StringRef name,
                                      OTF2_GroupRef group, OTF2_GroupRef remote_group,
                                      OTF2_CommRef common, OTF2_CommFlag flags)
{
    return ADD(ENTRY_COMM, id, name, .refers = {group, remote_group});
}

static OTF2_CallbackCode on_window(void *catalog, OTF2_RmaWinRef id, OTF2_StringRef name,
                                   OTF2_CommRef comm, OTF2_RmaWinFlag flags)
{
    return ADD(ENTRY_WINDOW, id, name, .refers = {comm, 0});
}

static OTF2_CallbackCode on_file(void *catalog, OTF2_IoFileRef id, OTF2_StringRef name,
                                 OTF2_SystemTreeNodeRef scope)
{
    return ADD(ENTRY_FILE, id, .name = name);
}

static OTF2_CallbackCode on_handle(void *catalog, OTF2_IoHandleRef id, OTF2_StringRef name,
                                   OTF2_IoFileRef file, OTF2_IoParadigmRef paradigm,
                                   OTF2_IoHandleFlag flags, OTF2_CommRef comm,
                                   OTF2_IoHandleRef parent)
{
    return ADD(ENTRY_HANDLE, id, name, .refers = {file, parent});
}

static OTF2_CallbackCode on_metric(void *catalog, OTF2_MetricMemberRef id, OTF2_StringRef name,
                                   OTF2_StringRef description, OTF2_MetricType source,
                                   OTF2_MetricMode mode, OTF2_Type type, OTF2_Base base,
                                   int64_t exponent, OTF2_StringRef unit)
{
    return ADD(ENTRY_METRIC, id, name, .metric = {exponent, description, unit, mode, type, base});
}

static OTF2_CallbackCode on_metric_class(void *catalog, OTF2_MetricRef id, uint8_t size,
                                         const OTF2_MetricMemberRef *members,
                                         OTF2_MetricOccurrence occurrence, OTF2_RecorderKind kind)
{
    bool synchronous = occurrence != OTF2_METRIC_ASYNCHRONOUS;
    uint64_t *kept =
        add_list(catalog, ENTRY_METRIC_CLASS,
                 (struct entry){id, .list = {.size = size, .synchronous = synchronous}});
    for (unsigned i = 0; kept && i < size; i++)
        kept[i] = members[i];
    return kept ? OTF2_CALLBACK_SUCCESS : OTF2_CALLBACK_INTERRUPT;
}

static OTF2_CallbackCode on_metric_instance(void *catalog, OTF2_MetricRef id, OTF2_MetricRef class,
                                            OTF2_LocationRef recorder, OTF2_MetricScope scope_type,
                                            uint64_t scope)
{
    return ADD(ENTRY_METRIC_INSTANCE, id, .refers = {class, 0});
}

static OTF2_CallbackCode on_node_property(void *catalog, uint32_t owner, OTF2_StringRef name,
                                          OTF2_Type type, OTF2_AttributeValue value)
{
    return ADD(ENTRY_NODE_PROPERTY, owner, name, .property = {value, type});
}

static OTF2_CallbackCode on_process_property(void *catalog, uint32_t owner, OTF2_StringRef name,
                                             OTF2_Type type, OTF2_AttributeValue value)
{
    return ADD(ENTRY_PROCESS_PROPERTY, owner, name, .property = {value, type});
}

static OTF2_CallbackCode on_context_property(void *catalog, uint32_t owner, OTF2_StringRef name,
                                             OTF2_Type type, OTF2_AttributeValue value)
{
    return ADD(ENTRY_CONTEXT_PROPERTY, owner, name, .property = {value, type});
}

static OTF2_CallbackCode on_sampler(void *data, OTF2_InterruptGeneratorRef id, OTF2_StringRef name,
                                    OTF2_InterruptGeneratorMode mode, OTF2_Base base,
                                    int64_t exponent, uint64_t period)
{
    struct catalog *catalog = data;
    if (mode == OTF2_INTERRUPT_GENERATOR_MODE_TIME)
        catalog->sample_seconds = period * pow(base == OTF2_BASE_BINARY ? 2 : 10, exponent);
    return OTF2_CALLBACK_SUCCESS;
}

static trace_status collect(struct catalog *catalog, struct archive *archive)
{
    OTF2_GlobalDefReaderCallbacks *callbacks = OTF2_GlobalDefReaderCallbacks_New();
    if (!callbacks)
        return trace_no_memory();
#define ON(record, callback)                                                                       \
    OTF2_GlobalDefReaderCallbacks_Set##record##Callback(callbacks, callback)
    ON(ClockProperties, on_clock);
    ON(String, on_string);
    ON(Attribute, on_attribute);
    ON(SystemTreeNode, on_node);
    ON(LocationGroup, on_process);
    ON(Location, on_location);
    ON(Region, on_region);
    ON(SourceCodeLocation, on_line);
    ON(CallingContext, on_context);
    ON(Group, on_group);
    ON(Comm, on_comm);
    ON(InterComm, on_intercomm);
    ON(RmaWin, on_window);
    ON(IoRegularFile, on_file);
    ON(IoHandle, on_handle);
    ON(MetricMember, on_metric);
    ON(MetricClass, on_metric_class);
    ON(MetricInstance, on_metric_instance);
    ON(SystemTreeNodeProperty, on_node_property);
    ON(LocationGroupProperty, on_process_property);
    ON(CallingContextProperty, on_context_property);
    ON(InterruptGenerator, on_sampler);
    trace_status status = archive_read_definitions(archive, callbacks, catalog, &catalog->status);
    OTF2_GlobalDefReaderCallbacks_Delete(callbacks);
    return status;
}

static trace_status read_anchor(struct catalog *catalog, struct archive *archive)
{
    char *creator = NULL;
    uint64_t locations = 0;
    OTF2_Reader_GetNumberOfLocations(archive->reader, &locations);
    if (locations > LIMIT_LOCATIONS)
        return trace_fail("%s has %" PRIu64 " ranks and threads, and the limit is %d",
                          archive->anchor, locations, LIMIT_LOCATIONS);
    bool complete = true;
    OTF2_Reader_GetBoolProperty(archive->reader, "OTF2::MPI_COMMUNICATION_COMPLETE", &complete);
    catalog->defs->communication_complete = complete;
    OTF2_Reader_GetCreator(archive->reader, &creator);
    trace_status status = keep_text(catalog, creator ? creator : "", &catalog->defs->creator);
    free(creator);
    return status;
}

trace_status catalog_read(struct catalog *catalog, const char *anchor)
{
    struct definitions *defs = catalog->defs;
    struct archive archive = {.anchor = anchor};
    TRACE_TRY(archive_open(&archive));
    trace_status status = read_anchor(catalog, &archive);
    if (status == TRACE_OK)
        status = collect(catalog, &archive);
    archive_close(&archive);
    TRACE_TRY(status);
    if (defs->ticks_per_second == 0)
        return trace_fail("%s does not say how fast its clock runs", anchor);
    double period = catalog->sample_seconds * defs->ticks_per_second;
    defs->sample_period = period < 0x1p62 ? llround(period) : 0;
    TRACE_TRY(catalog_resolve_code(catalog));
    TRACE_TRY(catalog_resolve_system(catalog));
    return defs->ranks.count ? TRACE_OK : trace_fail("%s holds no processes", anchor);
}

void catalog_free(struct catalog *catalog)
{
    CATALOG_EACH (group, catalog, ENTRY_GROUP)
        free(group->list.members);
    CATALOG_EACH (class, catalog, ENTRY_METRIC_CLASS)
        free(class->list.members);
    for (int kind = 0; kind < ENTRY_KINDS; kind++) {
        array_free(&catalog->entries[kind]);
        map_free(&catalog->positions[kind]);
    }
}
