#include "trace/read/short_paths.h"

#include "trace/read/call_paths.h"

/* Enough for the user's line behind a few wrappers. */
enum { OWN_FRAMES_KEPT = 4, MOST_FRAMES = 2 * OWN_FRAMES_KEPT + 1 };

/* The innermost frame, the user's nearest ones, and those that they call. Returns their count. */
static size_t choose_frames(const struct context *frames, uint32_t context, unsigned own_frames,
                            uint32_t chosen[MOST_FRAMES])
{
    size_t count = 0;
    chosen[count++] = context;
    own_frames -= own_frames && frames[context].is_own;
    for (unsigned steps = 0; own_frames && frames[context].parent != NONE && steps < LONGEST_WALK;
         steps++) {
        uint32_t callee = context;
        context = frames[context].parent;
        if (!frames[context].is_own)
            continue;
        if (chosen[count - 1] != callee)
            chosen[count++] = callee;
        chosen[count++] = context;
        own_frames--;
    }
    return count;
}

trace_status short_paths_add(struct definitions *defs, enum paths_cut cut, uint32_t **shortened)
{
    struct map added = {0};
    size_t contexts = defs->contexts.count;
    trace_status status = allocate_items(*shortened, contexts);
    for (uint32_t i = 0; i < contexts && status == TRACE_OK; i++) {
        uint32_t chosen[MOST_FRAMES], path = NONE;
        size_t count = choose_frames(defs->contexts.items, i,
                                     cut == PATHS_OWN_LINES ? OWN_FRAMES_KEPT : 0, chosen);
        while (count && status == TRACE_OK)
            status =
                definitions_descend(defs, &added, defs->contexts.items[chosen[--count]], &path);
        (*shortened)[i] = path;
    }
    map_free(&added);
    return status;
}
