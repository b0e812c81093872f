/* Where the OpenMP threads of ranks have long been waiting, and for what. */
#include <string.h>

#include "trace/diagnosis/hang/graph.h"
#include "trace/diagnosis/thread_places.h"

enum { PLACES_SHOWN = 3 };

static bool is_lock(const struct model *model, const struct thread_stop *stop)
{
    return model->defs.regions.items[stop->region].kind == REGION_LOCK_WAIT;
}

/* "for the lock at solve.c:31" */
static struct words wait_words(const struct model *model, const struct thread_stop *stop)
{
    return words_format("%s %s", is_lock(model, stop) ? "for" : "at",
                        place_construct_words(model, stop->region, stop->context).text);
}

static struct words doing_words(const struct model *model, const struct last_thread *thread)
{
    if (thread->site != NONE)
        return words_format("is in %s", place_call_words(model, thread->site).text);
    if (thread->stop.in_construct && thread->stop.region != NONE)
        return words_format("waits %s", wait_words(model, &thread->stop).text);
    if (!thread->works)
        return words_format("is idle");
    if (!thread->stop.in_construct || thread->stop.parallel_region == NONE)
        return words_format("is outside MPI and OpenMP");
    return words_format(
        "is still at work in %s",
        place_construct_words(model, thread->stop.parallel_region, thread->stop.parallel_context)
            .text);
}

/* The trace does not say whether the lock that it holds is the one that it waits for. */
static const char *remedy_for_own_lock(const struct model *model,
                                       const struct last_threads *threads)
{
    if (strstr(model->defs.regions.items[threads->waiter.stop.region].name, "omp critical"))
        return " If the two have the same name or none, it waits for itself: name them apart. If "
               "not, nest them in the same order on all threads.";
    return " If that is the same lock, release it first, or use a nestable lock. If not, take the "
           "locks in the same order on all threads.";
}

static const char *remedy_of(const struct model *model, const struct last_threads *threads)
{
    const struct last_thread *awaited = &threads->awaited;
    bool for_lock = is_lock(model, &threads->waiter.stop);
    bool holds = for_lock && awaited->stop.locks;
    if (threads->awaits_itself)
        return remedy_for_own_lock(model, threads);
    if (threads->is_cycle)
        return " That is a deadlock: take the locks in the same order on all threads.";
    if (holds && awaited->site != NONE)
        return " Do not block in MPI while holding it.";
    if (!threads->stuck_since)
        return "";
    if (for_lock)
        return holds ? " Release it on every path, and before any barrier."
                     : " No thread works that could release it: release it on every path, and take "
                       "locks in the same order on all threads.";
    return awaited->number == NONE
               ? ""
               : " All threads of a team must reach the same barriers in the same order.";
}

/* The two halves of a sentence about the thread that is waited for, if one is known. */
static void describe_awaited(const struct model *model, const struct last_threads *threads,
                             struct words *whom, struct words *doing)
{
    const struct last_thread *waiter = &threads->waiter, *awaited = &threads->awaited;
    if (awaited->number == NONE)
        return;
    struct words held =
        awaited->stop.lock_region == NONE || !awaited->stop.locks
            ? words_format("a lock")
            : place_construct_words(model, awaited->stop.lock_region, awaited->stop.lock_context);
    if (threads->awaits_itself) {
        *whom = words_format(" It holds %s itself", held.text);
        return;
    }
    struct words who = awaited->number == waiter->number
                           ? words_format("A thread of a nested team")
                           : words_format("Thread %u", awaited->number);
    *whom = !is_lock(model, &waiter->stop) ? words_format(" %s has not come, and ", who.text)
            : awaited->stop.locks          ? words_format(" %s holds %s, and ", who.text, held.text)
                                           : words_format(" %s ", who.text);
    *doing = doing_words(model, awaited);
}

static trace_status say_threads(const struct model *model, struct hang *hang, struct words who,
                                const struct last_threads *threads)
{
    const struct last_thread *waiter = &threads->waiter;
    struct words further =
        words_format(", like %s,", words_counted(threads->waiting - 1, "other").text);
    struct words whom = {""}, doing = {""};
    describe_awaited(model, threads, &whom, &doing);
    return texts_append(&hang->explanation, "On %s, thread %u%s has waited %s %s.%s%s%s%s",
                        who.text, waiter->number, threads->waiting > 1 ? further.text : "",
                        words_seconds(model_seconds(model, threads->ticks)).text,
                        wait_words(model, &waiter->stop).text, whom.text, doing.text,
                        *whom.text ? "." : "", remedy_of(model, threads));
}

struct alike_threads {
    const struct last_threads *first;
    ARRAY(uint32_t) ranks;
};

typedef KEYED_ARRAY(struct alike_threads) alike_threads_table;

static trace_status sort_ranks(const struct model *model, const struct hang *hang,
                               alike_threads_table *table)
{
    for (uint32_t rank = 0; rank < hang->last_calls.count; rank++) {
        const struct last_threads *threads = &hang->last_calls.items[rank].threads;
        /* That a team waits for its thread in MPI tells nothing more. */
        if (!threads->waiting ||
            (threads->awaited.site != NONE && !is_lock(model, &threads->waiter.stop)))
            continue;
        uint32_t key[] = {threads->waiter.stop.region, threads->waiter.stop.context,
                          threads->awaited.works,      site_of_line(model, threads->awaited.site),
                          threads->is_cycle,           threads->awaits_itself};
        struct alike_threads *alike;
        TRY_KEYED_ITEM(alike, table, hash_bytes(0, key, sizeof key),
                       (struct alike_threads){.first = threads});
        TRACE_TRY(array_push(&alike->ranks, rank));
    }
    return TRACE_OK;
}

static int rarest_first(const void *left, const void *right)
{
    const struct alike_threads *a = left, *b = right;
    return a->ranks.count != b->ranks.count ? COMPARE(a->ranks.count, b->ranks.count)
                                            : COMPARE(a->first, b->first);
}

trace_status graph_explain_threads(const struct wait_graph *graph, struct hang *hang)
{
    alike_threads_table table = {0};
    trace_status status = sort_ranks(graph->model, hang, &table);
    array_sort(&table, rarest_first);
    for (size_t i = 0; i < table.count; i++) {
        struct alike_threads *alike = &table.items[i];
        if (status == TRACE_OK && i < PLACES_SHOWN) {
            struct words who = words_ranks(alike->ranks.items, alike->ranks.count);
            if (alike->ranks.count > 1)
                who = words_format("rank %u (%s are alike)", alike->ranks.items[0], who.text);
            status = say_threads(graph->model, hang, who, alike->first);
        }
        array_free(&alike->ranks);
    }
    keyed_free(&table);
    return status;
}
