#include "trace/analysis/profile/top_down/between_calls.h"

#include <string.h>

/* A deeper path shares nothing, which bounds the work for each pair. */
enum { DEEPEST_PATH = 1024 };

/* The fewest frames that a site was seen to share with the one before it, and the one after. */
struct site_depths {
    uint32_t before, after;
};

static uint32_t depth_of(const struct frame_table *table, uint32_t frame)
{
    return frame == NONE ? 0 : table->frames.items[frame].depth;
}

static uint32_t caller_at(const struct frame_table *table, uint32_t frame, uint32_t depth)
{
    while (depth_of(table, frame) > depth)
        frame = table->frames.items[frame].parent;
    return frame;
}

static uint32_t path_of(const struct frame_table *table, uint32_t site)
{
    uint32_t frame = site == NONE ? NONE : table->model->sites.items[site].context;
    return depth_of(table, frame) > DEEPEST_PATH ? NONE : frame;
}

/* The path's outermost frame if that lasts as long as the program, or else NONE. */
static uint32_t main_frame(const struct frame_table *table, uint32_t path)
{
    uint32_t frame = caller_at(table, path, 1);
    const char *name =
        frame == NONE ? ""
                      : table->model->defs.regions.items[table->frames.items[frame].region].name;
    return strcmp(name, "main") == 0 || strcmp(name, "<module>") == 0 ? frame : NONE;
}

static uint32_t shared_frame(const struct frame_table *table, uint32_t a, uint32_t b)
{
    const struct path_frame *frames = table->frames.items;
    if (a == NONE || b == NONE)
        return main_frame(table, a == NONE ? b : a);
    a = caller_at(table, a, frames[b].depth);
    b = caller_at(table, b, frames[a].depth);
    while (frames[a].parent != frames[b].parent) {
        a = frames[a].parent;
        b = frames[b].parent;
    }
    return frames[a].region == frames[b].region ? a : frames[a].parent;
}

static void locate(const struct frame_table *table, struct site_depths *sites,
                   struct whereabouts *by_pair)
{
    const struct model *model = table->model;
    for (size_t i = 0; i < model->sites.count; i++)
        sites[i] = (struct site_depths){UINT32_MAX, UINT32_MAX};
    for (size_t i = 0; i < model->pairs.count; i++) {
        uint32_t from = model->pairs.items[i].from, to = model->pairs.items[i].to;
        by_pair[i].shared = shared_frame(table, path_of(table, from), path_of(table, to));
        if (site_is_totalled(model, from) || site_is_totalled(model, to))
            continue;
        uint32_t depth = depth_of(table, by_pair[i].shared);
        if (from != NONE)
            sites[from].after = earlier(sites[from].after, depth);
        if (to != NONE)
            sites[to].before = earlier(sites[to].before, depth);
    }
    for (size_t i = 0; i < model->pairs.count; i++) {
        uint32_t from = model->pairs.items[i].from, to = model->pairs.items[i].to;
        uint32_t depth =
            from == NONE || to == NONE ? 0 : earlier(sites[from].after, sites[to].before);
        by_pair[i].kept = depth ? caller_at(table, by_pair[i].shared, depth)
                                : main_frame(table, by_pair[i].shared);
    }
}

trace_status between_calls_locate(const struct frame_table *table, struct whereabouts **by_pair)
{
    struct site_depths *sites;
    TRACE_TRY(allocate_items(*by_pair, table->model->pairs.count));
    TRACE_TRY(allocate_items(sites, table->model->sites.count));
    locate(table, sites, *by_pair);
    free(sites);
    return TRACE_OK;
}
