/* A job that ended where it asked MPI for one more of the objects that it had been leaking. */
#include "trace/diagnosis/hang/graph.h"
#include "trace/diagnosis/leaks.h"
#include "trace/diagnosis/place.h"

/* MPICH runs out of requests soon after this, in whichever call needs one for itself. */
enum { REQUESTS_NEAR_LIMIT = 260000 };

/*
 * Handles are numbered in a fixed count of bits, so an MPI runs out just short of a power of two:
 * MPICH at 2,048 communicators, Open MPI at 65,536. MPICH has a few requests more than 2^18.
 * Datatypes and groups only take memory.
 */
static bool is_near_a_limit(const struct leak *leak)
{
    uint64_t limit = leak->kind == OBJECT_REQUEST ? 1 << 18 : 1 << 10;
    while (limit + limit / 1024 < leak->count)
        limit *= 2;
    return leak->kind <= OBJECT_REQUEST && leak->count >= limit - limit / 32;
}

static bool draws_on(const struct region *function, const struct leak *leak)
{
    if (function->traits & (TRAIT_FREES_OBJECT | TRAIT_ABORTS))
        return false;
    if (leak->kind == OBJECT_REQUEST &&
        (function->traits & TRAIT_MAKES_REQUEST || leak->count >= REQUESTS_NEAR_LIMIT))
        return true;
    /* Each window and file holds a communicator. */
    return leak->kind <= OBJECT_FILE
               ? traits_object(function->traits) && traits_object(function->traits) <= OBJECT_FILE
               : traits_object(function->traits) == leak->kind;
}

/* The trace does not show MPI's error. So wherever it may be another, the leak is only a finding.
 */
static bool died_of_leak(const struct wait_graph *graph, const struct hang *hang, uint32_t rank)
{
    const struct stop *stop = &graph->evidence->stops.items[rank];
    const struct last_call *call = &hang->last_calls.items[rank];
    bool ended_by_itself = stop->state == STATE_EXITED || stop->state == STATE_DIED;
    if (stop->leak.kind == OBJECT_NONE || stop->site == NONE || call->stuck ||
        !is_near_a_limit(&stop->leak) || (!ended_by_itself && (hang->running || call->awaited)))
        return false;
    return stop->in_call && draws_on(site_region(graph->model, stop->site), &stop->leak);
}

trace_status graph_explain_leaks(const struct wait_graph *graph, struct hang *hang)
{
    for (uint32_t rank = 0; rank < hang->last_calls.count; rank++) {
        const struct stop *stop = &graph->evidence->stops.items[rank];
        if (!died_of_leak(graph, hang, rank))
            continue;
        char *advice = leak_advice(graph->model, &stop->leak);
        if (!advice)
            return trace_no_memory();
        trace_status status = texts_append(
            &hang->explanation,
            "Rank %u ended in %s, with %s that it had never freed. %s MPI most likely had no more. "
            "%s",
            rank, place_call_words(graph->model, stop->site).text,
            leak_count_words(&stop->leak).text,
            stop->state == STATE_EXITED ? "So" : "Unless the job was ended from outside,", advice);
        free(advice);
        return status;
    }
    return TRACE_OK;
}
