/* Pairs a thread's acquisitions with its releases, and numbers the locks and their acquisitions. */
#include <string.h>

#include "trace/merge/openmp/teams.h"

/* A program may have a lock for each element of its data. The waits for the rest are still shown.
 */
enum { MOST_LOCKS = 1 << 14 };

static void set_written(struct rank_teams *teams, uint64_t index)
{
    ((struct logged_lock *)paged_change(&teams->locks, index))->is_written = true;
}

static void remove_held(struct held_locks *held, uint32_t at)
{
    memmove(&held->locks[at], &held->locks[at + 1], (--held->count - at) * sizeof *held->locks);
}

void teams_log_lock(struct rank_teams *teams, struct held_locks *held, const struct walker *walker,
                    unsigned kind)
{
    struct logged_lock lock = {.time = walker->time, .is_release = kind == JOURNAL_LOCK_RELEASE};
    if (lock.is_release) {
        uint32_t after = held->count;
        while (after && held->locks[after - 1].key != walker->record->fields[0])
            after--;
        lock.is_written = after > 0;
        if (lock.is_written) {
            lock.acquisition = held->locks[after - 1].value;
            set_written(teams, lock.acquisition);
            remove_held(held, after - 1);
        }
        teams->lacks_locks |= !lock.is_written;
    } else {
        if (held->count == TEAMS_MOST_HELD)
            remove_held(held, 0);
        lock.address = walker->frame->fields[2];
        held->locks[held->count++] = (struct map_cell){lock.address, teams->locks.count};
    }
    *(struct logged_lock *)paged_append(&teams->locks) = lock;
}

void teams_drop_locks(struct rank_teams *teams, struct held_locks *held, bool are_held)
{
    for (uint32_t i = 0; are_held && i < held->count; i++)
        set_written(teams, held->locks[i].value);
    held->count = 0;
}

/* A thread's next entry. A heap has the earliest first, and of equal ones the lowest thread's. */
struct lock_lane {
    uint64_t time, at, end;
};

static bool precedes(const struct lock_lane *a, const struct lock_lane *b)
{
    return a->time != b->time ? a->time < b->time : a->at < b->at;
}

static void sift_down(struct lock_lane *heap, size_t count, size_t at)
{
    const struct lock_lane moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* `known` maps an address to its id << 32 | its acquisitions so far. */
static trace_status number_acquisition(struct rank_teams *teams, struct map *known, uint64_t index)
{
    if (teams_lock(teams, index)->is_release)
        return TRACE_OK;
    struct logged_lock *lock = paged_change(&teams->locks, index);
    uint64_t state = map_get(known, lock->address);
    lock->is_written &=
        state == MAP_ABSENT ? known->count < MOST_LOCKS : (uint32_t)(state + 1) != 0;
    teams->lacks_locks |= !lock->is_written;
    if (!lock->is_written)
        return TRACE_OK;
    state = (state == MAP_ABSENT ? (uint64_t)known->count << 32 : state) + 1;
    lock->id = state >> 32;
    lock->order = state;
    return map_put(known, lock->address, state);
}

trace_status teams_order_locks(struct rank_teams *teams)
{
    struct lock_lane *heap;
    TRACE_TRY(allocate_items(heap, teams->rank->threads.count));
    size_t count = 0;
    for (size_t i = 0; i < teams->rank->threads.count; i++) {
        uint64_t first = teams->threads[i].first.lock, end = teams->threads[i + 1].first.lock;
        if (first < end)
            heap[count++] = (struct lock_lane){teams_lock(teams, first)->time, first, end};
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    struct map known = {0};
    trace_status status = TRACE_OK;
    while (count && status == TRACE_OK) {
        status = number_acquisition(teams, &known, heap->at++);
        if (heap->at < heap->end)
            heap->time = teams_lock(teams, heap->at)->time;
        else
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
    map_free(&known);
    free(heap);
    return status;
}
