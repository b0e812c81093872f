/* Resolves what describes accelerators: the devices, their streams, and the kinds of their regions.
 */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "trace/read/global_defs.h"

/* Since OTF2 3.1. */
enum { REGION_ROLE_KERNEL = 40 };

static bool is_for_devices(OTF2_Paradigm paradigm)
{
    return paradigm == OTF2_PARADIGM_CUDA || paradigm == OTF2_PARADIGM_OPENCL ||
           paradigm == OTF2_PARADIGM_OPENACC || paradigm == OTF2_PARADIGM_HIP;
}

/* Other tools record every call to a runtime, so only its name tells whether it waits. */
static bool waits_for_device(const char *name)
{
    static const char *const parts[] = {"Synchronize", "SYNCHRONIZE",     "WAIT FOR",
                                        "clFinish",    "clWaitForEvents", "acc_wait"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return strstr(name, "Memcpy") && !strstr(name, "Async") && !strstr(name, "Graph");
}

enum region_kind global_defs_device_region_kind(const struct global_defs *globals,
                                                const struct global_def *region)
{
    OTF2_RegionRole role = region->code.role;
    const char *name = global_defs_text(globals, region->name);
    bool ours = globals->attributes[ATTRIBUTE_SITE] != NONE;
    if (role == REGION_ROLE_KERNEL)
        return REGION_KERNEL;
    if (!is_for_devices(region->code.paradigm))
        return REGION_OTHER;
    if (role == OTF2_REGION_ROLE_CODE)
        return REGION_MARKED;
    if (ours ? role == OTF2_REGION_ROLE_WRAPPER : waits_for_device(name))
        return REGION_DEVICE_WAIT;
    /* OpenACC's constructs run on the host. Their kernels have the paradigm of the device. */
    if (role == OTF2_REGION_ROLE_FUNCTION)
        return region->code.paradigm == OTF2_PARADIGM_OPENACC ? REGION_OTHER : REGION_KERNEL;
    if (role == OTF2_REGION_ROLE_DATA_TRANSFER && ours)
        return REGION_COPY;
    /* Score-P fills a stream's idle time with an artificial region. */
    return role == OTF2_REGION_ROLE_ARTIFICIAL ? REGION_OTHER : REGION_DEVICE_CALL;
}

static trace_status name_device(struct definitions *defs, const char *given, const char **name)
{
    char *text;
    uint32_t number;
    if (asprintf(&text, "%s%s", !*given || isdigit((unsigned char)*given) ? "GPU " : "",
                 *given ? given : "0") < 0)
        return trace_no_memory();
    trace_status status = pool_intern_text(&defs->texts, text, &number);
    free(text);
    TRACE_TRY(status);
    *name = pool_text(&defs->texts, number);
    return TRACE_OK;
}

/* The node of the system tree that stands for a stream's device, if it has one. */
static struct global_def *device_node(const struct global_defs *globals,
                                      const struct global_def *stream)
{
    const struct global_def *group =
        global_defs_find(globals, DEF_PROCESS, stream->location.process);
    const struct global_def *process =
        group && !group->process.is_process
            ? global_defs_find(globals, DEF_PROCESS, group->process.creator)
            : NULL;
    return process && process->process.parent != group->process.parent
               ? global_defs_find(globals, DEF_NODE, group->process.parent)
               : NULL;
}

/*
 * Without such a node only a name like "CUDA[1:7]" tells the device, and nothing tells whether two
 * ranks mean the same one.
 */
static trace_status add_stream(struct global_defs *globals, struct map *devices,
                               struct location *location, const struct global_def *stream)
{
    struct definitions *defs = globals->defs;
    struct global_def *node = device_node(globals, stream);
    const char *bracket = strchr(location->name, '[');
    uint16_t ordinal = bracket ? strtoul(bracket + 1, NULL, 10) : 0;
    uint64_t key = node ? node->id : ((uint64_t)location->rank + 1) << 32 | ordinal;
    location->device = map_get(devices, key);
    if (location->device != NONE) {
        struct device *known = &defs->devices.items[location->device];
        known->ranks += known->last_rank != location->rank;
        known->last_rank = location->rank;
        return TRACE_OK;
    }
    char digits[8];
    snprintf(digits, sizeof digits, "%u", ordinal);
    struct device device = {.model = "",
                            .host = defs->ranks.items[location->rank].host,
                            .first_rank = location->rank,
                            .last_rank = location->rank,
                            .ranks = 1};
    TRACE_TRY(
        name_device(defs, node ? global_defs_text(globals, node->name) : digits, &device.name));
    location->device = defs->devices.count;
    if (node)
        node->index = location->device;
    TRACE_TRY(map_put(devices, key, location->device));
    return array_push(&defs->devices, device);
}

trace_status global_defs_resolve_devices(struct global_defs *globals)
{
    struct definitions *defs = globals->defs;
    struct map devices = {0};
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < defs->locations.count && status == TRACE_OK; i++) {
        struct location *location = &defs->locations.items[i];
        const struct global_def *entry = global_defs_find(globals, DEF_LOCATION, location->id);
        if (entry->location.type == OTF2_LOCATION_TYPE_ACCELERATOR_STREAM)
            status = add_stream(globals, &devices, location, entry);
    }
    map_free(&devices);
    TRACE_TRY(status);
    GLOBAL_DEFS_EACH (property, globals, DEF_NODE_PROPERTY) {
        uint32_t device = global_defs_index(globals, DEF_NODE, property->id);
        if (device != NONE && strcmp(global_defs_text(globals, property->name), "Device name") == 0)
            TRACE_TRY(global_defs_value(globals, property, &defs->devices.items[device].model));
    }
    if (defs->devices.count == 0)
        return TRACE_OK;
    TRACE_TRY(global_defs_make_up_region(defs, "copy to the device", REGION_COPY,
                                         &globals->to_device_region));
    return global_defs_make_up_region(defs, "copy to the host", REGION_COPY,
                                      &globals->to_host_region);
}
