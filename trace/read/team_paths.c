#include "trace/read/team_paths.h"

#include "trace/read/call_paths.h"
#include "trace/read/sorted_set.h"

enum { DEEPEST_NESTING = 8 };

trace_status team_paths_add(struct team_paths *paths, struct team_path path, uint32_t *number)
{
    const struct team_path *noted;
    /* There are fewer contexts than LIMIT_DEFINITIONS. */
    uint64_t key = (uint64_t)(path.fork << 2 | path.forks << 1 | path.nests) << 32 | path.context;
    if (path.fork == NONE || path.context == NONE || paths->noted.count == LIMIT_SEGMENTS)
        return TRACE_OK;
    TRY_KEYED_ITEM(noted, &paths->noted, key, path);
    *number = paths->first + (noted - paths->noted.items);
    return TRACE_OK;
}

trace_status team_paths_note(struct team_paths *paths, const struct team_part *part,
                             uint32_t *context)
{
    return team_paths_add(paths, (struct team_path){part->context, *context, part->forks, false},
                          context);
}

trace_status team_paths_note_nesting(struct team_paths *paths, const struct team_part *outer,
                                     uint32_t context)
{
    return team_paths_add(paths, (struct team_path){outer->context, context, outer->forks, true},
                          &context);
}

struct path_builder {
    struct definitions *defs;
    const struct team_path *paths;
    struct map nestings; /* one of the paths, by the context of the nested fork */
    struct map frames;   /* the contexts that were added, by their parents and their code */
};

struct frame_list {
    uint32_t frames[LONGEST_WALK]; /* the innermost first */
    uint32_t count;
};

/* Returns whether the path fits. */
static bool list_frames(const struct definitions *defs, uint32_t context, struct frame_list *list)
{
    for (list->count = 0; context != NONE && list->count < LONGEST_WALK;
         context = defs->contexts.items[context].parent)
        list->frames[list->count++] = context;
    return context == NONE;
}

/* A stack ends early in code without unwinding tables, such as a BLAS's kernels in assembly. */
static bool ends_in_body(const struct context *frames, const struct frame_list *own,
                         const struct frame_list *fork)
{
    for (uint32_t i = 0; i < own->count; i++)
        if (frame_is_openmp(&frames[own->frames[i]]))
            return false;
    const struct context *root = &frames[own->frames[own->count - 1]];
    return !root->is_glue && root->region != frames[fork->frames[fork->count - 1]].region;
}

/* Leaves the frames from the body inward. Returns whether there are any. */
static bool find_body(const struct definitions *defs, const struct team_path *path,
                      struct frame_list *own)
{
    const struct context *frames = defs->contexts.items;
    struct frame_list fork;
    if (!list_frames(defs, path->context, own) || !list_frames(defs, path->fork, &fork))
        return false;
    if (own->count && fork.count && ends_in_body(frames, own, &fork))
        return true;
    /* The runtime's frames of outer regions are on both paths. */
    while (path->forks && own->count && fork.count &&
           frames[own->frames[own->count - 1]].region == frames[fork.frames[--fork.count]].region)
        own->count--;
    while (own->count && !frame_is_openmp(&frames[own->frames[own->count - 1]]))
        own->count--;
    while (own->count && frame_is_openmp(&frames[own->frames[own->count - 1]]))
        own->count--;
    return own->count;
}

static trace_status build(struct path_builder *builder, const struct team_path *path,
                          unsigned nesting, uint32_t *context)
{
    const struct definitions *defs = builder->defs;
    struct frame_list own;
    *context = path->context;
    if (defs->contexts.count >= LIMIT_DEFINITIONS || !find_body(defs, path, &own))
        return TRACE_OK;
    uint64_t outer = map_get(&builder->nestings, path->fork);
    *context = path->fork;
    if (outer != MAP_ABSENT && nesting < DEEPEST_NESTING)
        TRACE_TRY(build(builder, &builder->paths[outer], nesting + 1, context));
    /* Where the function with the pragma has left the stack, the body's frame stands for it. */
    const struct context *fork = &defs->contexts.items[*context];
    if (fork->region == defs->contexts.items[own.frames[own.count - 1]].region)
        *context = fork->parent;
    while (own.count)
        TRACE_TRY(definitions_descend(builder->defs, &builder->frames,
                                      defs->contexts.items[own.frames[--own.count]], context));
    return TRACE_OK;
}

static int compare_paths(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct team_path));
}

static trace_status build_all(struct path_builder *builder, size_t count, uint32_t *contexts)
{
    for (size_t i = 0; i < count; i++)
        if (builder->paths[i].nests)
            TRACE_TRY(map_put(&builder->nestings, builder->paths[i].context, i));
    for (size_t i = 0; i < count; i++)
        TRACE_TRY(build(builder, &builder->paths[i], 0, &contexts[i]));
    return TRACE_OK;
}

static trace_status renumber(struct team_paths *paths, const struct sorted_set *set,
                             const uint32_t *contexts)
{
    TRACE_TRY(allocate_items(paths->contexts, paths->noted.count));
    for (size_t i = 0; i < paths->noted.count; i++)
        paths->contexts[i] = contexts[sorted_set_find(set, &paths->noted.items[i])];
    return TRACE_OK;
}

static trace_status add_contexts(struct team_paths *const *each, unsigned threads,
                                 const struct sorted_set *set, struct definitions *defs)
{
    struct path_builder builder = {defs, .paths = (const void *)set->bytes.items};
    size_t count = set->bytes.count / set->item_size;
    uint32_t *contexts;
    TRACE_TRY(allocate_items(contexts, count));
    trace_status status = build_all(&builder, count, contexts);
    for (unsigned i = 0; i < threads && status == TRACE_OK; i++)
        status = renumber(each[i], set, contexts);
    map_free(&builder.nestings);
    map_free(&builder.frames);
    free(contexts);
    return status;
}

trace_status team_paths_unify(struct team_paths *const *each, unsigned threads,
                              const struct team *team, struct definitions *defs)
{
    struct sorted_set set = {.item_size = sizeof(struct team_path), .compare = compare_paths};
    trace_status status = TRACE_OK;
    for (unsigned i = 0; i < threads && status == TRACE_OK; i++)
        status =
            bytes_append(&set.bytes, each[i]->noted.items, each[i]->noted.count * set.item_size);
    status = sorted_set_share(&set, team, status);
    if (status == TRACE_OK)
        status = team_agree(team, add_contexts(each, threads, &set, defs));
    array_free(&set.bytes);
    return status;
}

void team_paths_renumber_samples(const struct team_paths *paths, struct rank *rank,
                                 uint32_t timelines)
{
    for (uint32_t i = 0; rank->team_threads && i < timelines; i++) {
        sample_array *samples = &rank->timelines[i].samples;
        for (size_t at = 0; at < samples->count; at++)
            samples->items[at].context = team_paths_context(paths, samples->items[at].context);
    }
}

void team_paths_free(struct team_paths *paths)
{
    keyed_free(&paths->noted);
    free(paths->contexts);
}
