/*
 * The levels of detail: a tree of tiles, as in a map. Each covers a range of ranks and a span of
 * time. A leaf holds the events themselves. A tile with too many is split in time, and by rank
 * while it has more lanes than a summary, and holds a summary: the mix of states in each bin of
 * each lane, and totals from which the page adds up the exact figures of any span.
 */
#ifndef MPITRACE_VIEW_TILES_H
#define MPITRACE_VIEW_TILES_H

#include "viewer/view/lanes.h"

enum { SUMMARY_BINS = 1024, SUMMARY_LANES = 256 };

struct tile {
    uint32_t first_rank, end_rank;
    struct time_span span;
    bool threads;   /* every lane is in it; otherwise only each rank's first */
    uint32_t group; /* ranks that share a lane of its summary */
    uint32_t first_child, children;
    byte_array packed; /* its tables, compressed */
};

/* Level by level, the root first. */
typedef ARRAY(struct tile) tile_tree;

/* Call tiles_free() whatever the status. */
trace_status tiles_build(const struct lanes *lanes, unsigned threads, tile_tree *tree);
void tiles_free(tile_tree *tree);

/* Compresses bytes as the page expects them. */
trace_status tiles_pack(const void *data, size_t size, byte_array *packed);

/* Each of these appends some of a tile's tables. */
typedef trace_status tile_part(const struct lanes *lanes, const struct tile *tile, byte_array *out);
tile_part leaf_tracks, leaf_messages, leaf_requests, summary_bins, summary_totals, summary_traffic,
    tile_series;

/* The root has these too. */
trace_status root_whole_run(const struct lanes *lanes, byte_array *out);

#endif
