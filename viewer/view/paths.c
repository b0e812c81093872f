#include "viewer/view/paths.h"

#include "trace/diagnosis/place.h"
#include "viewer/cli/escape.h"

struct path_encoder {
    const struct model *model;
    struct map nodes;        /* by context */
    struct pool frame_keys;  /* in the order of `frames` */
    ARRAY(uint32_t) missing; /* the contexts of one path that have no node yet */
    json_t *frames, *node_frames, *node_parents, *site_nodes;
};

static json_t *text(const char *bytes)
{
    return bytes ? escape_json(bytes, ESCAPE_CONTROLS) : json_null();
}

static trace_status append(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0 ? TRACE_OK : trace_no_memory();
}

/* Calls from one function without lines are one frame. Equal texts have equal addresses. */
static trace_status find_frame(struct path_encoder *encoder, uint32_t context, uint32_t *number)
{
    struct place place = place_of_context(encoder->model, context);
    uint64_t key[] = {(uintptr_t)place.caller, (uintptr_t)place.file, place.line,
                      (uintptr_t)place.library, place.is_own};
    TRACE_TRY(pool_intern(&encoder->frame_keys, key, sizeof key, number));
    if (*number < json_array_size(encoder->frames))
        return TRACE_OK;
    return append(encoder->frames, json_pack("{so so si so sb}", "caller", text(place.caller),
                                             "file", text(place.file), "line", place.line,
                                             "library", text(place.library), "own", place.is_own));
}

/* Gives the node of a context, or -1. A node comes after its parent. */
static trace_status find_node(struct path_encoder *encoder, uint32_t context, json_int_t *node)
{
    const struct model *model = encoder->model;
    for (; context != NONE && map_get(&encoder->nodes, context) == MAP_ABSENT;
         context = model->defs.contexts.items[context].parent)
        if (!context_is_startup(model, context))
            TRACE_TRY(array_push(&encoder->missing, context));
    *node = context == NONE ? -1 : (json_int_t)map_get(&encoder->nodes, context);
    while (encoder->missing.count) {
        context = encoder->missing.items[--encoder->missing.count];
        json_int_t child = json_array_size(encoder->node_frames);
        uint32_t frame;
        TRACE_TRY(find_frame(encoder, context, &frame));
        TRACE_TRY(append(encoder->node_frames, json_integer(frame)));
        TRACE_TRY(append(encoder->node_parents, json_integer(child - *node)));
        TRACE_TRY(map_put(&encoder->nodes, context, child));
        *node = child;
    }
    return TRACE_OK;
}

static trace_status add_paths(struct path_encoder *encoder, const struct page_names *names)
{
    json_int_t node, previous = 0;
    size_t sites = encoder->model->sites.count;
    for (size_t i = 0; i < sites + names->constructs.count; i++, previous = node) {
        uint32_t context = i < sites ? encoder->model->sites.items[i].context
                                     : names->constructs.items[i - sites].context;
        TRACE_TRY(find_node(encoder, context, &node));
        TRACE_TRY(append(encoder->site_nodes, json_integer(node - previous)));
    }
    return TRACE_OK;
}

json_t *paths_encode(const struct model *model, const struct page_names *names)
{
    struct path_encoder encoder = {model, .frames = json_array(), .node_frames = json_array(),
                                   .node_parents = json_array(), .site_nodes = json_array()};
    json_t *paths =
        json_pack("{so so so so}", "frames", encoder.frames, "nodeFrames", encoder.node_frames,
                  "nodeParents", encoder.node_parents, "siteNodes", encoder.site_nodes);
    if (paths && add_paths(&encoder, names) != TRACE_OK) {
        json_decref(paths);
        paths = NULL;
    }
    map_free(&encoder.nodes);
    pool_free(&encoder.frame_keys);
    array_free(&encoder.missing);
    return paths;
}
