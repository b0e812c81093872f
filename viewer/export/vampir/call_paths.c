#include "viewer/export/vampir/call_paths.h"

static uint32_t depth_of(const struct pool *paths, uint32_t path)
{
    return path == NONE ? 0 : call_path_at(paths, path)->depth;
}

trace_status call_path_add_frame(struct pool *paths, uint32_t region, uint32_t line, uint32_t *path)
{
    const struct call_path longer = {region, line, *path, depth_of(paths, *path) + 1};
    return pool_intern(paths, &longer, sizeof longer, path);
}

/* The name of the innermost instrumented function on a path, or NULL. */
static const char *open_function(const struct pool *paths, const struct global_defs *globals,
                                 uint32_t path)
{
    for (; path != NONE; path = call_path_at(paths, path)->parent) {
        const struct global_def *region =
            global_defs_find(globals, DEF_REGION, call_path_at(paths, path)->region);
        if (region && region->code.paradigm == OTF2_PARADIGM_COMPILER)
            return global_defs_text(globals, region->name);
    }
    return NULL;
}

trace_status call_path_add_context(struct pool *paths, const struct global_defs *globals,
                                   uint32_t context, uint32_t *path)
{
    const struct definitions *defs = globals->defs;
    const char *open = open_function(paths, globals, *path);
    ARRAY(uint32_t) frames = {0};
    trace_status status = TRACE_OK;
    /* Equal texts have equal addresses. */
    for (uint32_t at = global_defs_index(globals, DEF_CONTEXT, context);
         status == TRACE_OK && at != NONE &&
         defs->regions.items[defs->contexts.items[at].region].name != open;
         at = defs->contexts.items[at].parent)
        status = array_push(&frames, at);
    while (status == TRACE_OK && frames.count) {
        const struct global_def *frame =
            &globals->entries[DEF_CONTEXT].items[frames.items[--frames.count]];
        status = call_path_add_frame(paths, frame->context.region, frame->context.line, path);
    }
    array_free(&frames);
    return status;
}

uint32_t call_path_distance(const struct pool *paths, uint32_t previous, uint32_t path)
{
    uint32_t common = path;
    while (common != previous) {
        uint32_t *deeper =
            depth_of(paths, common) > depth_of(paths, previous) ? &common : &previous;
        *deeper = call_path_at(paths, *deeper)->parent;
    }
    return depth_of(paths, path) - depth_of(paths, common) + 1;
}

trace_status call_paths_unify(const struct pool *own, struct pool *all, uint32_t *numbers)
{
    for (uint32_t i = 0; i < own->list.count; i++) {
        const struct call_path *path = call_path_at(own, i);
        numbers[i] = path->parent == NONE ? NONE : numbers[path->parent];
        TRACE_TRY(call_path_add_frame(all, path->region, path->line, &numbers[i]));
    }
    return TRACE_OK;
}
