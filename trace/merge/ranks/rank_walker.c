#include "trace/merge/ranks/rank_walker.h"

trace_status rank_walker_start(struct rank_walker *walk, struct recorded_rank *rank,
                               uint64_t job_end)
{
    *walk = (struct rank_walker){.first_gap = NO_GAP};
    TRACE_TRY(allocate_items(walk->threads, rank->threads.count));
    for (; walk->count < rank->threads.count; walk->count++) {
        struct walked_thread *thread = &walk->threads[walk->count];
        walker_start(&thread->walker, rank, rank->threads.items[walk->count].number, job_end);
        thread->kind = rank_walker_advance(walk, &thread->walker);
        if (thread->kind == WALKER_END) /* frees its block, and keeps its status */
            journal_cursor_finish(&thread->walker.cursor);
    }
    return TRACE_OK;
}

unsigned rank_walker_choose(struct rank_walker *walk)
{
    struct walked_thread *first = NULL;
    walk->until = UINT64_MAX;
    for (size_t i = 0; i < walk->count; i++) {
        struct walked_thread *thread = &walk->threads[i];
        if (thread->kind == WALKER_END)
            continue;
        const struct walked_thread *other = thread;
        if (!first || thread->walker.time < first->walker.time)
            other = first, first = thread;
        if (other)
            walk->until = earlier(walk->until, other->walker.time);
    }
    walk->walker = first ? &first->walker : NULL;
    walk->thread_index = first ? first - walk->threads : 0;
    return first ? first->kind : WALKER_END;
}

trace_status rank_walker_finish(struct rank_walker *walk)
{
    trace_status status = TRACE_OK;
    for (size_t i = 0; i < walk->count; i++) {
        trace_status walking = walker_finish(&walk->threads[i].walker);
        status = status == TRACE_OK ? walking : status;
    }
    free(walk->threads);
    return status;
}
