/*
 * The calling contexts of a cut with samples. OTF2 allows samples only in a trace that enters and
 * leaves contexts in place of regions, and whose contexts include the regions that are open. So the
 * cut defines new ones: the open regions, and beneath them the frames of a sample or a call site.
 * Each location numbers its own, so that the cut's ids do not depend on the threads that write it.
 */
#ifndef MPITRACE_EXPORT_VAMPIR_CALL_PATHS_H
#define MPITRACE_EXPORT_VAMPIR_CALL_PATHS_H

#include "trace/read/global_defs.h"

/* A path is named by its number in a pool of these, and the empty one by NONE. */
struct call_path {
    uint32_t region, line; /* of its last frame: the original's ids */
    uint32_t parent, depth;
};

static inline const struct call_path *call_path_at(const struct pool *paths, uint32_t path)
{
    return paths->list.items[path].data;
}

/* Extends `*path` by a frame. */
trace_status call_path_add_frame(struct pool *paths, uint32_t region, uint32_t line,
                                 uint32_t *path);

/* Extends it by the frames of one of the original's contexts, but for those that it has already. */
trace_status call_path_add_context(struct pool *paths, const struct global_defs *globals,
                                   uint32_t context, uint32_t *path);

/* OTF2's unwind distance: one more than the frames of `path` that `previous` lacks. */
uint32_t call_path_distance(const struct pool *paths, uint32_t previous, uint32_t path);

/* Adds all of `own` to `all`, and fills `numbers` with what they are called there. */
trace_status call_paths_unify(const struct pool *own, struct pool *all, uint32_t *numbers);

#endif
