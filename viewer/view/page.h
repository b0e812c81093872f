/*
 * Writes the page: its code, then its data as blocks of base64. Tiles go into it level by level
 * while they fit. The rest become scripts in a folder beside it, named after the page, and after
 * the data, so that a page never loads another trace's tiles.
 */
#ifndef MPITRACE_VIEW_PAGE_H
#define MPITRACE_VIEW_PAGE_H

#include "viewer/view/tiles.h"

struct page {
    const char *path;
    uint64_t max_size;
    byte_array meta, report; /* compressed */
    tile_tree tree;
};

/* After a failure, no new file is left, and an older page and its tiles are as they were. */
trace_status page_write(const struct page *page);

#endif
