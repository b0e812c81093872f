/*
 * What the page knows before it loads a tile: names, findings and the tree of tiles.
 * viewer/web/src/types.js gives the shapes.
 */
#ifndef MPITRACE_VIEW_META_H
#define MPITRACE_VIEW_META_H

#include "viewer/sections/report.h"
#include "viewer/view/tiles.h"

/* Gives compressed JSON. `name` stands in for the command line of a trace that has none. */
trace_status meta_describe(const struct report *report, const struct lanes *lanes,
                           const tile_tree *tree, const char *name, byte_array *packed);

#endif
