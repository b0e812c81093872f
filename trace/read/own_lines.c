#include "trace/read/call_paths.h"

#include <string.h>

#include "trace/read/owners.h"

/* The value that a key was first given. */
static trace_status first_with(struct map *map, uint64_t key, uint32_t value, uint32_t *first)
{
    uint64_t found = map_get(map, key);
    *first = found == MAP_ABSENT ? value : found;
    return found == MAP_ABSENT ? map_put(map, key, value) : TRACE_OK;
}

/* Equal texts have equal addresses. */
static uint64_t line_key(const struct context *frame)
{
    uint64_t function = (uint64_t)frame->region << 32 | frame->line;
    return frame->line ? hash_combine(function, (uintptr_t)frame->file)
                       : hash_combine(hash_combine(function, (uintptr_t)frame->module),
                                      (uintptr_t)frame->offset);
}

/* Compilers copy calls, as when they unroll a loop, so several contexts can be the same path. */
static trace_status number_paths(struct call_paths *paths, struct map *lines, struct map *whole)
{
    TRACE_TRY(map_reserve(whole, paths->count));
    for (uint32_t i = 0; i < paths->count; i++) {
        uint32_t at = paths->order[i], parent = call_paths_parent(paths, at);
        struct path_node *node = &paths->nodes[at];
        node->depth = parent == NONE ? 0 : paths->nodes[parent].depth + 1;
        TRACE_TRY(first_with(lines, line_key(&paths->frames[at]), at, &node->line));
        TRACE_TRY(first_with(whole, (uint64_t)parent << 32 | node->line, at, &node->path));
    }
    return TRACE_OK;
}

/* A call of MPI's Fortran binding, or one through ctypes, is a call of MPI itself. */
static bool is_transparent(const struct context *frame)
{
    return frame->is_glue || (frame->is_binding && strcmp(frame->library, "mpi") == 0);
}

uint32_t call_paths_via(const struct call_paths *paths, uint32_t context)
{
    const struct context *frame = &paths->frames[context];
    uint32_t outer = frame->parent == NONE ? NONE : paths->nodes[frame->parent].via;
    if (is_transparent(frame))
        return outer;
    return outer == NONE || (paths->frames[outer].is_nameless && !frame->is_nameless) ? context
                                                                                      : outer;
}

/* Whether a frame without a line should give way to its caller's own frame. */
static bool says_less(const struct call_paths *paths, const struct context *frame, uint32_t outer)
{
    if (frame->line || frame->is_kept || outer == NONE)
        return false;
    /* The second case is code such as a static library that is not well known. */
    return strcmp(frame->no_line, NO_LINE_TAIL_CALL) == 0 ||
           (*frame->module && paths->frames[outer].line);
}

static void find_own_frames(const struct call_paths *paths)
{
    for (uint32_t i = 0; i < paths->count; i++) {
        uint32_t at = paths->order[i];
        struct context *frame = &paths->frames[at];
        uint32_t outer = context_own_frame(paths->model, frame->parent);
        bool stands =
            frame->is_own && !paths->nodes[at].is_wrapper && !says_less(paths, frame, outer);
        frame->own_frame = stands ? at : outer;
        paths->nodes[at].via = stands ? NONE : call_paths_via(paths, at);
    }
}

/* For a path with nothing of the user's: its innermost name that says more than "MPI". */
static uint32_t best_frame(const struct call_paths *paths, uint32_t context)
{
    uint32_t at = context;
    for (unsigned steps = 0; at != NONE && steps < LONGEST_WALK;
         at = paths->frames[at].parent, steps++)
        if (!paths->frames[at].is_nameless && !is_transparent(&paths->frames[at]))
            return at;
    return context;
}

static trace_status place_sites(const struct call_paths *paths, struct map *lines)
{
    struct model *model = paths->model;
    size_t mpi_lines = 0;
    for (uint32_t i = 0; i < model->sites.count + model->file_sites; i++) {
        struct site *site = &model->sites.items[i];
        site->own = context_own_frame(model, site->context);
        site->via = site->own == NONE ? NONE : paths->nodes[site->context].via;
        if (site->own == NONE)
            site->own = best_frame(paths, site->context);
        uint64_t where =
            site->own == NONE ? (uint64_t)1 << 32 | site->caller : paths->nodes[site->own].line;
        uint64_t key =
            hash_combine(hash_combine(where, site->region), call_paths_callee(paths, site->via));
        TRACE_TRY(first_with(lines, key, model->lines.count, &site->line));
        if (site->line == model->lines.count)
            TRACE_TRY(array_push(&model->lines, i));
        mpi_lines = site->is_of_file ? mpi_lines : model->lines.count;
    }
    model->lines.count = mpi_lines;
    return TRACE_OK;
}

enum { LINES, WHOLE_PATHS, SITE_LINES, MAPS };

static trace_status find(struct call_paths *paths, struct map maps[MAPS])
{
    TRACE_TRY(contexts_in_order(&paths->model->defs, &paths->order));
    TRACE_TRY(allocate_items(paths->nodes, paths->count));
    TRACE_TRY(number_paths(paths, &maps[LINES], &maps[WHOLE_PATHS]));
    TRACE_TRY(wrappers_find(paths));
    find_own_frames(paths);
    TRACE_TRY(place_sites(paths, &maps[SITE_LINES]));
    return own_segments_find(paths);
}

trace_status own_lines_find(struct model *model, const struct pair_use *uses)
{
    struct call_paths paths = {model, uses, model->defs.contexts.items,
                               .count = model->defs.contexts.count};
    struct map maps[MAPS] = {0};
    trace_status status = find(&paths, maps);
    for (int i = 0; i < MAPS; i++)
        map_free(&maps[i]);
    free(paths.order);
    free(paths.nodes);
    return status;
}
