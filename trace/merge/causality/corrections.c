/* Reads the event graph for the writer: the shifts of a rank, and a thread's other changes. */
#include "trace/merge/causality/graph.h"

/* It works on a copy of a page, because threads share the array. */
struct node_reader {
    uint64_t index;
    struct event_node page[PAGED_PAGE_ITEMS];
};

struct correction_readers {
    struct paged_array *nodes;
    size_t rank_index, thread_index;
    trace_status status;
    struct node_reader shifted, unmatched;
    struct amendment_reader amended;
    uint64_t next_amendment;
    struct amendment taken;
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

static void read_amendment(struct corrections *corrections)
{
    struct correction_readers *readers = corrections->readers;
    corrections->next_amended = UINT64_MAX;
    if (readers->next_amendment == readers->amended.amendments->count)
        return;
    const struct amendment *next = amendments_read(&readers->amended, readers->next_amendment);
    if (readers->amended.status == TRACE_OK && next->rank_index == readers->rank_index &&
        next->place >> NODE_ORDINAL_BITS == readers->thread_index)
        corrections->next_amended = next->place - amendment_place(readers->thread_index, 0);
}

static void find_first_amendment(struct corrections *corrections)
{
    struct correction_readers *readers = corrections->readers;
    const struct amendment start = {amendment_place(readers->thread_index, 0),
                                    .rank_index = readers->rank_index};
    for (uint64_t end = readers->amended.amendments->count; readers->next_amendment < end;) {
        uint64_t middle = readers->next_amendment + (end - readers->next_amendment) / 2;
        if (amendments_compare(amendments_read(&readers->amended, middle), &start) < 0)
            readers->next_amendment = middle + 1;
        else
            end = middle;
    }
    read_amendment(corrections);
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
                                           .rank_index = rank_index,
                                           .thread_index = thread_index,
                                           .amended.amendments = &causality->amendments,
                                           .shifted.index = NODE_NONE,
                                           .unmatched.index = NODE_NONE};
    if (causality->has_shifts)
        find_shift(corrections, corrections->rank->first_node);
    if (causality->has_unmatched)
        find_unmatched(corrections, corrections->rank->first_node, 0);
    find_first_amendment(corrections);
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
    struct correction_readers *readers = corrections->readers;
    readers->taken = *amendments_read(&readers->amended, readers->next_amendment++);
    read_amendment(corrections);
    return &readers->taken;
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
    if (corrections->readers && status == TRACE_OK)
        status = corrections->readers->amended.status;
    free(corrections->readers);
    return status;
}
