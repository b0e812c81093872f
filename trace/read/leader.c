#include "trace/read/leader.h"

/* A listener may make a few calls of any kind, such as one receive or a closing barrier. */
enum { FEW_CALLS = 4, FEW_COLLECTIVES = 2 };

static const double MOST_WORK_OF_LISTENER = 0.1, LEAST_WORK_RATIO = 4;

/* What a thread did in its rank's part of the run. */
struct thread_use {
    uint64_t begin, end;
    uint64_t mpi, in_collectives;
    uint64_t inactive;      /* waiting for other threads of its team, or idle */
    uint64_t between_polls; /* from a poll that failed to the next call */
    uint64_t polls;         /* that failed */
    uint64_t exchanges;     /* the calls that communicate, or wait to */
    uint64_t collectives;
    uint64_t longest_silence; /* without any of those */
};

static bool is_collective(const struct region *function)
{
    return function->group == GROUP_COLLECTIVE || function->group == GROUP_NEIGHBOURHOOD ||
           function->group == GROUP_FILE;
}

/* In a window, the rows have the share of its time in MPI. */
static void add_totals(const struct model *model, const struct thread_totals *totals,
                       struct thread_use *use)
{
    struct stretch_time own = thread_totals_between(totals, use->begin, use->end),
                        all = thread_totals_between(totals, 0, UINT64_MAX);
    use->mpi += own.mpi;
    ARRAY_EACH (row, totals->sites) {
        const struct region *function = site_region(model, row->site);
        uint64_t calls = ticks_share(row->calls, own.mpi, later(all.mpi, 1));
        if (row->polling > row->ticks / 2) {
            use->polls += calls;
        } else if (function->group >= GROUP_POINT_TO_POINT) {
            use->exchanges += calls;
            use->collectives += is_collective(function) ? calls : 0;
            use->in_collectives +=
                is_collective(function) ? ticks_share(row->ticks, own.mpi, later(all.mpi, 1)) : 0;
        }
    }
    ARRAY_EACH (row, totals->pairs) {
        const struct site_total *from =
            thread_totals_of_site(totals, model->pairs.items[row->pair].from);
        if (from && from->polling > from->ticks / 2)
            use->between_polls += ticks_share(row->ticks, own.compute, later(all.compute, 1));
    }
}

static struct thread_use measure(const struct model *model, const struct rank *rank, uint32_t index)
{
    const struct timeline *line = &rank->timelines[index];
    struct thread_use use = {.begin = rank->begin, .end = rank->end};
    if (index) {
        use.begin = clamped(line->first_event, rank->begin, rank->end);
        use.end = clamped(line->last_event, use.begin, rank->end);
    }
    uint64_t heard = use.begin, returned = use.begin;
    uint32_t hint = 0;
    for (uint32_t at = line->first_call; at < line->end_call; at++) {
        const struct call *call = &rank->calls.items[at];
        const struct region *region = call_region(model, call);
        use.inactive +=
            timeline_inactive(line, returned, clamped(call->enter, returned, use.end), &hint);
        returned = clamped(call->leave, returned, use.end);
        if (call_is_totalled(model, call) &&
            thread_totals_between(&line->totals, call->enter, call->leave).mpi)
            heard = call->leave;
        if (region->kind != REGION_MPI)
            continue;
        uint64_t ticks = overlap(call->enter, call->leave, use.begin, use.end);
        use.mpi += ticks;
        if (call->idle_poll) {
            use.polls++;
            if (at + 1 < line->end_call)
                use.between_polls += overlap(call->leave, call[1].enter, use.begin, use.end);
        } else if (region->group >= GROUP_POINT_TO_POINT) {
            use.exchanges++;
            if (is_collective(region)) {
                use.collectives++;
                use.in_collectives += ticks;
            }
            use.longest_silence =
                later(use.longest_silence, overlap(heard, call->enter, use.begin, use.end));
            heard = call->leave;
        }
    }
    use.inactive += timeline_inactive(line, returned, use.end, &hint);
    use.longest_silence = later(use.longest_silence, overlap(heard, use.end, use.begin, use.end));
    add_totals(model, &line->totals, &use);
    return use;
}

/* The first thread is likely to compute between its polls, and another to sleep. */
static double share_not_listening(const struct thread_use *uses, uint32_t index)
{
    const struct thread_use *use = &uses[index];
    double listens = use->mpi + (index ? use->between_polls : 0);
    return use->end > use->begin ? 1 - listens / (double)(use->end - use->begin) : 1;
}

static double work_share(const struct thread_use *uses, uint32_t index)
{
    const struct thread_use *use = &uses[index];
    return share_not_listening(uses, index) -
           (double)use->inactive / (double)later(use->end - use->begin, 1);
}

static bool makes_few_calls(const struct rank *rank, const struct thread_use *uses, uint32_t index)
{
    return rank->timelines[index].calls <= uses[index].polls + FEW_CALLS;
}

/*
 * Time outside MPI is no proof of work: a thread may only wait to join the one that does it all.
 * So it must communicate all along, or the parked one must have next to nothing to do for most of
 * the run.
 */
static bool works_beside(const struct rank *rank, const struct thread_use *uses, uint32_t worker,
                         uint32_t parked)
{
    const struct thread_use *use = &uses[worker], *other = &uses[parked];
    uint64_t half = (other->end - other->begin) / 2;
    if (work_share(uses, worker) <= LEAST_WORK_RATIO * share_not_listening(uses, parked) ||
        overlap(use->begin, use->end, other->begin, other->end) < half)
        return false;
    if (use->exchanges && use->longest_silence < half)
        return true;
    return worker == 0 && other->end - other->begin > (rank->end - rank->begin) / 2 &&
           (makes_few_calls(rank, uses, parked) ||
            rank->timelines[parked].calls <= rank->timelines->calls);
}

/* Of the further threads that work, the one that communicates most; or else the first. */
static uint32_t find_other_worker(const struct thread_use *uses, uint32_t count)
{
    uint32_t found = 0;
    for (uint32_t i = 1; i < count; i++)
        if (uses[i].exchanges && work_share(uses, i) >= MOST_WORK_OF_LISTENER &&
            (!found || uses[i].exchanges > uses[found].exchanges))
            found = i;
    return found;
}

/* The first thread's longest receive from its own rank, if another thread sends to that; or 0. */
static uint64_t wait_for_own_thread(const struct rank *rank, uint32_t number)
{
    const struct traffic *messages = &rank->messages;
    const struct timeline *first = rank->timelines;
    uint64_t longest = 0;
    bool other_sends = false;
    for (size_t i = 0; i < messages->ends.count; i++) {
        const struct message_end *end = &messages->ends.items[i];
        const struct channel *channel = &messages->channels.items[end->channel];
        uint32_t at = channel->sends ? end->post : end->done;
        if (channel->peer != number || at == NONE)
            continue;
        bool is_first = at >= first->first_call && at < first->end_call;
        other_sends |= channel->sends && !is_first;
        if (!channel->sends && is_first)
            longest = later(longest, rank->calls.items[at].leave - rank->calls.items[at].enter);
    }
    return other_sends ? longest : 0;
}

/* A window lacks the message that ends the wait, and may lack every call of the one that works. */
static bool is_parked_throughout(const struct rank *rank, const struct thread_use *uses,
                                 uint32_t count, uint64_t whole_run)
{
    if (rank->timelines->longest_call <= (1 - MOST_WORK_OF_LISTENER) * whole_run)
        return false;
    for (uint32_t i = 1; i < count; i++)
        if (rank->timelines[i].calls > FEW_CALLS && work_share(uses, i) >= MOST_WORK_OF_LISTENER &&
            uses[i].end - uses[i].begin > (uses->end - uses->begin) / 2)
            return true;
    return false;
}

/*
 * The first thread may also be starved of work beside a mere heartbeat or writer, so it takes more
 * to call it a listener. It has called MPI_Init and the like, so only its calls in the run count.
 */
static bool first_listens(const struct model *model, uint32_t number, const struct thread_use *uses,
                          uint32_t other, uint64_t whole_run)
{
    const struct rank *rank = model_rank(model, number);
    uint32_t count = model->defs.ranks.items[number].locations;
    uint64_t life = uses->end - uses->begin;
    if (uses->mpi - uses->in_collectives <= (1 - MOST_WORK_OF_LISTENER) * life)
        return false;
    uint64_t own_wait = wait_for_own_thread(rank, number);
    if (own_wait > life / 2 ||
        (model->windowed && is_parked_throughout(rank, uses, count, whole_run)))
        return true;
    if (!works_beside(rank, uses, other, 0))
        return false;
    bool has_few = uses->exchanges - uses->collectives <= FEW_CALLS;
    return uses[other].collectives > uses->collectives
               ? has_few || own_wait
               : has_few && !uses->collectives && !model->windowed;
}

static bool further_listens(const struct rank *rank, const struct thread_use *uses, uint32_t index,
                            uint32_t other)
{
    return share_not_listening(uses, index) < MOST_WORK_OF_LISTENER &&
           uses[index].collectives <= FEW_COLLECTIVES &&
           ((!rank->timelines->is_listener && works_beside(rank, uses, 0, index)) ||
            (other && works_beside(rank, uses, other, index)));
}

trace_status leader_choose(const struct model *model, uint32_t number, uint64_t whole_run)
{
    struct rank *rank = model_rank(model, number);
    uint32_t count = model->defs.ranks.items[number].locations;
    if (count == 1)
        return TRACE_OK;
    struct thread_use *uses;
    TRACE_TRY(allocate_items(uses, count));
    for (uint32_t i = 0; i < count; i++)
        uses[i] = measure(model, rank, i);
    uint32_t other = find_other_worker(uses, count), leader = NONE;
    for (uint32_t i = 0; i < count; i++) {
        bool listens = i ? further_listens(rank, uses, i, other)
                         : first_listens(model, number, uses, other, whole_run);
        rank->timelines[i].is_listener = listens;
        if (!listens && (leader == NONE || uses[i].mpi > uses[leader].mpi))
            leader = i;
    }
    rank->leader = leader;
    free(uses);
    return TRACE_OK;
}
