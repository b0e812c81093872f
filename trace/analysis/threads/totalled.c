/*
 * The spans say that a thread did what surrounds its totalled constructs, so their ticks are moved
 * from there. A window's or a gap's share of a total is an estimate, so there may be fewer to move.
 */
#include "trace/analysis/threads/account.h"
#include "trace/model/activity.h"

uint64_t totalled_share(struct account *account, const struct construct_total *total,
                        uint64_t figure)
{
    return scale_figure(figure, account_ticks(account, &account->judged, total->begin, total->end),
                        later(total->end - total->begin, 1));
}

static const struct thread_span *span_around(const struct account *account,
                                             const struct construct_total *total)
{
    return &model_timeline(account->model, total->location)->spans.items[total->around];
}

static enum region_kind kind_of(const struct account *account, const struct construct_total *total)
{
    return account->model->defs.regions.items[total->region].kind;
}

static uint64_t *loss_of(struct stay *stay)
{
    return stay->fork == NONE ? &stay->time.serial : &stay->time.imbalance;
}

/* Takes what a thread did for others while it waited off that waiting. */
static trace_status take_from_wait(struct account *account, struct stay *stay,
                                   const struct thread_span *wait, uint64_t *ticks)
{
    struct thread_time *time = &stay->time;
    struct thread_wait_row *row;
    TRACE_TRY(account_wait_row(account, wait->region, wait->context, wait->fork, &row));
    uint64_t wanted = earlier(*ticks, time->waiting - time->lock_waiting);
    uint64_t loss = take_ticks(loss_of(stay), earlier(wanted, *loss_of(stay) - time->lock_loss));
    *ticks = loss + take_ticks(&time->mpi_idle, wanted - loss);
    time->waiting -= *ticks;
    take_ticks(&row->ticks, *ticks);
    take_ticks(&row->loss, loss);
    return TRACE_OK;
}

static trace_status add_construct(struct account *account, const struct construct_total *total)
{
    const struct thread_span *around = span_around(account, total);
    enum region_kind kind = kind_of(account, total);
    uint64_t ticks = totalled_share(account, total, total->ticks);
    uint64_t count = totalled_share(account, total, total->count);
    if (around->state == THREAD_IDLE || (!ticks && !count))
        return TRACE_OK;
    struct stay *stay = account_stay(account, around);
    if (!stay)
        return TRACE_NO_MEMORY;
    if (around->state == THREAD_WAITING)
        TRACE_TRY(take_from_wait(account, stay, around, &ticks));
    else
        ticks = take_ticks(&stay->time.useful, ticks);
    if (kind == REGION_TASK && stay->fork != NONE) {
        struct parallel_row *region =
            &account->constructs.regions.items[account->executions[stay->fork].row];
        region->tasks += count;
        region->task_ticks += ticks;
    }
    if (kind != REGION_THREAD_WAIT && kind != REGION_LOCK_WAIT) {
        stay->time.useful += ticks;
        return TRACE_OK;
    }
    struct thread_wait_row *row;
    TRACE_TRY(account_wait_row(account, total->region, total->context, around->fork, &row));
    row->count += count;
    *loss_of(stay) += ticks;
    stay->time.waiting += ticks;
    stay->time.lock_waiting += row->is_lock ? ticks : 0;
    stay->time.lock_loss += row->is_lock ? ticks : 0;
    row->ticks += ticks;
    row->loss += ticks;
    return TRACE_OK;
}

trace_status totalled_add_constructs(struct account *account, uint32_t location)
{
    const struct construct_total *totals = account->rank->totals.items;
    size_t first = location_first_total(account->rank, location), end = account->rank->totals.count;
    for (size_t i = first; i < end && totals[i].location == location; i++)
        if (kind_of(account, &totals[i]) != REGION_PARALLEL)
            TRACE_TRY(add_construct(account, &totals[i]));
    return TRACE_OK;
}

uint32_t totalled_outsiders(const struct account *account, const struct construct_total *total)
{
    uint64_t outsiders = account->rank->team_threads;
    take_ticks(&outsiders, total->size);
    return span_around(account, total)->fork == NONE ? outsiders : 0;
}

/* Returns the member's time in the region, which it took from what the member did around that. */
static struct thread_time add_member(struct account *account, const struct construct_total *total,
                                     const struct totalled_member *member, uint64_t ticks,
                                     uint64_t least_idle)
{
    struct thread_time *thread = &account->rows[member->location - account->first_location].time;
    uint64_t work = earlier(ticks, totalled_share(account, total, member->work));
    uint32_t outer = span_around(account, total)->fork;
    bool forks = member->location == total->location;
    if (forks && outer != NONE && total->size == 1) {
        ticks -= work; /* see account_stay() */
        work = 0;
    }
    ticks = forks ? take_ticks(&thread->useful, ticks)
                  : take_ticks(&thread->serial, earlier(ticks, thread_time_idle(thread)));
    if (forks && outer != NONE)
        take_ticks(&account->constructs.regions.items[account->executions[outer].row].time.useful,
                   ticks);
    struct thread_time time = {.useful = earlier(work, ticks)};
    time.waiting = time.imbalance = ticks - time.useful;
    time.scheduling = take_ticks(&time.imbalance, least_idle);
    time.lock_waiting = time.lock_loss =
        earlier(time.waiting, totalled_share(account, total, member->lock_waiting));
    thread_time_add(thread, &time);
    return time;
}

static trace_status add_team(struct account *account, const struct construct_total *total,
                             uint32_t index, uint64_t ticks)
{
    const struct totalled_member *team =
        &account->rank->totalled_members.items[total->first_member];
    struct parallel_row *row = &account->constructs.regions.items[index];
    uint64_t least = UINT64_MAX, lock_waiting = 0;
    uint32_t busiest = 0;
    for (uint32_t i = 0; i < total->size; i++) {
        busiest = team[i].work > team[busiest].work ? i : busiest;
        least = earlier(least, totalled_share(account, total, team[i].work));
    }
    uint64_t most = totalled_share(account, total, team[busiest].work);
    uint64_t longest = later(most, totalled_share(account, total, total->longest_work));
    for (uint32_t i = 0; i < total->size; i++) {
        struct thread_time time =
            add_member(account, total, &team[i], ticks, ticks - earlier(longest, ticks));
        thread_time_add(&row->time, &time);
        lock_waiting += time.lock_waiting;
    }
    row->most_useful += longest;
    row->least_useful += least;
    if (lock_waiting) {
        struct thread_wait_row *waits;
        TRACE_TRY(account_wait_row(account, total->region, total->context, NONE, &waits));
        waits->ticks += lock_waiting;
        waits->loss += lock_waiting;
    }
    return construct_rows_note_busiest(&account->constructs, index, busiest, most - least);
}

static trace_status add_region(struct account *account, const struct construct_total *total)
{
    uint64_t ticks = totalled_share(account, total, total->ticks);
    uint64_t count = totalled_share(account, total, total->count);
    uint32_t index;
    if (total->size == 0 || (!ticks && !count))
        return TRACE_OK;
    TRACE_TRY(construct_rows_region(&account->constructs, account->model,
                                    (struct parallel_row){.region = total->region,
                                                          .rank = account->number,
                                                          .context = total->context,
                                                          .ranks = 1},
                                    &index));
    struct parallel_row *row = &account->constructs.regions.items[index];
    if (row->segment == NONE)
        row->segment = account_segment(account, total->location, total->begin);
    row->is_nested &= span_around(account, total)->fork != NONE;
    row->executions += count;
    row->totalled += count;
    row->least_size = earlier(row->least_size, total->size);
    row->most_size = later(row->most_size, total->size);
    row->ticks += ticks;
    row->totalled_ticks += ticks;
    row->team_ticks += ticks * total->size;
    if (account_is_in_region(account, span_around(account, total)->fork, index))
        row->recursive_ticks += ticks;
    row->time.serial += ticks * totalled_outsiders(account, total);
    return add_team(account, total, index, ticks);
}

trace_status totalled_add_regions(struct account *account)
{
    for (size_t i = 0; i < account->rank->totals.count; i++)
        if (kind_of(account, &account->rank->totals.items[i]) == REGION_PARALLEL)
            TRACE_TRY(add_region(account, &account->rank->totals.items[i]));
    return TRACE_OK;
}
