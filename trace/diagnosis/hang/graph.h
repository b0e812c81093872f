/*
 * Who waits for whom. A blocked rank has needs: the operations of its call that cannot complete as
 * things stand. A need is on a set of ranks, and ranks that wait alike share the set, so that a
 * barrier of many ranks is not a square of edges.
 */
#ifndef MPITRACE_DIAGNOSIS_HANG_GRAPH_H
#define MPITRACE_DIAGNOSIS_HANG_GRAPH_H

#include "trace/base/keyed_array.h"
#include "trace/base/order.h"
#include "trace/diagnosis/hang/evidence.h"

struct rank_set {
    ARRAY(uint32_t) ranks;    /* ascending */
    bool wildcard;            /* any one will do; it includes the rank that waits */
    struct map absent_before; /* of those absent from a scan: how many precede each of its ranks */
};

static inline bool rank_set_has(const struct rank_set *set, uint32_t rank)
{
    return set->ranks.count &&
           bsearch(&rank, set->ranks.items, set->ranks.count, sizeof rank, compare_indexes);
}

struct need {
    uint32_t set;
    const struct blocked_operation *blocked; /* NULL in MPI_Finalize */
};

struct waiter {
    uint32_t first_need, end_need;
    bool any_of;          /* one need that is met ends its call */
    bool several_threads; /* wait, each for needs of its own */
    bool unknown;         /* the trace does not say all that it waits for */
};

struct wait_graph {
    const struct model *model;
    struct evidence *evidence;
    ARRAY(struct waiter) waiters; /* by rank */
    ARRAY(struct need) needs;
    KEYED_ARRAY(struct rank_set) sets; /* only those that are shared have a key */
    const struct blocked_operation
        *mismatch; /* the first that is matched with a different collective; or NULL */
};

/* Takes from `unreceived` what waiting receives will get. Call graph_free() whatever the status. */
trace_status graph_build(const struct model *model, struct evidence *evidence,
                         struct wait_graph *graph);

/* Whether a rank's arrival is in the collective that is blocked. */
bool graph_arrival_agrees(const struct wait_graph *graph, const struct blocked_operation *blocked,
                          const struct hang_arrival *arrival);

/* Fills hang->deadlock, if some ranks can only be released by each other. */
trace_status graph_find_deadlock(const struct wait_graph *graph, struct hang *hang);

/* Marks the last calls that are stuck. */
void graph_find_stuck(const struct wait_graph *graph, struct hang *hang);

/* Fill hang->groups, and then hang->explanation and hang->paths, once the rest is known. */
trace_status graph_group_ranks(const struct wait_graph *graph, struct hang *hang);
trace_status graph_explain(const struct wait_graph *graph, struct hang *hang);
trace_status graph_list_paths(const struct wait_graph *graph, struct hang *hang);

/*
 * Parts of graph_explain(): what the samples say of some ranks, what a library's user needs,
 * where threads wait, which ranks are stuck inside MPI, and whether one died of a leak.
 */
trace_status graph_explain_samples(const struct wait_graph *graph, const struct rank_set *ranks,
                                   struct hang *hang);
trace_status graph_explain_libraries(const struct wait_graph *graph, struct hang *hang);
trace_status graph_explain_threads(const struct wait_graph *graph, struct hang *hang);
trace_status graph_explain_stuck(const struct wait_graph *graph, struct hang *hang);
trace_status graph_explain_leaks(const struct wait_graph *graph, struct hang *hang);

/* "cudaDeviceSynchronize at solve.cu:31" */
struct words device_wait_words(const struct model *model, struct device_wait wait);

/* "write at dump.c:41, on out.dat", for some ranks that stopped at one line of file I/O. */
struct words file_stop_words(const struct model *model, const struct hang *hang,
                             const uint32_t *ranks, size_t count);

void graph_free(struct wait_graph *graph);

#endif
