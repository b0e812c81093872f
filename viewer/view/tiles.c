#include "viewer/view/tiles.h"
#include "viewer/cli/cli.h"

#include <stdatomic.h>
#include <zlib.h>

/* A leaf this size loads quickly, and the few that fill a screen draw within a frame. */
enum { LEAF_RECORDS = 200000, COMPRESSION = 3 };

static size_t range_size(struct index_range range)
{
    return range.end - range.first;
}

static size_t count_records(const struct lanes *lanes, const struct tile *tile)
{
    size_t count = 0;
    for (uint32_t rank = tile->first_rank; rank < tile->end_rank; rank++) {
        count += range_size(lanes_timed(&lanes->communication[rank].sent, tile->span));
        for (uint32_t i = lanes_first(lanes, rank); i < lanes_first(lanes, rank + 1); i++) {
            const struct view_lane *lane = &lanes->items[i];
            for (enum track track = 0; track < TRACK_COUNT; track++)
                count += range_size(lanes_timed(&lane->tracks[track], tile->span));
            for (size_t j = 0; j < lane->series.count; j++)
                count += range_size(lanes_timed(&lane->series.items[j].points, tile->span)) / 2;
        }
    }
    return count;
}

static trace_status split(const struct lanes *lanes, tile_tree *tree, size_t index)
{
    struct tile tile = tree->items[index];
    uint32_t ranks = tile.end_rank - tile.first_rank;
    uint32_t own_lanes = lanes_first(lanes, tile.end_rank) - lanes_first(lanes, tile.first_rank);
    uint64_t length = tile.span.to - tile.span.from;
    unsigned rank_parts = own_lanes > SUMMARY_LANES && ranks > 1 ? 2 : 1;
    unsigned time_parts = length > 1 ? 2 : 1;
    tile.threads = true;
    tile.group = 1;
    if (rank_parts * time_parts > 1 && count_records(lanes, &tile) > LEAF_RECORDS) {
        tile.threads = rank_parts == 1;
        tile.group = (ranks + SUMMARY_LANES - 1) / SUMMARY_LANES;
        tile.first_child = tree->count;
        tile.children = rank_parts * time_parts;
    }
    tree->items[index] = tile;
    for (unsigned child = 0; child < tile.children; child++) {
        unsigned down = child / time_parts, across = child % time_parts;
        struct tile part = {.first_rank = tile.first_rank + ranks * down / rank_parts,
                            .end_rank = tile.first_rank + ranks * (down + 1) / rank_parts,
                            .span = {tile.span.from + length * across / time_parts,
                                     tile.span.from + length * (across + 1) / time_parts}};
        TRACE_TRY(array_push(tree, part));
    }
    return TRACE_OK;
}

trace_status tiles_pack(const void *data, size_t size, byte_array *packed)
{
    uLongf length = compressBound(size);
    TRACE_TRY(array_reserve(packed, length));
    if (compress2(packed->items, &length, data, size, COMPRESSION) != Z_OK)
        return trace_no_memory();
    packed->count = length;
    return TRACE_OK;
}

struct tile_job {
    const struct lanes *lanes;
    tile_tree *tree;
    atomic_size_t done;
};

static trace_status build_tile(void *context, size_t index, unsigned worker)
{
    static tile_part *const of_leaf[] = {leaf_tracks, leaf_messages, leaf_requests, tile_series,
                                         NULL};
    static tile_part *const of_summary[] = {summary_bins, summary_totals, summary_traffic,
                                            tile_series, NULL};
    (void)worker;
    struct tile_job *job = context;
    struct tile *tile = &job->tree->items[index];
    byte_array tables = {0};
    trace_status status = TRACE_OK;
    for (tile_part *const *part = tile->children ? of_summary : of_leaf;
         *part && status == TRACE_OK; part++)
        status = (*part)(job->lanes, tile, &tables);
    if (status == TRACE_OK && index == 0)
        status = root_whole_run(job->lanes, &tables);
    if (status == TRACE_OK)
        status = tiles_pack(tables.items, tables.count, &tile->packed);
    array_free(&tables);
    cli_progress("summarising", ++job->done, job->tree->count);
    return status;
}

trace_status tiles_build(const struct lanes *lanes, unsigned threads, tile_tree *tree)
{
    const struct model *model = lanes->model;
    uint64_t from = lanes_time(lanes, model->from);
    uint64_t last = lanes_time(lanes, earlier(model->to, model->last_event));
    struct tile root = {.end_rank = model->defs.ranks.count, .span = {from, later(from, last) + 1}};
    TRACE_TRY(array_push(tree, root));
    for (size_t index = 0; index < tree->count; index++)
        TRACE_TRY(split(lanes, tree, index));
    struct tile_job job = {.lanes = lanes, .tree = tree};
    return workers_run(threads, tree->count, build_tile, &job);
}

void tiles_free(tile_tree *tree)
{
    for (size_t i = 0; i < tree->count; i++)
        array_free(&tree->items[i].packed);
    array_free(tree);
}
