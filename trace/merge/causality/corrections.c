/* Reads the pass's results for the writer: the shifts of a rank, and a thread's other changes. */
#include "trace/merge/causality/graph.h"

/* They work on copies of pages, because threads share the arrays. */
struct correction_readers {
    struct causality *causality;
    size_t rank_index, thread_index;
    trace_status status;
    uint64_t node, word; /* the indexes last read, or UINT64_MAX */
    struct event_node nodes[PAGED_PAGE_ITEMS];
    uint64_t words[PAGED_PAGE_ITEMS];
    struct amendment_reader amended;
    uint64_t next_amendment;
    struct amendment taken;
};

/* Moves `*last` to the index, and has `page` hold that item. Returns false after an error. */
static bool go_to(struct correction_readers *readers, struct paged_array *array, uint64_t *last,
                  uint64_t index, void *page)
{
    if (index / PAGED_PAGE_ITEMS != *last / PAGED_PAGE_ITEMS && readers->status == TRACE_OK)
        readers->status = paged_copy_page(array, index, page);
    *last = index;
    return readers->status == TRACE_OK;
}

static void find_shift(struct corrections *corrections, uint64_t index)
{
    struct correction_readers *readers = corrections->readers;
    corrections->next_shift = UINT64_MAX;
    for (; go_to(readers, &readers->causality->nodes, &readers->node, index, readers->nodes);
         index++) {
        const struct event_node *node = &readers->nodes[index % PAGED_PAGE_ITEMS];
        if (node->original == NODE_SENTINEL || node->time != node->original) {
            corrections->next_shift = node->original;
            return;
        }
    }
}

static void find_unmatched(struct corrections *corrections, uint64_t ordinal)
{
    struct correction_readers *readers = corrections->readers;
    const uint64_t *bits = &corrections->rank->first_bits[readers->thread_index];
    uint64_t bit = bits[0] + ordinal, word = 0;
    while (!word && bit < bits[1] &&
           go_to(readers, &readers->causality->unmatched, &readers->word, bit / WORD_BITS,
                 readers->words)) {
        word = readers->words[readers->word % PAGED_PAGE_ITEMS] >> bit % WORD_BITS;
        bit += word ? (unsigned)__builtin_ctzll(word) : WORD_BITS - bit % WORD_BITS;
    }
    corrections->next_unmatched = word && bit < bits[1] ? bit - bits[0] : UINT64_MAX;
}

static void read_amendment(struct corrections *corrections)
{
    struct correction_readers *readers = corrections->readers;
    corrections->next_amended = UINT64_MAX;
    if (readers->next_amendment == readers->amended.amendments->count)
        return;
    const struct amendment *next = amendments_read(&readers->amended, readers->next_amendment);
    if (readers->amended.status == TRACE_OK && next->rank_index == readers->rank_index &&
        next->place >> ORDINAL_BITS == readers->thread_index)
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
    *readers = (struct correction_readers){.causality = causality,
                                           .rank_index = rank_index,
                                           .thread_index = thread_index,
                                           .amended.amendments = &causality->amendments,
                                           .node = UINT64_MAX,
                                           .word = UINT64_MAX};
    if (causality->has_shifts)
        find_shift(corrections, corrections->rank->first_node);
    if (corrections->rank->has_unmatched)
        find_unmatched(corrections, 0);
    find_first_amendment(corrections);
    return readers->status;
}

void corrections_pass_shift(struct corrections *corrections)
{
    const struct correction_readers *readers = corrections->readers;
    corrections->earliest = readers->nodes[readers->node % PAGED_PAGE_ITEMS].time;
    find_shift(corrections, readers->node + 1);
}

void corrections_pass_unmatched(struct corrections *corrections)
{
    find_unmatched(corrections, corrections->next_unmatched + 1);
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
