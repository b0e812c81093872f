#include "trace/model/call_tree.h"

trace_status call_tree_add_child(struct call_tree *tree, uint32_t region, uint32_t *node)
{
    struct call_node added = {region, *node,
                              *node == NONE ? 1 : tree->nodes.items[*node].depth + 1};
    if (tree->deepest && added.depth > tree->deepest)
        added = (struct call_node){region, tree->nodes.items[*node].parent, tree->deepest};
    const struct call_node *child;
    TRY_KEYED_ITEM(child, &tree->nodes, call_tree_key(added.parent, region), added);
    uint64_t key = call_tree_key(*node, region);
    *node = child - tree->nodes.items;
    /* A node that was moved up is also found under its caller. */
    return map_put(&tree->nodes.indexes, key, *node);
}

trace_status call_tree_add_context(struct call_tree *tree, const struct definitions *defs,
                                   uint32_t context, uint32_t *node)
{
    *node = NONE;
    for (; context != NONE && (*node = call_tree_context(tree, context)) == NONE;
         context = defs->contexts.items[context].parent)
        TRACE_TRY(array_push(&tree->path, context));
    while (tree->path.count) {
        context = tree->path.items[--tree->path.count];
        TRACE_TRY(call_tree_descend(tree, defs->contexts.items[context].region, node));
        TRACE_TRY(map_put(&tree->contexts, context, *node));
    }
    return TRACE_OK;
}

void call_tree_free(struct call_tree *tree)
{
    keyed_free(&tree->nodes);
    map_free(&tree->contexts);
    array_free(&tree->path);
}
