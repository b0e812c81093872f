#include "trace/diagnosis/hang/last_threads.h"

#include "trace/diagnosis/hang/last_samples.h"

/* A job that is ended from outside nearly always has threads in a shorter wait. */
static const double LONG_WAIT = 1;

/* The threads of one rank. */
struct stopped_rank {
    const struct model *model;
    const struct timeline *first, *end;
};

static bool waits(const struct timeline *line)
{
    return !line->unfinished && line->stop.in_construct && line->stop.region != NONE;
}

static bool waits_for_lock(const struct model *model, const struct timeline *line)
{
    return waits(line) && model->defs.regions.items[line->stop.region].kind == REGION_LOCK_WAIT;
}

bool thread_was_working(const struct timeline *line)
{
    return timeline_exists(line) && !line->unfinished &&
           (line->stop.in_construct ? !waits(line) : line->role != THREAD_WORKER);
}

static struct last_thread describe(const struct stopped_rank *rank, const struct timeline *line)
{
    if (!line)
        return (struct last_thread){.number = NONE, .site = NONE};
    return (struct last_thread){line->team_index == NONE ? line - rank->first : line->team_index,
                                line->unfinished ? line->last_site : NONE, thread_was_working(line),
                                line->stop};
}

static const struct timeline *find_waiter(const struct stopped_rank *rank)
{
    const struct timeline *waiter = NULL;
    int best = 0;
    for (const struct timeline *line = rank->first; line < rank->end; line++) {
        bool for_lock = waits_for_lock(rank->model, line);
        int interest = waits(line) + for_lock + (for_lock && line->stop.locks);
        if (interest > best ||
            (waiter && interest == best && line->stop.since < waiter->stop.since)) {
            best = interest;
            waiter = line;
        }
    }
    return waiter;
}

/* A thread of the same region that is elsewhere. One that still works comes first. */
static const struct timeline *find_absent(const struct stopped_rank *rank,
                                          const struct timeline *waiter)
{
    const struct timeline *absent = NULL;
    for (const struct timeline *line = rank->first; line < rank->end; line++) {
        if (!line->stop.in_construct ||
            line->stop.parallel_region != waiter->stop.parallel_region ||
            (waits(line) && line->stop.region == waiter->stop.region))
            continue;
        if (!absent || (!thread_was_working(absent) && thread_was_working(line)))
            absent = line;
    }
    return absent;
}

static bool all_holders_wait_for_locks(const struct stopped_rank *rank)
{
    bool any = false;
    for (const struct timeline *line = rank->first; line < rank->end; line++) {
        if (line->stop.locks && !waits_for_lock(rank->model, line))
            return false;
        any |= line->stop.locks > 0;
    }
    return any;
}

/*
 * The trace does not say which lock a thread waits for. So this is the only other thread that holds
 * one, or any if none of them can let go. It is the waiter if that holds the only one, though the
 * holder of a lock that was only totalled does not show.
 */
static const struct timeline *find_holder(const struct stopped_rank *rank,
                                          const struct timeline *waiter, bool is_cycle)
{
    const struct timeline *holder = NULL;
    for (const struct timeline *line = rank->first; line < rank->end; line++) {
        if (line == waiter || !line->stop.locks)
            continue;
        if (holder)
            return is_cycle ? holder : NULL;
        holder = line;
    }
    return holder ? holder : is_cycle ? waiter : NULL;
}

struct last_threads last_threads_find(const struct model *model, uint32_t number)
{
    const struct timeline *lines = model_rank(model, number)->timelines;
    struct stopped_rank rank = {model, lines, lines + model->defs.ranks.items[number].locations};
    const struct timeline *waiter = find_waiter(&rank);
    uint64_t end = waiter ? later(rank_last_seen(model, number), waiter->stop.since) : 0;
    if (!waiter || model_seconds(model, end - waiter->stop.since) < LONG_WAIT)
        return (struct last_threads){0};
    struct last_threads found = {.ticks = end - waiter->stop.since,
                                 .waiter = describe(&rank, waiter)};
    uint64_t latest = 0, latest_holder = 0;
    uint32_t holders = 0;
    bool one_acts = false;
    for (const struct timeline *line = rank.first; line < rank.end; line++) {
        found.waiting += waits(line) && line->stop.region == waiter->stop.region;
        one_acts |= line->unfinished || (thread_was_working(line) && line->team_index != NONE);
        holders += line->stop.locks > 0;
        latest = later(latest, waits(line) ? line->stop.since : 0);
        latest_holder =
            later(latest_holder, waits(line) && line->stop.locks ? line->stop.since : 0);
    }
    bool holders_wait = all_holders_wait_for_locks(&rank) &&
                        model_seconds(model, end - earlier(latest_holder, end)) >= LONG_WAIT;
    found.is_cycle = holders_wait && (holders > 1 || !one_acts);
    const struct timeline *holder =
        waits_for_lock(model, waiter) ? find_holder(&rank, waiter, holders_wait) : NULL;
    const struct timeline *absent = find_absent(&rank, waiter);
    if (waits_for_lock(model, waiter) && absent && (holders || waits(absent)))
        absent = NULL;
    found.awaited = describe(&rank, holder ? holder : absent);
    found.awaits_itself = holder == waiter;
    if (!one_acts && model_seconds(model, end - earlier(latest, end)) >= LONG_WAIT)
        found.stuck_since = latest;
    return found;
}
