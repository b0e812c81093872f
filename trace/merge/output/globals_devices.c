/*
 * The definitions of devices: a node of the system tree for each, a location group for each rank
 * that uses it, and a location for each lane.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "trace/merge/output/globals.h"

static void write_node_property(struct globals_writer *globals, uint32_t node, const char *name,
                                const char *text)
{
    if (!*text)
        return;
    OTF2_StringRef name_string = globals_string(globals, name);
    OTF2_StringRef value = globals_string(globals, text);
    GLOBALS_WRITE(globals, SystemTreeNodeProperty, node, name_string, OTF2_TYPE_STRING,
                  (OTF2_AttributeValue){.stringRef = value});
}

static void write_node(struct globals_writer *globals, const struct unified_def *device,
                       uint32_t node, uint32_t host, uint32_t place)
{
    size_t uuid_size = strlen(device->data);
    OTF2_StringRef name = globals_format(globals, "%" PRIu32, place);
    OTF2_StringRef class = globals_string(globals, "CUDA Device");
    GLOBALS_WRITE(globals, SystemTreeNode, node, name, class, host);
    GLOBALS_WRITE(globals, SystemTreeNodeDomain, node, OTF2_SYSTEM_TREE_DOMAIN_ACCELERATOR_DEVICE);
    write_node_property(globals, node, "UUID", device->data);
    write_node_property(globals, node, "Device name",
                        device->data + uuid_size + (uuid_size < device->size));
}

/*
 * Each rank has its own numbers for the devices that it sees, so those are told by their UUID, and
 * numbered on each host as they come.
 */
static void write_nodes(struct globals_writer *globals, const uint32_t *hosts, uint32_t first_node)
{
    struct pool nodes = {0};
    struct map devices_of_host = {0};
    GLOBALS_EACH (globals, UNIFIED_DEVICE, entry, node) {
        uint32_t host = hosts[entry->fields[0]];
        uint64_t place = 0;
        uint64_t key[] = {host, *entry->data ? hash_bytes(0, entry->data, strlen(entry->data))
                                             : hash_combine(entry->fields[0], entry->fields[1])};
        bool is_new = globals_intern(globals, &nodes, key, sizeof key, node);
        *node += first_node;
        if (is_new && globals_check(globals, map_increment(&devices_of_host, host, &place)))
            write_node(globals, entry, *node, host, place);
    }
    map_free(&devices_of_host);
    pool_free(&nodes);
}

void globals_write_device_nodes(struct globals_writer *globals, uint32_t first_node)
{
    uint32_t *hosts = NULL; /* by rank */
    if (globals->by_kind[UNIFIED_DEVICE].count)
        globals_check(globals, allocate_items(hosts, globals->output->survey->ranks));
    if (!hosts)
        return;
    GLOBALS_EACH (globals, UNIFIED_RANK, entry, host)
        hosts[entry->fields[0]] = *host;
    write_nodes(globals, hosts, first_node);
    free(hosts);
}

/* A device's number was that of its node, and becomes that of its group. */
void globals_write_device_groups(struct globals_writer *globals)
{
    uint32_t group = globals->output->survey->ranks;
    if (globals->by_kind[UNIFIED_DEVICE].count) {
        OTF2_StringRef name = globals_string(globals, "CUDA");
        GLOBALS_WRITE(globals, Paradigm, OTF2_PARADIGM_CUDA, name, OTF2_PARADIGM_CLASS_ACCELERATOR);
    }
    GLOBALS_EACH (globals, UNIFIED_DEVICE, entry, number) {
        OTF2_StringRef name = globals_format(globals, "CUDA device %" PRIu64 " of rank %" PRIu64,
                                             entry->fields[1], entry->fields[0]);
        GLOBALS_WRITE(globals, LocationGroup, group, name, OTF2_LOCATION_GROUP_TYPE_ACCELERATOR,
                      *number, entry->fields[0]);
        *number = group++;
    }
}

void globals_write_lanes(struct globals_writer *globals)
{
    GLOBALS_EACH (globals, UNIFIED_LANE, entry, number) {
        OTF2_StringRef name = globals_string(globals, entry->data);
        GLOBALS_WRITE(globals, Location, entry->fields[0], name,
                      OTF2_LOCATION_TYPE_ACCELERATOR_STREAM, entry->fields[2],
                      globals_number(globals, entry->fields[1], UNIFIED_DEVICE));
    }
}

trace_status globals_describe_lane(struct recorded_rank *rank, const struct recorded_lane *lane)
{
    char name[64];
    int size = lane->stream ? snprintf(name, sizeof name, "Stream %" PRIu64, lane->stream - 1)
                            : snprintf(name, sizeof name, "Other streams");
    if (lane->place)
        size += snprintf(name + size, sizeof name - size, " (%" PRIu64 ")", lane->place + 1);
    const struct unified_def head = {
        UNIFIED_LANE, size, {lane->location, lane->device, lane->events}};
    return local_define(&rank->defs, &head, name, NULL);
}
