/* Where a rank stopped, going by its threads and by how its process ended. */
#include "trace/diagnosis/hang/evidence.h"

/* A listener is in its call by design. It matters only if no other thread uses MPI. */
bool stop_passes_over(const struct model *model, uint32_t location)
{
    if (!model_timeline(model, location)->is_listener)
        return false;
    RANK_EACH_LOCATION (other, &model->defs, model->defs.locations.items[location].rank) {
        const struct timeline *thread = model_timeline(model, other);
        if (!thread->is_listener && thread->last_site != NONE)
            return true;
    }
    return false;
}

/* One that has just come to its call may have a message on the way, and answer it. */
static bool listener_may_act(const struct model *model, const struct timeline *thread)
{
    const double longest_transfer = 1;
    return !thread->unfinished ||
           model_seconds(model, model->last_event - earlier(thread->last_enter,
                                                            model->last_event)) < longest_transfer;
}

/* A thread that is still in a call stands for the rank, or else the last to leave one. */
static const struct timeline *representative_thread(const struct model *model, uint32_t rank,
                                                    bool *other_threads)
{
    const struct timeline *timelines = model_rank(model, rank)->timelines, *chosen = NULL;
    bool outside = false, one_works = false, listens = false;
    for (uint32_t i = 0; i < model->defs.ranks.items[rank].locations; i++) {
        const struct timeline *thread = &timelines[i];
        if (stop_passes_over(model, model->defs.ranks.items[rank].first_location + i)) {
            listens |= listener_may_act(model, thread);
            continue;
        }
        one_works |=
            thread_was_working(thread) && (thread->last_site != NONE || thread->team_index != NONE);
        if (thread->last_site == NONE)
            continue;
        outside |= !thread->unfinished;
        if (!chosen || (!chosen->unfinished &&
                        (thread->unfinished || thread->last_leave > chosen->last_leave)))
            chosen = thread;
    }
    /* One that is idle or waits in OpenMP acts again only through one that works. */
    *other_threads = chosen && chosen->unfinished && ((outside && one_works) || listens);
    return chosen;
}

static enum rank_state state_in_call(const struct rank *rank, const struct region *region,
                                     bool awaits)
{
    switch (region->group) {
    case GROUP_FINALIZE: /* a rank that closes one session of several has not left */
        return rank->finalized ? STATE_FINALIZING : STATE_BLOCKED;
    case GROUP_TEST:
    case GROUP_IPROBE:
        return STATE_POLLING;
    case GROUP_OTHER:
        return awaits ? STATE_BLOCKED : STATE_IN_CALL;
    default:
        return STATE_BLOCKED;
    }
}

static enum rank_state state_of(const struct model *model, const struct rank *rank,
                                const struct timeline *thread, bool awaits)
{
    enum rank_end end = rank->ending;
    const struct region *region = thread ? site_region(model, thread->last_site) : NULL;
    bool in_call = region && thread->unfinished;
    /* Other tools' traces can simply lack MPI_Finalize. */
    if (!in_call && (end == RANK_END_UNKNOWN || end == RANK_FINALIZED))
        return STATE_FINISHED;
    if (region && region->traits & TRAIT_ABORTS)
        return STATE_ABORTED;
    if (end == RANK_STOPPED || end == RANK_MISSING || rank->missing ||
        (rank->ends_unrecorded && !in_call))
        return STATE_UNRECORDED;
    if (end == RANK_ABORTED)
        return STATE_ABORTED;
    if (end == RANK_EXITED)
        return STATE_EXITED;
    if (end == RANK_KILLED && model->defs.is_running)
        return STATE_DIED;
    return in_call ? state_in_call(rank, region, awaits) : STATE_OUTSIDE_MPI;
}

static struct device_wait find_device_wait(const struct model *model, uint32_t rank)
{
    uint64_t end = rank_last_seen(model, rank);
    RANK_EACH_LOCATION (location, &model->defs, rank) {
        const struct timeline *thread = model_timeline(model, location);
        if (thread->device_details.count == 0)
            continue;
        const struct device_detail *last =
            &thread->device_details.items[thread->device_details.count - 1];
        const struct visit *visit = &thread->visits.items[last->visit];
        if (model->defs.regions.items[visit->region].kind == REGION_DEVICE_WAIT &&
            visit->leave >= end && visit->enter < end)
            return (struct device_wait){true, visit->region, last->context};
    }
    return (struct device_wait){0};
}

/* Another thread may wait for its input all through a sound run. */
static struct file_stop find_file_stop(const struct model *model, uint32_t number)
{
    const struct rank *rank = model_rank(model, number);
    struct file_stop found = rank_leader(rank)->file_stop;
    RANK_EACH_LOCATION (location, &model->defs, number)
        if (!found.is_in_call && model_timeline(model, location)->team_index != NONE)
            found = model_timeline(model, location)->file_stop;
    return found;
}

struct stop stop_find(const struct model *model, uint32_t rank)
{
    const struct rank *own = model_rank(model, rank);
    struct stop stop = {
        .ending = own->ending, .site = NONE, .samples = {.frame = NONE, .via = NONE}};
    for (size_t i = 0; i < own->pending.count; i++) {
        const struct pending *pending = &own->pending.items[i];
        bool awaited = pending->awaited && !stop_passes_over(model, pending->location);
        stop.awaited += awaited;
        stop.most_bytes = later(stop.most_bytes, pending->bytes);
        stop.awaits_collective |= awaited && pending->kind == PENDING_COLLECTIVE;
        stop.awaits_totalled |= awaited && pending->is_totalled;
        stop.open_receives |= pending->kind == PENDING_RECEIVE && pending->comm == NONE;
        stop.open_collectives |= pending->kind == PENDING_COLLECTIVE && pending->comm == NONE;
    }
    const struct timeline *thread = representative_thread(model, rank, &stop.other_threads);
    stop.state = state_of(model, own, thread, stop.awaited > 0);
    if (stop.state <= STATE_OUTSIDE_MPI)
        stop.threads = last_threads_find(model, rank);
    if (stop.state == STATE_OUTSIDE_MPI && stop.threads.stuck_since)
        stop.state = STATE_IN_OPENMP;
    if (stop.state == STATE_OUTSIDE_MPI)
        stop.device_wait = find_device_wait(model, rank);
    if (stop.state == STATE_OUTSIDE_MPI || stop.state == STATE_DIED)
        stop.file_stop = find_file_stop(model, rank);
    if (thread) {
        stop.site = thread->last_site;
        stop.in_call = thread->unfinished;
        stop.since = thread->unfinished ? thread->last_enter : thread->last_leave;
    }
    return stop;
}
