/*
 * The file in which the ranks of one node keep their journals and live files, in summary mode:
 * DIR/journal/NODE.node. docs/journal.md describes it in prose. Its parts, each from a multiple of
 * JOURNAL_SLOT_SIZE:
 *
 *   a header, and an entry for each of the node's ranks
 *   room for each one's journal, which is zero where nothing was written
 *   each one's first slot, then each one's second, and so on
 *
 * So every rank knows where its bytes go without asking another.
 */
#ifndef MPITRACE_JOURNAL_NODE_FORMAT_H
#define MPITRACE_JOURNAL_NODE_FORMAT_H

#include <stdbool.h>
#include <stddef.h>

#include "trace/journal/format.h"

#define NODE_SUFFIX ".node"
#define NODE_MAGIC "mpitnode"

/* A job that ends leaves DIR with this suffix, in the place of DIR. */
#define PACK_SUFFIX ".pack"

enum { NODE_VERSION = 1 };

struct node_header {
    char magic[8];
    uint32_t version;
    uint32_t node, nodes; /* they are numbered from 0, by their lowest rank */
    uint32_t ranks;       /* of this node */
    uint64_t room;        /* for a rank's journal */
};

struct node_entry {
    uint32_t rank;
    uint32_t live_mark; /* what a live file's size would have beyond whole slots, or the next */
};

#define NODE_LIVE_REMOVED UINT32_MAX

/* Where a rank's journal or live file lies. A zeroed one is a whole file. */
struct node_part {
    uint64_t start;
    uint64_t room;         /* of a journal */
    uint64_t stride, mark; /* of a live file: from slot to slot, and where its live_mark is */
};

static inline uint64_t node_round_up(uint64_t size)
{
    return (size + JOURNAL_SLOT_SIZE - 1) / JOURNAL_SLOT_SIZE * JOURNAL_SLOT_SIZE;
}

static inline uint64_t node_entry_offset(uint32_t index)
{
    return sizeof(struct node_header) + (uint64_t)index * sizeof(struct node_entry);
}

/* Of the rank with that index among the node's. */
static inline struct node_part node_find_part(const struct node_header *header, uint32_t index,
                                              bool is_live)
{
    uint64_t journals = node_round_up(node_entry_offset(header->ranks));
    uint64_t each = node_round_up(header->room);
    if (!is_live)
        return (struct node_part){.start = journals + index * each, .room = header->room};
    return (struct node_part){
        .start = journals + header->ranks * each + (uint64_t)index * JOURNAL_SLOT_SIZE,
        .stride = (uint64_t)header->ranks * JOURNAL_SLOT_SIZE,
        .mark = node_entry_offset(index) + offsetof(struct node_entry, live_mark)};
}

/* Where a byte of the part is in the file. */
static inline uint64_t node_part_position(const struct node_part *part, uint64_t offset)
{
    return part->start +
           (part->stride ? offset / JOURNAL_SLOT_SIZE * part->stride + offset % JOURNAL_SLOT_SIZE
                         : offset);
}

#endif
