/*
 * The call paths of the sites and then of the constructs, for the page. A path is a chain of nodes,
 * each of which names a frame. Nodes and frames are shared, and numbers are differences, so a
 * further path costs a few bytes once packed.
 */
#ifndef MPITRACE_VIEW_PATHS_H
#define MPITRACE_VIEW_PATHS_H

#include <jansson.h>

#include "viewer/view/names.h"

/* The `Paths` of viewer/web/src/types.js, or NULL without memory. */
json_t *paths_encode(const struct model *model, const struct page_names *names);

#endif
