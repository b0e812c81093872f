/*
 * Finds a deadlock in two steps. First every rank that can still act is released, and with it, in
 * turn, every rank whose needs those can meet. A cycle among the rest is a deadlock. A rank that
 * has left MPI for good releases nobody, and is no part of a cycle.
 */
#include "trace/diagnosis/hang/graph.h"

enum mark { UNSEEN, ON_PATH, CLEARED };

/* Ranks and then sets are the nodes. A rank's release counts for its sets, and a set's for its
 * waiters. */
struct node {
    uint32_t missing;    /* releases, until its own */
    uint32_t first_link; /* to the nodes that it counts for */
    uint32_t cursor;     /* of the search: a rank's need, or a set's member */
    enum mark mark;
};

struct link {
    uint32_t node, next;
};

struct cycle_search {
    const struct wait_graph *graph;
    uint32_t ranks;
    struct node *nodes;
    ARRAY(struct link) links;
    ARRAY(uint32_t) stack;
};

static bool has_left(enum rank_state state)
{
    return state == STATE_FINALIZING || state == STATE_FINISHED || state == STATE_EXITED;
}

static uint32_t releases_needed(const struct wait_graph *graph, uint32_t rank)
{
    const struct waiter *waiter = &graph->waiters.items[rank];
    const struct stop *stop = &graph->evidence->stops.items[rank];
    uint32_t needs = waiter->end_need - waiter->first_need;
    bool one_will_do = waiter->any_of || waiter->several_threads;
    if (has_left(stop->state))
        return UINT32_MAX;
    if (stop->other_threads || (one_will_do && waiter->unknown))
        return 0;
    return one_will_do && needs ? 1 : needs;
}

static trace_status add_link(struct cycle_search *search, uint32_t from, uint32_t to)
{
    TRACE_TRY(array_push(&search->links, (struct link){to, search->nodes[from].first_link}));
    search->nodes[from].first_link = search->links.count - 1;
    return TRACE_OK;
}

static trace_status link_nodes(struct cycle_search *search)
{
    const struct wait_graph *graph = search->graph;
    for (size_t node = 0; node < search->ranks + graph->sets.count; node++)
        search->nodes[node].first_link = NONE;
    for (uint32_t rank = 0; rank < search->ranks; rank++) {
        const struct waiter *waiter = &graph->waiters.items[rank];
        search->nodes[rank].missing = releases_needed(graph, rank);
        search->nodes[rank].cursor = waiter->first_need;
        for (uint32_t i = waiter->first_need; i < waiter->end_need; i++)
            TRACE_TRY(add_link(search, search->ranks + graph->needs.items[i].set, rank));
    }
    for (size_t i = 0; i < graph->sets.count; i++) {
        const struct rank_set *set = &graph->sets.items[i];
        search->nodes[search->ranks + i].missing = set->wildcard ? 1 : set->ranks.count;
        for (size_t member = 0; member < set->ranks.count; member++)
            TRACE_TRY(add_link(search, set->ranks.items[member], search->ranks + i));
    }
    return TRACE_OK;
}

static trace_status release(struct cycle_search *search)
{
    for (uint32_t rank = 0; rank < search->ranks; rank++)
        if (search->nodes[rank].missing == 0)
            TRACE_TRY(array_push(&search->stack, rank));
    while (search->stack.count) {
        struct node *released = &search->nodes[search->stack.items[--search->stack.count]];
        released->mark = CLEARED;
        for (uint32_t at = released->first_link; at < search->links.count;
             at = search->links.items[at].next) {
            uint32_t node = search->links.items[at].node;
            if (search->nodes[node].missing && --search->nodes[node].missing == 0)
                TRACE_TRY(array_push(&search->stack, node));
        }
    }
    return TRACE_OK;
}

/* A member of the set that is not cleared, or NONE. Nobody is the answer to its own wildcard. */
static uint32_t open_member(struct cycle_search *search, uint32_t number, uint32_t waiting)
{
    const struct rank_set *set = &search->graph->sets.items[number];
    struct node *node = &search->nodes[search->ranks + number];
    for (size_t at = node->cursor; node->mark != CLEARED && at < set->ranks.count; at++) {
        uint32_t rank = set->ranks.items[at];
        if (search->nodes[rank].mark == CLEARED)
            node->cursor += at == node->cursor;
        else if (rank != waiting || !set->wildcard)
            return rank;
    }
    return NONE;
}

static uint32_t next_awaited(struct cycle_search *search, uint32_t rank)
{
    struct node *node = &search->nodes[rank];
    for (; node->cursor < search->graph->waiters.items[rank].end_need; node->cursor++) {
        uint32_t next = open_member(search, search->graph->needs.items[node->cursor].set, rank);
        if (next != NONE)
            return next;
    }
    return NONE;
}

/* The cycle is the path from `first` on. It is given from its lowest rank. */
static trace_status keep_cycle(const struct cycle_search *search, uint32_t first, struct hang *hang)
{
    const uint32_t *cycle = search->stack.items;
    while (*cycle != first)
        cycle++;
    size_t length = search->stack.items + search->stack.count - cycle, lowest = 0;
    for (size_t i = 0; i < length; i++)
        lowest = cycle[i] < cycle[lowest] ? i : lowest;
    for (size_t i = 0; i < length; i++)
        TRACE_TRY(array_push(&hang->deadlock, cycle[(lowest + i) % length]));
    return TRACE_OK;
}

static trace_status search_from(struct cycle_search *search, uint32_t start, struct hang *hang)
{
    TRACE_TRY(array_push(&search->stack, start));
    while (search->stack.count) {
        uint32_t rank = search->stack.items[search->stack.count - 1];
        search->nodes[rank].mark = ON_PATH;
        uint32_t next = next_awaited(search, rank);
        if (next == NONE) {
            search->nodes[rank].mark = CLEARED;
            search->stack.count--;
        } else if (search->nodes[next].mark == ON_PATH) {
            return keep_cycle(search, next, hang);
        } else {
            TRACE_TRY(array_push(&search->stack, next));
        }
    }
    return TRACE_OK;
}

static trace_status find_cycle(struct cycle_search *search, struct hang *hang)
{
    TRACE_TRY(link_nodes(search));
    TRACE_TRY(release(search));
    for (uint32_t rank = 0; rank < search->ranks; rank++)
        if (has_left(search->graph->evidence->stops.items[rank].state))
            search->nodes[rank].mark = CLEARED;
    for (uint32_t rank = 0; rank < search->ranks && !hang->deadlock.count; rank++)
        if (search->nodes[rank].mark == UNSEEN)
            TRACE_TRY(search_from(search, rank, hang));
    return TRACE_OK;
}

trace_status graph_find_deadlock(const struct wait_graph *graph, struct hang *hang)
{
    struct cycle_search search = {.graph = graph, .ranks = graph->waiters.count};
    TRACE_TRY(allocate_items(search.nodes, search.ranks + graph->sets.count));
    trace_status status = find_cycle(&search, hang);
    free(search.nodes);
    array_free(&search.links);
    array_free(&search.stack);
    return status;
}
