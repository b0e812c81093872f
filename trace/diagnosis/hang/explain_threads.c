/* Where the OpenMP threads of ranks have long been waiting, and for what. */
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

static const char *remedy_of(const struct model *model, const struct last_threads *threads)
{
    const struct last_thread *awaited = &threads->awaited;
    bool for_lock = is_lock(model, &threads->waiter.stop);
    if (threads->is_cycle)
        return awaited->number == threads->waiter.number
                   ? " Release it first, or use a nestable lock."
                   : " That is a deadlock: take the locks in the same order on all threads.";
    if (for_lock && awaited->site != NONE)
        return " Do not block in MPI while holding it.";
    if (!threads->stuck_since || awaited->number == NONE)
        return "";
    return for_lock ? " Release it on every path, and before any barrier."
                    : " All threads of a team must reach the same barriers in the same order.";
}

static trace_status say_threads(const struct model *model, struct hang *hang, struct words who,
                                const struct last_threads *threads)
{
    const struct last_thread *waiter = &threads->waiter, *awaited = &threads->awaited;
    struct words further =
        words_format(", like %s,", words_counted(threads->waiting - 1, "other").text);
    struct words whom = {""}, doing = {""};
    if (awaited->number != NONE && is_lock(model, &waiter->stop)) {
        struct words held = awaited->stop.lock_region == NONE
                                ? words_format("a lock")
                                : place_construct_words(model, awaited->stop.lock_region,
                                                        awaited->stop.lock_context);
        bool itself = awaited->number == waiter->number;
        whom = itself ? words_format(" It holds %s itself", held.text)
                      : words_format(" Thread %u holds %s, and ", awaited->number, held.text);
        doing = itself ? doing : doing_words(model, awaited);
    } else if (awaited->number != NONE) {
        whom = words_format(" Thread %u has not come, and ", awaited->number);
        doing = doing_words(model, awaited);
    }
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
                          threads->awaited.works, site_of_line(model, threads->awaited.site),
                          threads->is_cycle};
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
