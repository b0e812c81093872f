/*
 * A tree with a node for each distinct stack of regions. Nodes are numbered as they first appear,
 * and NONE stands for the empty stack. A zeroed tree is empty.
 */
#ifndef MPITRACE_MODEL_CALL_TREE_H
#define MPITRACE_MODEL_CALL_TREE_H

#include "trace/base/keyed_array.h"
#include "trace/model/definitions.h"

struct call_node {
    uint32_t region, parent;
    uint32_t depth; /* from 1 */
};

struct call_tree {
    uint32_t deepest; /* unless it is 0, deeper nodes become their caller's siblings */
    KEYED_ARRAY(struct call_node) nodes;
    struct map contexts; /* their nodes */
    ARRAY(uint32_t) path;
};

static inline uint64_t call_tree_key(uint32_t parent, uint32_t region)
{
    return (uint64_t)parent << 32 | region;
}

/* The node of a child that was added before, or NONE. */
static inline uint32_t call_tree_child(const struct call_tree *tree, uint32_t parent,
                                       uint32_t region)
{
    return (uint32_t)map_get(&tree->nodes.indexes, call_tree_key(parent, region));
}

/* The slow path of call_tree_descend(). */
trace_status call_tree_add_child(struct call_tree *tree, uint32_t region, uint32_t *node);

/* Moves `*node` to its child for the region, which is added if it is new. */
static inline trace_status call_tree_descend(struct call_tree *tree, uint32_t region,
                                             uint32_t *node)
{
    uint32_t child = call_tree_child(tree, *node, region);
    if (child == NONE)
        return call_tree_add_child(tree, region, node);
    *node = child;
    return TRACE_OK;
}

/* Gives the node of a calling context. Contexts that differ only in their lines share one. */
trace_status call_tree_add_context(struct call_tree *tree, const struct definitions *defs,
                                   uint32_t context, uint32_t *node);

/* The node of a context that was added before, or NONE. */
static inline uint32_t call_tree_context(const struct call_tree *tree, uint32_t context)
{
    return (uint32_t)map_get(&tree->contexts, context);
}

void call_tree_free(struct call_tree *tree);

#endif
