#include "pmpi/record/range.h"

#include "pmpi/record/clock.h"

/* One with that key which has not been ended. A key of 0 finds a free place. */
static struct started_range *find_started(struct thread *thread, uint64_t key)
{
    for (struct started_range *range = thread->started;
         range < thread->started + THREAD_MOST_STARTED; range++)
        if (range->key == key && !(key && range->ended))
            return range;
    return NULL;
}

bool range_begin(struct thread *thread, uint64_t key, bool is_started, uint32_t number,
                 struct function_totals *totals)
{
    ranges_catch_up(thread);
    struct started_range *started = is_started ? find_started(thread, 0) : NULL;
    if (is_started && !started)
        return false;
    if (!region_begin_range(thread, key, number, totals)) {
        thread->dropped_pushes += !is_started;
        return false;
    }
    if (started) {
        atomic_store_explicit(&started->ended, 0, memory_order_relaxed);
        atomic_store_explicit(&started->key, key, memory_order_release);
    }
    return true;
}

void range_pop(struct thread *thread, uint64_t key)
{
    ranges_catch_up(thread);
    if (unlikely(thread->dropped_pushes))
        thread->dropped_pushes--;
    else
        region_end_range(thread, key, 0);
}

static bool post_end(struct thread *thread, uint64_t key)
{
    struct started_range *range = find_started(thread, key);
    if (range) {
        range->ended = clock_now();
        thread->has_ended_ranges = true;
    }
    return range != NULL;
}

void range_end_started(uint64_t key)
{
    struct thread *own = thread_current(), *other = thread_first();
    if (recorder.modes & RECORDER_OFF)
        return;
    if (own && post_end(own, key)) {
        ranges_catch_up(own);
        return;
    }
    while (other && !post_end(other, key))
        other = other->next;
}

static struct started_range *first_ended(struct thread *thread)
{
    struct started_range *first = NULL;
    for (struct started_range *range = thread->started;
         range < thread->started + THREAD_MOST_STARTED; range++)
        if (range->key && range->ended && (!first || range->ended < first->ended))
            first = range;
    return first;
}

void ranges_write_ends(struct thread *thread)
{
    thread->has_ended_ranges = false;
    for (struct started_range *range; (range = first_ended(thread));) {
        if (!(recorder.modes & RECORDER_OFF))
            region_end_range(thread, range->key, range->ended);
        atomic_store_explicit(&range->key, 0, memory_order_release);
    }
}

void ranges_end_thread(struct thread *thread)
{
    ranges_catch_up(thread);
    thread->dropped_pushes = 0;
    for (size_t i = 0; i < THREAD_MOST_STARTED; i++)
        thread->started[i].key = 0;
}
