/* Reads the event graph for the writer: the shifts of a rank, and a thread's other changes. */
#include "trace/merge/causality/graph.h"

/* It works on a copy of a page, because threads share the array. */
struct node_reader {
    uint64_t index;
    struct event_node page[PAGED_PAGE_ITEMS];
};

struct correction_readers {
    struct paged_array *nodes;
    size_t thread_index;
    trace_status status;
    struct node_reader shifted, unmatched;
};

/* After an error, the nodes seem to end. */
static const struct event_node *read_node(struct correction_readers *readers,
                                          struct node_reader *reader, uint64_t index)
{
    if (index / PAGED_PAGE_ITEMS != reader->index / PAGED_PAGE_ITEMS && readers->status == TRACE_OK)
        readers->status = paged_copy_page(readers->nodes, index, reader->page);
    reader->index = index;
    if (readers->status != TRACE_OK)
        reader->page[index % PAGED_PAGE_ITEMS] = SENTINEL_NODE;
    return &reader->page[index % PAGED_PAGE_ITEMS];
}

static void find_shift(struct corrections *corrections, uint64_t index)
{
    const struct event_node *node;
    do
        node = read_node(corrections->readers, &corrections->readers->shifted, index++);
    while (node->original != NODE_SENTINEL && node->time == node->original);
    corrections->next_shift = node->original;
}

static void find_unmatched(struct corrections *corrections, uint64_t index, uint64_t after)
{
    struct correction_readers *readers = corrections->readers;
    const struct event_node *node;
    do
        node = read_node(readers, &readers->unmatched, index++);
    while (
        node->original != NODE_SENTINEL &&
        !(node->unmatched && node->thread_index == readers->thread_index && node->ordinal > after));
    corrections->next_unmatched = node->original == NODE_SENTINEL ? UINT64_MAX : node->ordinal;
}

static void find_amendment(struct corrections *corrections)
{
    const struct rank_graph *rank = corrections->rank;
    uint64_t first = amendment_place(corrections->readers->thread_index, 0);
    while (corrections->amendment < rank->amendments.count &&
           rank->amendments.items[corrections->amendment].place < first)
        corrections->amendment++;
    uint64_t ordinal = corrections->amendment < rank->amendments.count
                           ? rank->amendments.items[corrections->amendment].place - first
                           : UINT64_MAX;
    corrections->next_amended = ordinal >> NODE_ORDINAL_BITS ? UINT64_MAX : ordinal;
}

trace_status corrections_start(struct corrections *corrections, struct causality *causality,
                               size_t rank_index, size_t thread_index)
{
    *corrections = (struct corrections){
        .next_shift = UINT64_MAX, .next_unmatched = UINT64_MAX, .next_amended = UINT64_MAX};
    if (!causality->ranks)
        return TRACE_OK;
    corrections->rank = &causality->ranks[rank_index];
    struct correction_readers *readers = corrections->readers = malloc(sizeof *readers);
    if (!readers)
        return trace_no_memory();
    *readers = (struct correction_readers){.nodes = &causality->nodes,
                                           .thread_index = thread_index,
                                           .shifted.index = NODE_NONE,
                                           .unmatched.index = NODE_NONE};
    if (causality->has_shifts)
        find_shift(corrections, corrections->rank->first_node);
    if (causality->has_unmatched)
        find_unmatched(corrections, corrections->rank->first_node, 0);
    find_amendment(corrections);
    return readers->status;
}

void corrections_pass_shift(struct corrections *corrections)
{
    const struct node_reader *reader = &corrections->readers->shifted;
    corrections->earliest = reader->page[reader->index % PAGED_PAGE_ITEMS].time;
    find_shift(corrections, reader->index + 1);
}

void corrections_pass_unmatched(struct corrections *corrections)
{
    find_unmatched(corrections, corrections->readers->unmatched.index + 1,
                   corrections->next_unmatched);
}

const struct amendment *corrections_take_amendment(struct corrections *corrections,
                                                   uint64_t ordinal)
{
    if (corrections->next_amended > ordinal)
        return NULL;
    const struct amendment *taken = &corrections->rank->amendments.items[corrections->amendment++];
    find_amendment(corrections);
    return taken;
}

const struct awaited_request *corrections_find_request(const struct corrections *corrections,
                                                       uint64_t request)
{
    const struct rank_graph *rank = corrections->rank;
    for (size_t i = 0; rank && i < rank->awaited.count; i++)
        if (rank->awaited.items[i].request == request)
            return &rank->awaited.items[i];
    return NULL;
}

trace_status corrections_finish(struct corrections *corrections)
{
    trace_status status = corrections->readers ? corrections->readers->status : TRACE_OK;
    free(corrections->readers);
    return status;
}
